"""A layout and its matches in words, so that a misreading shows."""

from collections.abc import Iterator, Mapping
from typing import Any

from stream_rating.contract.errors import first_few
from stream_rating.contract.events import Match
from stream_rating.files.sheet import Sheet

_NAMED = 5  # of a race's finishers


def in_a_sentence(match: Match, names: Mapping[str, str], low_wins: bool) -> str:
    ranks: Any = match.ranks
    sides = []
    for team, players in enumerate(match.teams):
        side = " and ".join(names.get(str(player), str(player)) for player in players)
        sides.append(f"{side} (at home)" if team == match.home else side)
    order = sorted(range(len(sides)), key=ranks.__getitem__)
    if len(sides) > 2:
        places = [f"{1 + sum(other < ranks[team] for other in ranks)}. {sides[team]}" for team in order]
        return first_few(places, _NAMED)
    first, second = order
    verb = "drew with" if ranks[first] == ranks[second] else "beat"
    scores = [f"{(-1 if low_wins else 1) * match.scores[team] + 0:g}" for team in order] if match.scores else []
    return f"{sides[first]} {verb} {sides[second]}" + (f", {' to '.join(scores)}" if scores else "")


def roles_in_words(sheet: Sheet) -> Iterator[str]:
    roles, header = sheet.roles, sheet.table.header
    if roles.sides:
        first, second = (" + ".join(header[at] for at in side) for side in roles.sides)
        verb = "beat" if roles.family == "winner" else "(at home) against" if roles.has_home else "against"
        yield f"{first} {verb} {second}"
    if roles.scores:
        best = "lower" if sheet.hints.low_wins else "higher"
        yield f"scores from {header[roles.scores[0]]} and {header[roles.scores[1]]} (the {best} wins)"
    idle = {"clock", "status", "both", "first_result", "second_result"}
    if roles.sides:
        idle.add("score")
    for role, at in roles.single.items():
        columns = [at, *roles.match_also] if role == "match" else [at]
        if role not in idle:
            yield f"{role} from {' + '.join(header[each] or 'a column with no heading' for each in columns)}"
