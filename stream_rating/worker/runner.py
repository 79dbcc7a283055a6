"""Runs one shard: restores its state, then fetches batches and hands them to the agent, which rates and commits them."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field

from aiokafka import errors

from stream_rating.pool.adoption import warn_of_unused_settings
from stream_rating.store.shard import Shard
from stream_rating.worker.compiling import asked_for_by, compile_for
from stream_rating.worker.intake import Offer, replay
from stream_rating.worker.intake.inbox import Inbox
from stream_rating.worker.intake.replay import Replay
from stream_rating.worker.kafka.clients import check_not_denied
from stream_rating.worker.kafka.topics import Topics, home_of
from stream_rating.worker.lifecycle.setup import Following, Retired
from stream_rating.worker.log import LIVE, SORTING, Fetched, Interrupted, Log, Note, Partition, now
from stream_rating.worker.metrics import Metrics
from stream_rating.worker.pacing import QueryTime, StepSize
from stream_rating.worker.ratings_topic import NUDGE
from stream_rating.worker.transaction import Transaction
from stream_rating.worker.transformer import Transformer

logger = logging.getLogger(__name__)

PULSE_S = 5
_NOTE_S = 1  # the longest that a busy shard leaves its group offsets behind
_REOPEN_S = 1
_PACE_S = 0.02
_NUDGE_S = 6 * 3600
_OPENING_BYTES = 8 * 2**20  # in one of the commits that open a shard


@dataclass(frozen=True)
class WorkerContext:
    """What all of a worker's runners share."""

    topics: Topics
    metrics: Metrics
    transformer: Transformer
    open_log: Callable[[int], Log]
    in_group: Callable[[], Awaitable[None]]  # returns once the group has confirmed our assignment
    deliver: Callable[[int, "Batch"], Awaitable[None]]  # to the agent
    query_time: QueryTime = field(default_factory=QueryTime)


