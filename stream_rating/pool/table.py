"""The three kinds of table that hold a shard's state. Each knows which of its rows have changed since they were stored."""

from bisect import bisect_left
from collections.abc import Mapping
from itertools import compress
from types import GenericAlias
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np

from stream_rating.model import tape
from stream_rating.model.columns import NOBODY, THETA, Array, Column, Declaration, Record
from stream_rating.model.compiled.jit import long_kernel
from stream_rating.model.state import grow
from stream_rating.pool.attempts import Attempts

V = TypeVar("V")
Columns = dict[str, Any]  # by name, an array or a list with a value for each row

_AT_ONCE = 16_384  # rows
CHANGED = 0  # a row's segment is this or less until the row is stored
NOT_NEEDED = 2**31 - 1  # in place of a segment, for a row that need not be stored


class Table:
    """What saving, loading and copying need of any table."""

    follows: str | None = None  # a table that has a row for each of ours, with the same number
    declared: Mapping[str, Column] = {}  # its stored columns

    def __init__(self, name: str, attempts: Attempts) -> None:
        self.name = name
        self.attempts = attempts
        self.count = 0
        self.segments = np.zeros(1, np.int32)  # by row: the stored segment that holds it
        self.outdated: set[int] = set()  # segments that must be written again, to be rid of text that they hold

    def changed(self) -> Array:
        """The rows that the next commit must store."""
        return np.flatnonzero(self.segments[: self.count] <= CHANGED)

    def mark_all_changed(self) -> None:
        self.segments[: self.count] = np.where(self.in_use(np.arange(self.count)), CHANGED, NOT_NEEDED)
        self.outdated.clear()

    def changelog_of(self, column: str) -> str:
        return THETA

    def select(self, columns: Columns, chosen: Array) -> Columns:
        """The part of some stored columns that a mask of their rows chooses."""
        return {name: column[chosen] for name, column in columns.items()}

    def resize(self, count: int) -> None:
        """Adds blank rows at the end, or removes the last rows."""
        raise NotImplementedError

    def in_use(self, rows: Array) -> Array:
        """A mask of those rows that hold anything."""
        raise NotImplementedError

    def row_bytes(self, rows: Array) -> int:
        """The most that one of these rows takes when it is stored."""
        raise NotImplementedError

    def columns(self, rows: Array) -> Columns:
        """What is stored of these rows."""
        raise NotImplementedError

    def put(self, rows: Array, columns: Columns) -> None:
        """Fills blank rows from stored columns. A column that is not given keeps its default."""
        raise NotImplementedError


