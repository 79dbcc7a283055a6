"""`forget`: erases a player."""

from typing import Annotated, Any, ClassVar

from msgspec import Meta, field
from msgspec.structs import replace

from stream_rating.pipeline.controls.base import Effect, Hash, PlayerControl
from stream_rating.pool import forgotten
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry

ALIASES, BARRED = "<aliases>", "<barred>"


class Forget(PlayerControl, kw_only=True):
    # Only in the journal: all of the player's ids, by which `erase` finds them; and once it has, their hashes.
    ids: list[str] | None = field(default=None, name=ALIASES)
    barred: Annotated[list[Hash], Meta(max_length=1000)] | None = field(default=None, name=BARRED)

    only_removes: ClassVar[bool] = True

    def digest(self) -> int:
        return PlayerControl.digest(replace(self, ids=None, barred=None))

    def journal_fields(self) -> dict[str, Any]:
        return {ALIASES: self.ids} if self.ids and len(self.ids) > 1 else {}

    def applies_to(self, registry: Registry, pool: Pool) -> bool:
        return self.player in pool.awaited or super().applies_to(registry, pool)

    def apply(self, registry: Registry, pool: Pool, resume_at: int) -> Effect:
        if self.player in pool.awaited:
            registry.awaited.discard(pool, self.player)
            return Effect(fields={"player": self.player})
        slot = self.slot_in(pool)
        self.ids = [registry.names[slot] or "", *registry.profiles.of(slot).aliases]
        self.bar_from_earlier_matches(registry, pool, self.ids)
        registry.erase(pool, slot)
        pool.record["erased_seq"] = pool.seq + 1
        return Effect(fields={"player": self.ids[0]})

    def bar_from_earlier_matches(self, registry: Registry, pool: Pool, names: list[str]) -> None:
        time_s = None if self.time is None else self.time.timestamp()
        if time_s is not None and self.stamp_ms:  # or a date that is far ahead would bar the name until then
            time_s = min(time_s, self.stamp_ms / 1000)
        keys = [*map(forgotten.key_of, names), *(int(each, 16) for each in self.barred or ())]
        forgotten.remember(registry, pool, keys, time_s)
