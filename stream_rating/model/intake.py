"""The compiled side of a pool's id window and clock. `pool/admission.py` does the same for one match."""

import math

import numpy as np

from stream_rating.model.clock import Clock, advance
from stream_rating.model.compiled.jit import kernel
from stream_rating.model.state import Array

ACCEPTED, SEEN, TOO_FAR = range(1, 4)
ARRIVAL = np.dtype(
    [
        ("key", "i8"),
        ("digest", "i8"),
        ("time", "f8"),
        ("has_id", "?"),
        # Filled in.
        ("verdict", "i1"),
        ("seen", "i8"),  # the digest that the id had
        ("clock", "f8"),
        ("id_at", "i8"),  # its place in the journal's data
        ("accepted", "i8"),  # of this pool in this call, so far
    ],
    align=True,
)


@kernel
def index(keys: Array, table: Array) -> None:
    """Fills an empty open-addressing table with each key's position, counted from 1."""
    mask = len(table) - 1
    for n in range(len(keys)):
        at = keys[n] & mask
        while table[at]:
            at = (at + 1) & mask
        table[at] = n + 1


@kernel
def admit(
    arrivals: Array, entries: Array, table: Array, count: int, reach: int, clock: Clock, max_gap_s: float
) -> tuple[int, int, int, Clock]:
    """Judges one pool's matches in order. Returns the entries now in use, the accepted, the late, and the clock."""
    mask, accepted, late = len(table) - 1, 0, 0
    for each in arrivals:
        at, each.verdict = each.key & mask, ACCEPTED
        while each.has_id and table[at] and each.verdict == ACCEPTED:
            position = np.int64(table[at])
            if entries[2 * position - 2] == each.key and position > count - reach:
                each.verdict, each.seen = SEEN, entries[2 * position - 1]
            at = (at + 1) & mask
        if each.verdict == ACCEPTED and each.time - clock[0] > max_gap_s:
            each.verdict = TOO_FAR
        if each.verdict != ACCEPTED:
            continue
        if math.isnan(each.time):
            each.time = clock[0]
        else:
            late += each.time < clock[0]
            clock = advance(clock, each.time)
        if each.has_id:
            entries[2 * count], entries[2 * count + 1], each.id_at = each.key, each.digest, count
            count += 1
            table[at] = count
        accepted += 1
        each.clock, each.accepted = clock[0], accepted
    return count, accepted, late, clock
