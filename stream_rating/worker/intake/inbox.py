"""A shard's inputs and forwarded records, offered in the order of their timestamps. docs/architecture.md has the design."""

import math
import time
from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial

from stream_rating.contract.errors import Refused
from stream_rating.pipeline.check import read_event
from stream_rating.pipeline.core import Step
from stream_rating.store.schema import Cursor
from stream_rating.worker.forwarding import as_it_arrived
from stream_rating.worker.intake import Offer
from stream_rating.worker.intake.horizon import Horizon, Patience
from stream_rating.worker.intake.queues import Merged, Queue, merge, weight_of
from stream_rating.worker.kafka.topics import Topics, home_of
from stream_rating.worker.log import KEYED, LIVE, SORTING, Fetched, Log, Note, Partition

INPUT_BYTES = 4 * 2**20  # fetched ahead from one input partition
ROUTED_BYTES = 64 * 2**20  # of forwarded records that wait for their turn. Past it, the earliest are rated at once.
OLD_MS = 2000  # a waiting record of this age, or
MANY = 5000  # so many waiting records, make a backlog
_SAMPLES = 50  # of each fetch in a backlog, to tell whether the input is keyed by pool
_HELD_S = 0.05


class Inbox:
    def __init__(
        self,
        log: Log,
        cursor: Cursor,
        topics: Topics,
        shard: int,
        inputs: list[Partition],
        is_transformed: Callable[[str], bool],
    ) -> None:
        self._log, self._cursor, self._topics, self._shard = log, cursor, topics, shard
        self._is_transformed, self._routed_at = is_transformed, (topics.routed, shard)
        self._inputs: dict[Partition, Queue] = defaultdict(Queue)
        self._routed: dict[Partition, Queue] = defaultdict(Queue)  # by the partition that they first arrived on
        self._fetched_to = {(topic, at): cursor.positions[topic][at] for topic, at in inputs}
        self._ends: dict[Partition, int] = {}
        self._horizon, self._patience = Horizon(topics, shard), Patience()
        self._catching_up, self._has_strays, self._offered = True, False, True
        self._sent_since_survey = self._own_in_flight = (
            True  # either way, some of our own records may be in the routed topic
        )
        self._ahead: deque[tuple[int, int]] = (
            deque()
        )  # the last time and the weight of each batch sent past the horizon
        self._mode, self._frontier = SORTING, 0

    @property
    def note(self) -> Note:
        """A live shard names no frontier: its next records may be a backfill, and older than its last."""
        return Note(self._cursor.commit, self._mode, self._frontier if self._mode == SORTING else 0)

    async def next(self, wait_s: float) -> Offer:
        await self._fetch(0 if self._offered else min(wait_s, _HELD_S) if self._catching_up else wait_s)
        if not self._catching_up and (self._is_backlog(self._inputs) or self._is_backlog(self._routed)):
            self._catching_up, self._has_strays = True, False
            self._horizon.begin()
            self._look_for_strays()
        mode = await self._catch_up() if self._catching_up else LIVE
        if mode != SORTING:
            self._frontier = 0
            self._ahead.clear()
        urgent, self._mode = mode != self._mode or self._has_moved(), mode
        offer = self._choose()
        self._offered = bool(offer.records)
        return offer._replace(urgent=urgent)

    async def _fetch(self, wait_s: float) -> None:
        full = {at for at, queue in self._inputs.items() if queue.weight > INPUT_BYTES}
        fetch = await self._log.fetch(wait_s, full | ({self._routed_at} if self._is_overflowing() else set()))
        self._fetched_to, self._ends, arrived = fetch.positions, fetch.ends, defaultdict(list)
        for record in map(as_it_arrived, fetch.records.pop(self._routed_at, ())):
            if not self._cursor.has_rated(record.topic, record.partition, record.routed_offset):
                arrived[record.topic, record.partition].append(record)
        for queues, by_partition in ((self._routed, arrived), (self._inputs, fetch.records)):
            for at, records in by_partition.items():
                queues[at].extend(records)
        if self._catching_up and fetch.records:
            self._look_for_strays()

    def _is_overflowing(self) -> bool:
        return sum(queue.weight for queue in self._routed.values()) > ROUTED_BYTES

    def _is_backlog(self, queues: dict[Partition, Queue]) -> bool:
        waiting, old = [queue.records for queue in queues.values() if queue.records], time.time() * 1000 - OLD_MS
        return sum(map(len, waiting)) >= MANY or any(0 < records[0].timestamp < old for records in waiting)

    def _look_for_strays(self) -> None:
        """Looks among the waiting input for a record that must be forwarded."""
        for records in (queue.records for queue in self._inputs.values() if not self._has_strays):
            self._has_strays = any(map(self._is_stray, records[:: len(records) // _SAMPLES + 1]))

    def _is_stray(self, record: Fetched) -> bool:
        try:
            return (
                self._is_transformed(record.topic)
                or home_of(read_event(record.value).pool, self._topics.shards) != self._shard
            )
        except Refused:
            return False

    async def _catch_up(self) -> str:
        """Moves the horizon on, and returns this shard's mode."""
        horizon = self._horizon
        if horizon.needs_survey:
            self._sent_since_survey = False
            horizon.consider(await self._log.survey())
        if settled := horizon.settle(self._fetched_to[self._routed_at]):
            self._own_in_flight = self._sent_since_survey
        while self._ahead and min(self._ahead[0][0], self._frontier) <= horizon.time:
            self._ahead.popleft()
        waiting = [at for at, queue in self._inputs.items() if queue.records]
        unread = [at for at, position in self._fetched_to.items() if position < horizon.backlog_ends.get(at, 0)]
        if self._is_backlog(self._inputs) or {*unread} - {self._routed_at}:
            # Until it has seen a record, a shard cannot say that its input is keyed.
            return SORTING if self._has_strays or not (waiting or self._mode == KEYED) else KEYED
        if settled and horizon.time == math.inf and not (self._own_in_flight or self._is_backlog(self._routed)):
            self._catching_up = False
        return LIVE

    def _choose(self) -> Offer:
        until = math.inf if self._is_overflowing() or not self._catching_up else self._horizon.time
        routed = {at: (queue, False) for at, queue in self._routed.items() if queue.records}
        inputs = {at: (self._inputs[at], self._continues(at)) for at in self._fetched_to if at != self._routed_at}
        if self._mode == SORTING:
            # Our own pools' records go through the routed topic too, so that forwarding can run ahead of rating.
            if (rated := merge(routed, until)).records:
                return self._offer(rated)
            has_room = sum(weight for _, weight in self._ahead) < ROUTED_BYTES / 2 / self._topics.shards
            return self._offer(merge(inputs if has_room else {}), forward_only=True)
        if self._own_in_flight:
            return self._offer(merge(routed if self._is_overflowing() else {}))
        raw = {at: each for at, each in inputs.items() if self._is_transformed(at[0])}
        if raw and (sent := merge(raw)).records:
            return self._offer(sent, forward_only=True)
        # A partition's forwarded records came before those that still wait in it.
        direct = {at: (routed[at][0], True) if at in routed else inputs[at] for at in inputs if at not in raw}
        return self._offer(merge(routed | direct, until))

    def _continues(self, at: Partition) -> bool:
        return self._patience.waits_for(at, self._fetched_to[at] < self._ends.get(at, 0), self._fetched_to[at])

    def _offer(self, merged: Merged, forward_only: bool = False) -> Offer:
        return Offer(merged.records, partial(self._advance, merged, forward_only), forward_only)

    def _advance(self, merged: Merged, forward_only: bool, step: Step) -> None:
        for last in merged.take(step.taken):
            if last.routed_offset >= 0:
                self._cursor.forwarded.setdefault(last.topic, {})[last.partition] = (
                    last.routed_offset + 1,
                    last.offset + 1,
                )
        if self._mode == SORTING and forward_only and step.taken:
            self._frontier = int(merged.times[step.taken - 1])
            self._ahead.append((self._frontier, weight_of(merged.records[: step.taken])))
            self._sent_since_survey = self._own_in_flight = True
        self._has_strays |= bool(step.forwards)
        for (topic, at), position in self._positions().items():
            self._cursor.positions[topic][at] = position

    def _positions(self) -> dict[Partition, int]:
        """Each partition's first offset that is still waiting. It passes markers and aborted records."""
        heads = {at: queue.records[0].offset for at, queue in self._inputs.items() if queue.records}
        if waiting := [queue.records[0].routed_offset for queue in self._routed.values() if queue.records]:
            heads[self._routed_at] = min(waiting)
        return self._fetched_to | heads

    def _has_moved(self) -> bool:
        return any(self._cursor.positions[topic][at] != position for (topic, at), position in self._positions().items())

    def lags(self) -> dict[Partition, int]:
        return {at: max(0, self._ends.get(at, 0) - position) for at, position in self._positions().items()}
