"""Takes a record's content out of a CloudEvents, Debezium or Kafka Connect envelope."""

import base64
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any, NamedTuple

import msgspec

from stream_rating.contract.errors import Refused, quoted
from stream_rating.contract.events import MAX_RECORD_BYTES
from stream_rating.contract.ids_and_times import EPOCH

TRACE_HEADERS = ("traceparent", "tracestate")
_Object = dict[str, Any]
_Headers = Mapping[str, bytes | None]
# Connect's and Debezium's types for moments, which are counts from 1970, and the microseconds in each one's unit.
_MICROSECONDS = {"Date": 86_400e6, "Timestamp": 1000, "MicroTimestamp": 1, "NanoTimestamp": 0.001}


class Opened(NamedTuple):
    """What an envelope held, and what it says about that."""

    content: bytes
    id: str | None = None
    time: str | None = None
    trace: tuple[tuple[str, bytes], ...] = ()
    is_update: bool = False  # of a row that may have been rated already


def _cloud_event(value: bytes | None, key: Callable[[], bytes | None], headers: _Headers) -> Opened | None:
    if not value:
        return None
    if "ce_specversion" in headers:  # the binary mode
        said: _Object = {
            name[3:]: text.decode(errors="replace") for name, text in headers.items() if name[:3] == "ce_" and text
        }
    elif "specversion" not in (said := _object(value)):
        raise Refused("invalid-record", "The record is no CloudEvent: it has no `specversion` field or header.")
    elif said.get("data_base64"):
        value = base64.b64decode(said["data_base64"], validate=True)
    else:
        value = _as_json(said.get("data"))
    trace = tuple((name, said[name].encode()) for name in TRACE_HEADERS if isinstance(said.get(name), str))
    return Opened(value, said.get("id"), said.get("time"), trace) if value else None


def _row(value: bytes | None, key: Callable[[], bytes | None], headers: _Headers) -> Opened | None:
    """Connect's JSON, with or without its schema, which may hold Debezium's change or only its new row."""
    row: Any = _payload(_object(value)) if value else None
    if not row or row.get("__deleted") in ("true", True):
        return None
    operation = row.get("__op")
    if "op" in row and row.keys() & {"before", "after", "source"}:
        operation, row = row["op"], row.get("after")
    if operation not in (None, "c", "r", "u") or row is None:  # a delete, a truncation or a message
        return None
    return Opened(_as_json(row), _primary_key(key()) if operation else None, is_update=operation == "u")


def _primary_key(key: bytes | None) -> str | None:
    try:
        columns = _payload(_object(key or b""))
    except Refused:
        return None
    return "/".join(map(str, columns.values())) if isinstance(columns, dict) and columns else None


def _payload(record: _Object) -> Any:
    return _typed(record["payload"], record["schema"]) if record.keys() == {"schema", "payload"} else record


def _typed(value: Any, schema: _Object | None) -> Any:
    """Spells out the moments and decimals that only the schema explains."""
    if value is None or not schema:
        return value
    kind = (schema.get("name") or "").rpartition(".")[2]
    if schema["type"] == "struct":
        fields = {each["field"]: each for each in schema["fields"]}
        return {name: _typed(own, fields.get(name)) for name, own in value.items()}
    if schema["type"] == "array":
        return [_typed(each, schema["items"]) for each in value]
    if kind in _MICROSECONDS and isinstance(value, int):
        return EPOCH + timedelta(microseconds=value * _MICROSECONDS[kind])
    if kind == "Decimal" and isinstance(value, str):
        return int.from_bytes(base64.b64decode(value), signed=True) * 10.0 ** -int(schema["parameters"]["scale"])
    return msgspec.json.decode(value) if kind == "Json" else value


def _object(value: bytes) -> _Object:
    try:
        return msgspec.json.decode(value, type=_Object)
    except (msgspec.DecodeError, ValueError, RecursionError):
        raise Refused("invalid-record", "The record is not a JSON object, so it is not in an envelope.") from None


def _as_json(content: object) -> bytes:
    """Text is JSON already, as MongoDB's rows are."""
    return b"" if content is None else content.encode() if isinstance(content, str) else msgspec.json.encode(content)


def unwrap(envelope: str, value: bytes | None, key: Callable[[], bytes | None], headers: _Headers) -> Opened | None:
    """Returns None where there is nothing to rate, as for a delete or a tombstone. Raises `Refused`."""
    try:
        return (_cloud_event if envelope == "cloudevents" else _row)(value, key, headers)
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError) as error:
        raise Refused("invalid-record", f"The record's {envelope} envelope is damaged: {quoted(error)}.") from None


def hint(value: bytes | None) -> str:
    """A sentence for the refusal of a record that seems to be in a format which was not named, or else nothing."""
    if not value or len(value) > MAX_RECORD_BYTES:
        return ""
    if value[0] == 0:
        return " It seems to be framed for a schema registry: give --schema-registry URL."
    try:
        fields = _object(value).keys()
    except Refused:
        return ""
    marks = {"cloudevents": {"specversion"}, "debezium": {"op", "after"}, "connect": {"schema", "payload"}}
    found = next((name for name, own in marks.items() if own <= fields), None)
    return f" It seems to be in an envelope: read its topic with --source and --envelope {found}." if found else ""
