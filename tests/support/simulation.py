"""The real runners and the real agent on a log in memory, under a seeded schedule of crashes and rebalances."""

import asyncio
from collections import defaultdict
from functools import partial

from stream_rating.config import Deployment
from stream_rating.contract.settings import stored_models
from stream_rating.worker.app import rate_matches
from stream_rating.worker.kafka.topics import Topics
from stream_rating.worker.metrics import Metrics
from stream_rating.worker.runner import ShardRunner, WorkerContext
from stream_rating.worker.setup import Setup
from tests.support.memory_log import MemoryLog

METRICS = Metrics(0)


def topics_with(shards, inputs, models):
    topics = Topics(Deployment(app_id="app"), None, None, {})
    topics.setup = Setup(stored_models(models))
    topics.shards, topics.limits = shards, defaultdict(lambda: 2**21)
    topics.counts = {topics.matches: inputs, topics.routed: shards}
    return topics


class Owner:
    """One shard on one worker: a runner, and an agent to serve it."""

    def __init__(self, broker, partition, log=MemoryLog):
        self.in_group, queue = True, asyncio.Queue()

        async def batches():
            while True:
                yield await queue.get()

        async def confirmed():
            while not self.in_group:
                await asyncio.sleep(1)

        context = WorkerContext(
            broker.topics, METRICS, None, partial(log, broker), confirmed, lambda _, batch: queue.put(batch)
        )
        self.agent = asyncio.create_task(rate_matches(batches(), broker.topics, METRICS))
        self.runner = ShardRunner(partition, context)

    def crash(self):
        for task in (self.agent, self.runner.task):
            if task.done() and not task.cancelled():
                task.result()
            task.cancel()

    async def leave(self):
        await self.runner.close()
        self.crash()


async def run_schedule(broker, arrivals, faults, log=MemoryLog):
    """Sends each group of (partition, value, timestamp) in turn, with faults between them, and waits until all is rated."""
    random, topics, start = broker.random, broker.topics, partial(Owner, broker, log=log)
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
        while not all(_is_drained(broker, owner) for owner in owners):
            await asyncio.sleep(0.5)
    for owner in owners + gone:
        owner.crash()


def _is_drained(broker, owner):
    if owner.runner.task.done():
        owner.runner.task.result()
    shard, inputs = owner.runner.shard, broker.topics.read_by(owner.runner.partition)
    return (
        shard and not shard.job and all(shard.cursor.positions[t][at] == len(broker.records[t, at]) for t, at in inputs)
    )
