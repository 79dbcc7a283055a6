"""A pool's clock: the time of its latest match, unless that turns out to be a stray date."""

import math

from stream_rating.model.compiled.jit import kernel, step
from stream_rating.model.state import DAY_S, Array

LEAP_S = 7 * DAY_S
_STRIKES = 3
_UNCONFIRMED = -1  # in place of strikes, until a match follows the leap

# The latest time, the time before the last leap, and how many matches in a row have fallen inside that leap.
Clock = tuple[float, float, int]
UNSET: Clock = (math.nan, -math.inf, 0)


@step
def advance(clock: Clock, time: float) -> Clock:
    """Never runs backwards, but for taking back a leap that the next matches do not follow."""
    latest, leapt_from, strikes = clock
    if math.isnan(latest):
        return time, time, 0
    if time > latest + LEAP_S:
        return time, leapt_from if strikes else latest, _UNCONFIRMED
    if time >= latest - LEAP_S:
        return max(time, latest), leapt_from, 0
    if time < leapt_from:
        return clock
    strikes = max(strikes, 0) + 1
    return (time, time, 0) if strikes == _STRIKES else (latest, leapt_from, strikes)


@kernel
def advance_all(clock: Clock, matches: Array, max_gap_s: float) -> tuple[Clock, int]:
    """Gives each match its pool's clock, and its time if it has none. Stops at one that is too far ahead."""
    for n in range(len(matches)):
        match = matches[n]
        if match.time - clock[0] > max_gap_s:
            return clock, n
        if math.isnan(match.time):
            match.time = clock[0]
        else:
            clock = advance(clock, match.time)
        match.clock = clock[0]
    return clock, len(matches)
