"""Seeded schedules of following and promoting, with workers and commands killed at any step and old workers woken."""

import asyncio
import itertools
import json
import math
import random
from collections import Counter
from contextlib import suppress
from functools import cache, partial

import pytest

from stream_rating.contract.errors import RatingError
from stream_rating.contract.settings import GivenModels, Models
from stream_rating.pipeline.core import Pipeline, Sent
from stream_rating.pipeline.encode import encode_outcome
from stream_rating.pool.registry import Registry
from stream_rating.store import journal
from stream_rating.worker.lifecycle import promote
from stream_rating.worker.lifecycle.joining import agree
from stream_rating.worker.lifecycle.setup import Live, Retired
from stream_rating.worker.lifecycle.setup_writer import retried
from tests.support import as_bytes
from tests.support.consumer import assert_one_record_for_each_key, copy_from
from tests.support.feeds import mixed
from tests.support.memory_log import MemoryBroker, simulated_loop
from tests.support.simulation import Owner, is_drained

POOLS = ["a", "b", "d"]
SMALL = {"id_window": 12, "void_reach": 6}
pytestmark = pytest.mark.usefixtures("small_steps")


@cache
def sent_by(feed):
    sent = list(itertools.islice(mixed(feed, POOLS, players=11, moderated=True), 30))
    sent.insert(18, ("a", as_bytes({"type": "season", "id": "s", "pool": "a", "carry": 0.5})))
    return sent


@cache
def plain_run(feed, **settings):
    registry = Registry(Models(**SMALL, **settings))
    Pipeline(registry).run([Sent(value, 1) for _, value in sent_by(feed)], (outcomes := []).extend, math.inf)
    board = {}
    for pool in registry.pools.values():
        for player, slot in pool.slots.items():
            row = registry.state.players[slot]
            board[pool.name, player] = round(float(row["rating"][0]), 3), bool(row["hidden"])
    return [encode_outcome(each) for each in sorted(outcomes, key=lambda each: each.pool)], board


class App:
    """Each shard has a worker of its own, with its own view of the setup."""

    def __init__(self, broker, name, shards, settings, follow=None):
        self.broker = broker
        self.name = name
        self.shards = shards
        self.given = GivenModels(settings, False)
        self.view = partial(broker.topics_of, name, partitions=shards, follow=follow)
        self.owners = {}
        self.gone = []
        self.tasks = [asyncio.create_task(self._start(shard)) for shard in range(shards)]

    async def _start(self, shard):
        topics = self.view()
        await topics.prepare_settings()
        await retried(partial(agree, topics, self.given))
        self.owners[shard] = Owner(topics, shard)
        while True:
            await asyncio.sleep(5)
            await topics.refresh_setup()

    def strike(self):
        shard = self.broker.random.randrange(self.shards)
        if owner := self.owners.pop(shard, None):
            self.gone.append(owner)
            self.broker.faults[fault := self.broker.random.choice(["crash", "zombie"])] += 1
            owner.in_group = False
            if fault == "crash":
                owner.crash()
        if self.tasks[shard].done():
            self.tasks[shard].result()
        self.tasks[shard].cancel()
        self.tasks[shard] = asyncio.create_task(self._start(shard))

    async def joined(self):
        while len(self.owners) < self.shards:
            for task in self.tasks:
                if task.done():
                    task.result()
            await asyncio.sleep(0.3)

    async def life(self):
        await (topics := self.view()).refresh_setup()
        return topics.setup.life

    def end(self):
        for owner in [*self.owners.values(), *self.gone]:
            owner.crash()
        for task in self.tasks:
            task.cancel()


async def promoting(app):
    """The command is killed at a random moment, and run again."""
    seconds = 1
    while True:
        try:
            await asyncio.wait_for(promote.promote(app.view(), lambda _: None), app.broker.random.uniform(0, seconds))
        except TimeoutError:
            app.broker.faults["command killed"] += 1
            seconds *= 1.5
        except RatingError as error:
            if "in place of" in str(error) or "is retired" in str(error):
                app.broker.faults["promotion refused"] += 1
                return
            raise
        else:
            return


