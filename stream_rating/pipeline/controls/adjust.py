"""`adjust`: adds points to a player's rating."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from stream_rating.contract.events import Points
from stream_rating.pipeline.controls.base import Effect, PlayerControl
from stream_rating.pool import ledger
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry


class Adjust(PlayerControl, kw_only=True):
    by: Points

    needs_id: ClassVar[bool] = True
    hints: ClassVar[Mapping[str, str]] = {"by": "give a number within ±1,000,000"}

    def apply(self, registry: Registry, pool: Pool, resume_at: int) -> Effect:
        return Effect(
            ledger.shift(registry, pool, np.array([self.slot_in(pool)]), np.array([self.by]), pool.model.floor)
        )
