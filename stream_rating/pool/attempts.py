"""Attempts: changes to a shard's state that are kept whole, or taken back whole.

An array's rows are copied to the tape before they change. Any other change lists a call that reverses it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from stream_rating.model.state import HEAP_END, STAMP, TAPE_END, Array
from stream_rating.model.tape import HEAP, LABEL, Tracked, find_copies, make_room_on_tape, rewind

_LARGE_TAPE = 1 << 20  # words. One that has grown past this is given back afterwards.
_LAST_STAMP = -(2**31)
_NO_SEGMENTS = np.zeros(0, np.int32)


class Attempts:
    """`with attempts:` is one attempt, which any exception takes back. One attempt may be inside another."""

    def __init__(self) -> None:
        self.heap = np.zeros(1)  # the players' rows of Φ
        self.tape = np.zeros(1)
        self.ends = np.array([0, 0, -1])  # as `State.ends`
        self._ends = self.ends.data  # through which Python reads single numbers several times as fast
        self.tables: dict[int, Tracked] = {}  # by number
        self.reversals: list[tuple[Any, ...]] = []  # each a function and its arguments
        self.chores: set[Callable[[], None]] = set()  # that move rows, and so wait until no attempt is open
        self._starts: list[tuple[int, int, int]] = []

    @property
    def stamp(self) -> int:
        """The number that marks a row as changed by this attempt. It is below 0."""
        return self._ends[STAMP]

    def __enter__(self) -> None:
        ends = self._ends
        if ends[STAMP] == _LAST_STAMP:
            self._restart_stamps()
        ends[STAMP] -= 1
        self._starts.append((ends[HEAP_END], ends[TAPE_END], len(self.reversals)))

    def __exit__(self, failure: object, error: object, traceback: object) -> None:
        if failure:
            self._take_back()
        self._starts.pop()
        if self._starts:
            return
        self._ends[TAPE_END] = 0
        if len(self.tape) > _LARGE_TAPE:
            self.tape.resize(1, refcheck=False)
        self.reversals.clear()
        while self.chores:
            self.chores.pop()()

    @contextmanager
    def trial(self) -> Iterator[None]:
        """An attempt that is always taken back, for seeing what an event would do."""
        with self:
            yield
            self._take_back()

    def reserve(self, words: int) -> Array:
        """Returns the tape, with room for so many more words."""
        if self._ends[TAPE_END] + words > len(self.tape):
            make_room_on_tape(self.tape, self.ends, words)
        return self.tape

    def labels_of(self, table: int) -> Array:
        """Where on the tape the labels of the open attempt's copies from one table are, oldest first."""
        start = self._starts[-1][1]
        found = np.empty((self._ends[TAPE_END] - start) // LABEL, np.intp)
        return found[: find_copies(self.tape, start, self._ends[TAPE_END], table, found)][::-1]

    def _take_back(self) -> None:
        heap_start, tape_start, reversals_start = self._starts[-1]
        tape_end = self._ends[TAPE_END]
        for number, table in self.tables.items():
            rewind(self.tape, tape_start, tape_end, number, table.words, table.segments)
        rewind(self.tape, tape_start, tape_end, HEAP, self.heap, _NO_SEGMENTS)
        self.heap[heap_start : self._ends[HEAP_END]] = 0
        self._ends[HEAP_END] = heap_start
        self._ends[TAPE_END] = tape_start
        while len(self.reversals) > reversals_start:
            reverse, *arguments = self.reversals.pop()
            reverse(*arguments)

    def _restart_stamps(self) -> None:
        self._ends[STAMP] = -1
        for table in self.tables.values():
            np.maximum(table.segments, self.stamp, out=table.segments)
