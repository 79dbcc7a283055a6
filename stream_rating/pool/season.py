"""A new season. It can change millions of players, so it is applied in parts, and its progress is stored."""

from bisect import bisect_left
from datetime import datetime
from typing import Any

import numpy as np
from msgspec import Struct

from stream_rating.contract.outcomes import Outcome
from stream_rating.model import edits
from stream_rating.pool.ledger import lines
from stream_rating.pool.registry import Registry

PART = 1000  # players in one record


class Season(Struct):
    """One that is under way."""

    pool: str
    id: str | None
    time: datetime | None
    meta: Any
    carry: float
    sigma: float
    next_slot: int | None = 0  # None once it is done


def next_part(registry: Registry, season: Season) -> Outcome:
    pool = registry.pools[season.pool]
    members = np.frombuffer(pool.members, np.int32)[bisect_left(pool.members, season.next_slot or 0) :]
    slots, before = np.empty(PART + 1, np.intp), np.empty(PART)
    found = edits.soften(
        registry.state, members, season.carry, season.sigma, pool.model.rule == "semi-optimal", slots, before
    )
    more, moved = found > PART, min(found, PART)
    season.next_slot = int(slots[PART]) if more else None
    pool.seq += 1
    registry.changed.add(pool)
    changes = lines(registry, pool, slots[:moved], before[:moved])
    return Outcome(
        1,
        "season",
        season.id,
        pool.name,
        pool.model.epoch,
        pool.seq,
        season.time,
        changes=changes,
        meta=season.meta,
        more=more,
    )
