"""`seed`: adds a player with a given rating, or replaces one."""

import math
from collections.abc import Mapping
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from stream_rating.contract.errors import Refused, quoted
from stream_rating.contract.events import Points, Sigma
from stream_rating.model import edits, parameters
from stream_rating.pool import ledger
from stream_rating.pool.controls.base import Effect, PlayerControl
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry


class Seed(PlayerControl, kw_only=True):
    rating: Points
    sigma: Sigma | None = None
    games: Annotated[int, Meta(ge=0, le=10**9)] | None = None
    overwrite: bool | None = None

    needs_pool: ClassVar[bool] = False
    hints: ClassVar[Mapping[str, str]] = {
        "rating": "give a number within ±1,000,000",
        "sigma": "give a number from 0 to 5,000",
        "games": "give a whole number from 0 to 1,000,000,000",
        "overwrite": "give true or false",
    }

    def apply(self, registry: Registry, pool: Pool, resume_at: int) -> Effect:
        slot = pool.slots.get(self.player)
        if slot is not None and not (self.overwrite and self.id is not None):
            raise Refused(
                "exists", f'`player` {quoted(self.player)} is known: to replace them, add "overwrite":true and an `id`.'
            )
        registry.check_room()
        pool.check_size(1, [self.player])
        registry.add(pool)
        before = pool.model.initial if slot is None else float(registry.state.players["rating"][slot, 0])
        if slot is None:
            slot = registry.join(pool, self.player)
        sigma = parameters.learnt(pool.record)["initial_sigma"] if self.sigma is None else self.sigma
        edits.place(registry.state, pool.model, pool.number, pool.dense_members(), slot, self.rating, sigma)
        player = registry.state.players[slot]
        player["games"], player["played"] = self.games or 0, math.nan if self.time is None else self.time.timestamp()
        return Effect(ledger.lines(registry, pool, np.array([slot]), np.array([before])))
