"""A log in memory, with Kafka's transactions and fencing, and an event loop whose clock jumps over every wait."""

import asyncio
import selectors
from collections import Counter, defaultdict

from stream_rating.store.restore import Restore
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


class MemoryBroker:
    """`fault_rate` is the chance that a commit is lost, and also the chance that only its answer is."""

    def __init__(self, topics, random, fault_rate):
        self.topics, self.random, self.fault_rate = topics, random, fault_rate
        self.records, self.epochs, self.faults = defaultdict(list), Counter(), Counter()
        self.notes, self.positions = {}, {}

    def append(self, to, key, value, headers=(), timestamp=1):
        self.records[to].append(Fetched(*to, len(self.records[to]), timestamp, key, value, headers))

    def read(self, topic):
        return [record for (name, _), records in sorted(self.records.items()) if name == topic for record in records]

    async def travel(self):
        await asyncio.sleep(self.random.expovariate(20))


class MemoryLog:
    def __init__(self, broker, partition):
        self._broker, self._partition, self._positions = broker, partition, {}

    async def restore(self, on_progress):
        broker, restore = self._broker, Restore()
        broker.epochs[self._partition] += 1
        self._epoch = broker.epochs[self._partition]
        for table, topic in broker.topics.changelogs.items():
            await broker.travel()
            self._check_not_fenced()
            rows = [(each.key, each.value) for each in broker.records[topic, self._partition]]
            restore.load(table, dict(rows).items() if broker.random.random() < 0.5 else rows)  # compacted, or not
        return restore.finish()

    async def seek(self, cursor):
        for topic, at in self._broker.topics.read_by(self._partition):
            self._positions[topic, at] = cursor.positions.setdefault(topic, {}).setdefault(at, 0)
        return list(self._positions)

    async def fetch(self, wait_s, full):
        await asyncio.sleep(self._broker.random.uniform(0, wait_s / 2))
        records, fetched = self._broker.records, {}
        for at, position in self._positions.items():
            if at not in full and (some := records[at][position : position + self._broker.random.randint(0, 30)]):
                fetched[at] = some
                self._positions[at] += len(some)
        return Fetch(fetched, dict(self._positions), {at: len(records[at]) for at in self._positions})

    async def survey(self):
        broker = self._broker
        notes, positions = dict(broker.notes), dict(broker.positions)
        await broker.travel()
        partitions = (at for shard in range(broker.topics.shards) for at in broker.topics.read_by(shard))
        return Survey(notes, positions, {at: len(broker.records[at]) for at in partitions})

    async def commit(self, writes, noted=None):
        await self._broker.travel()
        self._check_not_fenced()
        self._perhaps_fail("lost commit")
        for to, messages in writes.items():
            for message in messages:
                self._broker.append(to, *message)
        if noted:
            self._broker.notes[self._partition] = noted[1]
            self._broker.positions |= {(topic, at): noted[0].positions[topic][at] for topic, at in self._positions}
        await self._broker.travel()
        self._perhaps_fail("lost answer")

    def _check_not_fenced(self):
        if self._epoch != self._broker.epochs[self._partition]:
            self._broker.faults["fenced"] += 1
            raise Interrupted("fenced")

    def _perhaps_fail(self, fault):
        if self._broker.random.random() < self._broker.fault_rate:
            self._broker.faults[fault] += 1
            raise Interrupted(fault)

    async def tend(self, cursor):
        pass

    async def close(self):
        pass
