"""Changing an app's setup. One writer at a time: a new one fences the last, so two cannot both act on what they read."""

from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from stream_rating.contract.errors import Refused
from stream_rating.pipeline.check import read_event
from stream_rating.store.schema import Forwarded
from stream_rating.worker.forwarding import as_forwarded
from stream_rating.worker.kafka.clients import Writer
from stream_rating.worker.kafka.topics import Topics, home_of
from stream_rating.worker.log import Message, Partition, Writes
from stream_rating.worker.setup import KEY, Setup


class SetupWriter:
    def __init__(self, topics: Topics, writer: Writer) -> None:
        self._topics, self._writer = topics, writer

    async def write(self, writes: Writes) -> None:
        await self._writer.commit(writes, {}, "")

    async def commit(self, setup: Setup, in_flight: Sequence[Forwarded] = ()) -> None:
        """Stores the setup and, with it, puts the records that were in flight in another app into our routed topic."""
        topics, writes = self._topics, defaultdict[Partition, list[Message]](list)
        for record in in_flight:
            try:
                pool = read_event(record.value).pool
            except Refused:
                pool = "default"  # whose shard will refuse it
            writes[topics.routed, home_of(pool, topics.shards)].append(as_forwarded(record, pool))
        await self.write(writes | {(topics.settings, 0): [(KEY, setup.encode())]})
        topics.setup = setup


@asynccontextmanager
async def setup_writer(topics: Topics) -> AsyncIterator[SetupWriter]:
    """Read the setup again inside it. If another writer has come since, a commit raises `Interrupted`."""
    writer = Writer(topics.options, topics.limits, f"{topics.deployment.app_id}-setup")
    try:
        await writer.open()
        yield SetupWriter(topics, writer)
    finally:
        await writer.discard()
