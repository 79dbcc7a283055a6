"""`forget`: erases a player."""

from typing import ClassVar

from stream_rating.pipeline.controls.base import Effect, PlayerControl
from stream_rating.pool import forgotten
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry


class Forget(PlayerControl):
    only_removes: ClassVar[bool] = True

    def applies_to(self, registry: Registry, pool: Pool) -> bool:
        return self.player in pool.awaited or super().applies_to(registry, pool)

    def apply(self, registry: Registry, pool: Pool, resume_at: int) -> Effect:
        if self.player in pool.awaited:
            registry.awaited.discard(pool, self.player)
            return Effect(fields={"player": self.player})
        slot = self.slot_in(pool)
        player = registry.names[slot]
        self.bar_from_earlier_matches(registry, pool, slot)
        registry.erase(pool, slot)
        return Effect(fields={"player": player})

    def bar_from_earlier_matches(self, registry: Registry, pool: Pool, slot: int) -> None:
        time_s = None if self.time is None else self.time.timestamp()
        if time_s is not None and self.stamp_ms:  # or a date that is far ahead would bar the name until then
            time_s = min(time_s, self.stamp_ms / 1000)
        names = [registry.names[slot] or "", *registry.profiles.of(slot).aliases]
        forgotten.remember(registry, pool, names, time_s)
