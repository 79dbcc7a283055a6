"""θ and Φ as Faust tables, keyed by (pool, player). They read the shards' arrays, which only a transaction changes."""

import asyncio
import functools
import math
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager
from typing import Any, NamedTuple, NoReturn

import faust
import numpy as np
from faust.stores import base

from stream_rating.model.state import SCALE
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry
from stream_rating.worker.kafka.topics import home_of
from stream_rating.worker.pacing import QueryTime
from stream_rating.worker.runner import ShardRunner

_WAIT_S = 3


class Unavailable(Exception):
    """Raised when the shard is on another worker, restoring, or ahead of its log. The key may still exist."""


@asynccontextmanager
async def committed(runner: ShardRunner, share: QueryTime | None = None) -> AsyncIterator[Registry]:
    """Holds a shard between two transactions, once the queries' share has time to spare. No commit waits behind a queue."""
    share = share or runner.query_time
    try:
        async with asyncio.timeout(_WAIT_S):
            await share.wait()
            while await runner.lock.acquire() and share.is_spent:
                runner.lock.release()
                await share.wait()
    except TimeoutError:
        raise Unavailable from None
    try:
        if runner.shard is None or not runner.is_current:
            raise Unavailable
        with share.charged():
            yield runner.shard.registry
    finally:
        runner.lock.release()


class Theta(NamedTuple):
    rating: float
    games: int


class Phi(Mapping[str, float]):
    """A player's row of their block of Φ: the covariance, in squared points, with each player who is still in that block."""

    def __init__(self, registry: Registry, pool: Pool, slot: int) -> None:
        self._registry, self._pool, self._slot = registry, pool, slot
        sigma = float(registry.state.players["sigma"][slot])
        self.sigma = None if math.isnan(sigma) else sigma  # as published. Elo has none, and an empty row.

    @functools.cached_property
    def _row(self) -> dict[str, float]:
        """The covariances by player id. Built on first use, since finding the block takes a pass over the pool."""
        state, members = self._registry.state, np.array(self._pool.members)
        own = state.players[self._slot]
        if self.sigma is None or not own["width"]:
            return {} if self.sigma is None else {self._registry.names[self._slot] or "": self.sigma**2}
        if self._pool.rule.largest_block == 1:
            members = members[members == self._slot]
        elif not self._pool.rule.dense:
            members = members[state.players["block"][members] == own["block"]]
        members = members[state.players["width"][members] > 0]
        at, start = state.players["at"][members], state.players["start"][members]
        entries = state.heap[np.where(at > own["at"], start + own["at"], own["start"] + at)]  # rows end at the diagonal
        return {
            self._registry.names[slot] or "": entry * SCALE**2
            for slot, entry in zip(members, entries.tolist(), strict=True)
        }

    def __getitem__(self, player: str) -> float:
        return self._row[player]

    def __iter__(self) -> Iterator[str]:
        return iter(self._row)

    def __len__(self) -> int:
        return len(self._row)


def theta_row(registry: Registry, pool: Pool, slot: int) -> Theta:
    player = registry.state.players[slot]
    return Theta(float(player["rating"][0]), int(player["games"]))


class PlayerRows(Mapping[tuple[str, str], Any]):
    """A table's rows, over all of this worker's shards. Read them inside `committed`."""

    def __init__(
        self, runners: Mapping[int, ShardRunner], shards: int, row: Callable[[Registry, Pool, int], Any]
    ) -> None:
        self._runners, self._shards, self._row = runners, shards, row

    def _registry(self, partition: int) -> Registry:
        runner = self._runners.get(partition)
        if runner is None or runner.shard is None:
            raise Unavailable
        return runner.shard.registry

    def __getitem__(self, key: tuple[str, str]) -> Any:
        registry = self._registry(home_of(key[0], self._shards))
        return self._row(registry, pool := registry.pools[key[0]], pool.slots[key[1]])

    def __iter__(self) -> Iterator[tuple[str, str]]:
        for partition in self._runners:
            for pool in self._registry(partition).pools.values():
                yield from ((pool.name, player) for player in pool.slots)

    def __len__(self) -> int:
        return sum(len(pool.slots) for partition in self._runners for pool in self._registry(partition).pools.values())


def _refuse(*args: Any, **kwargs: Any) -> NoReturn:
    raise TypeError("only a shard's transaction changes this table")


class _Store(base.Store):
    data = property(lambda self: self.options["rows"])
    apply_changelog_batch = reset_state = backup_partition = restore_backup = _refuse


class Table(faust.Table):
    data = functools.cached_property(lambda self: _Store("shards://", self.app, self, options=self.options))
    send_changelog = _refuse  # or an assignment would reach the changelog, outside any transaction, before it failed
