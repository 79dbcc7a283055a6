"""Compiled steps over bytes. Each takes a position and returns the next one."""

import numpy as np

from stream_rating.model.compiled.jit import helper, kernel
from stream_rating.model.state import Array

QUOTE, COMMA, COLON, MINUS, BACKSLASH, ZERO, NEWLINE = b'",:-\\0\n'
OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT = b"[]{}"


def literal(text: str) -> Array:
    return np.frombuffer(text.encode(), np.uint8)


@helper
def put(out: Array, at: int, data: Array, start: int, end: int) -> int:
    for k in range(end - start):
        out[np.uintp(at + k)] = data[np.uintp(start + k)]  # unsigned, so that numba need not allow for negative ones
    return at + end - start


@helper
def put_all(out: Array, at: int, data: Array) -> int:
    return put(out, at, data, 0, len(data))


@helper
def put_quoted(out: Array, at: int, data: Array, span: Array) -> int:
    out[at] = out[at + 1 + span[1] - span[0]] = QUOTE
    return put(out, at + 1, data, span[0], span[1]) + 1


@helper
def put_integer(out: Array, at: int, number: int) -> int:
    if number < 0:
        out[at], at, number = MINUS, at + 1, -number
    end, rest = at + 1, number // 10
    while rest:
        end, rest = end + 1, rest // 10
    for k in range(end - 1, at - 1, -1):
        out[k], number = ZERO + number % 10, number // 10
    return end


@helper
def put_item(out: Array, at: int, items: Array, start: int) -> tuple[int, int]:
    """Copies the item at `start` of a JSON array that holds no other commas. Also returns where the next begins."""
    length = 0
    for byte in items[start:]:
        if byte in (COMMA, CLOSE_LIST):
            break
        out[np.uintp(at + length)] = byte
        length += 1
    return at + length, start + length + 1


@kernel
def _join(data: Array, spans: Array, out: Array) -> None:
    at = 0
    for n in range(len(spans)):
        at = put(out, at, data, spans[n, 0], spans[n, 1]) + 1


def joined(data: Array, spans: Array) -> bytes:
    """The pieces, with a NUL between each two, for `split` to make objects of at once."""
    out = np.zeros(int(spans[:, 1].sum() - spans[:, 0].sum()) + len(spans), np.uint8)
    _join(data, np.ascontiguousarray(spans), out)
    return out[:-1].tobytes()
