"""Thousands of seeded schedules of crashes, lost answers, zombies and rebalances, each beside one plain run."""

import asyncio
import itertools
import json
import math
import random
from collections import Counter
from functools import cache

import pytest

from stream_rating.contract.settings import Models
from stream_rating.pipeline.core import Pipeline, Sent
from stream_rating.pipeline.encode import encode_outcome
from stream_rating.pool.registry import Registry
from stream_rating.store.schema import Damaged
from stream_rating.worker.intake import inbox
from tests.support import as_bytes
from tests.support.feeds import mixed
from tests.support.memory_log import MemoryBroker, MemoryLog, simulated_loop
from tests.support.simulation import run_schedule, topics_with

POOLS = ["a", "b", "d"]
MODELS = Models(id_window=12, void_reach=6, pools={"b": {"rule": "glicko"}, "a": {"ranks": {}, "provisional_games": 1}})


pytestmark = pytest.mark.usefixtures("small_steps")


@cache
def plain_run(feed):
    sent = list(itertools.islice(mixed(feed, POOLS, players=11, moderated=True), 36))
    sent.insert(24, ("a", as_bytes({"type": "season", "id": "s", "pool": "a", "carry": 0.5})))
    sent.insert(12, ("b", as_bytes({"type": "configure", "id": "c", "pool": "b", "settings": {"drift_per_game": 9}})))
    sent.insert(30, ("d", as_bytes({"type": "drop", "id": "d", "pool": "d"})))
    outcomes = []
    step = Pipeline(Registry(MODELS)).run([Sent(value, 1) for _, value in sent], outcomes.extend, math.inf)
    outcomes.sort(key=lambda each: each.pool)
    return sent, list(map(encode_outcome, outcomes)), Counter(refusal.reason for _, refusal in step.refusals)


def differs(runner, seed, log=MemoryLog):
    sent, changes, reasons = plain_run(seed % 50)
    broker = MemoryBroker(rng := random.Random(seed), fault_rate=0.05)
    partitions = {pool: rng.randrange(3) for pool in POOLS}  # so that some are forwarded
    records = [(partitions[pool], value, 1) for pool, value in sent]
    runner.run(run_schedule(topics_with(broker, 2, 3, MODELS), [records[:20], records[20:]], faults=1, log=log))
    published = [each.value for each in sorted(broker.all_of("app.changes"), key=lambda each: each.key)]
    refused = Counter(json.loads(each.value)["reason"] for each in broker.all_of("app.rejects"))
    return (published, refused) != (changes, reasons), broker.faults


@pytest.mark.parametrize("first", [0, *(pytest.param(n, marks=pytest.mark.long) for n in (500, 1000, 1500))])
def test_every_schedule_gives_the_plain_runs_output(first):
    faults = Counter()
    with asyncio.Runner(loop_factory=simulated_loop) as runner:
        for seed in range(first, first + 500):
            wrong, met = differs(runner, seed)
            assert not wrong, f"seed {seed}"
            faults += met
    assert min(faults[each] for each in ("crash", "rebalance", "zombie", "fenced", "lost commit", "lost answer")) > 50


@pytest.mark.parametrize("room", [2**26, 60_000], ids=["ample", "cramped"])
def test_a_backlog_spread_over_partitions_is_rated_in_time_order_through_faults(monkeypatch, room):
    monkeypatch.setattr(inbox, "ROUTED_BYTES", room)
    monkeypatch.setattr(inbox, "INPUT_BYTES", room // 10)
    values = [
        value for _, value in itertools.islice(mixed(1, POOLS, players=11), 400) if b"seed" not in value
    ]  # seeds go first
    Pipeline(Registry(MODELS)).run(map(Sent, values, itertools.count(1)), (outcomes := []).extend, math.inf)
    changes = [encode_outcome(each) for each in sorted(outcomes, key=lambda each: each.pool)]
    with asyncio.Runner(loop_factory=simulated_loop) as runner:
        for seed in range(30):
            rng = random.Random(seed)
            broker = MemoryBroker(rng, fault_rate=0.02)
            topics = topics_with(broker, rng.randint(1, 4), 6, MODELS)
            runner.run(
                run_schedule(topics, [[(rng.randrange(6), value, n) for n, value in enumerate(values, 1)]], faults=4)
            )
            same = [each.value for each in sorted(broker.all_of("app.changes"), key=lambda each: each.key)] == changes
            assert same, f"seed {seed}"


class Unfenced(MemoryLog):
    async def commit(self, writes, noted=None):
        self._writer.check_not_fenced = lambda: None
        await super().commit(writes, noted)


class OutputApart(MemoryLog):
    async def commit(self, writes, noted=None):
        await super().commit({to: writes.pop(to) for to in list(writes) if to[0] == "app.changes"})
        await super().commit(writes, noted)


def test_the_schedules_find_output_that_is_committed_apart_from_the_state():
    with asyncio.Runner(loop_factory=simulated_loop) as runner:
        assert any(differs(runner, seed, OutputApart)[0] for seed in range(100))


def test_the_schedules_find_a_log_that_does_not_fence():
    def goes_wrong(seed):
        with asyncio.Runner(loop_factory=simulated_loop) as runner:
            try:
                return differs(runner, seed, Unfenced)[0]
            except Damaged:  # two owners' commits were mixed
                return True

    assert any(map(goes_wrong, range(100)))
