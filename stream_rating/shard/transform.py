"""Turns records of someone else's format into events, through the user's function."""

import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from stream_rating.contract.errors import Refused, quoted
from stream_rating.pipeline import cost
from stream_rating.pipeline.check import read_event
from stream_rating.pipeline.core import Step
from stream_rating.pipeline.decode import as_record

Transform = Callable[[bytes], Any]
TransformOf = Callable[[Any], Transform | None]  # the one that a record needs, if any
MAX_EVENTS = 10_000  # from one record
_STEP_S = 0.5  # the cost of the user's function can only be measured


def relay(records: Sequence[Any], transform_of: TransformOf) -> tuple[list[Any], Step]:
    """Splits the first `taken` records into copies that hold one event each. The step forwards or refuses each copy."""
    copies, step, spent, ends_at = list[Any](), Step(), 0, time.monotonic() + _STEP_S
    for record in records:
        step.taken += 1
        try:
            transform = transform_of(record)
            values: Sequence[bytes | None] = events_of(record.value, transform) if transform else [record.value]
        except Refused as refusal:
            step.refusals.append((len(copies), refusal))
            copies.append(record)
            values = []
        for value in values:
            spent += len(value or b"")
            try:
                step.forwards.append((len(copies), read_event(value).pool))
            except Refused as refusal:
                step.refusals.append((len(copies), refusal))
            copies.append(replace(record, value=value))
        if spent > cost.STEP or time.monotonic() > ends_at:
            break
    return copies, step


def events_of(value: bytes | None, transform: Transform) -> list[bytes]:
    if not value:
        raise Refused("empty", "The record is empty, so the transform was not called.")
    try:
        made = transform(value)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        last = next(
            (each for each in reversed(frames) if each.filename == frames[min(1, len(frames) - 1)].filename), frames[-1]
        )
        where = f"{Path(last.filename).name}, line {last.lineno}"  # in the user's own file, and not in a library that it called
        raise Refused("transform-failed", f"The transform raised {quoted(error, 300)} in {where}.") from None
    if (
        not isinstance(made, list | tuple)
        or len(made) > MAX_EVENTS
        or not all(isinstance(each, Mapping) for each in made)
    ):
        raise Refused("transform-failed", f"The transform must return a list of up to {MAX_EVENTS:,} dicts.")
    return [as_record(dict(event)) for event in made]
