"""Publishing events to the input topic, each straight to its pool's partition."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from stream_rating.config import Deployment
from stream_rating.contract.errors import RatingError, Refused
from stream_rating.files.lines import Line
from stream_rating.pipeline.check import read_event
from stream_rating.worker.kafka.clients import ENVELOPE_BYTES, TRANSACTION_S, Writer
from stream_rating.worker.kafka.connection import client_options
from stream_rating.worker.kafka.topics import home_of, topics_of
from stream_rating.worker.log import Message


async def send(
    deployment: Deployment, batches: Iterator[Sequence[Line]], on_refusal: Callable[[Line, Refused], None]
) -> tuple[int, str, bool]:
    """Returns how many were sent, where, and whether the app has no worker.

    Bad lines are reported, and sent too, so that the rejects topic has them.
    """
    options, sent = client_options(deployment), 0
    async with topics_of(deployment, options) as topics:
        await topics.prepare_input()
        topic, writer = topics.matches, Writer(options, topics.limits, None)
        try:
            await writer.start()
            while (lines := await asyncio.to_thread(next, batches, None)) is not None:
                writes: dict[tuple[str, int], list[Message]] = defaultdict(list)
                for line in lines:
                    try:
                        pool, value = read_event(line.value).pool, line.value
                    except Refused as refusal:
                        on_refusal(line, refusal)
                        pool, value = "default", line.value[: topics.limits[topic] - ENVELOPE_BYTES]
                    writes[topic, home_of(pool, topics.counts[topic])].append((pool.encode(), value))
                await asyncio.wait_for(writer.write(writes), TRANSACTION_S)
                sent += len(lines)
        except TimeoutError:
            raise RatingError(
                f"Kafka stopped answering after {sent:,} events. Those with ids are safe to send again."
            ) from None
        finally:
            await writer.discard()
        return sent, topic, await topics.admin.has_members(deployment.app_id) is False
