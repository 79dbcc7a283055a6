"""Gives a table's matches their ids, and the order in which they are rated."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress, filterfalse
from typing import Any

import numpy as np

from stream_rating.contract.errors import RatingError, Refused
from stream_rating.contract.ids_and_times import EPOCH, from_seconds
from stream_rating.files.dates import round_order, usual_span
from stream_rating.files.games import Games
from stream_rating.files.row_ids import row_ids
from stream_rating.files.sheet import Sheet, converted
from stream_rating.files.tables import MAX_ROWS


@dataclass
class Options:
    """What a caller wants of a table, besides its hints."""

    carried: str = ""  # columns, joined by +, whose cells become each match's `meta`
    undated: Counter[str] = field(default_factory=Counter)  # see `row_ids`
    is_rated: Callable[[str, str], bool] | None = None  # whether a stored pool knows an id


def without_faults(sheet: Sheet, games: Games) -> Sequence[int]:
    rows, faulty = range(len(games.teams)), sheet.result_faults.keys() | sheet.other_faults
    return (
        list(filterfalse(faulty.__contains__, compress(rows, games.teams))) if faulty or not all(games.teams) else rows
    )


def identified_and_ordered(
    sheet: Sheet, games: Games, counts: list[int] | None, options: Options, is_ordered: bool
) -> tuple[list[int], list[str]]:
    """Each match's row, and its id."""
    rows, keys = without_faults(sheet, games), list[Any]()
    if counts:
        if sum(counts) > MAX_ROWS:
            raise RatingError(f"Its counts add up to over {MAX_ROWS:,} matches: split it.")
        # Like results are spread evenly among the others, or whoever is listed last would seem to be on a run.
        keys.append([(copy + 0.5) / counts[row] for row in rows for copy in range(counts[row])])
        rows = [row for row in rows for _ in range(counts[row])]
    ids, at, kept = _ids(sheet, games, rows, options), np.fromiter(rows, int), np.ones(len(rows), bool)
    if is_ordered and rows:
        seconds = np.array(converted(lambda time: (time - EPOCH).total_seconds() if time else np.nan, games.times))[at]
        kept = _within_the_usual_span(sheet, rows, seconds)
        if "round" in sheet.roles.single:
            stages = {stage: n for n, stage in enumerate(sorted(set(map(round_order, set(sheet.column("round"))))))}
            keys.append(np.array(converted(lambda cell: stages[round_order(cell)], sheet.column("round")))[at])
        # A row without a date stays behind the one above it.
        above = np.maximum.accumulate(np.where(np.isnan(seconds), 0, np.arange(len(rows))))
        keys.append(np.nan_to_num(seconds[above], nan=-np.inf))
    order = np.lexsort(keys) if keys and not sheet.hints.keep_order else np.arange(len(rows))
    chosen = order[kept[order]]
    return at[chosen].tolist(), np.array(ids, object)[chosen].tolist()


def _ids(sheet: Sheet, games: Games, rows: Sequence[int], options: Options) -> list[str]:
    """A state of format 1 may hold ids that were derived without a column of dates, if its name did not give it away."""
    ids = row_ids(sheet, games, rows, options.undated)
    if not (sheet.has_unnamed_date and options.is_rated):
        return ids
    earlier = row_ids(sheet, games, rows, options.undated, with_time=False)
    return [
        old if options.is_rated(games.pools[row], old) else new
        for row, old, new in zip(rows, earlier, ids, strict=True)
    ]


def _within_the_usual_span(sheet: Sheet, rows: Sequence[int], seconds: Any) -> Any:
    first, last = usual_span(seconds[~np.isnan(seconds)])
    for at in np.flatnonzero(is_stray := (seconds < first) | (seconds > last)).tolist():
        day, start, end = (f"{from_seconds(each):%Y-%m-%d}" for each in (seconds[at], first, last))
        fault = f"`time` is {day}, but the other rows run from {start} to {end}"
        sheet.other_faults[rows[at]] = Refused(
            "invalid-time", f"{fault}: mend it, or give --keep-order to rate it as it is."
        )
    return ~is_stray
