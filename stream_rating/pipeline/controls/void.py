"""`void`: takes a match back."""

from collections.abc import Mapping
from typing import ClassVar

from stream_rating.contract.events import Number
from stream_rating.pipeline.controls.base import Control, Effect, MatchControl
from stream_rating.pool import ids, take_back
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry


class Void(MatchControl):
    ahead: bool | None = None
    revision: Number | None = None

    hints: ClassVar[Mapping[str, str]] = {"ahead": "give true or false", "revision": "give a number within ±1e15"}

    def needs_pool(self) -> bool:
        return not self.ahead

    def digest(self) -> int:
        """A match is voided once, however that is asked for. After an `undo`, a new `revision` voids it again."""
        return Control.digest(Void(revision=self.revision))

    def is_repeat(self, registry: Registry, pool: Pool) -> bool:
        """After a drop, its id may have been given to another match, which the earlier void did not void."""
        seen = self.seen_in(registry, pool, self.digest())
        if seen is None:
            return False
        versions = take_back.versions_of(registry, pool, self.id)
        if versions is None:
            return True
        if seen.is_dropped:
            return False
        is_void = registry.match_log.rows["undone"][registry.match_log.with_serial(versions.latest.serial)].all()
        return bool(is_void or self.revision is None or seen.digest == self.digest())

    def apply(self, registry: Registry, pool: Pool, resume_at: int) -> Effect:
        take_back.check_supported(pool, "void")
        if versions := take_back.versions_of(registry, pool, self.id):
            places = take_back.seats_of(registry, pool, self.id, versions)
            registry.match_log.write(places, voided=True)
            return Effect(take_back.whole_match(registry, pool, places))
        if not self.ahead:
            raise take_back.unknown_match(self.id, pool)
        registry.ids.add(pool.number, ids.key_of(self.id), ids.VOIDED)
        return Effect(fields={"found": False})
