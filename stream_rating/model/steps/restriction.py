"""Limits on who moves, applied to the deltas of one match."""

import math

from stream_rating.model.compiled.dual import LANES, constant, load, store
from stream_rating.model.compiled.jit import step
from stream_rating.model.state import SCALE
from stream_rating.model.steps.game import Game


@step
def restrict(game: Game) -> None:
    if game.model.zero_sum:
        _conserve(game)
    if game.model.ladder:
        _keep_fair(game)


@step
def _conserve(game: Game) -> None:
    """Murata's C_B with B = 1 on the movers: the zero-sum deltas nearest to the free ones, in the metric Φ⁻¹."""
    surplus, total = constant(0.0), constant(0.0)
    for work in game.work:
        if work.moves:
            row_sum = constant(0.0)
            for j in range(work.low, work.high):
                if game.work[j].moves:
                    row_sum += load(work.phi, (j - work.low) * LANES)
            store(work.gain, 0, row_sum)
            surplus += load(work.delta, 0)
            total += row_sum
    for work in game.work:
        if work.moves:
            store(work.delta, 0, load(work.delta, 0) - load(work.gain, 0) / total * surplus)


@step
def _keep_fair(game: Game) -> None:
    """For ladders: a win never lowers a rating, a loss never raises one, and none falls through the floor."""
    best = worst = game.teams[0].rank
    for team in game.teams:
        best, worst = min(best, team.rank), max(worst, team.rank)
    floor, gained, lost = (game.model.floor - game.model.initial) / SCALE, 0.0, 0.0
    for i in range(len(game.work)):
        work, rank = game.work[i], game.seats[i].rank
        if work.moves:
            least = game.model.min_delta * game.match.weight * game.seats[i].weight
            lowest = max(min(floor - work.theta[0], 0.0), -game.model.max_delta)
            highest = max(-least, lowest) if rank == worst > best else game.model.max_delta
            lowest = min(least, highest) if rank == best < worst else lowest
            if not lowest <= work.delta[0] <= highest:
                store(work.delta, 0, constant(lowest if work.delta[0] < lowest else highest))
            if not math.isnan(work.by_result):
                work.by_result = min(max(work.by_result, lowest), highest)
            gained += max(work.delta[0], 0.0)
            lost -= min(work.delta[0], 0.0)
    if game.model.zero_sum:  # shrinking the larger side breaks none of these, but for `min_delta`
        for work in game.work:
            if work.moves and work.delta[0]:
                store(
                    work.delta, 0, load(work.delta, 0) * (min(gained, lost) / (gained if work.delta[0] > 0 else lost))
                )
