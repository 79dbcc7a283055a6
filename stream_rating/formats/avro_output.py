"""Our output records in Avro, for those who asked for it. They have the fields of the JSON ones."""

import io
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import fastavro
import msgspec

if TYPE_CHECKING:
    from stream_rating.formats.schema_registry import SchemaRegistry

_FREE_FORM = ("meta", "settings", "profile", "profiles")  # Avro has no type for any JSON, so these are JSON text
_LEFT_OUT_IF = {"more": False, "found": True, "unreached": 0, "hidden": False, "placed": False}
_ALWAYS_PRESENT = (
    "id",
    "time",
    "team",
    "sigma",
    "division",
)  # the other fields are left out of the JSON when they are null


def avro_writer(registry: "SchemaRegistry", topic: str, kind: str) -> Callable[[bytes], bytes]:
    """Registers the schema of a `change` or a `rating` for the topic. Returns a function from JSON to a framed record."""
    text = Path(__file__).with_name(f"{kind}.avsc").read_text("utf-8")
    frame, schema = registry.register_avro(f"{topic}-value", text), fastavro.parse_schema(msgspec.json.decode(text))

    def write(value: bytes) -> bytes:
        raw = msgspec.json.decode(value, type=dict[str, msgspec.Raw])
        record = {
            name: bytes(own).decode() if name in _FREE_FORM else msgspec.json.decode(own) for name, own in raw.items()
        }
        if record.get("time"):
            record["time"] = datetime.fromisoformat(record["time"])
        body = io.BytesIO()
        body.write(frame)
        fastavro.schemaless_writer(body, schema, record)
        return body.getvalue()

    return write


def as_in_json(record: dict[str, Any]) -> dict[str, Any]:
    """A change record that was read from Avro, as it would have been written in JSON."""
    record = _without_defaults(record) | {"changes": list(map(_without_defaults, record["changes"]))}
    for line in record["changes"]:
        if "standing" in line:
            line["standing"] = _without_defaults(line["standing"])
    return record | {name: msgspec.json.decode(record[name]) for name in _FREE_FORM if name in record}


def _without_defaults(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: own for name, own in fields.items() if own != _LEFT_OUT_IF.get(name) or name in _ALWAYS_PRESENT}
