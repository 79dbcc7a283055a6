"""Plain matches as JSON, byte for byte as msgspec would write them. Floats and times are still formatted by msgspec."""

from collections.abc import Sequence
from datetime import datetime

import msgspec
import numpy as np

from stream_rating.model.compiled.jit import helper, kernel
from stream_rating.model.state import Array
from stream_rating.plain.scan import Scan
from stream_rating.plain.text import (
    CLOSE_LIST,
    COMMA,
    NEWLINE,
    OPEN_LIST,
    literal,
    put_all,
    put_integer,
    put_item,
    put_quoted,
)

_encode = msgspec.json.Encoder().encode
_FLOATS = ("before", "drift", "delta", "after", "sigma")
_MATCH_BYTES, _SEAT_BYTES = 256, 384  # at most, beside the names
_NULL, _DEFAULT, _SEPARATOR = literal("null"), literal('"default"'), literal(",")
_ID, _POOL, _EPOCH = literal('{"v":1,"type":"match","id":'), literal(',"pool":'), literal(',"epoch":')
_SEQ, _TIME, _RANKS, _SCORES = literal(',"seq":'), literal(',"time":'), literal(',"ranks":'), literal(',"scores":')
_EXPECTED, _CHANGES, _END = literal(',"expected":['), literal('],"changes":['), literal("]}\n")
_PLAYER, _TEAM, _GAMES = literal('{"player":'), literal(',"team":'), literal(',"games":')
_FLOAT_KEYS = tuple(literal(f',"{name}":') for name in _FLOATS)
_PROVISIONAL, _SETTLED = literal(',"provisional":true}'), literal(',"provisional":false}')


def _room(scan: Scan, rows: Array) -> Array:
    return np.empty(len(scan.data) + _MATCH_BYTES * len(rows) + _SEAT_BYTES * int(rows["seats"].sum()), np.uint8)


def contents(scan: Scan, rows: Array) -> list[bytes]:
    """What `window.match_digest` hashes, for each row."""
    out = _room(scan, rows)
    return out[: _contents(scan.data, rows, scan.places, out) - 1].tobytes().split(b"\n")


def outcomes(
    scan: Scan, rows: Array, numbering: Array, times: Sequence[datetime | None], teams: Array, changes: Array
) -> list[bytes]:
    """`numbering` has each row's epoch and seq. `teams` and `changes` are by seat of these rows."""
    opens = np.diff(teams, prepend=-1) != 0
    floats = np.column_stack([changes[name] for name in _FLOATS])
    items = [
        np.frombuffer(_encode(each), np.uint8)
        for each in (times, changes["expected"][opens].tolist(), floats.ravel().tolist())
    ]
    out = _room(scan, rows)
    return (
        out[: _outcomes(scan.data, rows, scan.places, numbering, changes, items[0], items[1], items[2], out) - 1]
        .tobytes()
        .split(b"\n")
    )


@helper
def _put_result(out: Array, at: int, places: Array, scores: bool) -> int:
    for i in range(len(places)):
        if i == 0 or places[i].team != places[i - 1].team:
            out[at] = COMMA if i else OPEN_LIST
            at = put_integer(out, at + 1, places[i].score if scores else places[i].rank)
    out[at] = CLOSE_LIST
    return at + 1


@kernel
def _contents(data: Array, rows: Array, all_places: Array, out: Array) -> int:
    at = 0
    for row in rows:
        places = all_places[row.first : row.first + row.seats]
        out[at] = out[at + 1] = out[at + 2] = OPEN_LIST
        at += 3
        for i in range(len(places)):
            if i and places[i].team != places[i - 1].team:
                out[at], out[at + 1], out[at + 2], at = CLOSE_LIST, COMMA, OPEN_LIST, at + 3
            elif i:
                out[at], at = COMMA, at + 1
            at = put_quoted(out, at, data, places[i].name)
        out[at], out[at + 1], out[at + 2] = CLOSE_LIST, CLOSE_LIST, COMMA
        at = put_all(out, _put_result(out, at + 3, places, False), _SEPARATOR)
        at = put_all(out, _put_result(out, at, places, True) if row.scored else put_all(out, at, _NULL), _SEPARATOR)
        at = put_integer(out, at, row.home) if row.home >= 0 else put_all(out, at, _NULL)
        out[at], out[at + 1], at = CLOSE_LIST, NEWLINE, at + 2
    return at


@kernel
def _outcomes(
    data: Array, rows: Array, all_places: Array, numbering: Array, changes: Array,
    times: Array, expected: Array, floats: Array, out: Array,
) -> int:  # fmt: skip
    at, seat, next_time, next_expected, next_float = 0, 0, 1, 1, 1
    for n in range(len(rows)):
        row = rows[n]
        places = all_places[row.first : row.first + row.seats]
        at = put_all(out, at, _ID)
        at = put_all(out, put_quoted(out, at, data, row.id) if row.id[1] else put_all(out, at, _NULL), _POOL)
        at = put_quoted(out, at, data, row.pool) if row.pool[1] else put_all(out, at, _DEFAULT)
        at = put_integer(out, put_all(out, at, _EPOCH), numbering[n, 0])
        at = put_integer(out, put_all(out, at, _SEQ), numbering[n, 1])
        at, next_time = put_item(out, put_all(out, at, _TIME), times, next_time)
        at = _put_result(out, put_all(out, at, _RANKS), places, False)
        if row.scored:
            at = _put_result(out, put_all(out, at, _SCORES), places, True)
        for team in range(places[-1].team + 1):
            at, next_expected = put_item(
                out, put_all(out, at, _SEPARATOR if team else _EXPECTED), expected, next_expected
            )
        for i in range(len(places)):
            at = put_quoted(
                out, put_all(out, put_all(out, at, _SEPARATOR if i else _CHANGES), _PLAYER), data, places[i].name
            )
            at = put_integer(out, put_all(out, at, _TEAM), places[i].team)
            for key in _FLOAT_KEYS:
                at, next_float = put_item(out, put_all(out, at, key), floats, next_float)
            at = put_integer(out, put_all(out, at, _GAMES), changes[seat].games)
            at = put_all(out, at, _PROVISIONAL if changes[seat].provisional else _SETTLED)
            seat += 1
        at = put_all(out, at, _END)
    return at
