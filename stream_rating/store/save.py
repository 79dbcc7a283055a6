"""Turns what changed in memory into rows to store.

A commit stores the changed rows of each table as new segments, which takes a few records and not one for each player.
Old segments fill with rows that have changed since. Once a table takes twice the room that it needs, its oldest segments
are retired: the rows that only they hold move to new ones, and they are deleted.
"""

from collections import deque
from collections.abc import Iterable, Iterator

import msgspec
import numpy as np

from stream_rating.contract.settings import Models, stored_models
from stream_rating.model.state import Array
from stream_rating.pool.registry import Registry
from stream_rating.pool.table import CHANGED, NOT_NEEDED, Columns, Log, Table
from stream_rating.store import schema
from stream_rating.store.schema import CHANGELOGS, ROW, THETA, Cursor, Row, StoredRows

RECORD_BYTES = 256 * 1024  # at most, which is well within any broker's limit
SEGMENT_COST = 8  # what one more segment weighs, in rows, so that small ones are merged
SLACK = 2000  # rows by which a table may always pass twice its size
_ROW_NUMBER_BYTES = 4
_RETIRED_AT_ONCE = 10_000  # rows, besides twice as many as the commit changed
_DELETED_AT_ONCE = 50_000


def changelogs_of(table: Table) -> list[str]:
    """Those that have a record for each of the table's segments."""
    return [each for each in CHANGELOGS if each == THETA or each in map(table.changelog_of, table.declared)]


class Segments:
    """One table's stored segments. In memory they are numbered from 1, and in storage from `first`."""

    def __init__(self, table: Table, first: int = 0, sizes: Iterable[int] = ()) -> None:
        self.table = table
        self.first = first
        self.changelogs = changelogs_of(table)
        self._sizes = deque(size + SEGMENT_COST for size in sizes)
        self._size = sum(self._sizes)

    @property
    def range(self) -> tuple[int, int]:
        return self.first, self.first + len(self._sizes)

    def changes(self) -> Iterator[StoredRows]:
        table = self.table
        held_by = table.segments[: table.count]
        for segment in sorted(table.outdated):
            if CHANGED < segment < NOT_NEEDED:
                yield self._encode(self.first + segment - 1, np.flatnonzero(held_by == segment))
        table.outdated.clear()
        rows = table.changed()
        if self._size > 2 * table.count + SLACK:
            rows = np.concatenate([self._retire(len(rows)), rows])
        if not len(rows):
            return
        length = max(RECORD_BYTES // (table.row_bytes(rows) + _ROW_NUMBER_BYTES), 1)
        for start in range(0, len(rows), length):
            some = rows[start : start + length]
            yield self._encode(self.range[1], some)
            self._sizes.append(len(some) + SEGMENT_COST)
            self._size += self._sizes[-1]
            held_by[some] = len(self._sizes)

    def _retire(self, changed: int) -> Array:
        """Gives up the oldest segments, and returns the rows that must be stored again."""
        held_by = self.table.segments[: self.table.count]
        down_to = max(self._size - _RETIRED_AT_ONCE - 2 * changed, 7 * len(held_by) // 4 + SLACK // 2)
        retired = 0
        while self._size > down_to:
            self._size -= self._sizes.popleft()
            retired += 1
        self.first += retired
        moved = np.flatnonzero((held_by > CHANGED) & (held_by <= retired))
        held_by[moved] = NOT_NEEDED
        held_by[(held_by > CHANGED) & (held_by < NOT_NEEDED)] -= retired
        return moved.compress(self.table.in_use(moved))

    def _encode(self, segment: int, rows: Array) -> StoredRows:
        parts: dict[str, Columns] = {changelog: {} for changelog in self.changelogs}
        if not isinstance(self.table, Log):
            parts[THETA][ROW] = rows.astype(np.uint32)
        for name, column in self.table.columns(rows).items():
            parts[self.table.changelog_of(name)][name] = column
        key = schema.segment_key(self.table.name, segment)
        return StoredRows(*([schema.encode_segment(key, parts[to])] if to in parts else [] for to in CHANGELOGS))


class Saver:
    """Tracks which of a shard's rows are stored, and produces the writes that bring the store up to date."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self.tables = {table.name: Segments(table) for table in registry.tables}
        self.models: Models | None = None  # as they are stored
        self.leftovers: dict[str, list[bytes]] = {changelog: [] for changelog in CHANGELOGS}  # keys that are not in use

    @classmethod
    def afresh(cls, registry: Registry) -> "Saver":
        """Returns a Saver for an empty store, with every row that is in use marked as changed."""
        for table in registry.tables:
            table.mark_all_changed()
        return cls(registry)

    def changes(self, cursor: Cursor) -> Iterator[StoredRows]:
        """The rows that bring the store up to date, in pieces of a bounded size: segments, the cursor, then deletions.

        While no event has been applied since the restore, the pieces may be committed one by one. A migration needs that.
        """
        self._registry.pool_blocks.write_changes()
        unused = self.leftovers
        self.leftovers = {changelog: [] for changelog in CHANGELOGS}
        for name, segments in self.tables.items():
            if not segments.table.count and name not in cursor.segments:
                continue
            before = segments.range
            yield from segments.changes()
            cursor.segments[name] = segments.range
            cursor.counts[name] = segments.table.count
            if segments.range != before:
                _note_unused(segments, before, unused)
        cursor.commit += 1
        last = schema.encode_cursor(cursor)
        models = self._registry.models
        settings = [] if self.models is models else [_settings(models)]
        self.models = models
        yield StoredRows([*settings, last], [last])
        unused[THETA] = [key for key in unused[THETA] if key != schema.SETTINGS]
        for start in range(0, max(map(len, unused.values())), _DELETED_AT_ONCE):
            theta, phi = (keys[start : start + _DELETED_AT_ONCE] for keys in unused.values())
            yield StoredRows([(key, None) for key in theta], [(key, None) for key in phi])


def _note_unused(segments: Segments, before: tuple[int, int], unused: dict[str, list[bytes]]) -> None:
    """Adds the keys of the segments that were retired, and takes out any that have just been written again."""
    name = segments.table.name
    first, end = segments.range
    written = {schema.segment_key(name, segment) for segment in range(before[1], end)}
    for changelog in segments.changelogs:
        unused[changelog] = [key for key in unused[changelog] if key not in written]
        unused[changelog] += (schema.segment_key(name, segment) for segment in range(before[0], first))


def _settings(models: Models) -> Row:
    return schema.sealed(schema.SETTINGS, msgspec.msgpack.encode(stored_models(models)))
