"""What the tests of an app's life share: input that keeps arriving, and a verdict from `rate`."""

import itertools
import json
import random
import threading
import zlib
from collections import defaultdict

from tests.support import cli, jsonl, until
from tests.support.chaos import POOLS, last_ratings
from tests.support.cluster import by_pool
from tests.support.consumer import assert_one_record_for_each_key, copy_from
from tests.support.documented import run_documented
from tests.support.feeds import mixed


class Feed:
    """Each pool is on a partition of its own choosing, so most are forwarded. A third of the matches have no id."""

    def __init__(self, app, topic=None, partitions=4, undos=True):
        if topic is None:
            app.cluster.create(app.matches, partitions, retention_ms=-1)
        self.undos = undos
        self.app, self.topic, self.partitions = app, topic or app.matches, partitions
        self.values, self.sent, self.producer = mixed(9, POOLS, moderated=True), [], app.cluster.producer()

    def send(self, count):
        for pool, value in itertools.islice(self.values, count):
            if b'"undo"' in value and not self.undos:  # which name a `seq`, and so do not carry over a restore
                continue
            if len(self.sent) % 3 == 0 and b'"teams"' in value:
                value = value.replace(b'"id"', b'"other"')
            self.producer.produce(self.topic, value, partition=zlib.crc32(pool.encode()) % self.partitions)
            self.sent.append(value)
        self.producer.flush()

    def during(self, work):
        done = threading.Event()
        feeder = threading.Thread(target=lambda: [self.send(20) for _ in iter(lambda: done.wait(0.02), True)])
        feeder.start()
        try:
            return work()
        finally:
            done.set()
            feeder.join()


def documented(heading, app, new, **words):
    return run_documented("operations.md", heading, {"ladder": app, "ladder-2": new}, app.folder, **words)


def settings_file(app, **settings):
    path = app.folder / "settings.toml"
    path.write_text("".join(f"{name} = {json.dumps(value)}\n" for name, value in settings.items()))
    return "--config", path


def board_of(app):
    rows = json.loads(cli("export", *app.flags, "--format", "json").stdout)
    return {(row["pool"], row["player"]): (round(row["rating"], 3), row["hidden"]) for row in rows}


def _unnumbered(values):
    """An epoch's snapshot takes up some `seq`, which corrections refer to."""
    kept = ("type", "id", "time", "changes")
    records = (record for record in map(json.loads, values) if record["type"] != "snapshot")
    return [{name: record[name] for name in kept} for record in records]


def assert_goes_on(app, values, *flags, after=()):
    """Each pool's changes are the last of those that `rate` gives, and the ratings are all that it gives.

    A consumer that reads the apps which it comes `after` too has the same board.
    """
    changes = cli("rate", "-", "--events", "-", *flags, stdin=jsonl(values), status=None).stdout.splitlines()
    expected = {pool: _unnumbered(own) for pool, own in by_pool(changes).items()}

    def published():
        found = by_pool(each.value() for each in app.cluster.read(app.changes))
        found = {pool: _unnumbered(found[pool]) for pool in expected}
        return all(found[pool][-1:] == expected[pool][-1:] for pool in expected) and found

    same = all(found == expected[pool][-len(found) :] for pool, found in until(published).items())
    assert same
    board = board_of(app)
    assert {key: rating for key, (rating, _) in board.items()} == last_ratings(changes)
    partitions = defaultdict(list)
    for each in (*after, app):
        for record in app.cluster.read(each.changes):
            partitions[each.name, record.partition()].append(record.value())
    assert_one_record_for_each_key(itertools.chain(*partitions.values()))
    for seed in range(2):
        assert copy_from(list(partitions.values()), random.Random(seed)) == board
