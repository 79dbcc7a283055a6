"""How a table of state is declared. All that marks, saves, loads, checks or copies rows works from these declarations.

A column is stored under its name, with its type. So its place and type in memory may change freely, and a state that was
stored before the column existed opens with its default.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any  # one element of a structured array

CHANGELOGS = THETA, PHI = "theta", "phi"
NOBODY = -1  # in place of a row's number: no player, pool or term


class Packing(NamedTuple):
    """Stores a column in a smaller form than it has in memory."""

    pack: Callable[[Array], Array]
    unpack: Callable[[Array], Array]


class Column(NamedTuple):
    kind: Any  # a numpy type, such as "f8" or ("u4", 3)
    default: Any = 0
    refers_to: str | None = None  # the table whose row numbers it holds
    below: int | None = None  # for a column that kernels use as an index: every value is less than this
    stored_in: str | None = THETA  # None for a column that is worked out again after loading
    packing: Packing | None = None


def reference(table: str) -> Column:
    """A column that holds the number of a row in another table, or NOBODY."""
    return Column("i4", NOBODY, refers_to=table)


class Declaration:
    """A table's name and columns.

    A row goes wherever the row that its `owner` column refers to goes, and is free once that column holds NOBODY.
    """

    def __init__(self, name: str, owner: str | None = None, /, **columns: Column) -> None:
        self.name = name
        self.owner = owner
        self.columns = columns
        widest_first = sorted(columns, key=lambda column: -np.dtype(columns[column].kind).alignment)  # so no gaps
        self.dtype = np.dtype([(column, columns[column].kind) for column in widest_first], align=True)
        self.blank = np.zeros((), self.dtype)
        for column, declared in columns.items():
            self.blank[column] = declared.default
        self.stored = {column: declared for column, declared in columns.items() if declared.stored_in}
