"""A whole-pool block: the covariance of all of a small pool's players, offsets and effects, each of which is a variable.

A variable's mean is the value in its own row, plus its gap here. So a correction that moves a rating moves the mean too.
The block changes only by `edit`, which lists what it did. That list is far smaller than Φ, and replays to the same bits.
"""

from typing import NamedTuple

import numpy as np

from stream_rating.model.compiled.jit import kernel, shared, step
from stream_rating.model.state import Array

MAX_PLAYERS = 512
MAX_TERMS = 512  # offsets and effects. Any more stay uncorrelated.
TOTAL, LEVEL, FIRST_VARIABLE = range(
    3
)  # two variables come first: the sum of the players' θ, and where newcomers start
MAX_VARIABLES = FIRST_VARIABLE + MAX_PLAYERS + MAX_TERMS
NO_VARIABLE = 0
FREE, PLAYER, TERM = range(3)  # what a variable stands for
SIZE, PLAYERS, TERMS, EDITS_END, DESIGN_END = range(5)  # the counts
EDIT_WORDS = 3

# The edits. Each takes a variable and a number, but for OBSERVE.
ADD_PLAYER = 0  # with this variance
ADD_NEWCOMER = 1  # the same, around LEVEL
ADD_TERM = 2
REMOVE = 3
WIDEN = 4  # by this variance
LOOSEN = 5  # widens LEVEL, and every player with it
CLOSE_GAP = 6  # by this much, which the caller adds to the variable's row
WEIGH = 7  # adds the variable to the design x, with this factor
OBSERVE = 8  # takes r and w, for mean += Φx·r and Φ -= w·Φx xᵀΦ, and empties the design


class PoolBlock(NamedTuple):
    counts: Array
    kinds: Array  # by variable
    gaps: Array
    phi: Array  # row by row, each as far as the diagonal
    edits: Array  # once they pass its end, they are only counted


class BlockScratch(NamedTuple):
    variables: Array
    factors: Array
    gain: Array  # Φx, of the latest OBSERVE


SCRATCH = BlockScratch(np.zeros(4 * MAX_VARIABLES, np.int64), np.zeros(4 * MAX_VARIABLES), np.zeros(MAX_VARIABLES))


def empty(variables: int = FIRST_VARIABLE, edit_words: int = 0) -> PoolBlock:
    counts = np.array([FIRST_VARIABLE, 0, 0, 0, 0])
    phi = np.zeros(triangle(variables))
    return PoolBlock(counts, np.zeros(variables, np.int8), np.zeros(variables), phi, np.zeros(edit_words))


@step
def triangle(size: int) -> int:
    return size * (size + 1) // 2


@step
def place(a: int, b: int) -> int:
    """Where the covariance of two variables is."""
    return triangle(max(a, b)) + min(a, b)


@step
def centred_variance(block: PoolBlock, variable: int) -> float:
    """A player's variance about the pool's mean, or their own if that is less. For uncorrelated equals the two agree."""
    count = block.counts[PLAYERS]
    own = block.phi[place(variable, variable)]
    if count < 2:
        return float(own)
    centred = own - 2 * block.phi[place(variable, TOTAL)] / count + block.phi[place(TOTAL, TOTAL)] / count**2
    return float(max(min(own, centred * count / (count - 1)), 1e-12))


@step
def free_variable(block: PoolBlock) -> int:
    variable = FIRST_VARIABLE
    while block.kinds[variable] != FREE:
        variable += 1
    return variable


@shared
def edit(block: PoolBlock, scratch: BlockScratch, kind: int, first: float, second: float) -> None:
    counts = block.counts
    end = counts[EDITS_END]
    if end + EDIT_WORDS <= len(block.edits):
        block.edits[end] = kind
        block.edits[end + 1] = first
        block.edits[end + 2] = second
    counts[EDITS_END] += EDIT_WORDS
    if kind == OBSERVE:
        _observe(block, scratch, first, second)
    elif kind == WEIGH:
        scratch.variables[counts[DESIGN_END]] = int(first)
        scratch.factors[counts[DESIGN_END]] = second
        counts[DESIGN_END] += 1
    elif kind == CLOSE_GAP:
        block.gaps[int(first)] -= second
    elif kind == WIDEN:
        _widen(block, int(first), second)
    elif kind == LOOSEN:
        _loosen(block, scratch.gain, second)
    elif kind == REMOVE:
        _remove(block, int(first))
    else:
        _add(block, kind, int(first), second)


@step
def _observe(block: PoolBlock, scratch: BlockScratch, r: float, w: float) -> None:
    size = block.counts[SIZE]
    gain = scratch.gain[:size]
    gain[:] = 0
    for at in range(block.counts[DESIGN_END]):
        for other in range(size):
            gain[other] += block.phi[place(scratch.variables[at], other)] * scratch.factors[at]
    block.counts[DESIGN_END] = 0
    for variable in range(size):
        block.gaps[variable] += gain[variable] * r
    _add_outer(block, gain, -w)


@step
def _add_outer(block: PoolBlock, vector: Array, factor: float) -> None:
    for variable in range(len(vector)):
        row = block.phi[triangle(variable) : triangle(variable + 1)]
        own = vector[variable] * factor
        for other in range(len(row)):
            row[other] += own * vector[other]


@step
def _widen(block: PoolBlock, variable: int, variance: float) -> None:
    block.phi[place(variable, variable)] += variance
    if block.kinds[variable] == PLAYER:
        block.phi[place(variable, TOTAL)] += variance
        block.phi[place(TOTAL, TOTAL)] += variance


@step
def _loosen(block: PoolBlock, vector: Array, variance: float) -> None:
    size = block.counts[SIZE]
    for variable in range(size):
        vector[variable] = block.kinds[variable] == PLAYER
    vector[TOTAL] = block.counts[PLAYERS]
    vector[LEVEL] = 1
    _add_outer(block, vector[:size], variance)


@step
def _add_multiple(block: PoolBlock, target: int, source: int, factor: float) -> None:
    """Makes `target` stand for itself plus `factor` times `source`."""
    phi = block.phi
    phi[place(target, target)] += factor * (2 * phi[place(target, source)] + factor * phi[place(source, source)])
    for other in range(block.counts[SIZE]):
        if other != target:
            phi[place(target, other)] += factor * phi[place(source, other)]


@step
def _add(block: PoolBlock, kind: int, variable: int, variance: float) -> None:
    block.counts[SIZE] = max(block.counts[SIZE], variable + 1)
    block.counts[TERMS if kind == ADD_TERM else PLAYERS] += 1
    block.kinds[variable] = TERM if kind == ADD_TERM else PLAYER
    block.phi[place(variable, variable)] = variance
    if kind == ADD_NEWCOMER:
        _add_multiple(block, variable, LEVEL, 1.0)
    if kind != ADD_TERM:
        _add_multiple(block, TOTAL, variable, 1.0)


@step
def _remove(block: PoolBlock, variable: int) -> None:
    is_player = block.kinds[variable] == PLAYER
    if is_player:
        _add_multiple(block, TOTAL, variable, -1.0)
    block.counts[PLAYERS if is_player else TERMS] -= 1
    block.kinds[variable] = FREE
    block.gaps[variable] = 0
    for other in range(block.counts[SIZE]):
        block.phi[place(variable, other)] = 0


@kernel
def replay(block: PoolBlock, scratch: BlockScratch, edits: Array) -> None:
    for at in range(0, len(edits), EDIT_WORDS):
        edit(block, scratch, int(edits[at]), edits[at + 1], edits[at + 2])
