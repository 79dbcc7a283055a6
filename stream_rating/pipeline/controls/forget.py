"""`forget`: erases a player."""

from typing import ClassVar

from stream_rating.pipeline.controls.base import Effect, PlayerControl
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry


class Forget(PlayerControl):
    only_removes: ClassVar[bool] = True

    def apply(self, registry: Registry, pool: Pool, resume_at: int) -> Effect:
        player = registry.names[slot := self.slot_in(pool)]
        registry.erase(pool, slot)
        return Effect(fields={"player": player})
