"""The kill test: continuous input, two workers, one fault after another, and a verdict from `rate`."""

import json
import random
import signal
import threading
import time
import zlib
from itertools import zip_longest

from tests.support import cli, jsonl, until
from tests.support.cluster import by_pool, share_out
from tests.support.feeds import mixed

SHARDS = 4
POOLS = [f"pool-{n}" for n in range(8)]


def assert_equals_rate(app, values, *flags):
    """Pool by pool the changes are the bytes of `rate`, and the refusals agree but for `source`."""
    rejects = app.folder / "rejects.jsonl"
    expected = cli("rate", "-", "--events", "-", "--rejects", rejects, *flags, stdin=jsonl(values), status=None)
    changes, refusals = expected.stdout.splitlines(), rejects.read_bytes().splitlines()
    assert changes
    published = by_pool(app.wait_for(app.changes, len(changes), 180))
    for pool, wanted in by_pool(changes).items():
        # Only the first pair, or pytest would spend minutes on a diff.
        unlike = next((pair for pair in zip_longest(published.pop(pool), wanted) if pair[0] != pair[1]), None)
        assert not unlike, f"the changes of {pool} differ: {unlike}"
    assert not published
    if refusals:
        assert _unsourced(app.wait_for(app.rejects, len(refusals))) == _unsourced(refusals)
    return changes


def last_ratings(changes):
    ratings = {}
    for outcome in map(json.loads, changes):
        ratings.pop((outcome["pool"], outcome.get("player")), None)
        ratings |= {(outcome["pool"], change["player"]): change["after"] for change in outcome["changes"]}
    return ratings


def listed_ratings(app):
    latest = {tuple(json.loads(each.key()).values()): each.value() for each in app.cluster.read(app.ratings)}
    return {key: json.loads(value)["rating"] for key, value in latest.items() if value}


def _unsourced(refusals):
    return sorted(json.dumps(json.loads(each) | {"source": None}) for each in refusals)


class Chaos:
    def __init__(self, app, seed, *flags, topic=None, partitions=SHARDS):
        self.app, self.cluster, self.seed, self.random = app, app.cluster, seed, random.Random(seed)
        self.flags, self.topic, self.partitions = (
            ("--partitions", SHARDS, "--ratings-topic", *flags),
            topic or app.matches,
            partitions,
        )
        self.sent, self.failures, self.done = [], [], threading.Event()

    def run(self, faults):
        self.workers = [self.app.start(*self.flags) for _ in range(2)]
        share_out(*self.workers, shards=SHARDS)
        for changelog in (self.app.theta, self.app.phi):
            self.cluster.alter(changelog, segment_ms=1000, min_cleanable_dirty_ratio=0.01)
        feeder = threading.Thread(target=self._feed)
        feeder.start()
        try:
            for fault in faults:
                time.sleep(self.random.uniform(0.2, 1.5))  # the moment of each fault is random
                self.random.shuffle(self.workers)
                getattr(self, fault)()
                share_out(*self.workers, shards=SHARDS)
        finally:
            self.done.set()
            feeder.join()
        assert not self.failures
        changes = assert_equals_rate(self.app, self.sent)
        assert {json.loads(each)["type"] for each in changes} == {"match", "seed", "adjust", "void", "season", "forget"}
        until(lambda: listed_ratings(self.app) == last_ratings(changes), 30)
        return changes

    def _feed(self):
        producer = self.cluster.producer(message_timeout_ms=0)
        # Its dates must stay in the past, since a `forget` goes by its record's timestamp if that is earlier.
        for pool, value in mixed(self.seed, POOLS, step_s=30):
            # Half of the pools are keyed to their home, and half sit on some other partition.
            where = {"key": pool} if pool in POOLS[:4] else {"partition": zlib.crc32(pool.encode()) % self.partitions}
            producer.produce(
                self.topic, value, on_delivery=lambda error, _: error and self.failures.append(error), **where
            )
            self.sent.append(value)
            producer.poll(0)
            if len(self.sent) % 5 == 0 and self.done.wait(0.02):
                break
        if producer.flush(120):
            self.failures.append("not all delivered")

    def _replace(self):
        self.workers[0] = self.app.start(*self.flags)

    def sigkill(self):
        self.workers[0].kill()
        self._replace()

    def sigterm(self):
        self.workers[0].stop()
        self._replace()

    def freeze(self):
        self.workers[0].process.send_signal(signal.SIGSTOP)
        share_out(self.workers[1], shards=SHARDS)
        self.workers[0].process.send_signal(signal.SIGCONT)

    def _leader(self):
        leader = until(
            lambda: max(0, self.cluster.topics()[self.app.theta].partitions[self.random.randrange(SHARDS)].leader)
        )
        return self.cluster.brokers[leader - 1]

    def _rating_goes_on(self):
        before = self.workers[1].metric("matches_total")
        until(lambda: self.workers[1].metric("matches_total") > before + 100, 120)

    def broker_restart(self):
        (broker := self._leader()).kill()
        if len(self.cluster.brokers) > 1:
            self._rating_goes_on()
        broker.start()
        self._rating_goes_on()

    def outage_in_rebalance(self):
        broker, survivor = self._leader(), self.workers[1]
        self.workers[0].kill()
        until(lambda: survivor.metric("shards_assigned") == SHARDS)  # it is now restoring
        broker.kill()
        time.sleep(8)  # past the session and the request timeouts
        broker.start()
        self._rating_goes_on()
        self._replace()

    def restore_from_compacted(self):
        def compacted():
            cursors = [each.offset() for each in self.cluster.read(self.app.phi) if each.key() == b"C"]
            return min(cursors) > 10  # the first commits' rows are gone

        until(compacted)
        for worker in self.workers:
            worker.kill()
        self.workers = [self.app.start(*self.flags) for _ in range(2)]


EVERY_FAULT = (
    "sigkill",
    "sigterm",
    "freeze",
    "broker_restart",
    "outage_in_rebalance",
    "restore_from_compacted",
    "sigkill",
)
