"""Publishes events to the input topic, each straight to its pool's partition, and waits for their receipts if asked."""

import asyncio
import itertools
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from aiokafka import TopicPartition

from stream_rating.worker.kafka.clients import TRANSACTION_S, Reader, Writer
from stream_rating.worker.kafka.topics import Topics, home_of
from stream_rating.worker.log import RECEIPT, Message, Partition


class Sender:
    def __init__(self, topics: Topics) -> None:
        self.topics = topics
        self._writer: Writer | None = None
        self._opening = asyncio.Lock()
        self._name = f"{topics.receipts}/{uuid.uuid4().hex}"  # so that an app which goes on from this one answers here
        self._numbers = itertools.count()
        self._awaited: dict[bytes, asyncio.Future[bytes]] = {}
        self.listener: asyncio.Task[None] | None = None

    async def send(self, events: Sequence[tuple[str, bytes]]) -> list["asyncio.Future[bytes]"]:
        """Sends each record to its pool's partition. While listening, returns a future of each one's receipt."""
        topic, writes, receipts = self.topics.matches, defaultdict[Partition, list[Message]](list), []
        for pool, value in events:
            headers = []
            if self.listener:
                headers.append((RECEIPT, key := f"{self._name}-{next(self._numbers)}".encode()))
                receipts.append(receipt := self._awaited.setdefault(key, asyncio.get_running_loop().create_future()))
                receipt.add_done_callback(lambda _, key=key: self._awaited.pop(key))  # type: ignore[misc]
            writes[topic, home_of(pool, self.topics.counts[topic])].append((pool.encode(), value, headers))
        writer = None
        try:
            writer = await self.open()
            await asyncio.wait_for(writer.write(writes), TRANSACTION_S)
        except BaseException as error:
            for receipt in receipts:
                receipt.cancel()
            if isinstance(error, Exception) and writer is self._writer:
                await (
                    self.close()
                )  # a batch that failed has used up sequence numbers, so the broker would refuse the next
            raise
        return receipts

    async def open(self) -> Writer:
        async with self._opening:
            if self._writer is None:
                await self.topics.read_configs([self.topics.matches])
                writer = Writer(self.topics.options, self.topics.limits, None)
                try:
                    await writer.open()
                except BaseException:
                    await writer.discard()
                    raise
                self._writer = writer
            return self._writer

    async def close(self) -> None:
        writer = self._writer
        self._writer = None
        if writer:
            await writer.discard()

    async def listen(self, reader: Reader) -> None:
        while True:
            for record in itertools.chain.from_iterable((await reader.getmany(timeout_ms=1000)).values()):
                if (receipt := self._awaited.get(record.key)) and not receipt.done():
                    receipt.set_result(record.value)


@asynccontextmanager
async def sending(topics: Topics, with_receipts: bool) -> AsyncIterator[Sender]:
    async with AsyncExitStack() as stack:
        sender = Sender(topics)
        stack.push_async_callback(sender.close)
        await sender.open()
        if with_receipts:
            stack.push_async_callback((reader := Reader(topics.options)).discard)
            await reader.open()
            count = (await topics.count([topics.receipts])).get(topics.receipts, 0)
            reader.assign(partitions := [TopicPartition(topics.receipts, at) for at in range(count)])
            for at, end in (await reader.end_offsets(partitions)).items():
                reader.seek(at, end)
            sender.listener = asyncio.create_task(sender.listen(reader))
            stack.callback(sender.listener.cancel)
        yield sender
