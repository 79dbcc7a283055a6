"""`seed`: adds a player with a given rating, or replaces one."""

import math
from collections.abc import Mapping
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from stream_rating.contract.errors import Refused, quoted
from stream_rating.contract.events import Points, Sigma
from stream_rating.model import parameters
from stream_rating.pipeline.controls.base import Effect, PlayerControl
from stream_rating.pool import ledger
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry
from stream_rating.pool.standings import within_range


class Seed(PlayerControl, kw_only=True):
    rating: Points | None = None
    sigma: Sigma | None = None
    games: Annotated[int, Meta(ge=0, le=10**9)] | None = None
    overwrite: bool | None = None

    hints: ClassVar[Mapping[str, str]] = {
        "rating": "give a number within ±1,000,000",
        "sigma": "give a number from 0 to 5,000",
        "games": "give a whole number from 0 to 1,000,000,000",
        "overwrite": "give true or false",
    }

    def check(self) -> None:
        super().check()
        if self.rating is None and not self.overwrite:
            raise Refused("missing-field", "`rating` is missing: this type of event needs it.")

    def needs_pool(self) -> bool:
        return False

    def applies_to(self, registry: Registry, pool: Pool) -> bool:
        return super().applies_to(registry, pool) == bool(self.overwrite)

    def apply(self, registry: Registry, pool: Pool, resume_at: int) -> Effect:
        if self.overwrite:
            return self.replace(registry, pool, self.slot_in(pool))
        return self.add(registry, pool)

    def add(self, registry: Registry, pool: Pool) -> Effect:
        if pool.slot_of(self.player) is not None:
            raise self.exists()
        pool.check_size(1, newcomers=1)
        registry.list_pool(pool)
        (slot,) = registry.join([pool], [self.player])
        sigma = parameters.learnt(pool.record)["initial_sigma"] if self.sigma is None else self.sigma
        registry.players.place(pool, slot, self.rating or 0.0, sigma)
        registry.players.write(slot, games=self.games or 0)
        self.set_last_played(registry, slot)
        self.place(registry, pool, slot)
        return Effect(ledger.lines(registry, pool, np.array([slot]), np.array([pool.model.initial])))

    def replace(self, registry: Registry, pool: Pool, slot: int) -> Effect:
        """What the event leaves out stays as it is."""
        if self.id is None:
            raise self.exists()
        registry.detach(pool, [slot])
        old = registry.state.players[slot].copy()
        before = old["rating"][0]
        rating = before if self.rating is None else self.rating
        registry.players.place(pool, slot, rating, old["sigma"] if self.sigma is None else self.sigma)
        if self.rating is None:  # their matches still stand in the rating, and so can still be undone
            registry.players.write(slot, kept=old["kept"], owed=old["owed"])
        else:
            registry.offsets.reset(slot)
            registry.traits.erase(slot)
            self.place(registry, pool, slot)
        if self.games is not None:
            registry.players.write(slot, games=self.games, placed_at=0)
        if self.own_time:
            self.set_last_played(registry, slot)
        return Effect(ledger.lines(registry, pool, np.array([slot]), np.array([before])))

    def place(self, registry: Registry, pool: Pool, slot: int) -> None:
        """The rating was chosen, so the points equal it. A player who is provisional loses them as the event ends."""
        if pool.tiers:
            registry.standings.seed(pool, np.array([slot]), within_range(pool.compiled, math.floor(self.rating or 0)))

    def set_last_played(self, registry: Registry, slot: int) -> None:
        played = math.nan if self.time is None else self.time.timestamp()
        registry.players.write(slot, played=played, last_played=np.nan_to_num(played))

    def exists(self) -> Refused:
        return Refused(
            "exists", f'`player` {quoted(self.player)} is known: to replace them, add "overwrite":true and an `id`.'
        )
