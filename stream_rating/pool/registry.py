"""All the pools and players of one shard, and the arrays that they share."""

from bisect import bisect_left

import numpy as np

from stream_rating.contract.errors import Refused
from stream_rating.contract.settings import Model, Models
from stream_rating.model import edits, parameters
from stream_rating.model.state import UNSAVED, empty_state, grow
from stream_rating.pool.ids import IdWindow
from stream_rating.pool.match_log import MatchLog
from stream_rating.pool.pool import DRAFT, Pool

MAX_POOLS = 100_000
MAX_SLOTS = 200_000_000


def shard_full() -> Refused:
    return Refused("shard-full", f"The shard holds {MAX_SLOTS:,} players: rebuild with more partitions.")


class Registry:
    def __init__(self, models: Models) -> None:
        self.models = models  # for pools that are yet to come
        self.state = empty_state()
        self.ids, self.match_log = IdWindow(self.state), MatchLog(self.state)
        self.pools: dict[str, Pool] = {}
        self.numbered: list[Pool] = []
        self.kernels: set[str] = set()  # that the pools' rules use
        self.names: list[str | None] = []  # by slot. A slot is never reused, so a void cannot reach a stranger.
        # Where each player's name and each pool's settings are stored, and the names that must be erased there.
        self.name_segments, self.settings_segments = np.zeros(1, np.int32), np.zeros(1, np.int32)
        self.erased: list[int] = []

    def find_or_draft(self, name: str) -> Pool:
        """Returns the named pool, or else a draft: a new pool that is not registered until `add` is called."""
        if name not in self.pools and len(self.pools) >= MAX_POOLS:
            raise Refused("too-many-pools", f"`pool` is new, and its shard is full at {MAX_POOLS:,}: use fewer pools.")
        return self.pools.get(name) or Pool(name, self.models[name], self.state)

    def add(self, pool: Pool) -> Pool:
        if pool.number == DRAFT:
            pool.number = len(self.numbered)
            self.pools[pool.name] = pool
            self.numbered.append(pool)
            self.kernels.add(pool.rule.kernel)
            for by_pool in (self.state.pools, self.state.models, self.settings_segments):
                grow(by_pool, len(self.numbered))
            self.state.models[pool.number] = model = parameters.compile_model(pool.model)
            parameters.start_pool(pool.record, model)
        return pool

    def change_settings(self, pool: Pool, model: Model) -> None:
        old, new = parameters.compile_model(pool.model), parameters.compile_model(model)
        pool.model, self.state.models[pool.number] = model, new
        parameters.repin(pool.record, old, new)
        pool.record["segment"] = self.settings_segments[pool.number] = UNSAVED

    def check_room(self) -> None:
        if len(self.names) >= MAX_SLOTS:
            raise shard_full()

    def join(self, pool: Pool, name: str) -> int:
        """Gives a newcomer a slot."""
        slot = pool.slots[name] = len(self.names)
        self.names.append(name)
        pool.members.append(slot)
        if slot >= len(self.state.players):
            self.reserve(slot + 1)
        return slot

    def erase(self, pool: Pool, slot: int) -> None:
        edits.erase(self.state, pool.dense_members(), slot)
        del pool.slots[self.names[slot] or ""], pool.members[bisect_left(pool.members, slot)]
        self.names[slot] = None
        self.erased.append(slot)

    def reserve(self, slots: int) -> None:
        for by_slot in (self.state.players, self.state.segments, self.name_segments):
            grow(by_slot, slots)
