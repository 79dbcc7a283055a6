"""`adjust`: adds to a player's rating, or to their points."""

from collections.abc import Mapping
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from stream_rating.contract.errors import Refused, quoted
from stream_rating.contract.events import Points
from stream_rating.model.state import Array
from stream_rating.pipeline.controls.base import Effect, PlayerControl
from stream_rating.pool import ledger
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry
from stream_rating.pool.standings import UNPLACED


class Adjust(PlayerControl, kw_only=True):
    by: Points | None = None
    points: Annotated[int, Meta(ge=-(10**6), le=10**6)] | None = None

    needs_id: ClassVar[bool] = True
    hints: ClassVar[Mapping[str, str]] = {
        "by": "give a number within ±1,000,000",
        "points": "give a whole number within ±1,000,000",
    }

    def check(self) -> None:
        super().check()
        if self.by is None and self.points is None:
            raise Refused("missing-field", "`by` is missing: this type of event needs it, or `points`.")

    def apply(self, registry: Registry, pool: Pool, resume_at: int) -> Effect:
        slots = np.array([self.slot_in(pool)])
        if self.points is not None:
            self._add_points(registry, pool, slots, self.points)
        if self.by is None:
            return Effect(ledger.lines(registry, pool, slots, registry.state.players["rating"][slots, 0]))
        return Effect(ledger.shift(registry, pool, slots, np.array([self.by]), pool.model.floor))

    def _add_points(self, registry: Registry, pool: Pool, slots: Array, points: int) -> None:
        if pool.tiers is None:
            raise Refused("unsupported", f"Pool {quoted(pool.name)} has no ranks, and so no `points`: use `by`.")
        if registry.standings.points_of(slots)[0] == UNPLACED:
            raise Refused("unsupported", f"{quoted(self.player)} has no `points` until they are placed: use `by`.")
        registry.standings.adjust(pool, slots, points)
