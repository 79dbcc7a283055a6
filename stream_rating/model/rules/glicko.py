"""Glickman's update (1999), with each match as a rating period. Φ is diagonal."""

import math

from stream_rating.model.compiled.dual import logistic
from stream_rating.model.compiled.jit import fixed_types, kernel, step
from stream_rating.model.state import Array, State
from stream_rating.model.steps import forecast, restriction, tuning
from stream_rating.model.steps.game import Game, Scratch, foresee, is_cramped, line_up, publish_variances, result


@fixed_types
@kernel
def rate(state: State, scratch: Scratch, matches: Array, seats: Array, changes: Array) -> int:
    for n in range(len(matches)):
        if is_cramped(state, matches[n]):
            return n
        game = line_up(state, scratch, matches[n], seats, changes)
        forecast.stand_apart(state, game, tuning.read(game.pool))
        for t in range(len(game.teams)):
            for u in range(t + 1, len(game.teams)):
                z, variance = _lead(game, t, u)
                foresee(game, t, u, logistic(_g(variance) * z), _g(variance))
        for i in range(len(game.seats)):
            if game.work[i].moves:
                _learn(game, i)
        restriction.restrict(game)
        publish_variances(state, game)
    return len(matches)


@step
def _g(variance: float) -> float:
    return 1 / math.sqrt(1 + 3 * variance / math.pi**2)


@step
def _lead(game: Game, t: int, u: int) -> tuple[float, float]:
    ours, theirs = game.teams[t], game.teams[u]
    return ours.strength[0] - theirs.strength[0], ours.variance[0] + theirs.variance[0]


@step
def _learn(game: Game, i: int) -> None:
    """Computes seat i's delta and new variance. Teammates' variances damp the update, as opponents' do."""
    work, t = game.work[i], game.seats[i].team
    weight, pull, precision = forecast.pair_weight(game), 0.0, 0.0
    for u in range(len(game.teams)):
        if u != t:
            z, variance = _lead(game, t, u)
            g = _g(variance - work.share**2 * work.phi[0])
            p = logistic(g * z)
            pull += weight * work.share * g * (result(game, t, u) - p)
            precision += weight * (work.share * g) ** 2 * p * (1 - p)
    left = 1 / (1 + precision * work.phi[0])
    work.phi[0] *= left
    work.keeps *= left
    work.delta[0] = work.phi[0] * pull
