"""The real runners and the real agent on a log in memory, under a seeded schedule of crashes and rebalances."""

import asyncio
from functools import partial

from stream_rating.contract.settings import stored_models
from stream_rating.formats.transform import relay
from stream_rating.worker.app import rate_matches
from stream_rating.worker.lifecycle.setup import Setup
from stream_rating.worker.metrics import Metrics
from stream_rating.worker.runner import ShardRunner, WorkerContext
from tests.support.memory_log import MemoryLog

METRICS = Metrics(0)


class Unthreaded:
    """Stands for the transformer, since a thread would not follow the simulated clock."""

    def __init__(self, transform):
        self._transform = transform

    async def relay(self, records, topic, budget):
        return relay(records, lambda each: self._transform.events_of(each) if each.topic == topic else [each], budget)


def topics_with(broker, shards, inputs, models):
    topics = broker.topics_of("app")
    topics.setup = Setup(stored_models(models))
    topics.shards = shards
    topics.counts = {topics.matches: inputs, topics.routed: shards}
    return topics


class Owner:
    """One shard on one worker: a runner, and an agent to serve it."""

    def __init__(self, topics, partition, log=MemoryLog, transform=None):
        self.topics = topics
        self.in_group, queue = True, asyncio.Queue()

        async def batches():
            while True:
                yield await queue.get()

        async def confirmed():
            while not self.in_group:
                await asyncio.sleep(1)

        context = WorkerContext(
            topics, METRICS, Unthreaded(transform), partial(log, topics), confirmed, lambda _, batch: queue.put(batch)
        )
        self.agent = asyncio.create_task(rate_matches(batches(), topics, METRICS))
        self.runner = ShardRunner(partition, context)

    def crash(self):
        for task in (self.agent, self.runner.task):
            if task.done() and not task.cancelled():
                task.result()
            task.cancel()

    async def leave(self):
        await self.runner.close()
        self.crash()


async def run_schedule(topics, arrivals, faults, log=MemoryLog):
    """Sends each group of (partition, value, timestamp) in turn, with faults between them, and waits until all is rated."""
    broker = topics.broker
    random = broker.random
    start = partial(Owner, topics, log=log)
    owners, gone = [], []
    for group in arrivals:
        for partition, value, timestamp in group:
            broker.append((topics.matches, partition), None, value, timestamp=timestamp)
        owners = owners or [start(partition) for partition in range(topics.shards)]
        for _ in range(faults):
            await asyncio.sleep(random.uniform(0, 0.8))
            gone.append(old := owners[partition := random.randrange(topics.shards)])
            broker.faults[fault := random.choice(["crash", "rebalance", "zombie"])] += 1
            old.in_group = False
            if fault == "crash":
                old.crash()
            elif fault == "rebalance":
                old.leaving = asyncio.create_task(old.leave())
            owners[partition] = start(partition)
    broker.fault_rate = 0
    async with asyncio.timeout(600):
        while not all(map(is_drained, owners)):
            await asyncio.sleep(0.5)
    for owner in owners + gone:
        owner.crash()


def is_drained(owner):
    if owner.runner.task.done():
        owner.runner.task.result()
    shard = owner.runner.shard
    if not shard or shard.job or shard.cursor.replaying:
        return False
    inputs = owner.topics.read_by(owner.runner.partition)
    stable_end = owner.topics.broker.stable_end
    return all(shard.cursor.positions.get(topic, {}).get(at) == stable_end((topic, at)) for topic, at in inputs)
