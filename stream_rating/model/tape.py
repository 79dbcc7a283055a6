"""The tape: a copy of each row as it was before the current attempt changed it, so that the attempt can be taken back.

Kernels and Python both write to it through `keep`, which is also what marks a row as changed. pool/attempts.py reads it.
"""

from typing import NamedTuple

import numpy as np

from stream_rating.model.compiled.jit import fixed_types, kernel, step
from stream_rating.model.state import OFFSETS, PLAYERS, POOLS, STAMP, TAPE_END, TERMS, TRAITS, Array, State

LABEL = (
    4  # numbers that follow an entry's words: their table, their place in it, their count, and the row's old segment
)
HEAP = -1  # in place of a table's number, for the words of a row of Φ
# The numbers of the tables that kernels write to. Other tables take the next ones.
NUMBERS = {declaration.name: number for number, declaration in enumerate((POOLS, PLAYERS, TERMS, OFFSETS, TRAITS))}
POOL_TABLE, PLAYER_TABLE, TERM_TABLE, OFFSET_TABLE, TRAIT_TABLE = NUMBERS.values()


class Tracked(NamedTuple):
    """Any table, as plain words."""

    number: int
    width: int  # words in a row
    words: Array
    segments: Array  # by row: the stored segment that holds it, or the stamp of the attempt that last changed it


def room_for(row_type: np.dtype) -> int:
    """The words that one such row takes on the tape."""
    return row_type.itemsize // 8 + LABEL


def make_room_on_tape(tape: Array, ends: Array, words: int) -> None:
    needed = int(ends[TAPE_END]) + words
    if needed > len(tape):
        tape.resize(needed + needed // 4, refcheck=False)


@step
def _copy(tape: Array, ends: Array, table: int, words: Array, start: int, count: int, segment: int) -> None:
    end = ends[TAPE_END]
    for at in range(count):
        tape[end + at] = words[start + at]
    end += count
    tape[end] = table
    tape[end + 1] = start
    tape[end + 2] = count
    tape[end + 3] = segment
    ends[TAPE_END] = end + LABEL


@step
def _keep_words(tape: Array, ends: Array, table: int, width: int, words: Array, segments: Array, row: int) -> None:
    _copy(tape, ends, table, words, row * width, width, segments[row])
    segments[row] = ends[STAMP]


@step
def keep(tape: Array, ends: Array, table: int, rows: Array, segments: Array, row: int) -> None:
    """Marks a row as changed and copies it to the tape, unless this attempt has done so already."""
    if segments[row] != ends[STAMP]:
        _keep_words(tape, ends, table, rows.itemsize // 8, rows.view(np.float64), segments, row)


@step
def keep_player(state: State, slot: int) -> None:
    """As `keep`, with the player's row of Φ too."""
    if state.segments[slot] != state.ends[STAMP]:
        keep(state.tape, state.ends, PLAYER_TABLE, state.players, state.segments, slot)
        _copy(state.tape, state.ends, HEAP, state.heap, state.players[slot].start, state.players[slot].width, 0)


@fixed_types
@kernel
def keep_rows(tape: Array, ends: Array, table: Tracked, rows: Array) -> None:
    for row in rows:
        if table.segments[row] != ends[STAMP]:
            _keep_words(tape, ends, table.number, table.width, table.words, table.segments, row)


@fixed_types
@kernel
def keep_players(state: State, slots: Array) -> None:
    for slot in slots:
        keep_player(state, slot)


@fixed_types
@kernel
def find_copies(tape: Array, start: int, end: int, table: int, found: Array) -> int:
    """Lists where one table's copies end in this part of the tape, newest first, and returns how many there are."""
    count = 0
    while end > start:
        if tape[end - LABEL] == table:
            found[count] = end - LABEL
            count += 1
        end -= LABEL + int(tape[end - LABEL + 2])
    return count


@fixed_types
@kernel
def rewind(tape: Array, start: int, end: int, table: int, words: Array, segments: Array) -> None:
    """Puts back one table's rows from this part of the tape, newest first."""
    while end > start:
        label = tape[end - LABEL : end]
        first = int(label[1])
        count = int(label[2])
        end -= LABEL + count
        if label[0] == table:
            for at in range(count):
                words[first + at] = tape[end + at]
            if table != HEAP:
                segments[first // count] = label[3]
