"""The second stage: the checks that an event's types cannot express, and that need no state. It tidies the event too."""

from collections.abc import Callable

import msgspec

from stream_rating.contract.context import check_fields
from stream_rating.contract.errors import Refused
from stream_rating.contract.events import MAX_META_BYTES, Match
from stream_rating.contract.ids_and_times import SHORT_NAME, as_name, as_time, from_timestamp
from stream_rating.contract.line_up import check_line_up, check_result
from stream_rating.pipeline.controls.base import Control
from stream_rating.pipeline.decode import decode

_encode = msgspec.json.Encoder().encode
_SMALL_RECORD = MAX_META_BYTES // 5  # writing JSON again makes it less than five times as long, as 1e15 shows


def read_event(
    value: bytes | None, timestamp_ms: int = 0, decode: Callable[[bytes | None], Match | Control] = decode
) -> Match | Control:
    """Decodes and checks one record. Raises `Refused`."""
    event = decode(value)
    check(event, timestamp_ms)
    if event.meta is not None and len(value or b"") > _SMALL_RECORD and len(_encode(event.meta)) > MAX_META_BYTES:
        raise Refused("too-large", f"`meta` is over {MAX_META_BYTES:,} bytes: send a reference to the rest.")
    return event


def check(event: Match | Control, timestamp_ms: int = 0, played: bool = True) -> None:
    """Afterwards ids are text, `time` is in UTC, and a match has `teams` and, if it was `played`, `ranks`."""
    if isinstance(event, Control):
        event.prepare(timestamp_ms)
    # Short text is told from the rest without a call, as these lines run for every record.
    pool = event.pool
    if type(pool) is not str or not 0 < len(pool) <= SHORT_NAME or "\0" in pool:
        event.pool = "default" if pool is None else as_name(pool, "pool")
    name = event.id
    if name is not None and (type(name) is not str or not 0 < len(name) <= SHORT_NAME or "\0" in name):
        event.id = as_name(name, "id")
    if event.time is not None:
        event.time = as_time(event.time)
    if event.time is None and timestamp_ms:
        event.time = from_timestamp(timestamp_ms)
    if isinstance(event, Match):
        check_line_up(event)
        if played and (event.winner is None or event.scores is not None or event.forfeits):
            check_result(event)
        if event.context is not None or event.features is not None or event.performance is not None:
            check_fields(event)


def read_line_up(value: bytes | Match) -> Match:
    """Decodes and checks a match that is yet to be played, and so needs no result. Raises `Refused`."""
    if isinstance(value, Match):  # a table's, which is checked
        return value
    match = decode(value)
    if not isinstance(match, Match):
        raise Refused("invalid-field", "`type` must be match: nothing else can be predicted.")
    check(match, played=False)
    return match
