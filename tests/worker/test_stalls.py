"""One partition stands still or has a slow clock, and the simulation checks how long the others' matches wait."""

import asyncio
import json
import random
from types import SimpleNamespace

import pytest

from stream_rating import TryAgain
from stream_rating.contract.settings import Models
from stream_rating.formats.transform import Transform
from stream_rating.worker.intake import ages
from stream_rating.worker.intake.waits import PATIENCE_S
from stream_rating.worker.kafka.topics import home_of
from tests.support import as_bytes
from tests.support.feeds import match
from tests.support.memory_log import MemoryBroker, simulated_loop
from tests.support.simulation import METRICS, Owner, is_drained, topics_with

START_S = 1_767_225_600
BAD = "app.matches", 0


async def delays_with(fault, seed):
    """Returns how long each match of the healthy partitions waited, and the stalls that were reported meanwhile."""
    rng = random.Random(seed)
    clock = asyncio.get_running_loop().time
    broker = MemoryBroker(rng, fault_rate=0)
    topics = topics_with(broker, rng.randint(1, 3), 4, Models(rule="elo"))
    is_stuck = False

    def transform(value):
        if is_stuck and b"stuck" in value:
            raise TryAgain("the account service is down")
        return [json.loads(value)]

    topics.transformed = topics.matches if fault == "transform" else None
    owners = [Owner(topics, shard, transform=Transform(transform)) for shard in range(topics.shards)]
    await asyncio.sleep(5)
    is_stuck = True
    if fault == "transaction":
        broker.held_at[BAD] = 0
    elif fault == "shard" and topics.shards > 1:
        owners[0].crash()
    slow_s = rng.choice([20, 3600]) if fault == "clock" else 0
    healthy = [at for at in range(1, 4) if fault != "shard" or at % topics.shards or topics.shards == 1]
    pools = [pool for pool in "abcd" if fault != "shard" or topics.shards == 1 or home_of(pool, topics.shards)]
    sent_at, delays, stalls = {}, {}, set()
    for number in range(100):
        stamp_s = START_S + clock()
        broker.append(
            BAD,
            None,
            as_bytes(match(number, rng.choice("abcd"), id=f"stuck{number}")),
            (),
            int(1000 * (stamp_s - slow_s)),
        )
        stamp_s -= 5 * (number % 40 == 2 and fault != "clock")  # which sets off a merge
        broker.append(
            (BAD[0], rng.choice(healthy)), None, as_bytes(match(number, rng.choice(pools))), (), int(1000 * stamp_s)
        )
        sent_at[f"m{number}"] = clock()
        await asyncio.sleep(1)
        for record in broker.all_of("app.changes")[::-1]:
            if (name := json.loads(record.value)["id"]) in sent_at:
                delays.setdefault(name, clock() - sent_at[name])
        stalls |= {(at, cause) for own in METRICS._stalls.values() for at, cause in own}
    is_stuck = False
    broker.held_at.clear()
    if fault == "shard":
        owners[0].crash()
        owners[0] = Owner(topics, 0)
    async with asyncio.timeout(60):
        while not all(map(is_drained, owners)):
            await asyncio.sleep(0.5)
    assert len(broker.all_of("app.changes")) == 200
    for owner in owners:
        owner.crash()
    return [delays.get(name, 100) for name in list(sent_at)[:90]], stalls


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["transaction", "transform", "clock", "shard"])
def test_the_others_go_on_within_the_bound(fault, monkeypatch):
    monkeypatch.setattr(ages, "time", SimpleNamespace(time=lambda: START_S + asyncio.get_running_loop().time()))
    for seed in range(6):
        with asyncio.Runner(loop_factory=simulated_loop) as runner:
            delays, stalls = runner.run(delays_with(fault, seed))
        assert max(delays) < (PATIENCE_S + 8 if fault in ("transform", "shard") else 8), f"seed {seed}"
        assert sum(delay >= 8 for delay in delays) <= PATIENCE_S, f"seed {seed}"  # there was one wait at most
        if fault in ("transaction", "transform"):
            assert (BAD, fault) in stalls
