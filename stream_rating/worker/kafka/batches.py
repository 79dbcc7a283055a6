"""Packs messages into Kafka's record batches, and compresses those in a thread while the shards go on rating."""

import asyncio
import struct
import time
from collections.abc import Iterator, Sequence
from typing import Any

from aiokafka.producer.message_accumulator import BatchBuilder
from aiokafka.record.util import calc_crc32c

from stream_rating.contract.errors import RatingError
from stream_rating.worker.log import Message

BATCH_BYTES = 900_000
_CODECS = {"none": 0, "gzip": 1, "lz4": 3, "zstd": 4}  # as Kafka numbers them
_OVERHEAD = 500  # with what compression can add
_QUICK_BYTES = 100_000  # compressing so few takes less time than handing them to a thread
# Places in a batch's header.
_CHECKSUM_AT, _CHECKED_FROM, _PRODUCER_AT = 17, 21, 43


class _Batch(BatchBuilder):
    """aiokafka compresses a batch as it sends it. This one is built earlier, and is told its producer afterwards."""

    def _set_producer_state(self, producer: int, epoch: int, sequence: int) -> None:
        built = self._build()
        struct.pack_into(">qhi", built, _PRODUCER_AT, producer, epoch, sequence)
        struct.pack_into(">I", built, _CHECKSUM_AT, calc_crc32c(memoryview(built)[_CHECKED_FROM:]))


async def batches_of(messages: Sequence[Message], topic: str, limit: int, codec: str, in_a_transaction: bool) -> Any:
    """`limit` is the topic's max.message.bytes."""
    batches = list(_packed(messages, min(limit - _OVERHEAD, BATCH_BYTES), _CODECS[codec], in_a_transaction))
    if (largest := max(batch.size() for batch in batches)) > limit:
        raise RatingError(f"A record of {largest:,} bytes does not fit {topic}: raise its max.message.bytes.")
    if codec != "none" and largest > _QUICK_BYTES:
        await asyncio.to_thread(lambda: [batch._build() for batch in batches])
    return batches


def _packed(messages: Sequence[Message], size: int, codec: int, in_a_transaction: bool) -> Iterator[_Batch]:
    """Calls aiokafka's compiled builder directly, since the Python wrapper is slow."""
    now_ms = int(time.time() * 1000)  # retention goes by timestamp
    no_headers: list[Any] = []
    done = 0
    while done < len(messages):
        batch = _Batch(size, codec, is_transactional=in_a_transaction)
        append = batch._builder.append
        count = 0
        message: Any
        for message in messages[done:]:
            if append(count, now_ms, message[0], message[1], message[2] if len(message) > 2 else no_headers) is None:
                break
            count += 1
        batch._relative_offset = count
        done += count
        yield batch
