"""Brings a number up to date with what its pool has learnt since the number was worked out.

A dual's derivative by m adds up, over its history, its derivative by each η times how far that η had been tuned then.
The same sum with today's η is larger by just what the number would have gained, had η always had today's value.
"""

import math

import numpy as np

from stream_rating.model.compiled.dual import DERIVATIVES, LANES, Dual, derivatives_of, load, store, value
from stream_rating.model.compiled.jit import step
from stream_rating.model.compiled.lanes import dot, load_lanes, product
from stream_rating.model.state import ENTRANT, Record
from stream_rating.model.steps.game import Game

_ONE = np.zeros(LANES)  # adding it raises a value and its derivative by m alike
_ONE[0] = 1.0
derivatives_of(_ONE)[0] = 1.0
_ONLY_M = _ONE * (np.arange(LANES) > 0)
_BUT_ENTRANT = 1.0 * (np.arange(DERIVATIVES) != ENTRANT + 1)  # which moves all alike, and so must stay alike
# A first-order step is a guide only nearby, so one match catches up no further than these.
_MOST_GROWTH = 0.7  # of a variance's logarithm
# A variance that shrinks by no more than this factor is only following η's noise. If θ's derivatives leaked away with that,
# the tuner would forget that `growth` raises the whole pool, and would inflate it.
_JITTER = 0.96
_MOST_STEP = 0.25  # of θ, over its variance. That is half of what an even match's result does.


@step
def lag(pool: Record, number: Dual) -> float:
    """How much larger the number would be, had η always had today's value."""
    return float(dot(number, load_lanes(pool.tuned, 0)))


@step
def caught_up(pool: Record, number: Dual, most: float) -> Dual:
    """Any lag beyond `most` is left for later."""
    result: Dual = number + load(_ONE, 0) * min(max(lag(pool, number), -most), most)
    return result


@step
def theta_caught_up(game: Game, i: int, theta: Dual) -> Dual:
    """Call `catch_up_phi` first. Where the variance has shrunk, so must θ's derivatives, or they would overshoot."""
    work = game.work[i]
    theta = caught_up(game.pool, theta, _MOST_STEP * work.phi[(i - work.low) * LANES])
    lost: Dual = product(theta, load_lanes(_BUT_ENTRANT, 0)) * max(_JITTER - work.rescaled**2, 0.0)
    result: Dual = theta - lost
    return result


@step
def catch_up_phi(game: Game) -> None:
    """Each variance catches up by its logarithm, so that it stays positive. Correlations stay as they are."""
    for i in range(len(game.seats)):
        work = game.work[i]
        variance = load(work.phi, (i - work.low) * LANES)
        growth = lag(game.pool, variance) / value(variance) if value(variance) else 0.0
        work.rescaled = math.exp(0.5 * min(max(growth, -_MOST_GROWTH), _MOST_GROWTH))
        for j in range(work.low, i + 1):
            if work.phi[(j - work.low) * LANES]:
                entry = load(work.phi, (j - work.low) * LANES)
                entry = (entry + load(_ONLY_M, 0) * lag(game.pool, entry)) * (work.rescaled * game.work[j].rescaled)
                store(work.phi, (j - work.low) * LANES, entry)
                store(game.work[j].phi, (i - work.low) * LANES, entry)
