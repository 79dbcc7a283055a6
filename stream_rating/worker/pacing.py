"""How a worker shares out its time: how much one commit may hold, and how much queries may take beside commits."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from stream_rating.pipeline import cost

_COMMIT_S = 2  # the time to aim for when Kafka is slow, far below the transaction's timeout
_LEAST = 1 / 256  # of a whole step
_FIRST = 1 / 16
_QUERY_SHARE = 0.4
_LONGEST_REST_S = 2  # so that a flood of requests is not paid for long after it has ended


class StepSize:
    """Grows while commits are quick, and shrinks when they are slow, as under a quota."""

    def __init__(self) -> None:
        self._share = _FIRST

    @property
    def budget(self) -> float:
        return self._share * cost.STEP

    def committed(self, seconds: float, was_full: bool) -> None:
        """Only a step that used its whole budget shows that a larger one would be quick too."""
        self._share = min(max(self._share * min(_COMMIT_S / max(seconds, 1e-3), 2 if was_full else 1), _LEAST), 1)

    def failed(self) -> None:
        self._share = max(min(self._share / 4, _FIRST), _LEAST)


class QueryTime:
    """Holds queries to a share of one thread's time. Once they are over it, they wait in the order that they came."""

    def __init__(self, credit_s: float = 0.01) -> None:
        """Idle time counts as rest, up to `credit_s`."""
        self._credit_s = credit_s
        self._free_at = 0.0
        self._line = asyncio.Lock()

    @property
    def is_spent(self) -> bool:
        return time.monotonic() < self._free_at

    async def wait(self) -> None:
        async with self._line:
            while self.is_spent:
                await asyncio.sleep(self._free_at - time.monotonic())

    @contextmanager
    def charged(self) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        finally:
            self.charge(time.monotonic() - began)

    def charge(self, seconds: float) -> None:
        """For work that has just ended."""
        free_at = max(self._free_at, (now := time.monotonic()) - seconds - self._credit_s) + seconds / _QUERY_SHARE
        self._free_at = min(free_at, now + _LONGEST_REST_S)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        await self.wait()
        with self.charged():
            yield
