"""A pool's clock: the time of its latest match, unless that turns out to be a stray date.

A date is judged by the matches around it and, where there is one, by its `stamp`: the timestamp of its Kafka record.
"""

import math

import numpy as np

from stream_rating.model.compiled.jit import step
from stream_rating.model.state import DAY_S, Record

LEAP_S = 7 * DAY_S
STRAY_S = 300 * DAY_S  # a little less than a wrong year
_IMPLAUSIBLE_S = 2_524_608_000.0  # the year 2050
_STRIKES = 3  # earlier matches in a row, which undo a leap
_SUPPORT = 3  # times that a new clock must move on before it is trusted
_UNCONFIRMED = -1  # in place of strikes, until a match follows the leap


@step
def is_past_its_stamp(pool: Record, time: float, stamp: float) -> bool:
    """Whether a date is far ahead of both its record and its pool. A pool whose own dates are in the future is exempt."""
    return bool(pool["latest"] <= stamp + STRAY_S < time and time - pool["latest"] > STRAY_S)


@step
def is_too_far(pool: Record, model: Record, time: float, stamp: float) -> bool:
    """Whether a date is over `max_gap` ahead of the clock, unless the clock is more likely to be the one at fault."""
    doubted = time < _IMPLAUSIBLE_S and (pool["support"] < _SUPPORT or abs(time - stamp) < DAY_S)
    return bool(time - pool["latest"] > model["max_gap_s"] and not doubted)


@step
def advance(pool: Record, model: Record, time: float, stamp: float) -> None:
    """Moves the clock on to a match. It goes back only to undo a leap, or a start, that later matches do not follow."""
    if math.isnan(pool.latest) or time - pool.latest > model.max_gap_s:
        if not math.isnan(pool.latest):
            pool.stray_until = pool.latest
        pool.latest, pool.leapt_from, pool.strikes, pool.support = time, time, 0, 0
    elif time >= pool.latest - LEAP_S:
        if time > pool.latest + LEAP_S and not pool.strikes:
            pool.leapt_from = pool.latest
        pool.support = min(pool.support + (time > pool.latest), _SUPPORT)
        pool.latest, pool.strikes = max(time, pool.latest), _UNCONFIRMED if time > pool.latest + LEAP_S else 0
    elif abs(time - stamp) < DAY_S and pool.latest > stamp + STRAY_S:
        _go_back(pool, time)
    elif (time >= pool.leapt_from or pool.support < _SUPPORT) and (
        pool.latest - time <= model.max_gap_s or pool.latest > _IMPLAUSIBLE_S
    ):
        pool.strikes = max(pool.strikes, 0) + 1
        if pool.strikes == _STRIKES:
            _go_back(pool, time)
    pool.newest = max(pool.newest, time)
    pool.last_three[0] = pool.last_three[1]
    pool.last_three[1] = pool.last_three[2]
    pool.last_three[2] = time


@step
def _go_back(pool: Record, time: float) -> None:
    pool.latest, pool.leapt_from, pool.strikes = time, time, 0
    if pool.newest - time > STRAY_S:  # a shorter leap was a match out of order, and those after it are late
        pool.newest = time
    if time <= pool.stray_until:
        pool.stray_until = -math.inf


def is_in_doubt(pool: Record, time: float, stamp: float) -> bool:
    """Whether the clock has just leapt to a date that neither a second match nor its record's timestamp bears out."""
    if pool["strikes"] != _UNCONFIRMED:
        return False
    return bool(time > stamp + DAY_S if stamp else time - pool["leapt_from"] > STRAY_S)


def surely_reached(pool: Record) -> float:
    """The clock, unless it is over a day ahead of two of the last three matches. Then it is the later of those two."""
    middle = np.sort(pool["last_three"])[1]
    return float(middle if pool["latest"] - middle > DAY_S else pool["latest"])


def undo_leap(pool: Record, time: float) -> None:
    """Takes the clock back to before its leap to this time, if no match has followed that leap yet."""
    if pool["strikes"] and pool["latest"] == time:
        pool["latest"] = pool["newest"] = pool["leapt_from"]
        pool["strikes"] = 0
