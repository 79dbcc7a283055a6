"""Learns from `performance` how a team's strength is shared among its members.

A member's performance, less their team's mean and in its usual size, measures their skill plus their style, less their
team's mean of those. The evidence is taken as contrasts between each member and the members before them. Contrasts are
independent of each other, so the order of the members does not matter, and none says anything about the team as a whole.

A style is kept as a line in θ, with a variance around that line. That is the same as a 2 x 2 covariance with θ, but a
result leaves it as it is. Styles drift far faster than skills, so a lasting gap between figures and results ends up there.
"""

import math

from stream_rating.model.compiled.dual import LANES, Dual, constant, flushed, load, store, value
from stream_rating.model.compiled.jit import step
from stream_rating.model.state import LN_PERFORMANCE_SLOPE, LN_TRUST, LN_VARIANCE, SPREAD, Record, State
from stream_rating.model.steps import scales, terms, traits, tuning
from stream_rating.model.steps.catching_up import caught_up
from stream_rating.model.steps.evidence import absorb
from stream_rating.model.steps.game import Game, require_finite
from stream_rating.model.steps.terms import Fields

# These are not learnt, and are relative to what is. So no pool can come to trust figures enough for farming to pay.
_FIRST_STYLE = 0.2  # a new style's variance, over a newcomer's
_DRIFT_BY_NOISE = 0.004  # what a game adds to that variance, over a performance's noise
_DRIFT_BY_SKILL = 15.0  # and what it adds for each unit by which the skill's variance has grown
_LEAST_TRUST = 1e-12


@step
def _weight(seat: Record) -> float:
    return 0.0 if math.isnan(seat.performance) else float(seat.weight)


@step
def learn(state: State, game: Game, fields: Fields) -> bool:
    """Returns whether the match has any performances to learn from."""
    square = _centre(game) if game.match.performed else 0.0
    trust = tuning.positive(game.pool, LN_TRUST)
    if square <= scales.LEAST_SQUARE or value(trust) < _LEAST_TRUST:
        return False
    scales.observe(game, fields, SPREAD, square)
    size = math.sqrt(scales.usual(game, fields, SPREAD))
    slope = tuning.positive(game.pool, LN_PERFORMANCE_SLOPE)
    noise = 1 / (slope * slope * trust)
    for i in range(len(game.seats)):
        shown = min(max(game.work[i].performance / size, -terms.LIMIT), terms.LIMIT) / slope
        _expect(game, fields, i, fields.traits[traits.to_read(state, game.seats[i].player)], shown, noise)
    for team in game.teams:
        low = team.low
        while low < team.high:  # a team that is too large for one block learns block by block
            high = min(game.work[low].high, team.high)
            _teach_ratings(game, low, high)
            low = high
    for team in game.teams:
        _teach_styles(state, game, fields, team, noise)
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
def _expect(game: Game, fields: Fields, i: int, own: Record, shown: Dual, noise: Dual) -> None:
    """Brings a seat's style up to the match. Notes by how much their performance misses what is expected, and its precision."""
    work = game.work[i]
    theta = load(work.theta, 0)
    style = caught_up(game.pool, load(own.style, 0), math.inf) + theta * own.style_slope
    # The skill's drift is independent of the style, so the line flattens, and what it no longer explains is variance.
    variance = work.phi[(i - work.low) * LANES]
    left = max(1 - work.widened / variance, 0.0)
    work.style_slope = own.style_slope * left
    added = own.style_slope**2 * variance * left * (1 - left) + _DRIFT_BY_SKILL * work.widened
    if own.style_variance == 0:
        added = _FIRST_STYLE * math.exp(game.pool.eta[LN_VARIANCE])
    work.style_variance = own.style_variance + _DRIFT_BY_NOISE + added / value(noise)
    miss = shown - theta - style
    doubt = noise * (1 + work.style_variance)
    for at in range(i * game.match.contexts, (i + 1) * game.match.contexts):
        miss -= load(fields.work[at].mean, 0)
        doubt += load(fields.work[at].variance, 0)
    store(work.style, 0, style)
    store(work.miss, 0, miss)
    store(work.precision, 0, _weight(game.seats[i]) * game.match.weight / doubt)


@step
def _teach_ratings(game: Game, low: int, high: int) -> None:
    first, last = game.work[low].low, game.work[low].high
    for i in range(first, last):
        game.work[i].x = 0.0
    earlier = total = constant(0.0)  # the precision of the members so far, and the weighted sum of their misses
    for i in range(low, high):
        work = game.work[i]
        own = load(work.precision, 0)
        if value(own) == 0:
            continue
        if value(earlier):
            for other in game.work[low:i]:
                other.x = -(1 + other.style_slope) * other.precision[0] / value(earlier)
            work.x = 1 + work.style_slope
            contrast = own * earlier / (own + earlier)
            absorb(game.work, first, last, contrast * (load(work.miss, 0) - total / earlier), contrast)
        earlier += own
        total += load(work.miss, 0) * own


@step
def _left_over(work: Record) -> Dual:
    """The part of a miss that the rating has not taken up."""
    rest: Dual = load(work.miss, 0) - load(work.delta, 0) * (1 + work.style_slope)
    return rest


@step
def _teach_styles(state: State, game: Game, fields: Fields, team: Record, noise: Dual) -> None:
    precision = total = constant(0.0)
    for work in game.work[team.low : team.high]:
        if work.precision[0]:
            precision += load(work.precision, 0)
            total += load(work.precision, 0) * _left_over(work)
    for i in range(team.low, team.high):
        work = game.work[i]
        if not (work.moves and 0 < work.precision[0] < value(precision)):
            continue
        gain = load(work.precision, 0) * noise * work.style_variance
        learnt = value(gain) * (1 - work.precision[0] / value(precision))  # the team's own level is unknown
        delta = load(work.delta, 0)
        style = load(work.style, 0) + delta * work.style_slope + gain * (_left_over(work) - total / precision)
        require_finite(style)
        own = fields.traits[traits.to_change(state, fields, game.seats[i].player)]
        own.style_slope = work.style_slope - learnt * (1 + work.style_slope)
        own.style_variance = work.style_variance * (1 - learnt)
        store(own.style, 0, flushed(style - (load(work.theta, 0) + delta) * own.style_slope))
