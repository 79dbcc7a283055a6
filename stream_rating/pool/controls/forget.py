"""`forget`: erases a player."""

from typing import ClassVar

from stream_rating.pool.controls.base import Effect, PlayerControl
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry


class Forget(PlayerControl):
    only_removes: ClassVar[bool] = True

    def apply(self, registry: Registry, pool: Pool, resume_at: int) -> Effect:
        registry.erase(pool, self.slot_in(pool))
        return Effect(fields={"player": self.player})
