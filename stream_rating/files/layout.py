"""How one table is read. `infer` makes a `Layout`, `read` follows it, and a state file keeps it."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from stream_rating.files.roles import Roles

Step = tuple[str, list[int]]  # a key of `derived.STEPS`, and the columns that it takes


class Layout(Struct, frozen=True):
    """Columns go by their index, among the table's own and then those that the steps add."""

    header: list[str]
    steps: list[Step]
    roles: Roles
    hints: Mapping[str, Any]  # what the user said, as the fields of `Hints`
    notes: list[str] = []  # on what the cells settled
    has_unnamed_date: bool = False  # whether the time's column was found by its cells
