"""Bytes to a checked event, or a refusal that names the field and the mend."""

import json
import re
from collections.abc import Mapping
from itertools import accumulate
from typing import Any, TypeVar

import msgspec

from stream_rating.contract import events as shapes
from stream_rating.contract.errors import Refused, quoted
from stream_rating.contract.events import MAX_DEPTH, MAX_META_BYTES, MAX_RECORD_BYTES, MENDS, Control, Event, Match
from stream_rating.contract.fields import as_name, as_time, from_timestamp
from stream_rating.events.match import check_line_up, check_result

T = TypeVar("T")

_MATCH = msgspec.json.Decoder(Match)
_HEADER = msgspec.json.Decoder(shapes.Header)
_CONTROLS: dict[str | None, msgspec.json.Decoder[Any]] = {
    kind.__name__.lower(): msgspec.json.Decoder(kind)
    for kind in (shapes.Seed, shapes.Adjust, shapes.Void, shapes.Season, shapes.Forget)
}
_NOT_A_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++', re.DOTALL)


def parse(value: bytes | None, timestamp_ms: int = 0) -> Event:
    """The event in one record. Whatever the bytes, it raises nothing but `Refused`."""
    value = _within_limits(value)
    try:
        event: Event = _decode(_MATCH, value)
    except Refused:
        if not _is_control(_decode(_HEADER, value)):  # another version or type explains it better
            raise
        event = _control(value)
    else:
        if (event.type is not None or event.v is not None) and _is_control(event):
            event = _control(value)
    _check_shared(event, timestamp_ms)
    if type(event) is Match:
        check_line_up(event)
        check_result(event)
    return event


def parse_line_up(value: bytes) -> Match:
    """A match that is yet to be played."""
    match = _decode(_MATCH, _within_limits(value))
    if _is_control(match):
        raise Refused("invalid-field", "`type` must be match: nothing else can be predicted.")
    _check_shared(match, 0)
    check_line_up(match)
    return match


def encode(event: Mapping[str, Any]) -> bytes:
    """An event made in Python as JSON, so that it passes through the same parser as any other."""
    try:
        value = _ENCODER.encode(event)
        # msgspec writes NaN as null, which would pass for a field that was left out.
        return json.dumps(event, default=_plain, ensure_ascii=False).encode() if b"null" in value else value
    except (TypeError, ValueError, RecursionError, OverflowError) as error:
        raise Refused("invalid-json", f"The event cannot be written as JSON: {quoted(str(error), 200)}.") from None


def _plain(value: Any) -> Any:
    if hasattr(value, "isoformat"):
        return value.isoformat()
    return value.tolist() if hasattr(value, "tolist") else msgspec.to_builtins(value)


_ENCODER = msgspec.json.Encoder(enc_hook=_plain)


def _within_limits(value: bytes | None) -> bytes:
    if not value:
        raise Refused("empty", "The record is empty: send one JSON object.")
    if len(value) > 2 * MAX_DEPTH:
        if len(value) > MAX_RECORD_BYTES:
            raise Refused("too-large", f"The record is over {MAX_RECORD_BYTES:,} bytes: send less in each.")
        if value.count(b"[") + value.count(b"{") > MAX_DEPTH and _depth(value) > MAX_DEPTH:
            raise Refused("too-deep", f"The record nests more than {MAX_DEPTH} levels: flatten it.")
    return value


def _depth(value: bytes) -> int:
    return max(accumulate(1 if bracket in b"[{" else -1 for bracket in _NOT_A_BRACKET.sub(b"", value)), default=0)


def _decode(decoder: msgspec.json.Decoder[T], value: bytes) -> T:
    try:
        return decoder.decode(value)
    except msgspec.ValidationError as error:
        raise _explain(str(error)) from None
    except (msgspec.DecodeError, ValueError) as error:
        raise Refused("invalid-json", f"The record is not JSON in UTF-8 ({error}): send one JSON object.") from None


def _explain(error: str) -> Refused:
    fault, found, path = error.rpartition(" - at `$.")
    if not found and (unknown := re.match(r"Object contains unknown field `(.*)`$", error, re.DOTALL)):
        return Refused("unknown-field", f"This type of event has no field {quoted(unknown[1])}: check its spelling.")
    if missing := re.match(r"Object missing required field `(\w+)`", error):
        return Refused("missing-field", f"`{missing[1]}` is missing: this type of event needs it.")
    if not found:
        return Refused("invalid-json", "The record is not an object: send one JSON object.")
    field = re.split(r"\W", path)[0]
    mend = MENDS.get(field, "give a value that JSON can hold")
    return Refused("invalid-field", f"`{field}` is wrong ({quoted(fault, 120)[1:-1]}): {mend}.")


def _is_control(header: shapes.Header) -> bool:
    if header.v is not None and header.v != 1:
        raise Refused("unknown-version", f"`v` is {quoted(header.v)}: {MENDS['v']}.")
    if header.type is None or header.type == "match":
        return False
    if header.type not in _CONTROLS:
        raise Refused("unknown-type", f"`type` is {quoted(header.type)}: {MENDS['type']}.")
    return True


def _control(value: bytes) -> Control:
    event: Control = _decode(_CONTROLS[_HEADER.decode(value).type], value)
    if isinstance(event, shapes.Seed | shapes.Adjust | shapes.Forget):
        event.player = as_name(event.player, "player")
    if event.id is None and isinstance(event, shapes.Adjust | shapes.Void):
        raise Refused("missing-field", "`id` is missing: this type of event needs it.")
    return event


def _check_shared(event: Event, timestamp_ms: int) -> None:
    event.pool = "default" if event.pool is None else as_name(event.pool, "pool")
    if event.id is not None:
        event.id = as_name(event.id, "id")
    if event.time is not None:
        event.time = as_time(event.time)
    if event.time is None and timestamp_ms:
        event.time = from_timestamp(timestamp_ms)
    if event.meta is not None and len(_ENCODER.encode(event.meta)) > MAX_META_BYTES:
        raise Refused("too-large", f"`meta` is over {MAX_META_BYTES:,} bytes: send a reference to the rest.")
