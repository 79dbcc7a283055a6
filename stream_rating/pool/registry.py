"""All the pools of one shard, and the arrays that they share."""

from stream_rating.contract.errors import Refused
from stream_rating.contract.settings import Models
from stream_rating.model import parameters
from stream_rating.model.state import MAX_BLOCK, Record, empty_state, grow
from stream_rating.pool.pool import Pool

MAX_POOLS = 100_000
MAX_SLOTS = 200_000_000


class Registry:
    def __init__(self, models: Models) -> None:
        self.models = models
        self.state = empty_state()
        self.pools: dict[str, Pool] = {}
        self.names: list[str | None] = []  # by slot. A slot is never reused, so an old refund finds no stranger.
        self.changed: set[Pool] = set()  # since the last commit

    def draft(self, name: str) -> Pool:
        """A new pool, which leaves no trace unless it is added."""
        if len(self.pools) >= MAX_POOLS:
            raise Refused("too-many-pools", f"`pool` is new, and its shard is full at {MAX_POOLS:,}: use fewer pools.")
        return Pool(name, self.models[name])

    def add(self, pool: Pool) -> None:
        pool.number = len(self.pools)
        self.pools[pool.name] = pool
        grow(self.state.pools, len(self.pools))
        grow(self.state.models, len(self.pools))
        self.state.models[pool.number] = model = parameters.compile_model(pool.model)
        parameters.start_pool(self.record(pool), model)

    def record(self, pool: Pool) -> Record:
        return self.state.pools[pool.number]

    def has_room(self, matches: int) -> bool:
        """Whether so many small matches are sure to fit, whatever pools and players they bring."""
        return len(self.pools) + matches <= MAX_POOLS and len(self.names) + matches * MAX_BLOCK < MAX_SLOTS

    def check_room(self) -> None:
        if len(self.names) >= MAX_SLOTS:
            raise Refused("shard-full", f"The shard holds {MAX_SLOTS:,} players: rebuild with more partitions.")

    def join(self, pool: Pool, name: str) -> int:
        """Gives a newcomer a slot."""
        slot = pool.slots[name] = len(self.names)
        self.names.append(name)
        pool.members.append(slot)
        if slot >= len(self.state.players):
            self.reserve(slot + 1)
        return slot

    def reserve(self, slots: int) -> None:
        grow(self.state.players, slots)
        grow(self.state.dirty, len(self.state.players))
