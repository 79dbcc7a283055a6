"""`drop`: removes a pool and its players. A large pool takes many parts."""

from typing import ClassVar

from stream_rating.contract.settings import MAX_WINDOW
from stream_rating.pipeline.controls.base import Control, Effect
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry

PART = 1000  # players in one record
_DIGEST = 2  # every other event's is odd, or 0


class Drop(Control):
    cost: ClassVar[int] = 100_000
    needs_id: ClassVar[bool] = True
    only_removes: ClassVar[bool] = True

    def identity(self) -> tuple[str | None, int]:
        return self.id, _DIGEST

    def apply(self, registry: Registry, pool: Pool, resume_at: int) -> Effect:
        if (
            not resume_at
        ):  # expires the pool's ids, but for those of drops, since a repeat of one must never drop it again
            drops = registry.ids.keys_with(pool.number, _DIGEST)
            pool.record["ids"] += MAX_WINDOW
            for key in drops:
                registry.ids.add(pool.number, key, _DIGEST)
        slots = pool.members[-PART:]
        players = [registry.names[slot] for slot in slots]
        for slot in reversed(slots):
            registry.erase(pool, slot)
        if not pool.members:
            registry.retire(pool)
        return Effect(resume_at=1 if pool.members else None, fields={"players": players})
