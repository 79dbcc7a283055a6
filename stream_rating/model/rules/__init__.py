"""The one way in to the kernels. Each rates matches in order and returns how many: not all, if the heap must grow."""

from collections.abc import Callable
from functools import cache

import numpy as np

from stream_rating.contract.settings import Rule
from stream_rating.model.compiled.dual import LANES
from stream_rating.model.compiled.jit import machine_code
from stream_rating.model.rules import block, dense, glicko, scalar, thurstone
from stream_rating.model.state import CHANGE, MATCH, MAX_BLOCK, SEAT, Array, State, empty_state, grow
from stream_rating.model.steps.game import SCRATCH, Scratch

_KERNELS = {
    "semi-optimal": block.rate,
    "elo": scalar.rate,
    "robbins-monro": scalar.rate,
    "glicko": glicko.rate,
    "thurstone": thurstone.rate,
}


@cache
def _entry(rule: Rule) -> Callable[..., int]:
    nothing = np.zeros(0, MATCH), np.zeros(0, SEAT), np.zeros(0, CHANGE)
    return machine_code(_KERNELS[rule], empty_state(), SCRATCH, *nothing)


def rate(
    rule: Rule,
    state: State,
    matches: Array,
    seats: Array,
    changes: Array,
    members: Array | None = None,
    scratch: Scratch = SCRATCH,
) -> None:
    """Predicts, then learns, each match in turn, and fills in a CHANGE for each of its seats.

    The arrays must be contiguous. Under `optimal` the matches must be of one pool, and `members` its slots.
    """
    while True:
        if rule == "optimal":
            done = dense.rate(state, scratch, matches, seats, changes, np.asarray(members), dense.MATRIX)
        else:
            done = _entry(rule)(state, scratch, matches, seats, changes)
        if done == len(matches):
            return
        matches = matches[done:]
        needed = dense.HEAP_PER_MATCH if rule == "optimal" else 2 * int(matches["seats"][0]) * MAX_BLOCK * LANES
        grow(state.heap, int(state.used[0]) + needed)
