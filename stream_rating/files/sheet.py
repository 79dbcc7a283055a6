"""A table that is being read: what its columns mean, what has been found out, and which rows are no matches."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stream_rating.contract.errors import RatingError, Refused
from stream_rating.contract.settings import Hints
from stream_rating.files.layout import Step
from stream_rating.files.roles import Roles
from stream_rating.files.tables import Table

Fix = Mapping[str, Any]  # some fields of a Hints
SAMPLE = 2000  # rows by which a column is judged


class Unclear(RatingError):
    """The table cannot be read without a guess. `fixes` are the guesses, which are tried before any is suggested."""

    def __init__(self, cause: str, fixes: Iterable[Fix] = (), otherwise: str = "") -> None:
        super().__init__(cause)
        self.fixes, self.otherwise = fixes, otherwise  # the latter is said if none of them works


class Unplayed(Exception):
    """A row that is no match, and no mistake either. Its text is what such rows are counted as."""


class Upcoming(Unplayed):
    """A match that has yet to be played."""


Faults = dict[int, Refused | Unplayed]  # by row


@dataclass
class Sheet:
    table: Table
    roles: Roles
    hints: Hints
    notes: list[str] = field(default_factory=list)  # what the data settled, and what looks wrong
    names: dict[str, str] = field(default_factory=dict)  # every player's id, and what to call them
    # Kept apart, since a fixture lacks only its result.
    result_faults: Faults = field(default_factory=dict)
    other_faults: Faults = field(default_factory=dict)
    has_unnamed_date: bool = False  # whether the time's column was found by its cells
    steps: list[Step] = field(default_factory=list)
    like_results: list[int] = field(default_factory=list)  # the columns that could each be the result

    def column(self, role: str) -> list[str]:
        at = self.roles.single.get(role)
        return [""] * len(self.table.lines) if at is None else self.table.columns[at]

    def heading(self, role: str) -> str:
        return self.table.header[self.roles.single[role]]

    def unused(self) -> list[int]:
        used = self.roles.columns | {at for _, columns in self.steps for at in columns}
        return [at for at in range(len(self.table.header)) if at not in used]

    def sample(self, at: int) -> list[str]:
        """Cells from all over the column."""
        return (column := self.table.columns[at])[:: len(column) // SAMPLE + 1]

    def derive(self, step: str, *columns: int) -> list[int]:
        """Returns the new columns."""
        from stream_rating.files.derived import STEPS  # which needs this module

        before = len(self.table.header)
        self.table = STEPS[step](self.table, *columns)
        self.steps.append((step, list(columns)))
        return list(range(before, len(self.table.header)))


def converted(convert: Callable[..., Any], *columns: Sequence[Any]) -> list[Any]:
    """Calls `convert` once for each distinct combination of cells. Where it raises a row's fault, that is the value."""
    varying = [at for at, column in enumerate(columns) if not _is_constant(column)] or [0]
    keys = columns[varying[0]] if len(varying) == 1 else list(zip(*map(columns.__getitem__, varying), strict=True))
    values, cells = {}, [column[0] if column else None for column in columns]
    for key in keys[:1] if _is_constant(keys) else dict.fromkeys(keys):
        for at, cell in zip(varying, [key] if len(varying) == 1 else key, strict=True):
            cells[at] = cell
        try:
            values[key] = convert(*cells)
        except (Refused, Unplayed) as fault:
            values[key] = fault.with_traceback(None)
    return [*values.values()] * len(keys) if len(values) == 1 else list(map(values.__getitem__, keys))


def _is_constant(column: Sequence[Any]) -> bool:
    """As the column of a role that the table lacks is."""
    return (
        bool(column) and column[0] is column[-1] is column[len(column) // 2] and column.count(column[0]) == len(column)
    )


def sifted(values: list[Any], faults: Faults, instead: Any = None) -> list[Any]:
    """Moves the faults out of the values. A row keeps the first fault that it had."""
    if any(issubclass(kind, Exception) for kind in set(map(type, values))):
        for row, value in enumerate(values):
            if isinstance(value, Refused | Unplayed):
                faults.setdefault(row, value)
                values[row] = instead
    return values
