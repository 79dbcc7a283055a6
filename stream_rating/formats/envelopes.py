"""Takes a record's content out of a CloudEvents, Debezium or Kafka Connect envelope."""

import base64
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, Literal, NamedTuple

import msgspec

from stream_rating.contract.errors import Refused
from stream_rating.contract.events import MAX_RECORD_BYTES
from stream_rating.formats.column_types import Whole, to_json, typed

TRACE_HEADERS = ("traceparent", "tracestate")
_Object = dict[str, Any]
_OPERATIONS: dict[str | None, Any] = {"c": "created", "r": "read", None: "read", "u": "updated", "d": "deleted"}


class Opened(NamedTuple):
    """What an envelope held, and what it says about that."""

    content: bytes
    id: str | None = None
    match_id: str | None = None  # in place of `id`, for a match
    former_id: str | None = None  # the id that release 0.1 gave a match, where that differs
    time: str | None = None
    attributes: Mapping[str, Any] = {}
    row: Literal["created", "read", "updated", "deleted"] | None = None  # a flattened one is only "read"
    before: bytes = b""  # the row that an update replaced, if it says
    changed_ms: float | None = None


def cloud_event(value: bytes | None, headers: Mapping[str, bytes | None], types: Sequence[str]) -> Opened | None:
    """None if there is nothing to rate. With `types`, only those that fit one of these patterns are read."""
    if not value:
        return None
    said: _Object
    if "ce_specversion" in headers:  # the binary mode
        said = {name[3:]: text.decode(errors="replace") for name, text in headers.items() if name[:3] == "ce_" and text}
    else:
        said = _object(value)
        if "specversion" not in said:
            raise Refused("invalid-record", "The record is no CloudEvent: it has no `specversion` field or header.")
        encoded = said.pop("data_base64", None)
        value = base64.b64decode(encoded, validate=True) if encoded else _as_json(said.pop("data", None))
    if not value or (types and not any(fnmatchcase(said.get("type") or "", pattern) for pattern in types)):
        return None
    opened = Opened(value, None if said.get("id") is None else str(said["id"]), time=said.get("time"), attributes=said)
    if opened.id and said.get("source"):  # only the two together are unique
        return opened._replace(match_id=f"{said['source']}#{opened.id}", former_id=opened.id)
    return opened


def row(value: bytes | None, key: bytes | None, is_debezium: bool) -> Opened | None:
    """Connect's JSON, with or without its schema, which may hold Debezium's change or only its new row."""
    fields: Any = _payload(_object(value)) if value else None
    operation = fields.get("__op") if fields else "d"
    before = None
    changed_ms = fields and fields.get("__source_ts_ms")
    if fields and fields.get("__deleted") in ("true", True):
        operation = "d"
    elif fields and "op" in fields and fields.keys() & {"before", "after", "source"}:
        operation = fields["op"]
        before = fields.get("before") if operation == "u" else None
        changed_ms = (fields.get("source") or {}).get("ts_ms")
        fields = fields.get("before" if operation == "d" else "after")
    if operation not in _OPERATIONS or (fields is None and operation != "d"):  # such as a truncation
        return None
    if operation is None and not is_debezium:  # another connector's key may be no row's own
        return Opened(_as_json(fields))
    columns = _primary_key(key)
    name = "/".join(map(str, columns)) or None
    former = "/".join(str(float(each) if type(each) is Whole else each) for each in columns) or None
    return Opened(
        _as_json(fields),
        name,
        former_id=None if former == name else former,
        row=_OPERATIONS[operation],
        before=_as_json(before),
        # A snapshot's time is that of reading, which may be after a change that it does not show.
        changed_ms=changed_ms if operation in ("c", "u") and isinstance(changed_ms, int) else None,
    )


def _primary_key(key: bytes | None) -> list[Any]:
    try:
        columns = _payload(_object(key or b""))
    except Refused:
        return []
    return list(columns.values()) if isinstance(columns, dict) else []


def _payload(record: _Object) -> Any:
    return typed(record["payload"], record["schema"]) if record.keys() == {"schema", "payload"} else record


def _object(value: bytes) -> _Object:
    try:
        return msgspec.json.decode(value, type=_Object)
    except (msgspec.DecodeError, ValueError, RecursionError):
        raise Refused("invalid-record", "The record is not a JSON object, so it is not in an envelope.") from None


def _as_json(content: object) -> bytes:
    """Text is JSON already, as MongoDB's rows are."""
    if content is None:
        return b""
    return content.encode() if isinstance(content, str) else to_json(content)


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
