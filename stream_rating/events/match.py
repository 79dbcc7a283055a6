"""What makes a match whole, beyond the type of each field."""

from bisect import bisect_right

from stream_rating.contract.errors import Refused, quoted
from stream_rating.contract.events import MAX_PLAYERS, MAX_TEAMS, MENDS, Match, StandIn
from stream_rating.contract.fields import as_name


def check_line_up(match: Match) -> None:
    """Leaves the sides in `teams`, with every id as text."""
    if match.winner is not None or match.loser is not None:
        _expand_shorthand(match)
    teams = match.teams
    if not teams or len(teams) < 2:
        raise Refused("too-few-teams", "A match needs two or more `teams`, or a `winner` and a `loser`.")
    seen, seats = set(), 0
    for team in teams:
        if not team:
            raise Refused("empty-team", "One of `teams` is empty: list its players, or {} for an unknown one.")
        for at, entry in enumerate(team):
            if type(entry) is not StandIn:
                team[at] = name = as_name(entry, "teams")
                if name in seen:
                    raise Refused("duplicate-player", f"`teams` lists {quoted(name)} twice: list each player once.")
                seen.add(name)
        seats += len(team)
    if seats > MAX_PLAYERS or len(teams) > MAX_TEAMS:
        raise Refused("too-many-players", f"`teams` may hold {MAX_PLAYERS:,} players in {MAX_TEAMS:,} teams at most.")
    if match.home is not None and not 0 <= match.home < len(teams):
        raise _invalid("home", "names no team")
    if match.weights is not None and list(map(len, match.weights)) != list(map(len, teams)):
        raise _invalid("weights", "does not match the teams")


def check_result(match: Match) -> None:
    """Leaves the order in `ranks`."""
    count, scores = len(match.teams), match.scores
    if scores is not None and len(scores) != count:
        raise _invalid("scores", f"has {len(scores)} entries for {count} teams")
    if match.ranks is None:
        if scores is not None:
            ascending = sorted(scores)
            match.ranks = [1 + count - bisect_right(ascending, score) for score in scores]
        elif match.draw:
            match.ranks = [1] * count
        else:
            raise Refused("no-result", "The match has no result: give `ranks` or `scores`.")
    elif len(match.ranks) != count:
        raise _invalid("ranks", f"has {len(match.ranks)} entries for {count} teams")
    if match.draw and len(set(match.ranks)) > 1:
        raise Refused("invalid-field", "`draw` is true, but the result is no tie: drop one of them.")


def _expand_shorthand(match: Match) -> None:
    winner, loser = match.winner, match.loser
    if winner is None or loser is None:
        raise Refused("too-few-teams", "`winner` and `loser` go together: give both.")
    if match.teams or match.ranks is not None:
        raise Refused("invalid-field", "`winner` and `loser` stand for `teams` and `ranks`: give one form only.")
    match.teams = [winner if isinstance(winner, list) else [winner], loser if isinstance(loser, list) else [loser]]
    match.ranks = [1, 1] if match.draw else [1, 2]


def _invalid(field: str, fault: str) -> Refused:
    return Refused("invalid-field", f"`{field}` {fault}: {MENDS[field]}.")
