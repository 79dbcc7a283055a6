"""The table of players, whose rows of Φ are in a heap beside it, and the ways to change a player without a match."""

import math
from array import array
from collections.abc import Iterator
from typing import Any

import numpy as np

from stream_rating.contract.rules import RULES
from stream_rating.model import edits, tape
from stream_rating.model.columns import PHI
from stream_rating.model.compiled.dual import LANES
from stream_rating.model.compiled.jit import fixed_types, kernel
from stream_rating.model.rules import dense
from stream_rating.model.state import HEAP_END, PLAYERS, Array, State, grow
from stream_rating.pool.attempts import Attempts
from stream_rating.pool.pool import Pool
from stream_rating.pool.table import ArrayTable, Columns

PHI_ROWS = "phi_rows"  # the stored column that holds the rows of Φ, one after another
_WIDEST = max(rule.largest_block * rule.entry_width for rule in RULES.values())
_LEAST_SIGMA = 1e-3  # Φ must stay positive definite


def spans(starts: Array, lengths: Array) -> Array:
    """The indexes of runs with these starts and lengths, one after another."""
    ends = lengths.cumsum()
    return np.asarray(np.repeat(starts - (ends - lengths), lengths) + np.arange(lengths.sum()))


def as_phi_rows(floats: Array) -> Array:
    """Lays the floats out a dual to a line, so that like bytes are stored together, and compress well."""
    lines = np.zeros((-(-len(floats) // LANES), LANES))
    lines.ravel()[: len(floats)] = floats
    return lines


@fixed_types
@kernel
def _assign(players: Array, segments: Array, first: int, pools: Any, stamp: int) -> None:
    for at in range(len(pools)):
        players[first + at].pool = pools[at]
        segments[first + at] = stamp  # a row that is new needs no copy on the tape


class Players(ArrayTable):
    def __init__(self, pools: Array, models: Array, attempts: Attempts) -> None:
        super().__init__(PLAYERS, attempts)
        self.words_to_keep += _WIDEST + tape.LABEL
        self.state = State(self.rows, self.segments, pools, models, attempts.heap, attempts.tape, attempts.ends)

    def _keep(self, rows: Array) -> None:
        self.attempts.reserve(len(rows) * self.words_to_keep)
        tape.keep_players(self.state, rows)

    def add(self, pools: "array[int]") -> None:
        """Adds a blank player to each of these pools."""
        first = self.count
        self.extend_to(first + len(pools))
        _assign(self.rows, self.segments, first, pools, self.attempts.stamp)

    def place(self, pool: Pool, slot: int, rating: float, sigma: float) -> None:
        """Starts a player afresh, uncorrelated with anyone."""
        at = 0
        if pool.rule.dense:
            self._detach(pool, slot)
            at = int(self.rows["width"][pool.dense_members()].max())
        width = at + pool.rule.entry_width
        grow(self.state.heap, int(self.state.ends[HEAP_END]) + 2 * width)
        self.write(slot)
        sigma = max(sigma, _LEAST_SIGMA) if pool.model.keeps_variance else math.nan
        edits.place(self.state, slot, float(rating), float(sigma), at, width)

    def set_ratings(self, slots: Array, ratings: Array) -> None:
        self.write(slots)
        edits.set_ratings(self.state, slots, ratings)

    def set_phi(self, slot: int, floats: Array) -> None:
        grow(self.state.heap, int(self.state.ends[HEAP_END]) + 2 * max(len(floats), int(self.rows["room"][slot])))
        self.write(slot)
        edits.set_phi(self.state, slot, floats)

    def phi_before_this_attempt(self) -> Iterator[tuple[int, Array]]:
        """Each player whose row of Φ the open attempt has changed, and that row as it was."""
        copies = self.attempts.tape
        seen = set()
        labels = zip(self.attempts.labels_of(self.number), self.attempts.labels_of(tape.HEAP), strict=True)
        for label, phi_label in labels:
            slot = int(copies[label + 1]) // self.tracked.width
            floats = copies[label + tape.LABEL : phi_label]
            now = self.state.heap[self.rows["start"][slot] :][: self.rows["width"][slot]]
            if slot not in seen and floats.tobytes() != now.tobytes():
                yield slot, floats.copy()
            seen.add(slot)

    def erase(self, pool: Pool, slot: int) -> None:
        if pool.rule.dense:
            self._detach(pool, slot)
        self.write(slot)
        edits.withdraw(self.state, slot)
        self.rows[slot] = PLAYERS.blank

    def _detach(self, pool: Pool, slot: int) -> None:
        self.write(pool.dense_members())
        dense.detach(self.state, pool.dense_members(), slot)

    def changelog_of(self, column: str) -> str:
        return PHI if column == PHI_ROWS else super().changelog_of(column)

    def row_bytes(self, rows: Array) -> int:
        """For the larger of its two records."""
        return max(super().row_bytes(rows), 16 + 8 * int(self.rows["width"][rows].max()))

    def columns(self, rows: Array) -> Columns:
        columns = super().columns(rows)
        places = spans(self.rows["start"][rows], columns["width"])
        return columns | {PHI_ROWS: as_phi_rows(self.state.heap[places])}

    def select(self, columns: Columns, chosen: Array) -> Columns:
        selected = super().select({name: own for name, own in columns.items() if name != PHI_ROWS}, chosen)
        if PHI_ROWS in columns:
            is_chosen = chosen.repeat(columns["width"])
            selected[PHI_ROWS] = columns[PHI_ROWS].ravel()[: len(is_chosen)][is_chosen]
        return selected

    def put(self, rows: Array, columns: Columns) -> None:
        super().put(rows, columns)
        if PHI_ROWS not in columns:  # only θ was read
            return
        widths = columns["width"].astype(np.int64)
        start = int(self.state.ends[HEAP_END])
        end = self.state.ends[HEAP_END] = start + int(widths.sum())
        grow(self.state.heap, end)
        self.state.heap[start:end] = columns[PHI_ROWS].ravel()[: end - start]
        self.rows["start"][rows] = start + widths.cumsum() - widths
        self.rows["room"][rows] = widths
