"""A pool's clock: the time of its latest match, unless that turns out to be a stray date."""

import math

from stream_rating.model.compiled.jit import kernel, step
from stream_rating.model.state import DAY_S, Array, Record

LEAP_S = 7 * DAY_S
_STRIKES = 3
_UNCONFIRMED = -1  # in place of strikes, until a match follows the leap


@step
def is_too_far(pool: Record, model: Record, time: float) -> bool:
    return bool(time - pool.latest > model.max_gap_s)


@step
def advance(pool: Record, time: float) -> None:
    """Moves the clock on to a match. It goes back only to undo a leap that the next three matches do not follow."""
    if math.isnan(pool.latest):
        pool.latest, pool.leapt_from, pool.strikes = time, time, 0
    elif time > pool.latest + LEAP_S:
        pool.latest, pool.leapt_from, pool.strikes = (
            time,
            pool.leapt_from if pool.strikes else pool.latest,
            _UNCONFIRMED,
        )
    elif time >= pool.latest - LEAP_S:
        pool.latest, pool.strikes = max(time, pool.latest), 0
    elif time >= pool.leapt_from:
        pool.strikes = max(pool.strikes, 0) + 1
        if pool.strikes == _STRIKES:
            pool.latest, pool.leapt_from, pool.strikes = time, time, 0


@kernel
def count_acceptable(pools: Array, models: Array, times: Array) -> int:
    """Runs the first pool's clock through these times, and returns how many come before one that is too far ahead."""
    for n in range(len(times)):
        if is_too_far(pools[0], models[0], times[n]):
            return n
        if not math.isnan(times[n]):
            advance(pools[0], times[n])
    return len(times)
