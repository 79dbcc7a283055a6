"""Backlogs in time order."""

import itertools
import random
import signal
import time

import pytest

from stream_rating.worker.kafka.topics import home_of
from tests.support import as_bytes, until
from tests.support.chaos import POOLS, assert_equals_rate
from tests.support.cluster import share_out
from tests.support.feeds import match, mixed


def spread(app, topic, values, start=0):
    """At random over six partitions, with rising timestamps. Control events go to the app's own input."""
    producer, rng = app.cluster.producer(), random.Random(start)
    for number, value in enumerate(values, start):
        where = (app.matches, 0) if b'"type"' in value else (topic, rng.randrange(6))
        producer.produce(where[0], value, partition=where[1], timestamp=1_767_225_600_000 + 600_000 * number)
        producer.poll(0)
    assert producer.flush(60) == 0


@pytest.mark.parametrize("workers", [pytest.param(1, marks=pytest.mark.long), 2])
def test_a_backlog_over_six_partitions_gives_what_rate_gives(app, workers):
    app.cluster.create(source := f"games-{app.name}", 6, retention_ms=-1)
    app.cluster.create(app.matches, 4, retention_ms=-1)
    values = [value for _, value in itertools.islice(mixed(8, POOLS[:5]), 36_000)]
    values = [b"no event" if b"seed" in value else value for value in values]  # a seed has no place in time
    spread(app, source, values[:30_000])
    started = [app.start("--source", source) for _ in range(workers)]
    assert_equals_rate(app, values[:30_000])
    for worker in started:
        worker.kill()
    spread(app, source, values[30_000:], 30_000)  # in an outage
    for _ in range(workers):
        app.start("--source", source)
    assert_equals_rate(app, values)


def test_a_dead_worker_holds_up_no_live_match_and_late_ones_are_counted(app):
    alive, dead = (app.start("--partitions", 2, session=60) for _ in range(2))
    share_out(alive, dead, shards=2)
    shard = int(until(lambda: [each.labels["partition"] for each in alive.samples() if "partition" in each.labels])[0])
    pool = next(name for name in POOLS if home_of(name, 2) == shard)
    app.send([match(0, pool, time="2026-01-01")], partition=shard)
    app.outcomes(1)
    dead.process.send_signal(signal.SIGSTOP)
    app.send([match(1, pool)], partition=1 - shard)
    days = [2, 3, 4, 25, 5, 6, 7, 8, 9, 26]
    app.send([as_bytes(match(10 + day, pool, time=f"2026-01-{day:02}")) for day in days], partition=shard)
    began = time.monotonic()
    app.outcomes(11)
    assert time.monotonic() - began < 60  # the session, so it was not the take-over that released them
    until(lambda: alive.metric("late_events_total") == 5)
