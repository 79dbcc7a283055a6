"""The checks on a match's teams and result that their types cannot express. They tidy the match too."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import chain
from typing import Any

from stream_rating.contract.errors import Refused, quoted
from stream_rating.contract.events import MAX_PLAYERS, MAX_TEAMS, Match, StandIn, Teams
from stream_rating.contract.ids_and_times import are_names, as_name


def check_line_up(match: Match) -> None:
    winner: Any = match.winner
    loser: Any = match.loser
    if winner is not None or loser is not None:
        if winner is None or loser is None:
            raise Refused("too-few-teams", "`winner` and `loser` go together: give both.")
        if match.teams or match.ranks is not None:
            raise Refused("invalid-field", "`winner` and `loser` stand for `teams` and `ranks`: give one form only.")
        match.teams = [winner if type(winner) is list else [winner], loser if type(loser) is list else [loser]]
        match.ranks = [1, 1] if match.draw else [1, 2]
    teams = match.teams
    if not teams or len(teams) < 2:
        raise Refused("too-few-teams", "A match needs two or more `teams`, or a `winner` and a `loser`.")
    if not all(teams):
        raise Refused("empty-team", "One of `teams` is empty: list its players, or {} for an unknown one.")
    seats = teams[0] + teams[1] if len(teams) == 2 else [*chain.from_iterable(teams)]
    if not are_names(seats) or len(set(seats)) < len(seats):
        _tidy_players(teams)
    if len(seats) > MAX_PLAYERS or len(teams) > MAX_TEAMS:
        raise Refused("too-many-players", f"`teams` may hold {MAX_PLAYERS:,} players in {MAX_TEAMS:,} teams at most.")
    if match.home is not None and not 0 <= match.home < len(teams):
        raise invalid("home", "names no team")
    if match.weights is not None and list(map(len, match.weights)) != list(map(len, teams)):
        raise invalid("weights", "does not match the teams")
    if match.forfeits is not None:
        match.forfeits = sorted(set(match.forfeits)) or None
        if not all(0 <= team < len(teams) for team in match.forfeits or ()):
            raise invalid("forfeits", "names no team")
        if winner is not None and match.forfeits == [0] and not match.draw:
            raise Refused("invalid-field", "`forfeits` names the `winner`, who is team 0: the `loser` is team 1.")


def _tidy_players(teams: Teams) -> None:
    """Turns integer ids into text, and refuses an id that is invalid or repeated."""
    seen = set()
    for team in teams:
        for at, entry in enumerate(team):
            if type(entry) is not StandIn:
                team[at] = name = as_name(entry, "teams")
                if name in seen:
                    raise Refused("duplicate-player", f"`teams` lists {quoted(name)} twice: list each player once.")
                seen.add(name)


def check_result(match: Match) -> None:
    count, scores = len(match.teams), match.scores
    if scores is not None and len(scores) != count:
        raise invalid("scores", f"has {len(scores)} entries for {count} teams")
    if match.ranks is None:
        if scores is not None:
            match.ranks = ranks_by(scores)
        elif match.draw or count - len(match.forfeits or ()) < 2:
            match.ranks = [1] * count
        else:
            raise Refused("no-result", "The match has no result: give `ranks` or `scores`.")
    elif len(match.ranks) != count:
        raise invalid("ranks", f"has {len(match.ranks)} entries for {count} teams")
    finished = match.ranks
    if match.forfeits:
        quitters = set(match.forfeits)
        finished = [rank for team, rank in enumerate(match.ranks) if team not in quitters]
        last = max(finished, default=0) + 1
        match.ranks = [last if team in quitters else rank for team, rank in enumerate(match.ranks)]
    if match.draw and len(set(finished)) > 1:
        raise Refused("invalid-field", "`draw` is true, but the result is no tie: drop one of them.")


def ranks_by(scores: Sequence[float]) -> list[float]:
    """The highest is first, and equal scores share a rank."""
    if len(scores) == 2:
        return [1 + (scores[0] < scores[1]), 1 + (scores[1] < scores[0])]
    ascending = sorted(scores)
    return [1 + len(scores) - bisect_right(ascending, score) for score in scores]


def invalid(field: str, fault: str) -> Refused:
    return Refused("invalid-field", f"`{field}` {fault}: {Match.hints[field]}.")
