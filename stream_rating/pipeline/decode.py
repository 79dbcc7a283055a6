"""The first stage: a record's bytes to a typed event, or to a refusal that names the field and what to send instead."""

import json
import logging
import re
from collections.abc import Mapping
from difflib import get_close_matches
from functools import lru_cache
from itertools import accumulate
from typing import Any, TypeVar

import msgspec

from stream_rating.contract.errors import Refused, quoted
from stream_rating.contract.events import MAX_DEPTH, MAX_RECORD_BYTES, Header, Match
from stream_rating.pipeline.controls import CONTROLS
from stream_rating.pipeline.controls.base import Control

log = logging.getLogger(__name__)
T = TypeVar("T")

MATCH_FIELDS = frozenset(Match.__struct_encode_fields__)
_MOST_NAMED = 100  # fields that are ignored
_PLAIN_NAME = re.compile(r'[^"\\\x00-\x1f]{1,256}')  # which msgspec takes for a field's
_decode_any_match = msgspec.json.Decoder(Match).decode
_TOO_SHORT_TO_BE_DEEP = 2 * MAX_DEPTH
_NOT_A_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++', re.DOTALL)
*_TYPES, _LAST_TYPE = "match", *CONTROLS
_HINTS = {"v": "leave it out, or send 1 or 2", "type": f"use {', '.join(_TYPES)} or {_LAST_TYPE}"}


class Decoder:
    """Decodes records. A match's unknown fields are ignored, but each can be named once in the log, so that a typo shows.

    For that it refuses unknown fields at first, and takes each as known once it has named it. So records cost no more.
    """

    def __init__(self, names_ignored_fields: bool = False) -> None:
        self._named: list[str] = []
        self._decode_match = _decoder_that_knows(()) if names_ignored_fields else _decode_any_match

    def decode(self, value: bytes | None) -> Match | Control:
        """The event in one record. Whatever the bytes, it raises nothing but `Refused`."""
        if not value:
            raise Refused("empty", "The record is empty: send one JSON object.")
        if len(value) > _TOO_SHORT_TO_BE_DEEP:
            if len(value) > MAX_RECORD_BYTES:
                raise Refused("too-large", f"The record is over {MAX_RECORD_BYTES:,} bytes: send less in each.")
            brackets = len(value) - len(value.translate(None, b"[{"))
            if brackets > MAX_DEPTH and _depth(value) > MAX_DEPTH:
                raise Refused("too-deep", f"The record nests more than {MAX_DEPTH} levels: flatten it.")
        try:
            match: Match = self._decode_match(value)  # most events are matches, so that is tried first
        except (msgspec.DecodeError, ValueError):
            event = _decode_as(_type_of(_decode_as(Header, value)), value)
            if isinstance(event, Match):
                self._name_ignored(value)
            return event
        if match.type is None and match.v is None:
            return match
        kind = _type_of(match)
        return match if kind is Match else _decode_as(kind, value)

    def _name_ignored(self, value: bytes) -> None:
        new = [name for name in ignored_fields(value) if name not in self._named]
        for name in new[: _MOST_NAMED - len(self._named)]:
            self._named.append(name)
            log.warning("Matches have a field %s, which is ignored.%s", quoted(name), did_you_mean_a_field(name))
        if new and len(self._named) < _MOST_NAMED:
            self._decode_match = _decoder_that_knows(tuple(filter(_PLAIN_NAME.fullmatch, self._named)))
        elif len(self._named) == _MOST_NAMED:
            self._decode_match = _decode_any_match


@lru_cache(maxsize=32)
def _decoder_that_knows(names: tuple[str, ...]) -> Any:
    """Decodes a match that has no other fields than its own and these."""
    fields = [(f"ignored_{at}", msgspec.Raw, msgspec.field(default=None, name=name)) for at, name in enumerate(names)]
    kind = msgspec.defstruct("Match", fields, bases=(Match,), forbid_unknown_fields=True)
    return msgspec.json.Decoder(kind).decode


def ignored_fields(value: bytes) -> list[str]:
    """The names in a match's record that are not a match's fields."""
    try:
        return [name for name in msgspec.json.decode(value, type=dict[str, msgspec.Raw]) if name not in MATCH_FIELDS]
    except (msgspec.DecodeError, ValueError):  # a name is not UTF-8
        return []


def did_you_mean_a_field(name: str) -> str:
    """A sentence that names the nearest of a match's fields, or nothing."""
    near = get_close_matches(name.casefold()[:100], MATCH_FIELDS, 1, 0.7)
    return f" Did you mean `{near[0]}`?" if near else ""


decode = Decoder().decode


def as_record(event: Mapping[str, Any]) -> bytes:
    """Writes an event that was made in Python as JSON, so that it passes the same checks as any other."""
    try:
        value = _encode(event)
        if value.find(b"null") < 0:
            return value
        # msgspec writes NaN as null, which would pass for a field that was left out.
        return json.dumps(event, default=_as_builtin, ensure_ascii=False).encode()
    except (TypeError, ValueError, RecursionError, OverflowError) as error:
        raise Refused("invalid-json", f"The event cannot be written as JSON: {quoted(str(error), 200)}.") from None


def _as_builtin(value: Any) -> Any:
    if hasattr(value, "isoformat"):
        return value.isoformat()
    return value.tolist() if hasattr(value, "tolist") else msgspec.to_builtins(value)


_encode = msgspec.json.Encoder(enc_hook=_as_builtin).encode


def _depth(value: bytes) -> int:
    return max(accumulate(1 if bracket in b"[{" else -1 for bracket in _NOT_A_BRACKET.sub(b"", value)), default=0)


def _type_of(header: Header) -> type[Match] | type[Control]:
    if header.v not in (None, 1, 2):
        raise Refused("unknown-version", f"`v` is {quoted(header.v)}: {_HINTS['v']}.")
    if header.type is None or header.type == "match":
        return Match
    if header.type not in CONTROLS:
        raise Refused("unknown-type", f"`type` is {quoted(header.type)}: {_HINTS['type']}.")
    return CONTROLS[header.type]


def _decode_as(kind: type[T], value: bytes) -> T:
    try:
        return msgspec.json.decode(value, type=kind)
    except msgspec.ValidationError as error:
        raise _explain(str(error), _HINTS | dict(getattr(kind, "hints", {}))) from None
    except (msgspec.DecodeError, ValueError) as error:
        raise Refused("invalid-json", f"The record is not JSON in UTF-8 ({error}): send one JSON object.") from None


def _explain(error: str, hints: Mapping[str, str]) -> Refused:
    """Turns one of msgspec's messages into a refusal."""
    fault, found, path = error.rpartition(" - at `$.")
    if not found and (unknown := re.match(r"Object contains unknown field `(.*)`$", error, re.DOTALL)):
        return Refused("unknown-field", f"This type of event has no field {quoted(unknown[1])}: check its spelling.")
    if missing := re.match(r"Object missing required field `(\w+)`", error):
        return Refused("missing-field", f"`{missing[1]}` is missing: this type of event needs it.")
    if not found:
        return Refused("invalid-json", "The record is not an object: send one JSON object.")
    field = re.split(r"\W", path)[0]
    hint = hints.get(field, "give a value that JSON can hold")
    return Refused("invalid-field", f"`{field}` is wrong ({quoted(fault, 120)[1:-1]}): {hint}.")
