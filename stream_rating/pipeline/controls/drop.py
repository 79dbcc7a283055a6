"""`drop`: removes a pool and its players. A large pool takes many parts."""

from typing import ClassVar

from stream_rating.pipeline.controls.base import Control, Effect
from stream_rating.pool import ids
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry

PART = 1000  # players in one record


class Drop(Control):
    cost: ClassVar[int] = 100_000
    needs_id: ClassVar[bool] = True
    only_removes: ClassVar[bool] = True

    def digest(self) -> int:
        return ids.DROP

    def apply(self, registry: Registry, pool: Pool, resume_at: int) -> Effect:
        slots = pool.members[-PART:]
        players = [registry.names[slot] for slot in slots]
        for slot in reversed(slots):
            registry.erase(pool, slot)
        if not pool.members:
            registry.retire(pool)
            pool.record["erased_seq"] = pool.seq + 1
        return Effect(resume_at=1 if pool.members else None, fields={"players": players})
