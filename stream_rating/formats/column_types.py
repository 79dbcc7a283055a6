"""The types of a database's columns, as Kafka Connect, Debezium and MongoDB write them."""

import base64
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from typing import Any

import msgspec

from stream_rating.contract.errors import Refused
from stream_rating.contract.ids_and_times import EPOCH

Schema = Mapping[str, Any]
UNAVAILABLE = "__debezium_unavailable_value"  # for a large column that an update did not change
# The types for moments, which are counts from 1970, and the nanoseconds in each one's unit.
_NANOSECONDS = {"Date": 86_400 * 10**9, "Timestamp": 10**6, "MicroTimestamp": 1000, "NanoTimestamp": 1}
_NESTED = ("teams", "ranks", "scores", "weights", "context", "features", "performance", "forfeits")
_FROM_MONGODB = {"$oid": str, "$numberInt": int, "$numberLong": int, "$numberDouble": float, "$numberDecimal": float}


class Whole(int):
    """A decimal without a fraction."""


def typed(value: Any, schema: Schema | None) -> Any:
    """Spells out the moments, decimals and JSON columns that only a schema of Connect's explains."""
    if isinstance(value, Decimal):
        return Whole(value) if value == value.to_integral_value() else float(value)
    if value is None or not schema or value == UNAVAILABLE:
        return value
    kind = (schema.get("name") or "").rpartition(".")[2]
    if kind == "VariableScaleDecimal":
        return _decimal(value["value"], value["scale"])
    if schema["type"] == "struct":
        fields = {each["field"]: each for each in schema["fields"]}
        return {name: typed(own, fields.get(name)) for name, own in value.items()}
    if schema["type"] == "array":
        return [typed(each, schema["items"]) for each in value]
    if kind in _NANOSECONDS and isinstance(value, int):
        with suppress(OverflowError):  # as for `infinity`, in a column that may not matter
            return EPOCH + timedelta(microseconds=value * _NANOSECONDS[kind] // 1000)
    if kind == "Decimal" and isinstance(value, str):
        return _decimal(value, schema["parameters"]["scale"])
    return msgspec.json.decode(value) if kind == "Json" else value


def _decimal(digits: str | bytes, scale: int | str) -> Any:
    number = int.from_bytes(base64.b64decode(digits) if isinstance(digits, str) else digits, signed=True)
    return typed(Decimal(f"{number}e{-int(scale)}"), None)


def from_avro(schema: Any, named: dict[str, Schema]) -> Schema | None:
    """Connect's schema for what its Avro converter wrote. `named` collects the records, which later fields refer to."""
    if isinstance(schema, list):
        choices = [each for each in schema if each != "null"]
        return from_avro(choices[0], named) if len(choices) == 1 else None
    if isinstance(schema, str):
        return named.get(schema.rpartition(".")[2])
    found = {"type": schema["type"], "name": schema.get("connect.name")}
    if schema["type"] == "array":
        return found | {"items": from_avro(schema["items"], named)}
    if schema["type"] == "record":
        fields = [(each["name"], from_avro(each["type"], named)) for each in schema["fields"]]
        found |= {"type": "struct", "fields": [{**own, "field": name} for name, own in fields if own]}
        named[schema["name"].rpartition(".")[2]] = found
    return found


def mended(event: dict[str, Any]) -> dict[str, Any]:
    """An event from a row that came without its schema, as far as its values tell their types. Raises `Refused`."""
    event = {name: own if name == "meta" else _plain(own) for name, own in event.items()}
    for name, own in event.items():
        if name in (*_NESTED, "winner", "loser", "pool") and UNAVAILABLE in str(own):
            raise Refused("invalid-record", f"The update lacks `{name}`: set the table's REPLICA IDENTITY to FULL.")
        if name in _NESTED and isinstance(own, str) and own.lstrip().startswith(("[", "{")):
            event[name] = msgspec.json.decode(own)
    time = event.get("time")
    if type(time) is int and 0 < abs(time) < 10**6:
        raise Refused("invalid-time", f"`time` holds {time}, which may count days: have the connector send its schema.")
    if type(time) is int and time >= 10**14:  # too large for milliseconds
        event["time"] = EPOCH + timedelta(microseconds=time if time < 10**17 else time // 1000)
    return event


def _plain(value: Any) -> Any:
    """Without the wrappers of MongoDB's extended JSON."""
    if isinstance(value, list):
        return list(map(_plain, value))
    if not isinstance(value, dict):
        return value
    fields = {name: _plain(own) for name, own in value.items()}
    if len(fields) == 1:
        ((name, own),) = fields.items()
        if name == "$date":
            return own if isinstance(own, str) else EPOCH + timedelta(milliseconds=own)
        if name in _FROM_MONGODB:
            return _FROM_MONGODB[name](own)
    return fields


to_json = msgspec.json.Encoder(decimal_format="number", enc_hook=int).encode
