"""The columns of a table that hold a match's `context`, `features` and `performance`. They are read only if named."""

import re
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

from stream_rating.contract.errors import RatingError, Refused, quoted
from stream_rating.contract.events import MAX_CONTEXT
from stream_rating.files.cells import as_number, is_missing, squash
from stream_rating.files.roles import SIDES, Roles, columns_named

Cells = Mapping[int, str]


class FieldColumns:
    def __init__(self, header: Sequence[str], roles: Roles, given: Mapping[str, str]) -> None:
        def named(role: str) -> list[int]:
            return columns_named(role, given.get(role, ""), header)

        self._header = header
        self._context = {_as_name(header[at]): at for at in named("context")}
        if len(self._context) > MAX_CONTEXT:
            raise RatingError(f"A context has {MAX_CONTEXT} columns at most.")
        self._performance, firsts, seconds = named("performance"), named("first_features"), named("second_features")
        self._features: dict[str, tuple[int, ...]]  # a column for each side, or one for all entrants
        if not roles.sides:
            if firsts or seconds or len(self._performance) > 1:
                raise RatingError("It has a row for each player: give --column features=NAME, and one performance.")
            self._features = {_as_name(header[at]): (at,) for at in named("features")}
        elif self._performance:
            raise RatingError(
                "A performance column needs a table with a row for each player, and this has one a match."
            )
        elif len(firsts) != len(seconds):
            raise RatingError("Give first_features and second_features as many columns each, in the same order.")
        else:
            stems = filter(None, given.get("features", "").split("+"))
            self._features = {_as_name(stem): _pair(stem, header, roles.family) for stem in stems}
            for pair in zip(firsts, seconds, strict=True):
                name = _shared_name(*(header[at] for at in pair))
                self._features[_as_name(header[pair[0]]) if name in self._features else name] = pair
        self._numeric = set[str]()

    @property
    def columns(self) -> set[int]:
        return {*self._context.values(), *self._performance, *(at for each in self._features.values() for at in each)}

    def settle_kinds(self, rows: Sequence[Cells]) -> None:
        """A feature is numeric if most of its cells are numbers. Any other cell of it is then a mistake."""
        for name, columns in self._features.items():
            cells = [cell for row in rows for at in columns if not is_missing(cell := row[at])]
            if 2 * sum(re.fullmatch(r"[-+−]?[\d.,' ’]+([eE][-+]?\d+)?", cell) is not None for cell in cells) > len(
                cells
            ):
                self._numeric.add(name)

    def describe(self) -> Iterable[str]:
        if self._context:
            yield f"context from {' and '.join(self._header[at] for at in self._context.values())}"
        for name, columns in self._features.items():
            kind = "number" if name in self._numeric else "text"
            yield f"the feature {name} ({kind}) from {' and '.join(self._header[at] for at in columns)}"
        yield from (f"performance from {self._header[at]}" for at in self._performance)

    def of_sides(self, row: Cells) -> dict[str, Any]:
        if not self._context and not self._features:
            return {}
        sides = [{name: self._value(name, [row[at[side]]]) for name, at in self._features.items()} for side in (0, 1)]
        return self._event([row], sides, [])

    def of_entrants(self, teams: Sequence[Sequence[Cells]]) -> dict[str, Any]:
        features = [
            {name: self._value(name, [row[at] for row in team]) for name, (at,) in self._features.items()}
            for team in teams
        ]
        performance = [[_number(row[at], "performance") for row in team] for at in self._performance for team in teams]
        return self._event([row for team in teams for row in team], features, performance)

    def _value(self, name: str, cells: list[str]) -> float | str | None:
        """A team's value: the mean of its members' numbers, or their distinct texts."""
        if not (known := [cell for cell in cells if not is_missing(cell)]):
            return None
        if name in self._numeric:
            return fmean(as_number(cell, name) for cell in known)
        return "+".join(sorted(set(known)))

    def _event(self, rows: list[Cells], features: list[dict[str, Any]], performance: list[Any]) -> dict[str, Any]:
        context: dict[str, str] = {}
        for name, at in self._context.items():
            if len(values := sorted({row[at] for row in rows if not is_missing(row[at])})) > 1:
                raise Refused(
                    "invalid-field", f"The rows of one match have several values of `{name}`: {quoted(values)}."
                )
            context |= {name: values[0]} if values else {}
        fields = {"context": context, "features": features if self._features else None, "performance": performance}
        return {name: each for name, each in fields.items() if each}


def _number(cell: str, role: str) -> float | None:
    return None if is_missing(cell) else as_number(cell, role)


def _as_name(heading: str) -> str:
    return re.sub(r"[\s:]+", "_", heading.strip().casefold())


def _shared_name(first: str, second: str) -> str:
    """What two headings have in common, as winner_rank and loser_rank have rank."""
    words = [re.findall(r"[^\W\d_]+", re.sub(r"(?=[A-Z][a-z])", " ", each).casefold()) for each in (first, second)]
    return "_".join(word for word in words[0] if word in words[1]) or _as_name(first)


def _pair(stem: str, header: Sequence[str], family: str) -> tuple[int, ...]:
    """The two sides' columns for one feature, as winner_rank and loser_rank, WRank and LRank, or rank_a and rank_b."""
    names, wanted, found = [squash(each) for each in header], re.escape(squash(stem)), []
    for side, words in enumerate(SIDES[family]):
        marks = f"{words}|{words[0]}"
        if family == "opponent" and side == 0:  # one's own column may have no mark
            marks += "|"
        pattern = re.compile(f"(team|player|p)?({marks})(team|player)?{wanted}|{wanted}(team|player|p)?({marks})")
        found += [at for at, name in enumerate(names) if pattern.fullmatch(name)][:1]
    if len(set(found)) < 2:
        raise RatingError(
            f"It has no column for each side's {quoted(stem)}: give --column first_features=NAME "
            f"--column second_features=NAME. Its columns are {quoted(list(header), 300)}."
        )
    return tuple(found)
