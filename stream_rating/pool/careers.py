"""What is shown of a player besides the rating: their record, peak and trend. No rating depends on it."""

import math

from stream_rating.model.compiled.jit import step
from stream_rating.model.state import Array, Record, record_type

CAREER = record_type(
    ("results", ("u4", 3)),  # how many wins, draws and losses
    ("placed_at", "u4"),  # the count of games at which a season's placements end
    ("peak", "f8"),  # the highest published rating, once `has_peak`
    ("last_played", "f8"),  # Unix seconds, or 0
    ("trend", "f4"),  # the sum of deltas, each of which fades with every later game
    ("placements", "u2"),  # how many games those are
    ("has_peak hidden", "?"),
)
WIN, DRAW, LOSS, UNKNOWN = range(4)
FADE = 0.9  # so the trend weighs ten games in all


@step
def result_of(seats: Array, first: int, count: int) -> tuple[float, int]:
    """Returns a match's best rank, and the result of those who have it: a win for one team, and a draw for several."""
    best, team, result = math.inf, -1, WIN
    for seat in seats[first : first + count]:
        if seat.rank < best:
            best, team, result = seat.rank, seat.team, WIN
        elif seat.rank == best and seat.team != team:
            result = DRAW
    return best, result


@step
def note_game(career: Record, match: Record, change: Record, result: int) -> None:
    career.results[result] += 1
    career.peak, career.has_peak = max(career.peak, change.after) if career.has_peak else change.after, True
    career.trend = FADE * career.trend + change.delta
    change.provisional |= change.games < career.placed_at
    if match.time > career.last_played or (career.last_played == 0 and not math.isnan(match.time)):
        career.last_played = match.time
    elif career.last_played > match.clock:  # it was a stray date
        career.last_played = match.clock


def joined(ours: Record, theirs: Record, games: int, their_games: int) -> Record:
    """One career for two accounts that are merged."""
    both = ours.copy()
    both["results"] += theirs["results"]
    both["trend"] = (ours["trend"] * games + theirs["trend"] * their_games) / max(games + their_games, 1)
    both["peak"] = max([each["peak"] for each in (ours, theirs) if each["has_peak"]], default=0)
    both["last_played"] = max([each["last_played"] for each in (ours, theirs) if each["last_played"]], default=0)
    both["has_peak"], both["hidden"] = ours["has_peak"] or theirs["has_peak"], ours["hidden"] or theirs["hidden"]
    both["placed_at"] += their_games if ours["placed_at"] > games else 0
    return both
