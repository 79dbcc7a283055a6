"""Images: copies of a table's rows from before and after a correction, by which an `undo` puts them back."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stream_rating.model.columns import THETA, Column, Declaration, reference
from stream_rating.model.state import Array, State
from stream_rating.pool.attempts import Attempts
from stream_rating.pool.table import ArrayTable, Log

REACH = 500_000  # rows that a pool's undo logs hold, in all
UNDO_KEY = {
    "pool": reference("pools"),
    "serial": Column("i8"),  # of one part of one correction
    "seat": Column("i4"),  # its place among that part's rows
    "mark": Column("i8"),  # the pool's `undo_rows` when the correction began
}


class UndoRows(Log):
    """Any log of what corrections did."""

    key = ("serial", "seat")

    def __init__(self, name: str, state: State, attempts: Attempts, /, **columns: Column) -> None:
        super().__init__(Declaration(name, "pool", **UNDO_KEY, **columns), attempts)
        self._pools = state.pools

    def add(self, part: Any, count: int, **columns: Any) -> slice:
        """`part` has the `pool`, `serial` and `mark` of the new rows. Returns where they are."""
        added = slice(self.count, self.count + count)
        self.extend_to(added.stop)
        self._pools["undo_rows"][part["pool"]] += count
        key = {name: part[name] for name in ("pool", "serial", "mark")}
        for name, values in (key | {"seat": np.arange(count)} | columns).items():
            self.rows[name][added] = values
        return added

    def in_use(self, rows: Array | slice) -> Array:
        pools = self.rows["pool"][rows]
        first = np.maximum(self._pools["undo_rows"][pools] - REACH, self._pools["undo_expired"][pools])
        return np.asarray(self.rows["mark"][rows] >= first)


class Images(UndoRows):
    """Some columns of one table. A log's rows move, so an image of one holds its key and not its number."""

    def __init__(self, table: ArrayTable, names: Sequence[str], state: State) -> None:
        self.table = table
        self.names = list(names)
        self._kind = np.dtype(
            [(name, table.rows.dtype[name]) for name in names]
        )  # with no gaps, so bytes can be compared
        self._of_table = table.rows.dtype[self.names]
        columns = {"added": Column("?")}
        if isinstance(table, Log):
            columns |= {"age": Column("i8"), "of_seat": Column("i4")}  # a copy shifts all serials alike
        else:
            columns |= {"of_row": reference(table.name)}
        for side in ("before", "after"):
            columns |= {f"{side}_{name}": table.declared[name]._replace(stored_in=THETA) for name in names}
        super().__init__(f"undo-{table.name}", state, table.attempts, **columns)
        self._sides = {side: self.rows.dtype[[f"{side}_{name}" for name in names]] for side in ("before", "after")}

    def packed(self, rows: Array) -> Array:
        """Our columns of some of the table's rows."""
        packed = np.empty(len(rows), self._kind)
        packed[:] = rows.view(self._of_table)
        return packed

    def side(self, side: str, images: Any) -> Array:
        """The `before` or the `after` of some images, under the table's own names."""
        packed = np.empty(len(self.rows["serial"][images]), self._kind)
        packed[:] = self.rows.view(self._sides[side])[images]
        return packed

    def record(self, part: Any, count_before: int) -> None:
        """Keeps the rows that the open attempt has changed or added."""
        table = self.table
        rows, before = table.before_this_attempt(count_before)
        if not len(rows):
            return
        sides = {"before": self.packed(before), "after": self.packed(table.copies(rows))}
        is_kept = ~are_alike(*sides.values()) | (rows >= count_before)
        rows = rows[is_kept]
        if not len(rows):
            return
        if isinstance(table, Log):
            key = {"age": part["serial"] - table.rows["serial"][rows], "of_seat": table.rows["seat"][rows]}
        else:
            key = {"of_row": rows}
        added = self.add(part, len(rows), added=rows >= count_before, **key)
        for side, packed in sides.items():
            self.rows.view(self._sides[side])[added] = packed[is_kept]

    def targets(self, images: Array) -> tuple[Array, Array]:
        """Those of these images whose rows the table still has, and those rows."""
        table = self.table
        if not isinstance(table, Log):
            return images, self.rows["of_row"][images]
        found = {}
        for image in images.tolist():
            places = table.with_serial(self.rows["serial"][image] - self.rows["age"][image])
            for place in places[table.rows["seat"][places] == self.rows["of_seat"][image]].tolist():
                found[image] = place
        return np.array(list(found), np.intp), np.array(list(found.values()), np.intp)

    def put_back(self, images: Array, rows: Array) -> None:
        self.table.write(rows)
        before = self.side("before", images)
        for name in self.names:
            self.table.rows[name][rows] = before[name]


def are_alike(first: Array, second: Array) -> Array:
    """By row, for packed rows. A NaN is like itself."""
    as_bytes = f"V{first.itemsize}"
    return np.asarray(first.view(as_bytes) == second.view(as_bytes))
