"""Turns records of someone else's format into events: by their schema, out of their envelope, then by the user's function."""

import inspect
import time
import traceback
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from stream_rating.config import Deployment, load_function
from stream_rating.contract.errors import Refused, TryAgain, quoted
from stream_rating.contract.events import FOREIGN, MAX_RECORD_BYTES, Foreign, Match
from stream_rating.formats import envelopes
from stream_rating.formats.column_types import mended
from stream_rating.formats.envelopes import TRACE_HEADERS, Opened
from stream_rating.pipeline import cost
from stream_rating.pipeline.check import read_event
from stream_rating.pipeline.core import Step
from stream_rating.pipeline.decode import as_record

MAX_EVENTS = 10_000  # from one record
_STEP_S = 0.5  # the cost of the user's function can only be measured
_ON_REQUEST: dict[str, Callable[[Any, Opened | None], object]] = {
    "key": lambda record, _: getattr(record, "key", None),
    "headers": lambda record, _: dict(getattr(record, "headers", ())),
    "timestamp": lambda record, _: record.timestamp or None,
    "attributes": lambda _, opened: dict(opened.attributes) if opened else {},
}
_NAME_A_MATCH = ("void", "amend")  # the `id` of these is not their own
_DELETES_KEPT = 10_000
_DAMAGED = ValueError, TypeError, KeyError, AttributeError, ArithmeticError, RecursionError, msgspec.DecodeError


class Transform:
    def __init__(
        self,
        function: Callable[..., Any] | None,
        envelope: str | None = None,
        unframe: Callable[[bytes, str, str], bytes] = lambda value, topic, part: value,
        types: Sequence[str] = (),
        voids_deletes: bool = False,
    ) -> None:
        self._function = function
        self._envelope = envelope
        self._unframe = unframe
        self._types = types
        self._voids_deletes = voids_deletes
        self._deleted: deque[str | None] = deque(maxlen=_DELETES_KEPT)  # whose tombstones are yet to come
        self._asked = _asked_by(function) if function else []

    @classmethod
    def of(cls, deployment: Deployment, wait_s: float = 30) -> "Transform | None":
        """None if the settings name no format. `wait_s` is how long a record may block while its schema is fetched."""
        function = load_function(deployment.transform) if deployment.transform else None
        more: dict[str, Any] = {"types": deployment.cloudevent_types, "voids_deletes": deployment.void_deletes}
        if deployment.schema_registry:
            from stream_rating.formats.schema_registry import SchemaRegistry

            return cls(function, deployment.envelope, SchemaRegistry(deployment, wait_s).as_json, **more)
        return cls(function, deployment.envelope, **more) if function or deployment.envelope else None

    def events_of(self, record: Any) -> list[Any]:
        """Copies of the record that hold one event each. Raises `Refused` or `TryAgain`."""
        value = record.value and self._unframe(record.value, getattr(record, "topic", ""), "value")
        if not self._envelope:
            return [replace(record, value=each) for each in self._values_of(value, record)]
        try:
            return self._out_of_envelope(value, record)
        except (Refused, TryAgain):
            raise
        except _DAMAGED as error:
            raise Refused(
                "invalid-record", f"The record's {self._envelope} envelope is damaged: {quoted(error)}."
            ) from None

    def _out_of_envelope(self, value: bytes | None, record: Any) -> list[Any]:
        headers = dict(record.headers)
        if self._envelope == "cloudevents":
            opened = envelopes.cloud_event(value, headers, self._types)
        else:
            opened = envelopes.row(value, self._key_of(record), self._envelope == "debezium")
        if opened is None or (opened.row == "deleted" and not self._voids_deletes):
            return []
        values: Sequence[bytes | None]
        if opened.row == "deleted" and not opened.content:
            values = self._for_a_tombstone(opened)
        else:
            values = self._values_of(opened.content, record, opened)
            if opened.row == "deleted" and values:  # a transform may pass over a delete that has only the key
                self._deleted.append(opened.id)
        trace = {name: own.encode() for name in TRACE_HEADERS if isinstance(own := opened.attributes.get(name), str)}
        events = self._all_filled(values, opened)
        if opened.before:
            events = [*self._voids_of_moved(opened, record, events), *events]
        return [replace(record, value=each, headers=[*(trace | headers).items()]) for each in events]

    def _all_filled(self, values: Sequence[bytes | None], opened: Opened) -> list[bytes | None]:
        is_a_row = self._envelope != "cloudevents"
        return [_filled(each, opened, f"-{at}" if at else "", is_a_row) for at, each in enumerate(values)]

    def _voids_of_moved(self, opened: Opened, record: Any, events: list[bytes | None]) -> list[bytes]:
        """An update that moves a match to another pool must take it out of the first."""
        try:
            before = _pools_by_id(self._all_filled(self._values_of(opened.before, record, opened), opened))
            after = _pools_by_id(events)
        except Refused:  # one of the two rows is no match, as when its result comes later
            return []
        moved = [name for name in before if after.get(name, before[name]) != before[name]]
        return [as_record({"type": "void", "id": name, "pool": before[name]}) for name in moved]

    def _for_a_tombstone(self, opened: Opened) -> list[bytes]:
        """It follows a whole delete, and is all that a flattened one leaves. It names no pool."""
        return [] if opened.id in self._deleted else [b"{}"]

    def _key_of(self, record: Any) -> bytes | None:
        with suppress(Refused):  # a key that is a number begins with a zero byte too
            return self._unframe(record.key, record.topic, "key") if record.key else None
        return None

    def _values_of(self, value: bytes | None, record: Any, opened: Opened | None = None) -> Sequence[bytes | None]:
        if self._function is None:
            return [value]
        if not value:
            raise Refused("empty", "The record is empty, so the transform was not called.")
        try:
            made = self._function(value, **{name: _ON_REQUEST[name](record, opened) for name in self._asked})
        except TryAgain:
            raise
        except (Exception, SystemExit) as error:
            message = (
                f"The transform raised {quoted(error, 300)} in {where_in(traceback.extract_tb(error.__traceback__))}."
            )
            raise Refused("transform-failed", message) from None
        is_listed = isinstance(made, list | tuple) and len(made) <= MAX_EVENTS
        if not is_listed or not all(isinstance(event, Mapping) for event in made):
            raise Refused("transform-failed", f"The transform must return a list of up to {MAX_EVENTS:,} dicts.")
        return [as_record(dict(event)) for event in made]


