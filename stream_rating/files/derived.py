"""The steps that add columns to a table, or spread its rows. Each returns the table with its new columns last."""

import re
from collections.abc import Callable

from stream_rating.files.cells import is_missing
from stream_rating.files.games import picked
from stream_rating.files.results import score_in
from stream_rating.files.tables import Table

VERSUS = re.compile(r"(.+?) (vs?\.?|versus|[-–—x]|@|at|def\.?|beat) (.+)", re.IGNORECASE)
MARKED = re.compile(r"^(@|at(?= )|vs(?=\.? ))\.? ?")


def _of_rows(table: Table, rows: list[int]) -> Table:
    lines, *columns = picked(rows, table.lines, *table.columns)
    return table._replace(lines=lines, columns=columns)


def _finishers(table: Table, at: int) -> Table:
    """A row for each name in a cell such as `ann > bob = cy`."""
    spread = [
        (row, name.strip(), place)
        for row, cell in enumerate(table.columns[at])
        for place, tied in enumerate(cell.split(">"), 1)
        for name in tied.split("=")
    ]
    table = _of_rows(table, [row for row, _, _ in spread])
    for part, heading in enumerate(("match id", "player id", "position order")):
        table = table.with_column(heading, [str(each[part]) for each in spread])
    return table


def _tallies(table: Table, *counts: int) -> Table:
    """A row for each outcome, with its result and its count. The columns count each side's wins, and perhaps draws."""
    spread = []
    for row in range(len(table.lines)):
        cells = zip(("1/0", "0/1", "½/½"), (table.columns[at][row] for at in counts), strict=False)
        spread += [(row, result, count) for result, count in cells if count != "0" and not is_missing(count)] or [
            (row, "", "")
        ]
    heading = " and ".join(table.header[at] for at in counts)
    table = _of_rows(table, [row for row, _, _ in spread])
    for part in (1, 2):
        table = table.with_column(heading, [str(each[part]) for each in spread])
    return table


def _both_names(table: Table, at: int) -> Table:
    found = list(map(VERSUS.fullmatch, table.columns[at]))
    for part, group in (("first name", 1), ("second name", 3), ("@", 2)):
        table = table.with_column(f"the {part} in {table.header[at]}", [each[group] if each else "" for each in found])
    return table


def _marked_names(table: Table, at: int) -> Table:
    """An opponent's name without the `@` before it, and then that mark."""
    cells = table.columns[at]
    marks = [mark[1].casefold() if (mark := MARKED.match(cell)) else "vs" for cell in cells]
    table = table.with_column(table.header[at], [MARKED.sub("", cell) for cell in cells])
    return table.with_column(f"the @ in {table.header[at]}", marks)


def _merging(joiner: str, merge: Callable[..., str]) -> Callable[..., Table]:
    def step(table: Table, *columns: int) -> Table:
        cells = list(map(merge, *(table.columns[at] for at in columns)))
        return table.with_column(joiner.join(table.header[at] for at in columns), cells)

    return step


def _own_results(first: str, second: str) -> str:
    return "/" if is_missing(first) and is_missing(second) else f"{first}/{second}"


# State files name these, so they must keep their meaning.
STEPS: dict[str, Callable[..., Table]] = {
    "finishers": _finishers,
    "tallies": _tallies,
    "both names": _both_names,
    "marked names": _marked_names,
    "joined": _merging(" + ", lambda *cells: " ".join(cell for cell in cells if not is_missing(cell))),
    "own results": _merging(" and ", _own_results),
    "extra time": _merging(" or else ", lambda later, earlier: later if score_in(later) else earlier),
}
