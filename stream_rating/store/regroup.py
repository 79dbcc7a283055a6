"""Copies pools from one registry into another. A backup joins an app's shards this way, and a restore deals them out."""

from collections.abc import Sequence

import numpy as np

from stream_rating.model.state import NOBODY, Array
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry
from stream_rating.pool.table import ArrayTable, Columns, Log, Table


def copy_pools(source: Registry, pools: Sequence[Pool], target: Registry) -> None:
    """The target must not have these pools. Once all are copied into it, call its `reindex`, and save it afresh."""
    source.pool_blocks.write_changes()
    # By table: each row's number in the target, or NOBODY. The last maps NOBODY to itself.
    numbers: dict[str, Array] = {}
    for table, into in zip(source.tables, target.tables, strict=True):
        if table is source.pool_rows:
            rows = np.array([pool.number for pool in pools], np.intp)
        else:
            rows = _rows_to_copy(table, numbers)
        if table.follows:
            into.resize(target.table(table.follows).count)
            new_rows = numbers[table.follows][rows]
        else:
            new_rows = into.count + np.arange(len(rows))
            into.resize(into.count + len(rows))
        columns = _renumbered(table, table.columns(rows), numbers, target)
        if isinstance(table, Log):
            columns["serial"] = columns["serial"] + target.ids.next_serial
        into.put(new_rows, columns)
        numbers[table.name] = np.full(table.count + 1, NOBODY)
        numbers[table.name][rows] = new_rows
    target.ids.next_serial += source.ids.next_serial


def _rows_to_copy(table: Table, numbers: dict[str, Array]) -> Array:
    """Those that are in use, and belong to a row that was copied."""
    rows = np.arange(table.count)
    rows = rows[table.in_use(rows)]
    if table.follows:
        return rows.compress(numbers[table.follows][rows] != NOBODY)
    assert isinstance(table, ArrayTable)
    owner = table.declaration.owner or ""
    return rows.compress(numbers[table.declared[owner].refers_to or ""][table.rows[owner][rows]] != NOBODY)


def _renumbered(table: Table, columns: Columns, numbers: dict[str, Array], target: Registry) -> Columns:
    """References to a row that is gone, such as a forgotten player's, go to a blank row of its own.

    NOBODY would mean a stand-in, and the undo of a merge fills such a row again.
    """
    for name, column in table.declared.items():
        if column.refers_to:
            known = numbers[column.refers_to]
            gone = np.unique(columns[name][(known[columns[name]] == NOBODY) & (columns[name] != NOBODY)])
            other = target.table(column.refers_to)
            known[gone] = other.count + np.arange(len(gone))
            other.resize(other.count + len(gone))
            columns[name] = known[columns[name]]
    return columns