def _pools_by_id(values: list[bytes | None]) -> dict[str, str]:
    return {event.id: event.pool for event in map(read_event, values) if isinstance(event, Match)}


def _asked_by(function: Callable[..., Any]) -> list[str]:
    """A parameter with a default is the function's own business, so only those without one are filled."""
    try:
        _, *others = inspect.signature(function).parameters.values()
    except ValueError:  # it is built in
        return []
    return [each.name for each in others if each.name in _ON_REQUEST and each.default is each.empty]


def where_in(frames: traceback.StackSummary) -> str:
    """The last line in the user's own file, and not in a library that it called."""
    called = [
        after for before, after in pairwise(frames) if before.name == "_values_of" and before.filename == __file__
    ]
    own = called[0].filename if called else frames[-1].filename
    last = [each for each in frames if each.filename == own][-1]
    return f"{Path(last.filename).name}, line {last.lineno}"


def _filled(value: bytes | None, opened: Opened, suffix: str, is_a_row: bool) -> bytes | None:
    """Gives an event the envelope's id and time, where it has none of its own."""
    if not value or len(value) > MAX_RECORD_BYTES:
        return value
    try:
        event = msgspec.json.decode(value, type=dict[str, Any])
    except (msgspec.DecodeError, ValueError, RecursionError):
        return value  # to be refused like any other
    if is_a_row:
        event = mended(event)
    is_a_match = event.get("type") in (None, "match")
    foreign = Foreign(None if opened.row == "deleted" else opened.row, changed_ms=opened.changed_ms)
    if event.get("id") is None and opened.id is not None and event.get("type") not in _NAME_A_MATCH:
        event["id"] = f"{(is_a_match and opened.match_id) or opened.id}{suffix}"
        foreign.former_id = opened.former_id and f"{opened.former_id}{suffix}"
    if event.get("time") is None and opened.time:
        event["time"] = opened.time
    if opened.row in ("updated", "deleted") and event.get("id") is None:
        raise Refused(
            "invalid-record", f"The row was {opened.row}, and has no `id` and no primary key to name its match."
        )
    if opened.row == "deleted":
        if not is_a_match:
            raise Refused("unsupported", "A deleted row can void only a match.")
        event = {"type": "void", "id": event["id"], "pool": event.get("pool") or None}
    elif is_a_match and (foreign.row or foreign.former_id):
        event[FOREIGN] = foreign
    return msgspec.json.encode(event)


def relay(
    records: Sequence[Any], events_of: Callable[[Any], list[Any]], budget: float | None = None
) -> tuple[list[Any], Step]:
    """Splits the first `taken` records into copies that hold one event each. The step forwards or refuses each copy."""
    copies, step, spent, ends_at = list[Any](), Step(), 0, time.monotonic() + _STEP_S
    for record in records:
        try:
            events = events_of(record)
        except TryAgain as cause:
            step.waits_for = cause
            break
        except Refused as refusal:
            step.refusals.append((len(copies), refusal))
            copies.append(record)
            events = []
        step.taken += 1
        for event in events:
            spent += len(event.value or b"")
            try:
                step.forwards.append((len(copies), read_event(event.value).pool))
            except Refused as refusal:
                step.refusals.append((len(copies), refusal))
            copies.append(event)
        if spent > (budget or cost.STEP) or time.monotonic() > ends_at:
            break
    return copies, step