class ArrayTable(Table):
    """Rows of numbers, in an array that kernels use. Call `write` or `edit` before changing a row that exists."""

    def __init__(self, declaration: Declaration, attempts: Attempts) -> None:
        super().__init__(declaration.name, attempts)
        self.declaration = declaration
        self.declared = declaration.stored
        self.rows = np.zeros(0, declaration.dtype)  # it grows in place, so keep no view of it
        self._blank_words = declaration.blank.reshape(1).view(np.float64)
        self.words_to_keep = tape.room_for(declaration.dtype)
        self.number = tape.NUMBERS.get(declaration.name, len(tape.NUMBERS) + len(attempts.tables))
        self.make_room(1)

    def make_room(self, more: int) -> None:
        """Makes sure of so many blank rows past `count`."""
        length = len(self.rows)
        if self.count + more > length:
            grow(self.rows, self.count + more)
            self.segments.resize(len(self.rows), refcheck=False)
            self._as_words()[length:] = self._blank_words
            words = self._as_words()
            self.tracked = tape.Tracked(self.number, words.shape[1], words.ravel(), self.segments)
            self.attempts.tables[self.number] = self.tracked

    def _as_words(self) -> Array:
        """numpy copies records field by field, and plain words far faster."""
        return self.rows.view(np.float64).reshape(len(self.rows), -1)

    def resize(self, count: int) -> None:
        ArrayTable.make_room(self, count - self.count)
        self.rows[count : self.count] = self.declaration.blank
        self.segments[count : self.count] = CHANGED
        self.count = count

    def extend_to(self, count: int) -> None:
        """Counts in the rows up to there, which may have been filled in already."""
        if count > self.count:
            self.attempts.reversals.append((self.resize, self.count))
            ArrayTable.make_room(self, count - self.count)
            self.count = count

    def append(self) -> int:
        """Adds a blank row, and returns its number."""
        self.extend_to(self.count + 1)
        return self.count - 1

    def write(self, rows: Any, **columns: Any) -> None:
        """Marks these rows as changed, and sets any columns that are given. Until the attempt ends, they may be changed."""
        rows = np.array(rows, np.int32, ndmin=1)
        self._keep(rows)
        for name, values in columns.items():
            self.rows[name][rows] = values

    def edit(self, row: int) -> Record:
        """One row, marked as changed."""
        self.write(row)
        return self.rows[row]

    def clear(self, rows: Any) -> None:
        self.write(rows)
        self.rows[rows] = self.declaration.blank

    def before_this_attempt(self, count: int) -> tuple[Array, Array]:
        """The rows that the open attempt has marked or added, and what they held. `count` is how many there were."""
        labels = self.attempts.labels_of(self.number)
        if not len(labels) and count == self.count:
            return labels, self.rows[:0]
        width = self.tracked.width
        rows, firsts = np.unique(self.attempts.tape[labels + 1].astype(np.intp) // width, return_index=True)
        existed = rows < count
        ends = labels[firsts[existed]]
        before = np.empty((len(ends) + self.count - count, width))
        before[: len(ends)] = self.attempts.tape[ends[:, None] + np.arange(-width, 0)]
        before[len(ends) :] = self._blank_words
        return np.concatenate([rows[existed], np.arange(count, self.count)]), before.ravel().view(self.rows.dtype)

    def _keep(self, rows: Array) -> None:
        tape.keep_rows(self.attempts.reserve(len(rows) * self.words_to_keep), self.attempts.ends, self.tracked, rows)

    def changelog_of(self, column: str) -> str:
        return self.declared[column].stored_in or THETA

    def in_use(self, rows: Array) -> Array:
        if self.declaration.owner is None:
            return np.ones(len(rows), bool)
        return np.asarray(self.rows[self.declaration.owner][rows] != NOBODY)

    def row_bytes(self, rows: Array) -> int:
        return int(self.rows.itemsize)

    def copies(self, rows: Array) -> Array:
        return self._as_words().take(rows, axis=0).ravel().view(self.rows.dtype)

    def columns(self, rows: Array) -> Columns:
        records = self.copies(rows)
        return {
            name: column.packing.pack(records[name]) if column.packing else records[name]
            for name, column in self.declared.items()
        }

    def put(self, rows: Array, columns: Columns) -> None:
        for name, column in self.declared.items():
            if name in columns:
                self.rows[name][rows] = column.packing.unpack(columns[name]) if column.packing else columns[name]


class Log(ArrayTable):
    """Rows that are added at the end, and expire. They move up as others expire, so a row is known by its `key` columns.

    The first of those is `serial`, which counts through all of a shard's pools.
    """

    key: tuple[str, ...] = ("serial",)

    def __init__(self, declaration: Declaration, attempts: Attempts) -> None:
        self._crowded_at = 0
        self._first_changed = 0
        super().__init__(declaration, attempts)

    def extend_to(self, count: int) -> None:
        super().extend_to(count)
        if count > self._crowded_at:
            self.attempts.chores.add(self.drop_expired)

    def drop_expired(self) -> None:
        kept = np.empty(self.count, bool)
        for start in range(0, self.count, _AT_ONCE):  # in parts, or the working arrays would add a fifth to the log
            part = slice(start, min(start + _AT_ONCE, self.count))
            kept[part] = self.in_use(part)
        self._keep_only(kept)

    def in_use(self, rows: Any) -> Array:
        raise NotImplementedError

    def with_serial(self, serial: int) -> Array:
        """Where the rows with this serial are, unless they have expired."""
        serials = self.rows["serial"][: self.count]  # np.searchsorted would copy this column
        places = np.arange(bisect_left(serials, serial), bisect_left(serials, serial + 1))
        return places.compress(self.in_use(places))

    def put_in_order(self) -> None:
        """Sorts rows that were loaded newest first, and keeps only the newest copy of each."""
        order = np.lexsort([self.rows[name][: self.count] for name in reversed(self.key)])
        self._as_words()[: self.count] = self._as_words().take(order, axis=0)
        self.segments[: self.count] = self.segments[order]
        is_new = np.zeros(self.count, bool)
        is_new[:1] = True
        for name in self.key:
            is_new[1:] |= np.diff(self.rows[name][: self.count]) != 0
        self._keep_only(is_new)

    def _keep_only(self, kept: Array) -> None:
        self.resize(_move_up(self._as_words(), self.segments, kept))
        self._crowded_at = self.count + self.count // 4 + 256
        self._first_changed = 0

    def _keep(self, rows: Array) -> None:
        super()._keep(rows)
        self._first_changed = int(rows.min(initial=self._first_changed))

    def mark_all_changed(self) -> None:
        super().mark_all_changed()
        self._first_changed = 0

    def changed(self) -> Array:
        """Most commits only add rows, so the search starts where the last one ended."""
        start = self._first_changed
        self._first_changed = self.count
        return start + np.flatnonzero(self.segments[start : self.count] <= CHANGED)


@long_kernel
def _move_up(words: Array, segments: Array, kept: Array) -> int:
    count = 0
    for row in range(len(kept)):
        if kept[row]:
            if count < row:
                segments[count] = segments[row]
                for at in range(words.shape[1]):
                    words[count, at] = words[row, at]
            count += 1
    return count


class TextTable(Table, Generic[V]):
    """A Python value, or None, for each row of another table. Text that is replaced leaves the stored segments too."""

    def __init__(self, name: str, kind: type[V], follows: str, attempts: Attempts) -> None:
        super().__init__(name, attempts)
        self.follows = follows
        self.values: list[V | None] = []  # it ends early if the last rows have none
        self._stored_as = GenericAlias(list, kind | None)

    def get(self, row: int) -> V | None:
        return self.values[row] if row < self.count else None

    def resize(self, count: int) -> None:
        grow(self.segments, count)
        self.segments[self.count : count] = NOT_NEEDED
        self.values[count:] = []
        self.values += [None] * (count - len(self.values))
        self.count = count

    def extend(self, values: list[V]) -> None:
        start = self.count
        self.attempts.reversals.append((self.resize, start))
        self.values += values
        self.count = len(self.values)
        grow(self.segments, self.count)
        self.segments[start : self.count] = CHANGED

    def write(self, row: int, value: V | None) -> None:
        if row >= self.count:
            self.attempts.reversals.append((self.resize, self.count))
            self.resize(row + 1)
        segment = int(self.segments[row])
        self.attempts.reversals.append((self._set, row, self.values[row], segment, segment in self.outdated))
        self.outdated.add(segment)
        self.values[row] = value
        self.segments[row] = CHANGED

    def _set(self, row: int, value: V | None, segment: int, was_outdated: bool) -> None:
        self.values[row] = value
        self.segments[row] = segment
        if not was_outdated:
            self.outdated.discard(segment)

    def in_use(self, rows: Array) -> Array:
        return np.array([self.values[row] is not None for row in rows.tolist()], bool)

    def row_bytes(self, rows: Array) -> int:
        return max(map(len, map(msgspec.msgpack.encode, self.columns(rows)["value"])))

    def select(self, columns: Columns, chosen: Array) -> Columns:
        return {"value": list(compress(columns["value"], chosen.tolist()))}

    def columns(self, rows: Array) -> Columns:
        return {"value": [self.values[row] for row in rows.tolist()]}

    def put(self, rows: Array, columns: Columns) -> None:
        values = msgspec.convert(columns["value"], self._stored_as)
        for row, value in zip(rows.tolist(), values, strict=True):
            self.values[row] = value
