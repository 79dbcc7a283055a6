"""Reading a deployment's ratings from its θ changelog, which costs the workers nothing."""

from collections.abc import AsyncIterator, Callable, Iterable

from stream_rating.config import Deployment
from stream_rating.contract.errors import RatingError
from stream_rating.pool.registry import Registry
from stream_rating.store.schema import THETA, Damaged
from stream_rating.store.shard import Shard
from stream_rating.worker.kafka.connection import client_options
from stream_rating.worker.kafka.tails import ChangelogTail
from stream_rating.worker.kafka.topics import Topics, topics_of
from stream_rating.worker.lifecycle.successors import current


async def read_shards(deployment: Deployment, on_shard: Callable[[Registry], None]) -> None:
    """Reads each shard's ratings as of a single commit, which is no older than this call."""
    async with topics_of(deployment, client_options(deployment)) as named:
        topics = await current(named)
        topic = topics.changelogs[THETA]
        if not (shards := (await topics.count([topic])).get(topic)):
            raise RatingError(f"There is no deployment {deployment.app_id} here: {topic} does not exist.")
        try:
            async for registry in stored_shards(topics, range(shards)):
                on_shard(registry)
        except Damaged as error:
            raise RatingError(f"The changelog {topic} is damaged: {error}.") from None


async def whole_shard(topics: Topics, number: int) -> Shard:
    """A copy of one shard that can rate, as its next record would find it."""
    async with topics.scanning() as scanner:
        tail = ChangelogTail(scanner, topics, number, with_phi=True)
        await tail.catch_up()
        shard = await tail.finish()
    shard.adopt(topics.setup.models, strict=False)
    while shard.job:
        shard.resume()
    return shard


async def stored_shards(topics: Topics, shards: Iterable[int]) -> AsyncIterator[Registry]:
    """Those of these shards that were ever stored, without their Φ."""
    async with topics.scanning() as scanner:
        for shard in shards:
            await (tail := ChangelogTail(scanner, topics, shard)).catch_up()
            if tail.format:
                yield (await tail.finish()).registry
