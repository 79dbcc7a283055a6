"""Asks the history database from threads of its own, so that a slow one holds up only the queries that need it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import lru_cache, partial
from threading import Thread
from typing import TypeVar

from sqlalchemy.exc import SQLAlchemyError

from stream_rating.config import Deployment
from stream_rating.pool.pool import Pool
from stream_rating.worker.history import soundness, tables
from stream_rating.worker.history.reader import PoolHistory
from stream_rating.worker.history.soundness import Source
from stream_rating.worker.secrets import Rotating
from stream_rating.worker.tables import Unavailable

T = TypeVar("T")
_THREADS = 4


class Database:
    def __init__(self, deployment: Deployment) -> None:
        self._url = Rotating(deployment, "database")
        self._connect = lru_cache(1)(partial(tables.connect, statement_s=tables.TIMEOUT_S))
        self._connect(self._url.value)  # so that a wrong URL is reported at the start
        self._free = asyncio.Semaphore(_THREADS)

    async def ask(self, source: Source, pool: Pool, question: Callable[[PoolHistory], T]) -> T:
        """About the pool's present epoch. Raises `Unavailable`."""
        loop = asyncio.get_running_loop()
        answer: Future[T] = Future()
        erased_seq = int(pool.record["erased_seq"])

        def read() -> None:
            try:
                with self._connect(self._url.value).connect() as connection:
                    soundness.check(connection, source, pool.name, pool.model.epoch)
                    history = PoolHistory(connection, pool.name, pool.model.epoch)
                    if erased_seq and history.awaits(erased_seq):
                        raise Unavailable("The history database has yet to erase a player: ask again.")
                    answer.set_result(question(history))
            except Exception as error:
                answer.set_exception(error)
            with suppress(RuntimeError):  # the worker has stopped
                loop.call_soon_threadsafe(self._free.release)

        try:
            async with asyncio.timeout(tables.TIMEOUT_S):
                await self._free.acquire()
                answer.set_running_or_notify_cancel()
                Thread(target=read, daemon=True).start()  # a pool's threads would keep the worker from exiting
                return await asyncio.wrap_future(answer)
        except soundness.Wrong as fault:
            raise Unavailable(f"The history database is wrong, since {fault}. See docs/runbook.md.") from None
        except (TimeoutError, SQLAlchemyError):
            raise Unavailable("The history database does not answer: ask again.") from None
