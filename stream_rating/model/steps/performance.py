"""Learns from `performance` how a team's strength is shared among its members.

A member's performance, less their team's mean and in its usual size, measures their lead over their team's mean.
The evidence is taken as contrasts between each member and the members before them. Contrasts are independent of each
other, so the order of the members does not matter, and none of them says anything about the team as a whole.
"""

import math

from stream_rating.model.compiled.dual import LANES, Dual, constant, load, store, value
from stream_rating.model.compiled.jit import step
from stream_rating.model.state import LN_PERFORMANCE_SLOPE, LN_TRUST, SPREAD, Record
from stream_rating.model.steps import likelihood, scales, terms, tuning
from stream_rating.model.steps.evidence import absorb
from stream_rating.model.steps.game import Game
from stream_rating.model.steps.terms import Fields


@step
def _weight(seat: Record) -> float:
    return 0.0 if math.isnan(seat.performance) else float(seat.weight)


@step
def learn(game: Game, fields: Fields) -> bool:
    """Returns whether the match has any performances to learn from."""
    square = _centre(game) if game.match.performed else 0.0
    if square <= scales.LEAST_SQUARE:
        return False
    scales.observe(game, fields, SPREAD, square)
    size = math.sqrt(scales.usual(game, fields, SPREAD))
    slope = tuning.positive(game.pool, LN_PERFORMANCE_SLOPE)
    precision = slope * slope * tuning.positive(game.pool, LN_TRUST) * game.match.weight
    for i in range(len(game.seats)):
        work = game.work[i]
        miss = min(max(work.performance / size, -terms.LIMIT), terms.LIMIT) / slope - load(work.theta, 0)
        for at in range(i * game.match.contexts, (i + 1) * game.match.contexts):
            miss -= load(fields.work[at].mean, 0)
        store(work.miss, 0, miss)
        store(work.own_variance, 0, load(work.phi, (i - work.low) * LANES))
    for of_offsets in range(2 if game.match.contexts else 1):  # they learn once all the shared ratings have
        for team in game.teams:
            low = team.low
            while low < team.high:  # a team that is too large for one block learns block by block
                high = min(game.work[low].high, team.high)
                weight, noise = _weigh(game, fields, low, high)
                if weight and of_offsets:
                    _teach_offsets(game, fields, low, high, precision / (1 + precision * noise), weight)
                elif weight:  # to the shared ratings, the offsets are noise too
                    _teach_ratings(game, low, high, precision / (1 + precision * noise))
                low = high
    return True


@step
def _centre(game: Game) -> float:
    """Takes each team's mean from its members' performances. Returns their mean square, over teams of two or more."""
    squares = weights = 0.0
    for team in game.teams:
        total = weight = known = 0.0
        for seat in game.seats[team.low : team.high]:
            if _weight(seat):
                total, weight, known = total + seat.weight * seat.performance, weight + seat.weight, known + 1
        for i in range(team.low, team.high):
            seat, work = game.seats[i], game.work[i]
            work.performance = seat.performance - total / weight if _weight(seat) else 0.0
            if abs(work.performance) <= 1e-12 * abs(seat.performance):  # it is only rounding
                work.performance = 0.0
            squares += seat.weight * work.performance**2
        weights += weight if known > 1 else 0
    return squares / weights if weights else 0.0


@step
def _weigh(game: Game, fields: Fields, low: int, high: int) -> tuple[float, Dual]:
    """The weight of the members who have a performance, or 0 if only one has; and the mean variance of their offsets."""
    contexts, weight, known, noise = game.match.contexts, 0.0, 0, constant(0.0)
    for i in range(low, high):
        own = _weight(game.seats[i])
        if own:
            weight, known = weight + own, known + 1
            for at in range(i * contexts, (i + 1) * contexts):
                noise += load(fields.work[at].variance, 0) * own
    return (weight, noise * (1 / weight)) if known > 1 else (0.0, noise)


@step
def _teach_ratings(game: Game, low: int, high: int, precision: Dual) -> None:
    first, last = game.work[low].low, game.work[low].high
    for i in range(first, last):
        game.work[i].x = 0.0
    earlier, total = 0.0, constant(0.0)  # the weight of the members so far, and the weighted sum of their misses
    for i in range(low, high):
        own = _weight(game.seats[i])
        if own:
            if earlier:
                for j in range(low, i):
                    game.work[j].x = -_weight(game.seats[j]) / earlier
                game.work[i].x, contrast = 1.0, precision * (own * earlier / (own + earlier))
                absorb(game.work, first, last, contrast * (load(game.work[i].miss, 0) - total / earlier), contrast)
            earlier, total = earlier + own, total + load(game.work[i].miss, 0) * own


@step
def _teach_offsets(game: Game, fields: Fields, low: int, high: int, precision: Dual, weight: float) -> None:
    """Offsets learn from the part of each miss that the shared ratings have not taken up."""
    contexts, total = game.match.contexts, constant(0.0)
    for i in range(low, high):
        if _weight(game.seats[i]):
            total += (load(game.work[i].miss, 0) - load(game.work[i].delta, 0)) * game.seats[i].weight
    for i in range(low, high):
        own = _weight(game.seats[i])
        if own:
            work = game.work[i]
            r = precision * own * (load(work.miss, 0) - load(work.delta, 0) - total / weight)
            w = precision * (own * (1 - own / weight))
            w = w / (1 + w * load(work.own_variance, 0))
            # `precision` allows for the team's mean doubt about offsets, and this player's own may be far greater.
            own_doubt = constant(0.0)
            for at in range(i * contexts, (i + 1) * contexts):
                own_doubt += load(fields.work[at].variance, 0)
            if value(w) * value(own_doubt) > likelihood.MOST_CERTAINTY:
                scale = likelihood.MOST_CERTAINTY / (w * own_doubt)
                r *= scale
                w *= scale
            for at in range(i * contexts, (i + 1) * contexts):
                terms.note(fields.work[at], r, w, 1.0)
