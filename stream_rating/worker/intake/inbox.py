"""A shard's inputs and forwarded records, offered in the order of their timestamps. docs/architecture.md has the design."""

import math
from collections import defaultdict, deque
from functools import partial

from stream_rating.contract.errors import Refused
from stream_rating.pipeline.check import read_event
from stream_rating.pipeline.core import Step
from stream_rating.store.schema import Cursor
from stream_rating.worker.forwarding import as_it_arrived
from stream_rating.worker.intake import Offer
from stream_rating.worker.intake.ages import Ages
from stream_rating.worker.intake.holds import Holds
from stream_rating.worker.intake.horizon import Horizon
from stream_rating.worker.intake.queues import Merged, Queue, merge, weight_of
from stream_rating.worker.intake.waits import Waits
from stream_rating.worker.kafka.topics import Topics, home_of
from stream_rating.worker.log import AHEAD, KEYED, LIVE, SORTING, Fetched, Log, Note, Partition

INPUT_BYTES = 20 * 2**20  # fetched ahead, shared among a shard's input partitions. It is about two steps.
ROUTED_BYTES = 64 * 2**20  # of forwarded records that wait for their turn. Past it, the earliest are rated at once.
MANY = 5000  # so many waiting records are a backlog, whatever their age
_SAMPLES = 50  # of each fetch in a backlog, to tell whether the input is keyed by pool
_HELD_S = 0.05


