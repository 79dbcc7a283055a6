"""Leaderboards for queries, sorted beside the rating loop and not in it."""

import asyncio
import time
import weakref
from collections import OrderedDict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from stream_rating.pool.board import Board
from stream_rating.pool.pool import Pool
from stream_rating.pool.seasons import Season
from stream_rating.worker.pacing import QueryTime
from stream_rating.worker.runner import ShardRunner
from stream_rating.worker.tables import Unavailable, committed

T = TypeVar("T")
_Key = tuple[str, tuple[tuple[str, str], ...], Season | None]  # a pool, a context, and the season that closed the board
ALWAYS_FRESH = 10_000  # players
_KEPT = 64  # boards
_CREDIT_S = 2  # so that after a quiet spell, one board of a million players is made and searched without a rest
_REST = 20  # a larger pool's board is reused for this many times as long as it took to make


@dataclass
class _Kept:
    pool: "weakref.ref[Pool]"  # a reopened shard has new pools
    model: object  # the pool's settings, which can change with no event
    making: "asyncio.Task[Board]"
    seq: int = 0  # the pool's, when the board was made
    good_until: float = 0.0


class Boards:
    def __init__(self) -> None:
        self._kept: OrderedDict[_Key, _Kept] = OrderedDict()
        self._sorter = ThreadPoolExecutor(1, "boards")  # one, so that queries never take more than a core
        self._sorter_time = QueryTime(_CREDIT_S)
        self._sorting = asyncio.Lock()

    async def aside(self, work: Callable[[], T]) -> T:
        """The thread rests between jobs, since it competes with commits for the interpreter's lock."""
        async with self._sorting, self._sorter_time.turn():
            return await asyncio.get_running_loop().run_in_executor(self._sorter, work)

    async def of(
        self, runner: ShardRunner, pool: Pool, seq: int, context: Mapping[str, str] = {}, closing: Season | None = None
    ) -> Board:
        """Returns the pool's board as of `seq` or later. A large pool's board may be some seconds older."""
        large = len(pool.slots) > ALWAYS_FRESH
        key = pool.name, tuple(context.items()), closing
        while True:
            kept = self._kept.get(key)
            if kept is None or kept.pool() is not pool or kept.model is not pool.model:
                kept = self._start(runner, pool, key)
            self._kept.move_to_end(key)
            try:
                board = await asyncio.shield(kept.making)
                if kept.seq >= seq or (large and time.monotonic() < kept.good_until):
                    return board
            except Exception:
                self._drop(key, kept)
                raise
            self._drop(key, kept)

    def _drop(self, key: _Key, kept: _Kept) -> None:
        if self._kept.get(key) is kept:
            del self._kept[key]

    def _start(self, runner: ShardRunner, pool: Pool, key: _Key) -> _Kept:
        async def make() -> Board:
            async with committed(runner, self._sorter_time) as registry:
                began = time.monotonic()
                if registry.pools.get(pool.name) is not pool:
                    raise Unavailable
                if key[2] and runner.shard and runner.shard.job:
                    raise Unavailable  # it may be the season that is still closing this board
                kept.seq = pool.seq
                board = await asyncio.to_thread(Board.of, registry, pool, key[2], False, dict(key[1]))
            await self.aside(board.sort)
            kept.good_until = (now := time.monotonic()) + _REST * (now - began)
            return board

        kept = self._kept[key] = _Kept(weakref.ref(pool), pool.model, asyncio.create_task(make()))
        if len(self._kept) > _KEPT:
            self._kept.popitem(last=False)
        return kept
