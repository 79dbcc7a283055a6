"""The profiles that came before their players' first matches."""

import numpy as np

from stream_rating.contract.errors import Refused
from stream_rating.model.columns import Column, Declaration, reference
from stream_rating.model.state import NOBODY
from stream_rating.pool.attempts import Attempts
from stream_rating.pool.pool import Pool
from stream_rating.pool.profiles import NO_PROFILE, Profile
from stream_rating.pool.table import ArrayTable, TextTable

MAX_AWAITED = 20_000_000  # in one shard, over its life
AWAITED = Declaration("awaited", "pool", pool=reference("pools"), hidden=Column("?"))


class Awaited(ArrayTable):
    def __init__(self, attempts: Attempts) -> None:
        super().__init__(AWAITED, attempts)
        self.profiles = TextTable("awaited-profiles", tuple[str, Profile], "awaited", attempts)  # each with its id

    def of(self, pool: Pool, player: str) -> tuple[Profile, bool]:
        """Their profile, and whether they are to be hidden."""
        row = pool.awaited.get(player)
        if row is None:
            return NO_PROFILE, False
        _, profile = self.profiles.get(row) or (player, NO_PROFILE)
        return profile, bool(self.rows["hidden"][row])

    def set(self, pool: Pool, player: str, profile: Profile, hidden: bool) -> None:
        if player not in pool.awaited:
            if self.count >= MAX_AWAITED:
                raise Refused(
                    "shard-full", f"The shard has had {MAX_AWAITED:,} profiles before their players' matches."
                )
            pool.awaited[player] = self.append()
            self.attempts.reversals.append((pool.awaited.pop, player))
        self.write(pool.awaited[player], pool=pool.number, hidden=hidden)
        self.profiles.write(pool.awaited[player], (player, profile))

    def discard(self, pool: Pool, player: str) -> None:
        if player in pool.awaited:
            row = pool.awaited.pop(player)
            self.attempts.reversals.append((pool.awaited.__setitem__, player, row))
            self.clear(row)
            self.profiles.write(row, None)

    def reindex(self, pools: list[Pool]) -> None:
        for row in np.flatnonzero(self.rows["pool"][: self.count] != NOBODY).tolist():
            found = self.profiles.get(row)
            if found is None:
                raise KeyError("an awaited player has no profile")
            pools[self.rows["pool"][row]].awaited[found[0]] = row
