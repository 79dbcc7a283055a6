"""η, the numbers that a pool learns about itself by a stochastic Newton rule on its own prediction errors.

Derivative k + 1 of a dual is by η[k]. Derivative 0 is by m, an imagined factor on all that tuning has done to η.
It shows what the ratings would be had η always had today's value: see catching_up.py.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_rating.model.compiled import dual
from stream_rating.model.compiled.dual import DERIVATIVES, LANES, Dual, constant, exp, flushed, load
from stream_rating.model.compiled.jit import step
from stream_rating.model.compiled.lanes import add, assign, load_lanes, store_lanes
from stream_rating.model.state import (
    ENTRANT,
    ETAS,
    GROWTH,
    HOME,
    LN_PER_DAY,
    LN_PER_GAME,
    LN_REVERSION,
    LN_VARIANCE,
    PLAIN_ETAS,
    Array,
    Record,
    State,
    as_matrices,
)
from stream_rating.model.steps import catching_up, influence
from stream_rating.model.steps.game import Game, require_finite, result

_UNITS = np.zeros(DERIVATIVES * LANES)  # duals with one derivative of 1
dual.derivatives_of(_UNITS.reshape(DERIVATIVES, LANES))[:] = np.eye(DERIVATIVES)
_IDENTITY = np.eye(DERIVATIVES).ravel()
_FORGETTING = 4e-6  # a match's pull of η's covariance back to the prior, so that tuning never stops
_ZETA, _GAIN, _MOVES = range(0, 3 * DERIVATIVES, DERIVATIVES)  # where each is in the scratch vectors


class Eta(NamedTuple):
    """The η that every match needs, in the units that the steps use: logits and days."""

    variance: Dual
    per_day: Dual
    per_game: Dual
    home: Dual
    entrant: Dual
    growth: Dual
    reversion: Dual


@step
def _source(pool: Record, k: int) -> Dual:
    """Parameter k as a dual number. Its derivative by itself is 1, and its derivative by m is how far it was tuned."""
    source: Dual = load(_UNITS, (k + 1) * LANES) + load(_UNITS, 0) * pool.tuned[k + 1] + pool.eta[k]
    return source


@step
def positive(pool: Record, k: int) -> Dual:
    """A parameter that is tuned by its logarithm."""
    number: Dual = flushed(exp(_source(pool, k)))
    return number


@step
def read(pool: Record) -> Eta:
    return Eta(
        positive(pool, LN_VARIANCE),
        positive(pool, LN_PER_DAY),
        positive(pool, LN_PER_GAME),
        _source(pool, HOME),
        _source(pool, ENTRANT),
        _source(pool, GROWTH),
        positive(pool, LN_REVERSION),
    )


@step
def _in_use(pool: Record) -> int:
    return ETAS if pool.has_terms else PLAIN_ETAS


@step
def tune(state: State, game: Game, t: int, u: int, vectors: Array, logit: Dual, p: float, weight: float) -> None:
    """One step of η on the prediction p for teams t and u. The derivatives of its logit are ζ."""
    pool, y, count = game.pool, result(game, t, u), _in_use(game.pool)
    zeta, gain, moves = vectors[_ZETA + 1 :], vectors[_GAIN + 1 :], vectors[_MOVES + 1 :]
    store_lanes(vectors, _ZETA, logit)
    assign(
        vectors, _GAIN, pool.eta_covariance, 0, zeta[0]
    )  # each row of η's covariance P is laid out as derivatives are
    for k in range(1, count):
        add(vectors, _GAIN, pool.eta_covariance, k * DERIVATIVES, zeta[k])
    spread = prior_spread = 0.0
    for k in range(count):
        spread += zeta[k] * gain[k]
        prior_spread += zeta[k] * zeta[k] * game.model.prior[k]
    evenness = p * (1 - p)
    # Offsets and effects do not catch up. If their lag were left out, the tuner would keep overcorrecting.
    error = y - p - evenness * catching_up.lag(pool, logit)
    # Both bound the step after an upset. The second keeps it linear, so that the order of the pairs is irrelevant.
    if len(game.teams) == 2:
        curvature = max(evenness, error * error)
    else:
        curvature, weight = evenness, weight / (1 + (y - p) ** 2 * prior_spread)
    move = weight * error / (1 + weight * curvature * spread)
    require_finite(constant(move + spread))  # the bounds below would hide a NaN
    assign(vectors, _MOVES, vectors, _GAIN, move)
    influence.keep_in_range(pool, game.model, moves[:count])
    store_lanes(vectors, _MOVES, influence.bound(state, game, t, u, load_lanes(vectors, _MOVES)))
    root = math.sqrt(weight * evenness / (1 + weight * evenness * spread))
    require_finite(constant(root))
    assign(vectors, _GAIN, vectors, _GAIN, root)  # on both factors, so that P stays exactly symmetric
    for k in range(count):
        pool.eta[k] += moves[k]
        if k != ENTRANT:  # catching up with it would only move every rating alike
            pool.tuned[k + 1] += moves[k]
        add(pool.eta_covariance, k * DERIVATIVES, vectors, _GAIN, -gain[k])


@step
def settle(pool: Record, model: Record) -> None:
    """Ends a match's tuning: clips η to its bounds, and moves η's covariance a little towards the prior."""
    for k in range(_in_use(pool)):
        pool.eta[k] = min(max(pool.eta[k], model.low[k]), model.high[k])
        row = k * DERIVATIVES
        assign(pool.eta_covariance, row, pool.eta_covariance, row, 1 - _FORGETTING)
        add(pool.eta_covariance, row, _IDENTITY, row + DERIVATIVES, _FORGETTING * model.prior[k])


def covariance(pool: Record) -> Array:
    """P as a matrix that can be written to."""
    return as_matrices(pool["eta_covariance"])
