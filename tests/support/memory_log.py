"""A log in memory, with Kafka's transactions and fencing, and an event loop whose clock jumps over every wait."""

import asyncio
import selectors
from collections import Counter, defaultdict
from contextlib import asynccontextmanager, nullcontext

from stream_rating.config import Deployment
from stream_rating.store.restore import Restore
from stream_rating.worker.kafka.reading import Scanner
from stream_rating.worker.kafka.topics import Topics
from stream_rating.worker.log import Fetch, Fetched, Interrupted, Survey


class _JumpingSelector(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task is waiting for another"
        self.now += timeout
        return []


def simulated_loop():
    loop = asyncio.SelectorEventLoop(selector := _JumpingSelector())
    loop.time = lambda: selector.now
    return loop


class MemoryBroker(Scanner):
    """`fault_rate` is the chance that a commit is lost, and also the chance that only its answer is."""

    def __init__(self, random, fault_rate):
        self.random = random
        self.fault_rate = fault_rate
        self.faults = Counter()
        self.records = defaultdict(list)
        self.partitions = {}  # by topic
        self.epochs = Counter()  # by transactional id
        self.notes = defaultdict(dict)  # by group
        self.positions = defaultdict(dict)
        self.held_at = {}  # by partition: where an open transaction begins

    def topics_of(self, app, **given):
        return MemoryTopics(Deployment(app_id=app, **given), self, self, {})

    def append(self, to, key, value, headers=(), timestamp=1):
        self.records[to].append(Fetched(*to, len(self.records[to]), timestamp, key, value, headers))

    def all_of(self, topic):
        return [record for (name, _), records in sorted(self.records.items()) if name == topic for record in records]

    def stable_end(self, at):
        return self.held_at.get(at, len(self.records[at]))

    async def travel(self):
        await asyncio.sleep(self.random.expovariate(20))

    async def first(self, at):
        return 0

    async def end(self, at):
        return self.stable_end(at)

    async def read(self, at, offset, end):
        await self.travel()
        return self.records[at][offset : min(end, offset + self.random.randint(1, 100))]

    async def ends(self, partitions):
        await self.travel()
        return {at: len(self.records[at]) for at in partitions}

    async def has_members(self, group):
        return True

    async def metadata(self, topics):
        return {"topics": [{"topic": topic, "partitions": []} for topic in topics]}


class MemoryWriter:
    def __init__(self, broker, transactional_id):
        self._broker = broker
        self._id = transactional_id or object()
        broker.epochs[self._id] += 1
        self._epoch = broker.epochs[self._id]

    async def commit(self, writes, *_, also=lambda: None):
        await self._broker.travel()
        self.check_not_fenced()
        self._perhaps_fail("lost commit")
        for to, messages in writes.items():
            for message in messages:
                self._broker.append(to, *message)
        also()
        ends = {to: len(self._broker.records[to]) - 1 for to in writes}
        await self._broker.travel()
        self._perhaps_fail("lost answer")
        return ends

    write = commit

    def check_not_fenced(self):
        if self._epoch != self._broker.epochs[self._id]:
            self._broker.faults["fenced"] += 1
            raise Interrupted("fenced")

    def _perhaps_fail(self, fault):
        if self._broker.random.random() < self._broker.fault_rate:
            self._broker.faults[fault] += 1
            raise Interrupted(fault)


class MemoryTopics(Topics):
    def __init__(self, *given):
        super().__init__(*given)
        self.broker = self.admin
        self.limits = defaultdict(lambda: 2**21)

    def scanning(self):
        return nullcontext(self.broker)

    @asynccontextmanager
    async def writing(self, transactional_id):
        await self.broker.travel()
        yield MemoryWriter(self.broker, transactional_id)

    async def count(self, topics):
        return {topic: self.broker.partitions[topic] for topic in topics if topic in self.broker.partitions}

    async def _create(self, topics, partitions):
        self.broker.partitions = dict.fromkeys(topics, partitions) | self.broker.partitions

    async def read_configs(self, topics):
        return {topic: {} for topic in topics}


class MemoryLog:
    def __init__(self, topics, partition):
        self._topics = topics
        self._broker = topics.broker
        self._partition = partition
        self._positions = {}
        self.read = topics.broker.read

    async def fence(self):
        await self._broker.travel()
        self._writer = MemoryWriter(self._broker, self._topics.writer_of(self._partition))

    async def restore(self, on_progress):
        broker = self._broker
        restore = Restore()
        for table, topic in self._topics.changelogs.items():
            await broker.travel()
            self._writer.check_not_fenced()
            rows = [(each.key, each.value) for each in broker.records[topic, self._partition]]
            restore.load(table, dict(rows).items() if broker.random.random() < 0.5 else rows)  # compacted, or not
        return restore.finish()

    async def seek(self, cursor):
        for topic, at in self._topics.read_by(self._partition):
            start = self._topics.setup.positions.get(topic, {}).get(at, 0)
            self._positions[topic, at] = cursor.positions.setdefault(topic, {}).setdefault(at, start)
        return list(self._positions)

    async def fetch(self, wait_s, full):
        broker = self._broker
        await asyncio.sleep(broker.random.uniform(0, wait_s / 2))
        fetched = {}
        for at, position in self._positions.items():
            end = min(position + broker.random.randint(0, 30), broker.stable_end(at))
            if at not in full and (some := broker.records[at][position:end]):
                fetched[at] = some
                self._positions[at] += len(some)
        return Fetch(
            fetched,
            dict(self._positions),
            {at: broker.stable_end(at) for at in self._positions},
            set(broker.held_at) & set(self._positions),
        )

    async def survey(self):
        topics = self._topics
        notes = dict(self._broker.notes[topics.name])
        positions = dict(self._broker.positions[topics.name])
        partitions = [at for shard in range(topics.shards) for at in topics.read_by(shard)]
        await self._broker.travel()
        return Survey(notes, positions, {at: self._broker.stable_end(at) for at in partitions})

    async def commit(self, writes, noted=None):
        def note():
            if noted:
                group = self._topics.name
                self._broker.notes[group][self._partition] = noted[1]
                self._broker.positions[group] |= {at: noted[0].positions[at[0]][at[1]] for at in self._positions}

        await self._writer.commit(writes, also=note)

    async def tend(self, cursor):
        pass

    async def close(self):
        pass
