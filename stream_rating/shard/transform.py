"""Someone else's records, through the user's function, to events."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from stream_rating import events
from stream_rating.contract.errors import Refused, quoted
from stream_rating.shard.shard import Step

Transform = Callable[[bytes], Any]
MAX_EVENTS = 10_000  # from one record
_STEP_BYTES = 8 * 2**20


def relay(records: Sequence[Any], transform: Transform) -> Step:
    """Gives each event of the first `taken` records as a forward: a copy of its record, holding that event alone."""
    step, size = Step(), 0
    for record in records:
        step.taken += 1
        try:
            values = _values(record.value, transform)
        except Refused as refusal:
            step.refusals.append((record, refusal))
            continue
        for value in values:
            size += len(value)
            alone = replace(record, value=value)
            try:
                step.forwards.append((alone, events.parse(value).pool))
            except Refused as refusal:
                step.refusals.append((alone, refusal))
        if size > _STEP_BYTES:
            break
    return step


def _values(value: bytes | None, transform: Transform) -> list[bytes]:
    if not value:
        raise Refused("empty", "The record is empty, so the transform was not called.")
    try:
        made = transform(value)
    except (Exception, SystemExit) as error:
        raise Refused("transform-failed", f"The transform raised {quoted(error, 300)}.") from None
    if (
        not isinstance(made, list | tuple)
        or len(made) > MAX_EVENTS
        or not all(isinstance(each, Mapping) for each in made)
    ):
        raise Refused("transform-failed", f"The transform must return a list of up to {MAX_EVENTS:,} dicts.")
    return [events.encode(dict(event)) for event in made]
