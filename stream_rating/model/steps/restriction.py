"""Limits on who moves, applied to the deltas of one match."""

import math

from stream_rating.model.compiled.dual import LANES, constant, load, store
from stream_rating.model.compiled.jit import step
from stream_rating.model.state import SCALE
from stream_rating.model.steps.game import Game

# The most of what is owed that one result pays, as a share of its own delta. So a win always gives at least half its due.
_WITH_RESULT, _AGAINST_RESULT = 1.0, 0.5
_MOST_ADVANCE = 30 / SCALE


@step
def restrict(game: Game) -> None:
    if game.model.zero_sum:
        _conserve(game)
    if game.model.zero_sum or game.model.ladder:
        _plan_instalments(game)
        if game.model.ladder:
            _keep_within_limits(game)
        _pay_instalments(game)
    has_cut = _deny_quitters(game)
    if game.model.zero_sum and (game.model.ladder or has_cut):
        _balance(game)


@step
def _deny_quitters(game: Game) -> bool:
    """Takes away any gain of a team that forfeits, and returns whether there was one."""
    has_cut = False
    for i in range(len(game.seats)):
        work = game.work[i]
        if game.seats[i].forfeits and work.moves and work.delta[0] > 0:
            store(work.delta, 0, constant(0.0))
            if not math.isnan(work.by_result):
                work.by_result = min(work.by_result, 0.0)
            has_cut = True
    return has_cut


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
def _limits(game: Game, level: float) -> tuple[float, float]:
    """The least and the most that a θ may move from this level."""
    floor = (game.model.floor - game.model.initial) / SCALE
    return max(min(floor - level, 0.0), -game.model.max_delta), game.model.max_delta


@step
def _keep_within_limits(game: Game) -> None:
    for work in game.work:
        if work.moves:
            lowest, highest = _limits(game, work.theta[0])
            if not lowest <= work.delta[0] <= highest:
                store(work.delta, 0, constant(lowest if work.delta[0] < lowest else highest))
            if not math.isnan(work.by_result):
                work.by_result = min(max(work.by_result, lowest), highest)


@step
def _plan_instalments(game: Game) -> None:
    """Where only results may move a rating, what would be drift is owed instead, and each result pays a part of it."""
    total = movers = 0.0
    for work in game.work:
        if work.moves:
            work.owed = work.drift
            work.drift = 0.0
            most = abs(work.delta[0]) * (_WITH_RESULT if work.owed * work.delta[0] > 0 else _AGAINST_RESULT)
            work.paid = min(max(work.owed, -most), most)
            total += work.paid
            movers += 1
    for work in game.work:
        if work.moves and game.model.zero_sum:
            work.paid -= total / movers


@step
def _pay_instalments(game: Game) -> None:
    """Turns each delta from what the rule has learnt into what is published. The difference is owed."""
    for i in range(len(game.work)):
        work = game.work[i]
        if work.moves:
            delta = work.delta[0] + work.paid
            if game.model.ladder:
                lowest, highest = _limits(game, work.theta[0] - work.owed)
                delta = min(max(_with_advance(game, i, delta), lowest), highest)
            work.paid = delta - work.delta[0]
            work.owed -= work.paid
            work.delta[0] = delta


@step
def _with_advance(game: Game, i: int, delta: float) -> float:
    """Keeps a win from lowering a rating and a loss from raising one, and brings either up to `min_delta`.

    What that adds is an advance, which later results repay. The part for `min_delta` has a bound.
    """
    work = game.work[i]
    side = game.teams[game.seats[i].team].side
    if not side:
        return delta
    least = game.model.min_delta * game.match.weight * game.seats[i].weight
    credit = max(max(_MOST_ADVANCE, game.model.min_delta) + side * work.owed, 0.0)
    return float(side * max(side * delta, min(least, side * work.delta[0] + credit), 0.0) + 0.0)


@step
def _balance(game: Game) -> None:
    """Makes a ladder's deltas add up to nothing again. Shrinking the larger side breaks no limit, but for `min_delta`."""
    gained = lost = 0.0
    for work in game.work:
        if work.moves:
            gained += max(work.delta[0], 0.0)
            lost -= min(work.delta[0], 0.0)
    for work in game.work:
        if work.moves and work.delta[0]:
            share = min(gained, lost) / (gained if work.delta[0] > 0 else lost)
            store(work.delta, 0, load(work.delta, 0) * share)