class Inbox:
    def __init__(self, log: Log, cursor: Cursor, topics: Topics, shard: int, inputs: list[Partition]) -> None:
        self._log = log
        self._cursor = cursor
        self._topics = topics
        self._shard = shard
        self._routed_at = topics.routed, shard
        self._inputs: dict[Partition, Queue] = defaultdict(Queue)
        self._routed: dict[Partition, Queue] = defaultdict(Queue)  # by the partition that they first arrived on
        self._fetched_to = {(topic, at): cursor.positions[topic][at] for topic, at in inputs}
        self._places = {at: place for place, at in enumerate(inputs)}
        self._ends: dict[Partition, int] = {}
        self.waits = Waits(shard)
        self._horizon = Horizon(topics, shard, self.waits)
        self._holds = Holds(self.waits)
        self._ages = Ages()
        self._undelivered: set[Partition] = set()  # known to have more, which we have yet to give up on
        self._left_out: set[Partition] = set()
        self._catching_up = True
        self._has_strays = False
        self._offered = True
        # While either holds, some of our own records may be in the routed topic.
        self._sent_since_survey = True
        self._own_in_flight = True
        self._ahead: deque[tuple[int, int]] = (
            deque()
        )  # the last time and the weight of each batch sent past the horizon
        self._mode = SORTING
        self._frontier = 0

    @property
    def note(self) -> Note:
        """A live shard names no frontier: its next records may be a backfill, and older than its last."""
        left_out = sum(1 << self._places[at] for at in self._left_out)
        if self._mode != SORTING:
            return Note(self._cursor.commit, self._mode, 0, left_out)
        return Note(self._cursor.commit, SORTING if self._has_room() else AHEAD, self._frontier, left_out)

    async def next(self, wait_s: float) -> Offer:
        if self._catching_up or self._holds:
            wait_s = min(wait_s, _HELD_S)
        left_out = self._left_out
        has_aged = await self._fetch(0 if self._offered else wait_s)
        has_many = self._has_many(self._inputs) or self._has_many(self._routed)
        if not self._catching_up and (has_aged or has_many or left_out - self._left_out):
            self._catching_up = True
            self._has_strays = False
            self._horizon.begin()
            self._look_for_strays()
        mode = await self._catch_up() if self._catching_up else LIVE
        if mode != SORTING:
            self._frontier = 0
            self._ahead.clear()
        urgent = mode != self._mode or left_out != self._left_out or self._has_moved()
        self._mode = mode
        offer = self._choose()
        self._offered = bool(offer.records)
        return offer._replace(urgent=urgent)

    async def _fetch(self, wait_s: float) -> bool:
        """Returns whether the records are older than usual."""
        full = {at for at, queue in self._inputs.items() if queue.weight * len(self._inputs) > INPUT_BYTES}
        if self._is_overflowing():
            full.add(self._routed_at)
        fetch = await self._log.fetch(wait_s, full)
        self._fetched_to = fetch.positions
        self._ends = fetch.ends
        arrived = defaultdict(list)
        for record in map(as_it_arrived, fetch.records.pop(self._routed_at, ())):
            if not self._cursor.has_rated(record.topic, record.partition, record.routed_offset):
                arrived[record.topic, record.partition].append(record)
        for queues, by_partition in ((self._routed, arrived), (self._inputs, fetch.records)):
            for at, records in by_partition.items():
                queues[at].extend(records)
        self._look_at_waits(full, fetch.held)
        if self._catching_up and fetch.records:
            self._look_for_strays()
        return self._ages.have_risen([*arrived.values(), *fetch.records.values()])

    def _look_at_waits(self, full: set[Partition], held: set[Partition]) -> None:
        self._holds.look()
        self._left_out = set(self._holds.left_out)
        self._undelivered = set()
        for at, position in self._fetched_to.items():
            has_more = position < self._ends.get(at, 0)
            self.waits.is_patient(at, "transaction", at in held and not has_more, position)  # only to report it
            if at != self._routed_at:
                is_patient = self.waits.is_patient(at, "broker", has_more and at not in full, position)
                if is_patient or (has_more and at in full):
                    self._undelivered.add(at)
                elif has_more:
                    self._left_out.add(at)

    def _has_room(self) -> bool:
        return sum(weight for _, weight in self._ahead) < ROUTED_BYTES / 2 / self._topics.shards

    def _is_overflowing(self) -> bool:
        return sum(queue.weight for queue in self._routed.values()) > ROUTED_BYTES

    def _has_many(self, queues: dict[Partition, Queue]) -> bool:
        left_out = self._left_out if queues is self._inputs else ()
        return sum(len(queue.records) for at, queue in queues.items() if at not in left_out) >= MANY

    def _look_for_strays(self) -> None:
        """Looks among the waiting input for a record that must be forwarded."""
        for records in (queue.records for queue in self._inputs.values() if not self._has_strays):
            self._has_strays = any(map(self._is_stray, records[:: len(records) // _SAMPLES + 1]))

    def _is_stray(self, record: Fetched) -> bool:
        try:
            return (
                record.topic == self._topics.transformed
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
        behind = {at for at, position in self._positions().items() if position < horizon.backlog_ends.get(at, 0)}
        if self._has_many(self._inputs) or behind - {self._routed_at} - self._left_out:
            # Until it has seen a record, a shard cannot say that its input is keyed.
            return SORTING if self._has_strays or not (waiting or self._mode == KEYED) else KEYED
        if settled and horizon.time == math.inf and not (self._own_in_flight or self._has_many(self._routed)):
            self._catching_up = False
        return LIVE

    def _choose(self) -> Offer:
        until = math.inf if self._is_overflowing() or not self._catching_up else self._horizon.time
        routed = {at: (queue, False) for at, queue in self._routed.items() if queue.records}
        inputs = {at: self._source(at) for at in self._fetched_to if at != self._routed_at}
        if self._mode == SORTING:
            # Our own pools' records go through the routed topic too, so that forwarding can run ahead of rating.
            if (rated := merge(routed, until)).records:
                return self._offer(rated)
            return self._offer(merge(inputs if self._has_room() else {}), forward_only=True)
        if self._own_in_flight:
            return self._offer(merge(routed if self._is_overflowing() else {}))
        raw = {at: each for at, each in inputs.items() if at[0] == self._topics.transformed}
        if raw and (sent := merge(raw)).records:
            return self._offer(sent, forward_only=True)
        # A partition's forwarded records came before those that still wait in it.
        direct = {at: (routed[at][0], True) if at in routed else inputs[at] for at in inputs if at not in raw}
        return self._offer(merge(routed | direct, until))

    def _source(self, at: Partition) -> tuple[Queue, bool]:
        """A partition's records, and whether a merge must stop where they end."""
        if at in self._holds.resting:
            return Queue(), at not in self._left_out
        return self._inputs[at], at in self._undelivered

    def _offer(self, merged: Merged, forward_only: bool = False) -> Offer:
        return Offer(merged.records, partial(self._advance, merged, forward_only), forward_only)

    def _advance(self, merged: Merged, forward_only: bool, step: Step) -> None:
        for last in merged.take(step.taken):
            if last.routed_offset >= 0:
                reached = last.routed_offset + 1, last.offset + 1
                self._cursor.forwarded.setdefault(last.topic, {})[last.partition] = reached
            else:
                self._cursor.last_taken.setdefault(last.topic, {})[last.partition] = last.offset, last.timestamp
                self._holds.release((last.topic, last.partition))
        if step.waits_for:
            self._holds.add(merged.records[step.taken], step.waits_for)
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
