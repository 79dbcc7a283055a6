"""Records to columns. A step that meets what it does not expect returns NO, which every later step passes on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_rating.contract.events import MAX_NAME_BYTES
from stream_rating.model.compiled.jit import helper, kernel
from stream_rating.model.state import MAX_BLOCK, Array, Record
from stream_rating.plain.text import (
    BACKSLASH,
    CLOSE_LIST,
    CLOSE_OBJECT,
    COLON,
    COMMA,
    MINUS,
    OPEN_LIST,
    OPEN_OBJECT,
    QUOTE,
    ZERO,
    literal,
)  # fmt: skip

MAX_BYTES = 4096
NO = 0  # the data begins with a NUL, at which nothing matches; another ends each record

# Spans are a start and an end in the data. Text is without its quotes, but for `time`; what is absent is empty.
ROW = np.dtype(
    [("plain", "?"), ("scored", "?"), ("home", "i4"), ("first", "i4"), ("seats", "i4")]
    + [(span, "i4", 2) for span in ("id", "pool", "time")],
    align=True,
)
PLACE = np.dtype([("name", "i4", 2), ("team", "i4"), ("rank", "i8"), ("score", "i8")], align=True)

_KEYS = ("v", "type", "id", "pool", "time", "teams", "ranks", "scores", "winner", "loser", "draw", "home")
_CODES = np.array([int.from_bytes(key.encode()) for key in _KEYS])
_V, _TYPE, _ID, _POOL, _TIME, _TEAMS, _RANKS, _SCORES, _WINNER, _LOSER, _DRAW, _HOME = (
    1 << n for n in range(len(_KEYS))
)
_MATCH, _TRUE, _FALSE, _ONE = map(literal, ('"match"', "true", "false", "1"))


class Scan(NamedTuple):
    data: Array
    rows: Array  # by record
    places: Array  # by seat of the plain ones


def scan(values: Sequence[bytes | None]) -> Scan:
    kept = [value if value and len(value) <= MAX_BYTES else b"" for value in values]
    data = b"\0".join([b"", *kept, b""])
    try:
        data.isascii() or data.decode()
    except UnicodeDecodeError:
        return scan([value if value.isascii() else b"" for value in kept])
    ends = np.cumsum(np.fromiter(map(len, kept), np.int64, len(kept)) + 1)
    room = data.count(b",") + len(kept) + MAX_BLOCK
    found = Scan(np.frombuffer(data, np.uint8), np.zeros(len(kept), ROW), np.empty(room, PLACE))
    _scan(*found, ends, np.empty((2, MAX_BLOCK), np.int64))
    return found


@kernel
def _scan(data: Array, rows: Array, places: Array, ends: Array, numbers: Array) -> None:
    first = 0
    for n in range(len(rows)):
        row = rows[n]
        row.first, row.home = first, -1
        row.plain = _match(data, ends[n - 1] + 1 if n else 1, row, places[first:], numbers) == ends[n]
        row.seats *= row.plain
        first += row.seats


@helper
def _blank(data: Array, at: int) -> int:
    while data[at] == 32 or data[at] == 9 or data[at] == 10 or data[at] == 13:
        at += 1
    return at


@helper
def _past(data: Array, at: int, mark: int) -> int:
    return _blank(data, at + 1) if data[at] == mark else NO


@helper
def _word(data: Array, at: int, word: Array) -> int:
    for k in range(len(word)):
        if data[at + k] != word[k]:
            return NO
    return _blank(data, at + len(word))


@helper
def _integer(data: Array, at: int) -> tuple[int, int, int]:
    """Of up to 15 digits. Returns where it ends, where what follows begins, and its value."""
    start = end = at + (data[at] == MINUS)
    number = 0
    while ZERO <= data[end] <= ZERO + 9:
        number, end = number * 10 + data[end] - ZERO, end + 1
    if not 0 < end - start <= 15 or (data[start] == ZERO and end - at > 1):
        return NO, NO, 0
    return end, _blank(data, end), -number if start > at else number


@helper
def _name(data: Array, at: int, span: Array) -> int:
    if data[at] != QUOTE:
        span[0] = at
        span[1], at, _ = _integer(data, at)
        return at
    end = at + 1
    while data[end] >= 32 and data[end] != QUOTE and data[end] != BACKSLASH:
        end += 1
    span[0], span[1] = at + 1, end
    return _past(data, end, QUOTE) if 0 < end - at - 1 <= MAX_NAME_BYTES else NO


@helper
def _time(data: Array, at: int, span: Array) -> int:
    """Only finds its extent, as JSON."""
    if data[at] == QUOTE:
        following = _name(data, at, span)
        span[0], span[1] = at, span[1] + 1
        return following
    end, _, _ = _integer(data, at)
    if data[end] == 46 and ZERO <= data[end + 1] <= ZERO + 9:
        end += 1
        while ZERO <= data[end] <= ZERO + 9:
            end += 1
    span[0], span[1] = at, end
    return _blank(data, end)


@helper
def _team(data: Array, at: int, row: Record, places: Array, team: int, bare: bool) -> int:
    """A list of names, or one name alone if `bare` allows."""
    listed = data[at] == OPEN_LIST
    at = _past(data, at, OPEN_LIST) if listed or not bare else at
    while at != NO and row.seats < MAX_BLOCK:
        places[row.seats].team = team
        at = _name(data, at, places[row.seats].name)
        row.seats += 1
        if not listed:
            return at
        if data[at] != COMMA:
            return _past(data, at, CLOSE_LIST)
        at = _past(data, at, COMMA)
    return NO


@helper
def _teams(data: Array, at: int, row: Record, places: Array) -> tuple[int, int]:
    at, count = _team(data, _past(data, at, OPEN_LIST), row, places, 0, False), 1
    while data[at] == COMMA:
        at, count = _team(data, _past(data, at, COMMA), row, places, count, False), count + 1
    return _past(data, at, CLOSE_LIST), count


@helper
def _numbers(data: Array, at: int, numbers: Array) -> tuple[int, int]:
    at = _past(data, at, OPEN_LIST)
    for count in range(len(numbers)):
        _, at, numbers[count] = _integer(data, at)
        if data[at] != COMMA:
            return _past(data, at, CLOSE_LIST), count + 1
        at = _past(data, at, COMMA)
    return NO, 0


@helper
def _key(data: Array, at: int) -> tuple[int, int]:
    code, end = 0, at + 1
    while data[at] == QUOTE and end - at < 8 and data[end] > QUOTE:
        code, end = code * 256 + data[end], end + 1
    for n in range(len(_CODES)):
        if code == _CODES[n]:
            return _past(data, _past(data, end, QUOTE), COLON), 1 << n
    return NO, 0


@helper
def _match(data: Array, at: int, row: Record, places: Array, numbers: Array) -> int:
    ranks, scores = numbers[0], numbers[1]
    seen = teams = ranked = scored = 0
    at, drawn, more = _past(data, _blank(data, at), OPEN_OBJECT), False, True
    while more:
        at, key = _key(data, at)
        if at == NO or seen & key:
            return NO
        seen |= key
        if key & (_ID | _POOL):
            at = _name(data, at, row.id) if key == _ID else _name(data, at, row.pool)
        elif key & (_WINNER | _LOSER):
            at, teams = _team(data, at, row, places, int(key == _LOSER), True), 2
        elif key == _TIME:
            at = _time(data, at, row.time)
        elif key == _TEAMS:
            at, teams = _teams(data, at, row, places)
        elif key == _RANKS:
            at, ranked = _numbers(data, at, ranks)
        elif key == _SCORES:
            at, scored = _numbers(data, at, scores)
        elif key == _HOME:
            _, at, home = _integer(data, at)
            row.home = home if 0 <= home < MAX_BLOCK else MAX_BLOCK
        else:
            drawn |= key == _DRAW and data[at] == _TRUE[0]
            at = _word(data, at, _ONE if key == _V else _MATCH if key == _TYPE else _TRUE if drawn else _FALSE)
        more = data[at] == COMMA
        at = _past(data, at, COMMA if more else CLOSE_OBJECT)
    if at == NO or teams < 2 or row.home >= teams or (scored and scored != teams):
        return NO
    form, row.scored = seen & (_TEAMS | _RANKS | _WINNER | _LOSER), scored > 0
    if form == _WINNER | _LOSER:
        ranks[0], ranks[1] = 1, 1 if drawn else 2
    elif form == _TEAMS and scored and not drawn:
        for t in range(teams):
            ranks[t] = 1
            for u in range(teams):
                ranks[t] += scores[u] > scores[t]
    elif form != _TEAMS | _RANKS or ranked != teams or drawn:
        return NO
    return at if _settle(data, places[: row.seats], ranks, scores) else NO


@helper
def _settle(data: Array, places: Array, ranks: Array, scores: Array) -> bool:
    """Puts the winner's seats first, and gives each seat its result. False if a player is listed twice."""
    for _ in range(len(places) if places[0].team else 0):
        if places[0].team:  # the loser was given first: rotate
            start, end = places[0].name[0], places[0].name[1]
            for i in range(1, len(places)):
                places[i - 1] = places[i]
            places[-1].name[0], places[-1].name[1], places[-1].team = start, end, 1
    for i in range(len(places)):
        place = places[i]
        place.rank, place.score = ranks[place.team], scores[place.team]
        start, length = place.name[0], place.name[1] - place.name[0]
        for other in places[:i]:
            same = 0
            if other.name[1] - other.name[0] == length:
                while same < length and data[start + same] == data[other.name[0] + same]:
                    same += 1
            if same == length:
                return False
    return True