async def feed(broker, sent):
    partitions = {pool: broker.random.randrange(3) for pool in POOLS}  # so that some are forwarded
    for pool, value in sent:
        broker.append(("old.matches", partitions[pool]), None, value)
        await asyncio.sleep(broker.random.expovariate(1.5))


async def schedule(seed, broker):
    rng = broker.random
    broker.partitions["old.matches"] = 3
    old = App(broker, "old", 2, SMALL)
    await old.joined()
    feeder = asyncio.create_task(feed(broker, sent_by(seed % 20)))
    while not all(broker.records["old.journal", shard] for shard in range(2)):
        await asyncio.sleep(1)
    changes = {name: rng.choice([{}, {"drift_per_game": 9}]) for name in ["new", "rival"][: rng.choice([1, 1, 2])]}
    followers = [App(broker, name, rng.randint(1, 3), own, follow="old") for name, own in changes.items()]
    rng.choice(followers).strike()
    await asyncio.gather(*(app.joined() for app in followers))
    promotions = asyncio.gather(*map(promoting, followers))
    for _ in range(3):
        await asyncio.sleep(rng.uniform(0, 5))
        rng.choice([old, *followers]).strike()
    await asyncio.gather(feeder, promotions)
    broker.fault_rate = 0
    (winner,) = [app for app in followers if await app.life() == Live()]
    assert await old.life() == Retired(winner.name)
    for owner in old.gone:
        owner.in_group = True  # a frozen worker wakes
    await winner.joined()
    while not all(map(is_drained, winner.owners.values())):
        await asyncio.sleep(0.5)
    await asyncio.sleep(3)
    for owner in winner.owners.values():  # or the old app rated on, and could have used a `seq` for another match
        for shard, (_, replayed) in (owner.runner.shard.cursor.replayed if owner.runner.shard else {}).items():
            assert journal.span_of(broker.records["old.journal", shard][-1].value).stop == replayed
    for app in (old, *followers):
        app.end()
    return winner, changes[winner.name]


def check(runner, seed):
    broker = MemoryBroker(random.Random(seed), fault_rate=0.02)
    winner, changed = runner.run(asyncio.wait_for(schedule(seed, broker), 1500))
    published = [each.value for each in sorted(broker.all_of(f"{winner.name}.changes"), key=lambda each: each.key)]
    epoch = json.loads(published[0])["epoch"]
    assert (epoch > 1) == bool(changed)
    expected, board = plain_run(seed % 20, epoch=epoch, **changed)
    same = published == expected
    assert same
    assert_one_record_for_each_key(
        each.value for app in ("old", "new", "rival") for each in broker.all_of(f"{app}.changes")
    )
    read = [(f"{app}.changes", shard) for app in ("old", winner.name) for shard in range(3)]
    assert copy_from([[each.value for each in broker.records[at]] for at in read], broker.random) == board
    return broker.faults


@pytest.mark.slow
@pytest.mark.parametrize("seeds", [range(60), pytest.param(range(60, 2000), marks=pytest.mark.long)], ids=str)
def test_each_match_counts_once_and_a_consumers_copy_is_the_board(seeds):
    faults = Counter()
    with asyncio.Runner(loop_factory=simulated_loop) as runner:
        for seed in seeds:
            try:
                faults += check(runner, seed)
            except Exception as error:
                error.add_note(f"seed {seed}")
                raise
    assert min(faults[each] for each in ("crash", "zombie", "fenced", "command killed", "promotion refused")) > 5


def test_the_schedules_find_a_promotion_that_does_not_fence(monkeypatch):
    monkeypatch.setattr(promote, "_fence", lambda *_: asyncio.sleep(0))

    def goes_wrong(seed):
        with asyncio.Runner(loop_factory=simulated_loop) as runner, suppress(AssertionError, RatingError):
            check(runner, seed)
            return False
        return True

    assert any(map(goes_wrong, range(20)))
