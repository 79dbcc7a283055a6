"""What is shown of a player besides the rating: their record, peak and trend. No rating depends on it."""

import math

from stream_rating.model.compiled.jit import step
from stream_rating.model.state import Array, Record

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
def result_for(seat: Record, best: float, best_result: int) -> int:
    """One seat's result, given what `result_of` returned."""
    return best_result if seat.rank == best and not seat.forfeits else LOSS


@step
def note_game(player: Record, match: Record, change: Record, result: int) -> None:
    player.results[result] += 1
    player.peak = max(player.peak, change.after)
    player.trend = FADE * player.trend + change.delta
    if match.time > player.last_played or (player.last_played == 0 and not math.isnan(match.time)):
        player.last_played = match.time
    elif player.last_played > match.clock:  # it was a stray date
        player.last_played = match.clock


def join(ours: Record, theirs: Record) -> None:
    """Adds to our career that of an account which is merged into ours."""
    games = int(ours["games"])
    their_games = int(theirs["games"])
    ours["games"] = games + their_games
    ours["results"] += theirs["results"]
    ours["trend"] = (ours["trend"] * games + theirs["trend"] * their_games) / max(games + their_games, 1)
    ours["peak"] = max(ours["peak"], theirs["peak"])
    ours["last_played"] = max([each["last_played"] for each in (ours, theirs) if each["last_played"]], default=0)
    ours["hidden"] |= theirs["hidden"]
    if ours["placed_at"] > games:
        ours["placed_at"] += their_games


def take_back_result(player: Record, seat: Record) -> None:
    if seat["result"] != UNKNOWN and player["results"][seat["result"]]:
        player["results"][seat["result"]] -= 1


def _put_off_placements(player: Record, seat: Record, pool: Record) -> bool:
    """Whether `placed_at` counts a match that is no placement game, as one from before the season is."""
    if not pool["season"]:  # format 2 kept only the counts of games
        return bool(int(seat["games"]) + int(player["placements"]) <= player["placed_at"])
    came_late = seat["time"] < pool["season_start"] and seat["games"] < player["placed_at"]
    return bool(seat["match"] <= pool["season_matches"] or came_late)


def take_back(player: Record, seat: Record, later_games: int, pool: Record) -> None:
    """Takes a logged seat out of the rest of its player's career. The peak is an estimate if they have played since."""
    if player["placed_at"] and _put_off_placements(player, seat, pool):
        player["placed_at"] -= 1
    if seat["result"] == UNKNOWN:  # it was rated before careers were kept
        return
    trend = player["trend"] - seat["delta"] * FADE**later_games
    player["trend"] = trend if later_games else trend / FADE
    if player["peak"] > seat["peak_before"]:
        without_it = player["peak"] - max(seat["delta"], 0) if later_games else -math.inf
        player["peak"] = max(seat["peak_before"], without_it)
    if player["last_played"] == seat["time"]:
        player["last_played"] = seat["played_before"]
