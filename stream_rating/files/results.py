"""What a cell says of who won."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from stream_rating.contract.errors import RatingError, Refused, quoted
from stream_rating.files.cells import as_number, is_missing, squash
from stream_rating.files.roles import SIDES

FIRST, TIE, SECOND = [1, 2], [1, 1], [2, 1]
TIES = {"draw", "drawn", "tie", "tied", "tiebothbad", "bothbad", "d", "t", "x", "remis"}
_WALKOVER = re.compile(r"w/o|w\.o\.?|wo|walk ?over|bye|[+-] ?[:/-] ?[+-]", re.IGNORECASE)
_NUMBER = r"(\d+(?:[.,]\d+)?½?|½)"
_SCORE = re.compile(rf"{_NUMBER} ?[-–—:] ?{_NUMBER}(?::00)?")  # a spreadsheet turns 3:1 into 03:01:00


class Unplayed(Exception):
    """A row that is no match, and no mistake either. Its text is what such rows are counted as."""


def check_played(cell: str) -> None:
    if _WALKOVER.fullmatch(cell):
        raise Unplayed("walkovers")


def score_in(cell: str) -> list[float] | None:
    found = _SCORE.fullmatch(cell.replace("1/2", "½"))
    return [as_number(each, "result") for each in found.groups()] if found else None


def check_two_sided(heading: str, column: Iterable[str]) -> None:
    """A column of scores can stand in for the result only if it tells of both sides, as 3:1 or Elo's 1, 0.5 and 0 do."""
    for cell in column:
        if re.fullmatch(r"-?\d+([.,]\d+)?", cell) and float(cell.replace(",", ".")) not in (0, 0.5, 1):
            raise RatingError(
                f"{quoted(heading)} holds {quoted(cell)}, which is one side's score: "
                "give --column first_score=NAME --column second_score=NAME, or --column result=NAME."
            )


class Results:
    """Reads one column, whose other cells settle what `1-0` and `0` mean."""

    def __init__(self, heading: str, family: str, headings: Sequence[Sequence[str]], column: Iterable[str]) -> None:
        cells = set(column)
        self._has_margins = any(sum(score) not in (0, 1) for cell in cells if (score := score_in(cell)))
        self._labels = dict.fromkeys(TIES, TIE) | dict.fromkeys(("w", "win", "won"), FIRST)
        self._labels |= dict.fromkeys(("l", "loss", "lost"), SECOND)
        initials = family in ("home", "white") or (family == "left" and not cells & {"W", "w"})
        for words, own, ranks in zip(SIDES[family], headings, (FIRST, SECOND), strict=True):
            labels = [*words.split("|"), *map(squash, own)]
            self._labels |= dict.fromkeys([*labels, labels[0][0]] if initials else labels, ranks)
        numbers = {cell.replace(",", ".").removesuffix(".0") for cell in cells}
        self._numbers = {"0.5": TIE, ".5": TIE, "½": TIE, "1/2": TIE, "=": TIE, "-1": SECOND}
        if "2" in numbers and family == "opponent":  # match points
            self._numbers |= {"2": FIRST, "1": TIE, "0": SECOND}
        elif "2" in numbers or "-1" in numbers:
            self._numbers |= {"1": FIRST, "2": SECOND, "0": TIE}
        elif not squash(heading).startswith("winner"):  # the first side's score
            self._numbers |= {"1": FIRST, "0": SECOND}
        elif "0" not in numbers:  # or it might count sides from 0
            self._numbers |= {"1": FIRST}
        self._names_winner = squash(heading).startswith(("winner", "wonby"))

    def read(self, cell: str, sides: Sequence[Sequence[str]]) -> dict[str, Any]:
        """The event's `ranks` or `scores`. `sides` holds what each side may be called."""
        if self._names_winner and not is_missing(cell):
            for fold in (str, str.casefold):
                if sum(named := [fold(cell) in map(fold, side) for side in sides]) == 1:
                    return {"ranks": FIRST if named[0] else SECOND}
        if is_missing(cell):
            raise Unplayed("without a result")
        check_played(cell)
        if score := score_in(cell):
            return (
                {"scores": score}
                if self._has_margins
                else {"ranks": TIE if score[0] == score[1] else FIRST if score[0] else SECOND}
            )
        ranks = self._numbers.get(cell.replace(",", ".").removesuffix(".0"))
        ranks = ranks or (None if squash(cell).isdigit() else self._labels.get(squash(cell)))
        if ranks is None and sum(named := [cell in side for side in sides]) == 1:
            ranks = FIRST if named[0] else SECOND
        if ranks is None:
            raise Refused(
                "no-result",
                f"The result {quoted(cell)} names neither side: give a name, `draw`, or a score such as 3:1.",
            )
        return {"ranks": ranks}
