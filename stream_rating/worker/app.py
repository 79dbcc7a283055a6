"""The Faust app, its agent and its tables, wired to a runner for each partition that the group gives us."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Coroutine
from functools import partial
from typing import Any

from aiokafka import errors
from mode import CrashingSupervisor

from stream_rating.config import Deployment
from stream_rating.contract.errors import RatingError
from stream_rating.worker import tables
from stream_rating.worker.kafka.log import KafkaLog
from stream_rating.worker.kafka.membership import Member
from stream_rating.worker.kafka.sessions import SEEN
from stream_rating.worker.kafka.topics import Topics
from stream_rating.worker.lifecycle.setup import Following, Retired
from stream_rating.worker.metrics import Metrics
from stream_rating.worker.runner import PULSE_S, Batch, ShardRunner, WorkerContext
from stream_rating.worker.transformer import Transformer

log = logging.getLogger(__name__)
_CHECK_S = 5


async def rate_matches(batches: AsyncIterator[Batch], topics: Topics, metrics: Metrics) -> None:
    """The Faust agent: rates each batch, and commits the changes and refusals in one transaction."""
    async for batch in batches:
        with batch.reporting_back():
            async with batch.transaction() as txn:
                changes, refusals = txn.rate(batch.records)  # updates the theta and phi tables
                txn.send(topics.changes, changes)
                txn.send(topics.rejects, refusals)
            metrics.observe(txn)


class Worker:
    def __init__(self, deployment: Deployment, topics: Topics, transformer: Transformer, url: str) -> None:
        self.deployment, self.topics, self.url = deployment, topics, url
        self.runners: dict[int, ShardRunner] = {}
        self.ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._leaving: set[asyncio.Task[None]] = set()
        self._in_group_at = self._kafka_away_at = time.monotonic()
        self._joined = False

        self.app = app = Member(
            deployment, topics.options, self._assign, self.end,
            Table=tables.Table, topic_partitions=topics.shards, canonical_url=url,
        )  # fmt: skip
        self.theta = app.Table(
            "theta", options={"rows": tables.PlayerRows(self.runners, topics.shards, tables.theta_row)}
        )
        self.phi = app.Table("phi", options={"rows": tables.PlayerRows(self.runners, topics.shards, tables.Phi)})
        self.metrics = Metrics(deployment.metric_pools)
        self.metrics.shards.set_function(lambda: 0 if self.successor else topics.shards)
        self.metrics.follower.set_function(lambda: type(topics.setup.life) is Following)
        self.metrics.retired.set_function(lambda: self.successor is not None)
        self.metrics.assigned.set_function(self.runners.__len__)
        self.metrics.open.set_function(self._open_shards)
        open_log = partial(KafkaLog, topics)
        self._context = WorkerContext(topics, self.metrics, transformer, open_log, app.confirmed, self._deliver)
        self.query_time, SEEN.is_watched = self._context.query_time, True

        # The group deals out this topic, whose partition count is ours to keep. Its batches hold every input's records.
        batches = app.topic(topics.routed, value_type=bytes, acks=False)
        agent = app.agent(
            batches, name="rate_matches", concurrency=topics.shards, supervisor_strategy=CrashingSupervisor
        )
        agent(partial(rate_matches, topics=topics, metrics=self.metrics))

    async def run(self, *more: Coroutine[Any, Any, None]) -> None:
        """Runs until `end` is called, and raises any error that it was called with."""
        tasks = [asyncio.create_task(work) for work in (self.app.start(), self._watch(), *more)]
        for task in tasks:
            task.add_done_callback(self.end_if_failed)
        try:
            await self.ended
        finally:
            await asyncio.gather(*(runner.close() for runner in self.runners.values()), *self._leaving)
            for task in tasks:
                task.cancel()
            await asyncio.wait([asyncio.create_task(self.app.stop()), *tasks], timeout=5)

    def end(self, error: BaseException | None = None) -> None:
        if self.ended.done():
            return
        if error is None:
            self.ended.set_result(None)
        elif isinstance(error, errors.KafkaError):
            self.ended.set_exception(
                RatingError(f"Cannot stay in the consumer group {self.deployment.app_id}: {error}.")
            )
        else:
            self.ended.set_exception(error)

    def end_if_failed(self, task: asyncio.Task[Any]) -> None:
        if not task.cancelled() and task.exception():
            self.end(task.exception())

    def _assign(self, partitions: set[Any]) -> None:
        if self.ended.done():
            return
        ours = {
            at.partition for at in partitions if at.topic == self.topics.routed and at.partition < self.topics.shards
        }
        for partition in self.runners.keys() - ours:
            leaving = asyncio.create_task(self.runners.pop(partition).close())
            self._leaving.add(leaving)
            leaving.add_done_callback(self._leaving.discard)
        for partition in ours - self.runners.keys():
            self.runners[partition] = ShardRunner(partition, self._context)
            self.runners[partition].task.add_done_callback(self.end_if_failed)
        self._joined = True
        log.info("Assigned shards %s of %d.", sorted(ours), self.topics.shards)

    async def _deliver(self, partition: int, batch: Batch) -> None:
        try:
            await self.app.deliver(self.topics.routed, partition, batch)
        except KeyError:
            raise ConnectionAbortedError("the partition was revoked") from None

    async def _watch(self) -> None:
        doubted = False
        while not self.successor:
            await asyncio.sleep(_CHECK_S)
            try:
                await self.topics.check()
                await self.topics.refresh_setup()
                doubted = False
            except RatingError:
                if doubted:  # once may be a broker that has just started
                    raise
                doubted = True
            except (errors.KafkaError, OSError):
                self._kafka_away_at = time.monotonic()
            if self.app.member.is_set():
                self._in_group_at = time.monotonic()
        log.warning(
            "%s is retired, and takes no more input: %s has been promoted. If that promotion was interrupted, run it again.",
            self.topics.name,
            self.successor,
        )

    @property
    def successor(self) -> str | None:
        """The app that was promoted in this one's place."""
        life = self.topics.setup.life
        return life.into if isinstance(life, Retired) else None

    def _open_shards(self) -> int:
        return sum(runner.is_current for runner in self.runners.values())

    @property
    def ready(self) -> bool:
        is_open = self._joined and self._open_shards() == len(self.runners)
        return is_open and not self.ended.done() and not self.successor

    @property
    def ailment(self) -> str | None:
        """Why the worker makes no progress although Kafka answers. An outage does not count: no restart would mend it."""
        if self.successor:
            return None
        if (self._context.transformer.busy_s or 0) > self.deployment.stuck_after:
            return "the transform hangs"
        slowest = min([self._in_group_at, *(runner.progressed_at for runner in self.runners.values())])
        if SEEN.denied and time.monotonic() - slowest > 2 * PULSE_S:
            return "cannot authenticate"
        return "stuck" if time.monotonic() - max(slowest, self._kafka_away_at) > self.deployment.stuck_after else None
