"""Decay: takes points from idle players at the top. Nobody sends it. It follows the first match of each day in UTC.

If the pool's clock leaps to a date that proves to be a mistake, the points that the leap took are given back.
"""

import math
from bisect import bisect_left
from typing import Any, ClassVar

import numpy as np

from stream_rating.contract.ids_and_times import from_seconds
from stream_rating.model import clock
from stream_rating.model.state import DAY_S, NOBODY, Array
from stream_rating.pipeline.batch import MatchBatch
from stream_rating.pipeline.controls.base import Control, Effect
from stream_rating.pool import ledger
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry

PART = 1000  # players in one record
_LEAP_DAYS = clock.LEAP_S / DAY_S
_PROBATION = 5  # matches after a leap, within which the clock must go back for its decay to be given back


class Decay(Control, kw_only=True):
    """Days are counted from 1970. It charges for each midnight after `since`, up to the one that began `until`.

    If `until` is before `since`, it gives back what a leap from `until` to `since` took.
    """

    since: float
    until: float
    returned: dict[str, float]  # when each player of the day's first match had last played before it

    cost: ClassVar[int] = 100_000

    def losses(self, registry: Registry, pool: Pool, first_slot: int) -> tuple[Array, Array]:
        """The players from this slot on whose points change, and how many they lose."""
        slots = np.array(pool.members[bisect_left(pool.members, first_slot) :], np.intp)
        if self.until < self.since:
            losses = -registry.standings.lost_in_leap(slots, self.until)
            return slots[losses < 0], losses[losses < 0]
        return self._of_the_idle(registry, pool, slots)

    def _of_the_idle(self, registry: Registry, pool: Pool, slots: Array) -> tuple[Array, Array]:
        """Nobody loses more once out of the tier."""
        decay = pool.decay
        assert decay and pool.tiers
        start = pool.tiers.starts[pool.tiers.names.index(decay.from_tier)]
        slots = slots[registry.standings.points_of(slots) >= max(start, pool.tiers.starts[0] + 1)]
        played = registry.state.players["last_played"][slots]
        for player, time_s in self.returned.items():
            played[slots == pool.slots.get(player, NOBODY)] = time_s
        last_active = np.where(played == 0, pool.record["decay_began"], played // DAY_S)
        days = self.until - np.maximum(last_active + decay.after_days, self.since)
        days = np.minimum(days, (registry.standings.points_of(slots) - start) // decay.per_day + 1)
        return slots[days > 0], days[days > 0].astype(np.int64) * decay.per_day

    def apply(self, registry: Registry, pool: Pool, resume_at: int) -> Effect:
        """`resume_at` is the first slot that is still to be looked at."""
        if pool.decay is None:  # the app's settings have changed between two parts
            return Effect()
        found, losses = self.losses(registry, pool, resume_at)
        slots = found[:PART]
        registry.standings.decay(pool, slots, losses[:PART])
        lines = ledger.lines(registry, pool, slots, registry.state.players["rating"][slots, 0])
        return Effect(lines, int(found[PART]) if len(found) > PART else None)


def begins_a_day(pool: Pool, time_s: Any) -> Any:
    """Whether a match with this time must be rated alone, for `due_after` to look at. It takes an array of times too."""
    today_s = pool.record["decayed_to"] * DAY_S
    is_on_probation = pool.record["decay_leapt_from"] > -math.inf
    return (time_s >= today_s + DAY_S) | (time_s < today_s - clock.STRAY_S) | is_on_probation


def due_after(registry: Registry, batch: MatchBatch) -> Decay | None:
    """Call it with a batch of one match that is resolved, and yet to be rated."""
    pool = batch.pools[0]
    record = pool.record
    match = batch.matches[0]
    since = float(record["decayed_to"])
    if batch.events and batch.events[0].time is None:
        return None
    if not begins_a_day(pool, match["time"]) or clock.is_in_doubt(record, match["time"], match["stamp"]):
        return None
    if record["matches"] - record["decay_leapt_at"] > _PROBATION:
        record["decay_leapt_from"] = -math.inf
    if record["decay_leapt_from"] > -math.inf and record["latest"] < since * DAY_S:
        return _reverse_leap(pool)
    if not since > -math.inf or record["latest"] < since * DAY_S - clock.STRAY_S:  # it has not begun, or began astray
        record["decayed_to"] = record["decay_began"] = record["latest"] // DAY_S
        return None
    until = float(match["time"] // DAY_S)
    if until <= since:
        return None
    record["decayed_to"] = until
    if until - since > _LEAP_DAYS and record["decay_leapt_from"] == -math.inf:
        record["decay_leapt_from"] = since
        record["decay_leapt_at"] = record["matches"]
    slots = [slot for slot in batch.seats["player"].tolist() if slot != NOBODY]
    returned = {registry.names[slot] or "": float(registry.state.players["last_played"][slot]) for slot in slots}
    time = from_seconds(until * DAY_S)
    return Decay(type="decay", pool=pool.name, time=time, since=since, until=until, returned=returned)


def _reverse_leap(pool: Pool) -> Decay:
    """The next match charges again for the days that have really passed."""
    record = pool.record
    since = float(record["decayed_to"])
    until = float(record["decay_leapt_from"])
    record["decayed_to"] = until
    record["decay_leapt_from"] = -math.inf
    return Decay(type="decay", pool=pool.name, time=pool.latest, since=since, until=until, returned={})
