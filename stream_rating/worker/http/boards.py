"""Leaderboards for queries, sorted beside the rating loop and not in it."""

import asyncio
import time
import weakref
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from stream_rating.pool.board import Board
from stream_rating.pool.pool import Pool
from stream_rating.worker.runner import ShardRunner
from stream_rating.worker.tables import Unavailable, committed

T = TypeVar("T")
ALWAYS_FRESH = 10_000  # players
_KEPT = 64  # boards
_REST = 20  # a larger pool's board is reused for this many times as long as it took to make


@dataclass
class _Kept:
    pool: "weakref.ref[Pool]"  # a reopened shard has new pools
    making: "asyncio.Task[Board]"
    good_until: float = 0.0


class Boards:
    def __init__(self) -> None:
        self._kept: OrderedDict[str, _Kept] = OrderedDict()
        self._sorter = ThreadPoolExecutor(1, "boards")  # one, so that queries never take more than a core

    async def aside(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._sorter, work)

    async def of(self, runner: ShardRunner, pool: Pool, seq: int) -> Board:
        """Returns the pool's board as of `seq` or later. A large pool's board may be some seconds older."""
        large = len(pool.slots) > ALWAYS_FRESH
        while True:
            kept = self._kept.get(pool.name)
            if kept is None or kept.pool() is not pool:
                kept = self._start(runner, pool)
            self._kept.move_to_end(pool.name)
            try:
                board = await asyncio.shield(kept.making)
                if board.seq >= seq or (large and time.monotonic() < kept.good_until):
                    return board
            except Exception:
                self._drop(pool, kept)
                raise
            self._drop(pool, kept)

    def _drop(self, pool: Pool, kept: _Kept) -> None:
        if self._kept.get(pool.name) is kept:
            del self._kept[pool.name]

    def _start(self, runner: ShardRunner, pool: Pool) -> _Kept:
        async def make() -> Board:
            async with committed(runner) as registry:
                began = time.monotonic()
                if registry.pools.get(pool.name) is not pool:
                    raise Unavailable
                board = await asyncio.to_thread(Board, registry, pool)
            await self.aside(board.sort)
            kept.good_until = (now := time.monotonic()) + _REST * (now - began)
            return board

        kept = self._kept[pool.name] = _Kept(weakref.ref(pool), asyncio.create_task(make()))
        if len(self._kept) > _KEPT:
            self._kept.popitem(last=False)
        return kept
