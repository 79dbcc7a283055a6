"""Reading a deployment's ratings from its θ changelog, which costs the workers nothing."""

import asyncio
from collections.abc import Callable

from aiokafka import TopicPartition

from stream_rating.config import Deployment
from stream_rating.contract.errors import RatingError
from stream_rating.pool.registry import Registry
from stream_rating.store.restore import Restore
from stream_rating.store.schema import CURSOR, THETA, Damaged, Row
from stream_rating.worker.kafka.clients import TRANSACTION_S, Reader
from stream_rating.worker.kafka.connection import client_options, connected
from stream_rating.worker.kafka.topics import Topics
from stream_rating.worker.log import Fetched


async def read_shards(deployment: Deployment, on_shard: Callable[[Registry], None]) -> None:
    """Reads each shard's ratings as of a single commit, which is no older than this call."""
    options = client_options(deployment)
    async with connected(deployment, options) as admin:
        topics = Topics(deployment, admin)
        topic = topics.changelogs[THETA]
        if not (shards := (await topics.count([topic])).get(topic)):
            raise RatingError(f"There is no deployment {deployment.app_id} here: {topic} does not exist.")
        reader = Reader(options)
        try:
            await reader.open()
            for partition in range(shards):
                on_shard(await _read(reader, TopicPartition(topic, partition)))
        except TimeoutError:
            raise RatingError(f"Kafka stopped answering while {topic} was read.") from None
        except Damaged as error:
            raise RatingError(f"The changelog {topic} is damaged: {error}.") from None
        finally:
            await reader.discard()


async def _read(reader: Reader, at: TopicPartition) -> Registry:
    restore = Restore([THETA])
    reader.assign([at])
    await reader.seek_to_beginning()
    end = (await reader.end_offsets([at]))[at]
    held: list[Row] = []  # since the last cursor
    records: list[Fetched] = []
    while (position := await reader.position(at)) < end:
        async with asyncio.timeout(TRANSACTION_S):
            while await reader.position(at) == position:
                records = (await reader.getmany(timeout_ms=100)).get(at, [])
        for record in records:
            held += [(record.key, record.value)] if record.key else []
            if record.key == CURSOR:
                restore.load(THETA, held)
                held = []
        if any(value for _, value in held):  # compaction may have moved their cursor past the end
            end = (await reader.end_offsets([at]))[at]
    return restore.finish(None).registry
