"""Runs one shard: restores its state, then fetches batches and hands them to the agent, which rates and commits them."""

import asyncio
import logging
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass

from aiokafka import errors

from stream_rating.contract.errors import RatingError
from stream_rating.contract.settings import Models
from stream_rating.shard.shard import Shard
from stream_rating.shard.transform import Transform
from stream_rating.worker.kafka.clients import root_cause
from stream_rating.worker.kafka.topics import Topics, home_of
from stream_rating.worker.log import Fetched, Interrupted, Log, Partition
from stream_rating.worker.metrics import Metrics
from stream_rating.worker.transaction import Transaction

logger = logging.getLogger(__name__)

PULSE_S = 5
_REOPEN_S = 1
_PACE_S = 0.04
_OPENING_BYTES = 32 * 2**20  # in one of the commits that open a shard
_DENIED = (
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.TransactionalIdAuthorizationFailed,
    errors.ClusterAuthorizationFailedError,
)


def now() -> float:
    """The event loop's monotonic clock, which a simulation can replace."""
    return asyncio.get_running_loop().time()


@dataclass(frozen=True)
class WorkerContext:
    """What all of a worker's runners share."""

    models: Models
    topics: Topics
    metrics: Metrics
    transform: Transform | None
    open_log: Callable[[int], Log]
    in_group: Callable[[], Awaitable[None]]  # returns once the group has confirmed our assignment
    deliver: Callable[[int, "Batch"], Awaitable[None]]  # to the agent


@dataclass
class Batch:
    """What a runner gives the agent: fetched records, and the transaction to rate them in."""

    records: list[Fetched]
    _ends: Mapping[Partition, int]  # each input's position after all of the records
    _txn: Transaction
    _shard: Shard
    _log: Log
    _pulse: bool
    done: "asyncio.Future[None]"

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Transaction]:
        txn, cursor, began = self._txn, self._shard.cursor, now()
        # 1. Rate. A crash here or in 2 leaves nothing but an open transaction, which the next owner aborts.
        yield txn
        left = {(each.topic, each.partition): each.offset for each in reversed(self.records[txn.step.taken :])}
        for (topic, at), position in {**self._ends, **left}.items():
            cursor.positions[topic][at] = position
        for rows in self._shard.changed_rows():
            txn.store(rows)
        txn.rate_s = now() - began
        # 2. Write output, refusals, forwards, rows and the cursor. 3. Commit: from then on, all of it counts.
        await self._log.commit(txn.writes, cursor if self._pulse else None)
        txn.commit_s = now() - began - txn.rate_s

    @contextmanager
    def reporting_back(self) -> Iterator[None]:
        """Tells the runner how the batch ended. After an error it reopens its shard, and the agent serves the others."""
        try:
            yield
        except Exception as error:
            if not self.done.cancelled():
                self.done.set_exception(error)
        if not self.done.done():
            self.done.set_result(None)


class ShardRunner:
    """Whoever holds `lock` sees `shard` exactly as it is committed, or as None."""

    def __init__(self, partition: int, context: WorkerContext) -> None:
        self.partition, self._context, self._metrics = partition, context, context.metrics
        self.lock = asyncio.Lock()
        self.shard: Shard | None = None
        self.progressed_at = now()
        self._committed_at = self._pulse_at = -math.inf
        self.task = asyncio.create_task(self._run())

    @property
    def is_current(self) -> bool:
        """Whether a recent commit shows that the shard is still ours."""
        return now() - self._committed_at < 3 * PULSE_S

    async def close(self) -> None:
        """Lets an open commit end first, since one left open holds up its topics' readers."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self.lock.acquire(), 5)
        self.task.cancel()
        await asyncio.wait([self.task], timeout=5)

    async def _run(self) -> None:
        while True:
            await self._context.in_group()  # or a zombie and the new owner would fence each other for ever
            log = self._context.open_log(self.partition)
            try:
                await self._serve(log, await self._open(log))
            except (Interrupted, errors.KafkaError, OSError) as error:
                if isinstance(cause := root_cause(error), _DENIED):
                    raise RatingError(f"Kafka denied access ({cause}): grant the ACLs in docs/security.md.") from None
                # Memory may be ahead of the log, so it is thrown away.
                logger.warning("Shard %d will be reopened after %r", self.partition, error)
                self._metrics.reopens.inc()
            finally:
                self.shard, self._committed_at = None, -math.inf
                self._metrics.closed(self.partition)
                await asyncio.shield(log.close())
            await asyncio.sleep(_REOPEN_S)

    async def _open(self, log: Log) -> Shard:
        began, topics = now(), self._context.topics
        restored = await log.restore(self._context.models, self._note_restored)
        shard = Shard(restored, lambda pool: home_of(pool, topics.shards) == self.partition)
        shard.cursor.partitions = topics.shards
        await log.seek(shard.cursor)
        # A migration rewrites every row, which may be too much for one transaction.
        txn, size = self._new_transaction(shard), 0
        for rows in shard.changed_rows():
            txn.store(rows)
            if (size := size + sum(len(value or key) for some in rows for key, value in some)) > _OPENING_BYTES:
                await log.commit(txn.writes)
                txn, size, self.progressed_at = self._new_transaction(shard), 0, now()
        await log.commit(txn.writes, shard.cursor)  # proves that nobody fenced us meanwhile
        self._show(shard)
        self._metrics.recovery.observe(seconds := now() - began)
        logger.info(
            "Shard %d is open: %d pools, restored in %.1f s.", self.partition, len(shard.registry.pools), seconds
        )
        return shard

    def _note_restored(self, records: int) -> None:
        self.progressed_at = now()
        self._metrics.restored.inc(records)

    async def _serve(self, log: Log, shard: Shard) -> None:
        cursor, fetched_at = shard.cursor, -math.inf
        while True:
            busy = shard.job or (self._context.topics.keeps_ratings and cursor.unlisted_from is not None)
            # Back-to-back commits of a few records each would keep the broker busy, and so add to the delay.
            await asyncio.sleep(fetched_at + _PACE_S - now())
            records, ends = await log.fetch(wait_s=0 if busy else 1)
            fetched_at = now()
            moved = any(cursor.positions[topic][at] != end for (topic, at), end in ends.items())
            # A pulse tells an idle owner that it was fenced, keeps its id from expiring, and lets segments roll.
            if moved or busy or now() >= self._pulse_at:
                while records := await self._commit(log, shard, records, ends):
                    pass
            self._metrics.look_at(self.partition, shard.registry, await log.tend(cursor))

    async def _commit(
        self, log: Log, shard: Shard, records: list[Fetched], ends: Mapping[Partition, int]
    ) -> list[Fetched]:
        """Has the agent commit one transaction, over the first of these records. Returns those that are left."""
        async with self.lock:
            self.shard, txn, pulse = None, self._new_transaction(shard), now() >= self._pulse_at
            done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
            await self._context.deliver(self.partition, Batch(records, ends, txn, shard, log, pulse, done))
            await done
            self._show(shard)  # 4. Only now may queries see it.
            if pulse:
                self._pulse_at = now() + PULSE_S
        return records[txn.step.taken :]

    def _new_transaction(self, shard: Shard) -> Transaction:
        return Transaction(shard, self.partition, self._context.topics, self._context.transform)

    def _show(self, shard: Shard) -> None:
        self.shard = shard
        self._committed_at = self.progressed_at = now()
