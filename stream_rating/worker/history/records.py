"""Reads the records of an app's output topic."""

from collections.abc import Callable
from typing import Any

import msgspec

from stream_rating.config import Deployment
from stream_rating.contract.errors import Refused

Read = Callable[[bytes], dict[str, Any] | None]


def reader_of_records(deployment: Deployment) -> Read:
    """With a registry, the topic may hold Avro, JSON, or first one and then the other."""
    if not deployment.schema_registry:
        return _as_record
    from stream_rating.formats.avro_output import as_in_json
    from stream_rating.formats.schema_registry import SchemaRegistry

    registry = SchemaRegistry(deployment)

    def read(value: bytes) -> dict[str, Any] | None:
        if value[:1] != b"\0":
            return _as_record(value)
        try:
            return as_in_json(record) if (record := _as_record(registry.as_json(value))) else None
        except Refused:
            return None  # someone else wrote to the topic

    return read


def _as_record(value: bytes) -> dict[str, Any] | None:
    try:
        record = msgspec.json.decode(value, type=dict[str, Any])
    except msgspec.DecodeError:
        return None  # someone else wrote to the topic
    return record if {"pool", "epoch", "seq", "type", "id", "time", "changes"} <= record.keys() else None
