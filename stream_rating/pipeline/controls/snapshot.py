"""A snapshot: lists every player of a pool as they stand. Nobody sends it.

A pool writes one when its records alone would not give a consumer its board: after a restore, and when the app's settings
have changed who is provisional or placed.
"""

from bisect import bisect_left
from typing import ClassVar

import numpy as np

from stream_rating.pipeline.controls.base import Control, Effect, Job
from stream_rating.pool import ledger
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry

PART = 100  # players in one record. So many fit, with the longest names and tags.


class Snapshot(Control):
    cost: ClassVar[int] = 10_000

    def apply(self, registry: Registry, pool: Pool, resume_at: int) -> Effect:
        """`resume_at` is the first slot that is still to be listed."""
        record = pool.record
        fields = {"continues": int(record["earlier_epoch"]) or None}
        record["unpublished"] = False
        record["earlier_epoch"] = 0
        first = bisect_left(pool.members, resume_at)
        members = pool.members[first : first + PART + 1]
        slots = np.array(members[:PART], np.intp)
        lines = ledger.lines(registry, pool, slots, registry.state.players["rating"][slots, 0])
        profiles = []
        for slot, line in zip(members, lines, strict=False):
            own = registry.profiles.of(slot)
            if own.name or own.tags:
                profiles.append({"player": line.player, "name": own.name, "tags": own.tags, "hidden": line.hidden})
        return Effect(lines, members[PART] if len(members) > PART else None, fields | {"profiles": profiles or None})


def next_due(registry: Registry) -> Job | None:
    """The snapshot of the first pool that is yet to publish its players."""
    due = registry.state.pools["unpublished"][: len(registry.numbered)]
    if not due.any():
        return None
    pool = registry.numbered[int(due.argmax())]
    return Job(Snapshot(type="snapshot", pool=pool.name, time=pool.latest))