@dataclass
class Batch:
    """What a runner gives the agent: fetched records, and the transaction to rate them in."""

    _offer: Offer
    _intake: Inbox | Replay
    _txn: Transaction
    _shard: Shard
    _log: Log
    _noted: bool  # whether the group's offsets join the transaction
    done: "asyncio.Future[None]"

    @property
    def records(self) -> list[Fetched]:
        return self._offer.records

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Transaction]:
        txn, began = self._txn, now()
        # 1. Rate. A crash here or in 2 leaves nothing but an open transaction, which the next owner aborts.
        yield txn
        self._offer.advance(txn.step)
        if txn.step.taken or self._offer.urgent:
            txn.write_journal()
        for rows in self._shard.changed_rows():
            txn.store(rows)
        txn.rate_s = now() - began
        # 2. Write output, refusals, forwards, the journal, rows and the cursor. 3. Commit: from then on, all of it counts.
        busy_s = time.thread_time()
        await self._log.commit(txn.writes, (self._shard.cursor, self._intake.note) if self._noted else None)
        txn.commit_s = now() - began - txn.rate_s
        txn.waited_s = txn.commit_s - (time.thread_time() - busy_s)  # for Kafka, and not for our other shards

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
        self.lock, self.query_time = asyncio.Lock(), context.query_time
        self._step_size = StepSize()
        self.shard: Shard | None = None
        self.progressed_at = now()
        self._committed_at = self._noted_at = -math.inf
        self._nudged_in = time.time() // _NUDGE_S
        self._unnoted = False  # whether the shard has moved on since its group offsets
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

    @property
    def _is_retired(self) -> bool:
        return isinstance(self._context.topics.setup.life, Retired)

    async def _run(self) -> None:
        while not self._is_retired:
            await self._context.in_group()  # or a zombie and the new owner would fence each other for ever
            log = self._context.open_log(self.partition)
            try:
                await log.fence()
                await self._context.topics.refresh_setup()  # only now, so that a promotion either fences us or is seen
                if not self._is_retired:
                    await self._serve(log, *await self._open(log))
            except (Interrupted, errors.KafkaError, OSError) as error:
                check_not_denied(error)
                # Memory may be ahead of the log, so it is thrown away.
                logger.warning("Shard %d will be reopened after %r", self.partition, error)
                self._metrics.reopens.inc()
                self._step_size.failed()
            finally:
                self.shard, self._committed_at = None, -math.inf
                self._metrics.closed(self.partition)
                await asyncio.shield(log.close())
            await asyncio.sleep(_REOPEN_S)

    async def _open(self, log: Log) -> tuple[Shard, list[Partition]]:
        began, topics = now(), self._context.topics
        shard = await log.restore(self._note_restored)
        shard.is_ours = self._is_ours
        shard.writes_snapshots = True
        shard.adopt(topics.setup.models, strict=False)
        await compile_for(pool.model for pool in shard.registry.numbered if pool.configured)
        shard.cursor.partitions = topics.shards
        if isinstance(topics.setup.life, Following) and not shard.cursor.replayed:
            replay.begin(shard.cursor, topics.setup.life, self.partition, topics.shards)
        inputs = [] if shard.cursor.replaying else await log.seek(shard.cursor)
        # A migration rewrites every row, which may be too much for one transaction.
        txn, size = Transaction(shard, self.partition, topics), 0
        txn.write_journal()
        for rows in shard.changed_rows():
            txn.store(rows)
            if (size := size + sum(len(value or key) for some in rows for key, value in some)) > _OPENING_BYTES:
                await log.commit(txn.writes)
                txn, size, self.progressed_at = Transaction(shard, self.partition, topics), 0, now()
        await log.commit(
            txn.writes, (shard.cursor, Note(shard.cursor.commit, SORTING))
        )  # proves that nobody fenced us meanwhile
        self._show(shard)
        self._metrics.recovery.observe(seconds := now() - began)
        logger.info(
            "Shard %d is open: %d pools, restored in %.1f s.", self.partition, len(shard.registry.pools), seconds
        )
        return shard, inputs

    def _note_restored(self, records: int) -> None:
        self.progressed_at = now()
        self._metrics.restored.inc(records)

    def _is_ours(self, pool: str) -> bool:
        return home_of(pool, self._context.topics.shards) == self.partition

    async def _serve(self, log: Log, shard: Shard, inputs: list[Partition]) -> None:
        cursor = shard.cursor
        topics = self._context.topics
        if cursor.replaying:
            assert isinstance(topics.setup.life, Following)
            following = Replay(log, cursor, topics, self.partition, topics.setup.life)
            while cursor.replaying:
                await self._take_turn(log, shard, following)
            await topics.check()  # for the inputs that it has just inherited
            inputs = await log.seek(cursor)
            logger.info(
                "Shard %d has replayed the journal of %s, and reads its inputs.", self.partition, topics.setup.followed
            )
        checked, warn_at = None, math.inf
        while True:
            inbox = Inbox(log, cursor, topics, self.partition, inputs)
            while inputs == topics.read_by(self.partition):
                if self._is_retired:
                    return
                await self._take_turn(log, shard, inbox)
                if checked is not shard.registry.models:
                    checked, warn_at = shard.registry.models, now() + 2 * PULSE_S
                elif now() > warn_at and inbox.note.mode == LIVE:
                    warn_at = math.inf
                    warn_of_unused_settings(shard.registry, self._is_ours)
            inputs = await log.seek(cursor)  # an input has gained partitions

    async def _take_turn(self, log: Log, shard: Shard, intake: Inbox | Replay) -> None:
        """Waits for records, and has the agent commit one transaction if there is a reason to."""
        topics = self._context.topics
        note = intake.note
        busy = shard.job or (topics.keeps_ratings and shard.cursor.unlisted_from is not None)
        offer = await intake.next(wait_s=0 if busy else 1)
        offered_at = now()
        models = topics.setup.models
        budget = self._step_size.budget
        relayed = None
        if offer.forward_only and offer.records:
            relayed = await self._context.transformer.relay(offer.records, topics.transformed, budget)
        else:
            await compile_for(asked_for_by(offer.records, models))
        if shard.registry.models is not models:
            await compile_for([models.default, *models.named.values()])
        changed = (
            intake.note.mode != note.mode
            or intake.note.left_out != note.left_out
            or shard.registry.models is not models
        )
        has_work = bool(offer.records or offer.urgent)
        # A pulse tells an idle owner that it was fenced, keeps its id from expiring, and lets segments roll.
        self._unnoted |= has_work
        noted = (
            changed
            or now() >= self._noted_at + (_NOTE_S if self._unnoted else PULSE_S)
            or (has_work and note.mode != LIVE)
        )
        if has_work or busy or noted:
            async with self.lock:
                self.shard = None
                if shard.registry.models is not topics.setup.models:
                    shard.adopt(topics.setup.models, strict=False)
                txn = Transaction(shard, self.partition, topics, relayed, budget, offer.journal_format, offer.marks)
                if topics.has_ratings and self._nudged_in < time.time() // _NUDGE_S:
                    self._nudged_in = time.time() // _NUDGE_S
                    txn.send(topics.ratings, [NUDGE])
                done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
                await self._context.deliver(self.partition, Batch(offer, intake, txn, shard, log, noted, done))
                await done
                self._show(shard)  # 4. Only now may queries see it.
            self._step_size.committed(txn.waited_s, bool(shard.job) or txn.step.taken < len(offer.records))
            if noted:
                self._noted_at, self._unnoted = now(), False
        await log.tend(shard.cursor)
        self._metrics.look_at(self.partition, shard.registry, intake.lags(), intake.waits.seconds())
        # Back-to-back commits of a few records each would keep the broker busy, and so add to the delay.
        await asyncio.sleep(offered_at + _PACE_S - now())

    def _show(self, shard: Shard) -> None:
        self.shard = shard
        self._committed_at = self.progressed_at = now()
