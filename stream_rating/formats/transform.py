"""Turns records of someone else's format into events: by their schema, out of their envelope, then by the user's function."""

import inspect
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from stream_rating.config import Deployment, load_function
from stream_rating.contract.errors import Refused, TryAgain, quoted
from stream_rating.contract.events import MAX_RECORD_BYTES
from stream_rating.formats.envelopes import Opened, unwrap
from stream_rating.pipeline import cost
from stream_rating.pipeline.check import read_event
from stream_rating.pipeline.core import Step
from stream_rating.pipeline.decode import as_record

MAX_EVENTS = 10_000  # from one record
_STEP_S = 0.5  # the cost of the user's function can only be measured
_ON_REQUEST: dict[str, Callable[[Any], object]] = {
    "key": lambda record: getattr(record, "key", None),
    "headers": lambda record: dict(getattr(record, "headers", ())),
    "timestamp": lambda record: record.timestamp or None,
}
_NAME_A_MATCH = (b'"void"', b'"amend"')  # the `id` of these is not their own


class Transform:
    def __init__(
        self,
        function: Callable[..., Any] | None,
        envelope: str | None = None,
        unframe: Callable[[bytes], bytes] = lambda value: value,
    ) -> None:
        self._function, self._envelope, self._unframe = function, envelope, unframe
        self._asked = _asked_by(function) if function else []

    @classmethod
    def of(cls, deployment: Deployment, wait_s: float = 30) -> "Transform | None":
        """None if the settings name no format. `wait_s` is how long a record may block while its schema is fetched."""
        function = load_function(deployment.transform) if deployment.transform else None
        if deployment.schema_registry:
            from stream_rating.formats.schema_registry import SchemaRegistry

            return cls(function, deployment.envelope, SchemaRegistry(deployment, wait_s).as_json)
        return cls(function, deployment.envelope) if function or deployment.envelope else None

    def events_of(self, record: Any) -> list[Any]:
        """Copies of the record that hold one event each. Raises `Refused` or `TryAgain`."""
        value = record.value and self._unframe(record.value)
        if not self._envelope:
            return [replace(record, value=each) for each in self._values_of(value, record)]
        headers = dict(record.headers)
        if (opened := unwrap(self._envelope, value, lambda: self._key_of(record), headers)) is None:
            return []
        values, headers = self._values_of(opened.content, record), dict(opened.trace) | headers
        return [
            replace(record, value=_filled(each, opened, f"-{at}" if at else ""), headers=list(headers.items()))
            for at, each in enumerate(values)
        ]

    def _key_of(self, record: Any) -> bytes | None:
        with suppress(Refused):  # a key that is a number begins with a zero byte too
            return self._unframe(record.key) if record.key else None
        return None

    def _values_of(self, value: bytes | None, record: Any) -> Sequence[bytes | None]:
        if self._function is None:
            return [value]
        if not value:
            raise Refused("empty", "The record is empty, so the transform was not called.")
        try:
            made = self._function(value, **{name: _ON_REQUEST[name](record) for name in self._asked})
        except TryAgain:
            raise
        except (Exception, SystemExit) as error:
            message = f"The transform raised {quoted(error, 300)} in {_where(error)}."
            raise Refused("transform-failed", message) from None
        is_listed = isinstance(made, list | tuple) and len(made) <= MAX_EVENTS
        if not is_listed or not all(isinstance(event, Mapping) for event in made):
            raise Refused("transform-failed", f"The transform must return a list of up to {MAX_EVENTS:,} dicts.")
        return [as_record(dict(event)) for event in made]


TransformOf = Callable[[Any], Transform | None]  # the one that a record needs, if any


def _asked_by(function: Callable[..., Any]) -> list[str]:
    """A parameter with a default is the function's own business, so only those without one are filled."""
    try:
        _, *others = inspect.signature(function).parameters.values()
    except ValueError:  # it is built in
        return []
    return [each.name for each in others if each.name in _ON_REQUEST and each.default is each.empty]


def _where(error: BaseException) -> str:
    """The last line in the user's own file, and not in a library that it called."""
    frames = traceback.extract_tb(error.__traceback__)
    last = [each for each in frames if each.filename == frames[min(1, len(frames) - 1)].filename][-1]
    return f"{Path(last.filename).name}, line {last.lineno}"


def _filled(value: bytes | None, opened: Opened, suffix: str) -> bytes | None:
    """Gives an event the envelope's id and time, where it has none of its own."""
    if not value or len(value) > MAX_RECORD_BYTES:
        return value
    try:
        fields = {name: bytes(own) for name, own in msgspec.json.decode(value, type=dict[str, msgspec.Raw]).items()}
    except (msgspec.DecodeError, ValueError, RecursionError):
        return value  # to be refused like any other
    given = {"time": opened.time}
    if opened.id is not None and fields.get("type") not in _NAME_A_MATCH:
        given["id"] = f"{opened.id}{suffix}"
    for name, own in given.items():
        if own is not None and fields.get(name, b"null") == b"null":
            fields[name] = msgspec.json.encode(own)
    if opened.is_update and fields.get("id", b"null") == b"null":
        raise Refused("invalid-record", "An updated row has no `id` and no primary key, so it could count twice.")
    return msgspec.json.encode({name: msgspec.Raw(own) for name, own in fields.items()})


def relay(records: Sequence[Any], transform_of: TransformOf, budget: float | None = None) -> tuple[list[Any], Step]:
    """Splits the first `taken` records into copies that hold one event each. The step forwards or refuses each copy."""
    copies, step, spent, ends_at = list[Any](), Step(), 0, time.monotonic() + _STEP_S
    for record in records:
        try:
            events = transform.events_of(record) if (transform := transform_of(record)) else [record]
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
