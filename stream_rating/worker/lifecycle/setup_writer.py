"""Changing an app's setup. One writer at a time: a new one fences the last, so two cannot both act on what they read."""

import asyncio
import random
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import TypeVar

from stream_rating.contract.errors import Refused
from stream_rating.pipeline.check import read_event
from stream_rating.store.schema import Forwarded
from stream_rating.worker.forwarding import as_forwarded
from stream_rating.worker.kafka.clients import Writer, check_not_denied
from stream_rating.worker.kafka.topics import Topics, home_of
from stream_rating.worker.lifecycle.setup import KEY, Setup
from stream_rating.worker.log import Interrupted, Message, Partition, Writes

T = TypeVar("T")
_ATTEMPTS = 20


class SetupWriter:
    def __init__(self, topics: Topics, writer: Writer) -> None:
        self._topics = topics
        self._writer = writer

    async def write(self, writes: Writes) -> None:
        await self._writer.commit(writes, {}, "")

    async def commit(self, setup: Setup, in_flight: Sequence[Forwarded] = ()) -> None:
        """Stores the setup and, with it, puts the records that were in flight in another app into our routed topic.

        When it returns, any reader finds the new setup.
        """
        topics = self._topics
        writes = defaultdict[Partition, list[Message]](list)
        for record in in_flight:
            try:
                pool = read_event(record.value).pool
            except Refused:
                pool = "default"  # whose shard will refuse it
            writes[topics.routed, home_of(pool, topics.shards)].append(as_forwarded(record, pool))
        writes[topics.settings, 0] = [(KEY, setup.encode())]
        offset = (await self._writer.commit(writes, {}, ""))[topics.settings, 0]
        while not await topics.refresh_setup() or topics.setup_end <= offset:  # a commit's markers follow its answer
            await asyncio.sleep(0.01)


@asynccontextmanager
async def setup_writer(topics: Topics) -> AsyncIterator[SetupWriter]:
    """Raises `Interrupted` if the setup has changed since it was read. So does a commit, if another writer has come."""
    known = topics.setup
    await topics.read_configs([topics.settings])
    async with topics.writing(f"{topics.name}-setup") as writer:
        await topics.refresh_setup()
        if topics.setup != known:
            raise Interrupted("the setup has changed")
        yield SetupWriter(topics, writer)


async def retried(work: Callable[[], Awaitable[T]]) -> T:
    """For work that another writer of the same setup may interrupt. The pauses grow, so that one of them gets through."""
    for attempt in range(_ATTEMPTS):
        try:
            return await work()
        except Interrupted as error:
            check_not_denied(error)
            await asyncio.sleep(random.uniform(0, min(1.5**attempt, 120)))
    return await work()
