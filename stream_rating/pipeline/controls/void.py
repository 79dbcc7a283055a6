"""`void`: takes a match back."""

from collections.abc import Mapping
from typing import ClassVar

from stream_rating.pipeline.controls.base import Control, Effect, MatchControl, unknown_pool
from stream_rating.pool import undo
from stream_rating.pool.ids import VOIDED, key_of
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry


class Void(MatchControl):
    ahead: bool | None = None

    needs_pool: ClassVar[bool] = False
    hints: ClassVar[Mapping[str, str]] = {"ahead": "give true or false"}

    def identity(self) -> tuple[str | None, int]:
        """A match is voided once, however that is asked for."""
        return Control.identity(Void(id=self.id))

    def apply(self, registry: Registry, pool: Pool, resume_at: int) -> Effect:
        exists, must_exist = pool.name in registry.pools, self.is_strict and not self.ahead
        if must_exist and not exists:
            raise unknown_pool(pool)
        undo.check_supported(pool, "void")
        if found := undo.find_match(registry, pool, self.id):
            return Effect(undo.undo(registry, pool, found[0]))
        if must_exist:
            raise undo.unknown_match(self.id, pool)
        registry.ids.add(registry.add(pool).number, key_of(self.id), VOIDED)
        if not exists:
            registry.make_dormant(pool)
        return Effect(fields={"found": False})
