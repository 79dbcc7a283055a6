"""η, the eight numbers that a pool learns about itself by a stochastic Newton rule on its own prediction errors.

Lane k + 1 of a dual is its derivative by η[k]. The last lane is its derivative by m, an imagined factor that
scales every η but ENTRANT at once. It shows what the ratings would be had η always had today's value.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_rating.model.compiled.dual import LANES, Dual, constant, exp, load, store
from stream_rating.model.compiled.jit import step
from stream_rating.model.state import ETAS, Array, Record

LN_VARIANCE, LN_PER_DAY, LN_PER_GAME, HOME, ENTRANT, GROWTH, LN_SLOPE, LN_REVERSION = range(ETAS)
_UNITS = np.eye(LANES).ravel()  # duals with a 1 in one lane
_FORGETTING = 4e-6  # a match's pull of η's covariance back to the prior, so that tuning never stops


class Eta(NamedTuple):
    """η in the units that the steps use: logits and days."""

    variance: Dual
    per_day: Dual
    per_game: Dual
    home: Dual
    entrant: Dual
    growth: Dual
    slope: Dual
    reversion: Dual


@step
def _source(pool: Record, k: int) -> Dual:
    """Parameter k as a dual number. Its derivative by itself is 1, and its derivative by m is its own value."""
    source: Dual = load(_UNITS, (k + 1) * LANES) + pool.eta[k]
    return source if k == ENTRANT else source + load(_UNITS, (LANES - 1) * LANES) * pool.eta[k]


@step
def read(pool: Record) -> Eta:
    return Eta(
        exp(_source(pool, LN_VARIANCE)),
        exp(_source(pool, LN_PER_DAY)),
        exp(_source(pool, LN_PER_GAME)),
        _source(pool, HOME),
        _source(pool, ENTRANT),
        _source(pool, GROWTH),
        exp(_source(pool, LN_SLOPE)),
        exp(_source(pool, LN_REVERSION)),
    )


@step
def tune(
    pool: Record, model: Record, vectors: Array, logit: Dual, p: float, y: float, weight: float, alone: bool
) -> None:
    """One step of η on one prediction, whose derivatives are ζ. `alone` says that the match has no other pair."""
    # Each row of η's covariance P is laid out as the derivatives of a dual, which makes this SIMD too.
    zeta, gain, total = vectors[1:LANES], vectors[LANES + 1 :], constant(0.0)
    store(vectors, 0, logit)
    for k in range(ETAS):
        total += load(pool.eta_covariance, k * LANES) * zeta[k]
    store(vectors, LANES, total)
    # What η's past moves have yet to do to the ratings. Left out, the tuner winds up under matchmaking.
    lag, spread, prior_spread = -zeta[ETAS], 0.0, 0.0
    for k in range(ETAS):
        lag += 0.0 if k == ENTRANT else zeta[k] * pool.eta[k]
        spread += zeta[k] * gain[k]
        prior_spread += zeta[k] * zeta[k] * model.prior[k]
    u = p * (1 - p)
    error = y - p - u * lag
    # Both bound the step after an upset. The second keeps it linear, so that the order of the pairs is irrelevant.
    if alone:
        curvature = max(u, error * error)
    else:
        curvature, weight = u, weight / (1 + (y - p) ** 2 * prior_spread)
    move = weight * error / (1 + weight * curvature * spread)
    root = math.sqrt(weight * u / (1 + weight * u * spread))  # on both factors, so that P stays exactly symmetric
    for k in range(ETAS):
        pool.eta[k] += gain[k] * move
        store(pool.eta_covariance, k * LANES, load(pool.eta_covariance, k * LANES) - total * root * (gain[k] * root))


@step
def settle(pool: Record, model: Record) -> None:
    """Ends a match's tuning: clips η to its bounds, and moves η's covariance a little towards the prior."""
    for k in range(ETAS):
        pool.eta[k] = min(max(pool.eta[k], model.low[k]), model.high[k])
        prior = load(_UNITS, (k + 1) * LANES) * (_FORGETTING * model.prior[k])
        store(pool.eta_covariance, k * LANES, load(pool.eta_covariance, k * LANES) * (1 - _FORGETTING) + prior)


def covariance(pool: Record) -> Array:
    """P as a matrix that can be written to, or as a stack of them for an array of pools."""
    rows = np.asarray(pool["eta_covariance"])
    return rows.reshape(*rows.shape[:-1], ETAS, LANES)[..., 1:-1]
