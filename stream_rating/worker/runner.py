"""This worker's hold on one partition: open it, then fetch, apply and commit until something goes wrong."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import Any

from aiokafka import errors

from stream_rating.config import Deployment
from stream_rating.contract.errors import RatingError
from stream_rating.contract.settings import Models
from stream_rating.shard.shard import Shard, Step
from stream_rating.shard.transform import Transform, relay
from stream_rating.worker.kafka.clients import Fetched, Interrupted, root_cause
from stream_rating.worker.kafka.log import Log
from stream_rating.worker.kafka.topics import Topics
from stream_rating.worker.metrics import Metrics
from stream_rating.worker.ratings_topic import is_backfilling
from stream_rating.worker.routing import home_of
from stream_rating.worker.transaction import as_it_arrived, assemble

log = logging.getLogger(__name__)

PULSE_S = 5
_TRIM_S = 30
_REOPEN_S = 1
_PACE_S = 0.04
_STEP_RECORDS = 10_000
_DENIED = (
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.TransactionalIdAuthorizationFailed,
    errors.ClusterAuthorizationFailedError,
)
Processor = Callable[[list[Fetched]], Step]


@dataclass(frozen=True)
class WorkerContext:
    """What all of a worker's runners share."""

    deployment: Deployment
    models: Models
    topics: Topics
    client_options: Mapping[str, Any]
    metrics: Metrics
    transform: Transform | None
    in_group: Callable[[], Awaitable[None]]  # returns once the group has confirmed our assignment
    apply: Callable[[int, Processor, list[Fetched]], Awaitable[Step]]  # through the agent


class ShardRunner:
    """Whoever holds `lock` sees `shard` exactly as it is committed, or as None."""

    def __init__(self, partition: int, surroundings: WorkerContext) -> None:
        self.partition = partition
        self.lock = asyncio.Lock()
        self.shard: Shard | None = None
        self.committed_at = -math.inf  # on the monotonic clock, while the shard is open
        self.progressed_at = time.monotonic()
        self._around = surroundings
        self._metrics = surroundings.metrics
        self._pulse_at = -math.inf
        self.task = asyncio.create_task(self._run())

    @property
    def is_current(self) -> bool:
        """Whether a recent commit shows that the shard is still ours."""
        return time.monotonic() - self.committed_at < 3 * PULSE_S

    async def close(self) -> None:
        """Lets an open commit end first, since one left open holds up its topics' readers."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.lock.acquire(), 5)
        self.task.cancel()
        await asyncio.wait([self.task], timeout=5)

    async def _run(self) -> None:
        around = self._around
        while True:
            await around.in_group()  # or a zombie and the new owner would fence each other for ever
            kafka = Log(around.deployment, around.topics, around.client_options, self.partition)
            try:
                await self._serve(kafka, await self._open(kafka))
            except (Interrupted, errors.KafkaError, OSError) as error:
                if isinstance(cause := root_cause(error), _DENIED):
                    raise RatingError(f"Kafka denied access ({cause}): grant the ACLs in docs/security.md.") from None
                # Memory may be ahead of the log, so it is thrown away.
                log.warning("Shard %d will be reopened after %r", self.partition, error)
                self._metrics.reopens.inc()
            finally:
                self.shard, self.committed_at = None, -math.inf
                self._metrics.closed(self.partition)
                await asyncio.shield(kafka.close())
            await asyncio.sleep(_REOPEN_S)

    async def _open(self, kafka: Log) -> Shard:
        began, shards = time.monotonic(), self._around.topics.shards
        registry, cursor = await kafka.restore(self._around.models, self._restored)
        shard = Shard(registry, cursor, lambda pool: home_of(pool, shards) == self.partition)
        await kafka.seek(cursor)
        await self._commit(kafka, shard, [], {})  # proves that nobody fenced us meanwhile
        self._metrics.recovery.observe(seconds := time.monotonic() - began)
        log.info("Shard %d is open: %d pools, restored in %.1f s.", self.partition, len(registry.pools), seconds)
        return shard

    def _restored(self, records: int) -> None:
        self.progressed_at = time.monotonic()
        self._metrics.restored.inc(records)

    async def _serve(self, kafka: Log, shard: Shard) -> None:
        routed, cursor = self._around.topics.routed, shard.cursor
        fetched_at, trimmed, trim_at = 0.0, 0, time.monotonic() + PULSE_S
        while True:
            busy = shard.busy or (self._around.topics.ratings and is_backfilling(shard))
            # Back-to-back commits of a few records each would keep the broker busy, and so add to the delay.
            await asyncio.sleep(fetched_at + _PACE_S - time.monotonic())
            records, ends = await kafka.fetch(wait_s=0 if busy else 1)
            fetched_at = time.monotonic()
            moved = any(cursor.positions[topic][at] != end for (topic, at), end in ends.items())
            # A pulse tells an idle owner that it was fenced, keeps its id from expiring, and lets segments roll.
            if moved or busy or time.monotonic() >= self._pulse_at:
                while records := await self._commit(kafka, shard, records, ends):
                    pass
            self._metrics.look_at(self.partition, shard.registry, kafka.lag(cursor))
            if time.monotonic() >= trim_at and (position := cursor.positions[routed][self.partition]) > trimmed:
                await kafka.trim_routed(position)
                trimmed, trim_at = position, time.monotonic() + _TRIM_S
            if kafka.inputs_changed:
                await kafka.seek(cursor)
                await self._commit(kafka, shard, [], {})

    def _next_step(self, shard: Shard, records: list[Fetched]) -> tuple[Processor, list[Fetched]]:
        """A transformed record can hold events of many pools, so it is only split here, and each is forwarded."""
        topics, transform = self._around.topics, self._around.transform
        if transform and records:
            from_source = records[0].topic == topics.source
            records = list(takewhile(lambda record: (record.topic == topics.source) == from_source, records))
            if from_source:
                return partial(relay, transform=transform), records
        return shard.apply, [as_it_arrived(each) if each.topic == topics.routed else each for each in records]

    async def _commit(
        self, kafka: Log, shard: Shard, records: list[Fetched], ends: Mapping[tuple[str, int], int]
    ) -> list[Fetched]:
        """One transaction, over the first of these records. Returns those that are left."""
        topics = self._around.topics
        async with self.lock:
            self.shard, began = None, time.monotonic()
            # 1. Apply. A crash here or in 2 leaves nothing but an open transaction, which the next owner aborts.
            process, taken = self._next_step(shard, records[:_STEP_RECORDS])
            step = await self._around.apply(self.partition, process, taken)
            left = records[step.taken :]
            for (topic, at), position in {**ends, **{(r.topic, r.partition): r.offset for r in reversed(left)}}.items():
                shard.cursor.positions[topic][at] = position
            writes = assemble(step, shard, topics, self.partition)
            applied = time.monotonic()
            # 2. Write output, refusals, forwards, rows and the cursor. 3. Commit: from then on, all of it counts.
            pulse = applied >= self._pulse_at
            await kafka.commit(writes, shard.cursor if pulse else None)
            # 4. Only now may queries and metrics see it.
            self.shard = shard
            self.committed_at = self.progressed_at = now = time.monotonic()
            if pulse:
                self._pulse_at = now + PULSE_S
        self._metrics.count(step, taken[: step.taken], applied - began, now - applied)
        return left
