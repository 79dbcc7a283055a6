"""Reading a topic's partitions up to a known end, as commands and restores do."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import TopicPartition, errors

from stream_rating.worker.kafka.clients import TRANSACTION_S, Reader
from stream_rating.worker.log import Fetched, Partition


class Scanner:
    """Reads one partition at a time, from any offset. Use it from one task at a time."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    async def first(self, at: Partition) -> int:
        return int((await self._reader.beginning_offsets([TopicPartition(*at)]))[at])

    async def end(self, at: Partition) -> int:
        """The offset after the last committed record that no open transaction holds back."""
        return int((await self._reader.end_offsets([TopicPartition(*at)]))[at])

    async def read(self, at: Partition, offset: int, end: int) -> list[Fetched]:
        """Some committed records from this offset on. There are none only if none is left before `end`."""
        reader, partition = self._reader, TopicPartition(*at)
        if reader.assignment() != {partition}:
            reader.assign([partition])
            reader.seek(partition, offset)
        elif await reader.position(partition) != offset:
            reader.seek(partition, offset)
        async with asyncio.timeout(2 * TRANSACTION_S):  # long enough for a dead writer's transaction to be aborted
            while await reader.position(partition) < end:
                try:
                    if records := (await reader.getmany(partition, timeout_ms=50)).get(partition):
                        return list(records)
                except errors.OffsetOutOfRangeError as error:
                    if error.args[0].get(partition) == await reader.position(partition):  # or it was an earlier read's
                        raise
        return []

    async def has_another(self, at: Partition, offset: int, timestamp: int) -> bool:
        """Whether there is a record at this offset, with a different timestamp."""
        if not await self.first(at) <= offset < await self.end(at):
            return False
        found = await self.read(at, offset, offset + 1)
        return bool(found) and found[0].offset == offset and found[0].timestamp != timestamp

    async def scan(
        self, at: Partition, offset: int | None = None, end: int | None = None
    ) -> AsyncIterator[list[Fetched]]:
        """All the records between two offsets, by default the first and the end, and perhaps some more."""
        offset, end = await self.first(at) if offset is None else offset, await self.end(at) if end is None else end
        while records := await self.read(at, offset, end):
            yield records
            offset = records[-1].offset + 1


@asynccontextmanager
async def scanning(options: Mapping[str, Any]) -> AsyncIterator[Scanner]:
    reader = Reader(options, wait_ms=5)  # a fetch that waits at one partition's end holds up every later request
    try:
        await reader.open()
        yield Scanner(reader)
    finally:
        await reader.discard()


class Offsets(Reader):
    """Asks for partitions' offsets. It never fetches, so its requests wait behind no long poll."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options, isolation="read_uncommitted")
        self._of_committed = Reader(options)

    async def open(self) -> None:
        await asyncio.gather(super().open(), self._of_committed.open())

    async def discard(self) -> None:
        await asyncio.gather(super().discard(), self._of_committed.discard())

    async def stable_ends(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        return dict(await self._of_committed.end_offsets([TopicPartition(*at) for at in partitions]))

    async def ends(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        """The high watermarks, which open transactions do not hold back."""
        return dict(await self.end_offsets([TopicPartition(*at) for at in partitions]))

    async def firsts(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        return dict(await self.beginning_offsets([TopicPartition(*at) for at in partitions]))
