"""θ and Φ as Faust tables, keyed by (pool, player). They read the shards' arrays, which only a transaction changes."""

import asyncio
import functools
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager
from typing import Any, NamedTuple, NoReturn

import faust
from faust.stores import base

from stream_rating.model.state import Record
from stream_rating.pool.registry import Registry
from stream_rating.worker.routing import home_of
from stream_rating.worker.runner import ShardRunner

_WAIT_S = 3


class Unavailable(Exception):
    """The shard is elsewhere, restoring, or ahead of its log. It says nothing of whether the key exists."""


@asynccontextmanager
async def committed(runner: ShardRunner) -> AsyncIterator[Registry]:
    """Holds a shard between two transactions."""
    try:
        await asyncio.wait_for(runner.lock.acquire(), _WAIT_S)
    except TimeoutError:
        raise Unavailable from None
    try:
        if runner.shard is None or not runner.is_current:
            raise Unavailable
        yield runner.shard.registry
    finally:
        runner.lock.release()


class Theta(NamedTuple):
    rating: float
    games: int


class Phi(NamedTuple):
    sigma: float


def theta_row(player: Record) -> Theta:
    return Theta(float(player["rating"][0]), int(player["games"]))


def phi_row(player: Record) -> Phi:
    return Phi(float(player["sigma"]))


class Rows(Mapping[tuple[str, str], Any]):
    """Read it inside `committed`."""

    def __init__(self, runners: Mapping[int, ShardRunner], shards: int, row: Callable[[Record], Any]) -> None:
        self._owners, self._shards, self._row = runners, shards, row

    def _registry(self, partition: int) -> Registry:
        runner = self._owners.get(partition)
        if runner is None or runner.shard is None:
            raise Unavailable
        return runner.shard.registry

    def __getitem__(self, key: tuple[str, str]) -> Any:
        registry = self._registry(home_of(key[0], self._shards))
        return self._row(registry.state.players[registry.pools[key[0]].slots[key[1]]])

    def __iter__(self) -> Iterator[tuple[str, str]]:
        for partition in self._owners:
            for pool in self._registry(partition).pools.values():
                yield from ((pool.name, player) for player in pool.slots)

    def __len__(self) -> int:
        return sum(len(pool.slots) for partition in self._owners for pool in self._registry(partition).pools.values())


def _refuse(*args: Any, **kwargs: Any) -> NoReturn:
    raise TypeError("only a shard's transaction changes this table")


class _Store(base.Store):
    data = property(lambda self: self.options["rows"])
    apply_changelog_batch = reset_state = backup_partition = restore_backup = _refuse


class Table(faust.Table):
    data = functools.cached_property(lambda self: _Store("shards://", self.app, self, options=self.options))
    send_changelog = _refuse  # or an assignment would reach the changelog, outside any transaction, before it failed
