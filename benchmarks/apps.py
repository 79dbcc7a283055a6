"""A real Kafka, and apps on it with a backlog. The broker shares the machine."""

import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from benchmarks.common import as_records, line_ups
from stream_rating.worker.kafka.topics import home_of
from tests.support.cluster import App, Cluster

PLAYERS, SHARDS = 100_000, 4
BALANCED = [next(name for n in range(99) if home_of(name := f"pool-{n}", SHARDS) == shard) for shard in range(SHARDS)]


@contextmanager
def kafka():
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), tuned=True) as cluster:
        cluster.folder = Path(folder)
        yield cluster


@contextmanager
def loaded(cluster, records, partitions=SHARDS):
    """An app with a backlog."""
    with App(cluster, cluster.folder, quiet=True) as app:
        for topic in (app.matches, app.changes):
            cluster.create(topic, partitions, max_message_bytes=2**21)
        producer = cluster.producer(linger_ms=50, queue_buffering_max_messages=0)
        for pool, value in records:
            producer.produce(app.matches, value, pool)
        assert producer.flush(120) == 0
        yield app
    for topic in [topic for topic in cluster.topics() if app.name in topic]:
        cluster.delete(topic)


@cache
def backlog(matches, players=PLAYERS, pools=SHARDS, size=1):
    records = as_records(line_ups(matches, players // pools, size), pools)
    if pools != SHARDS:
        return list(records)
    names = {f"pool-{n}": name for n, name in enumerate(BALANCED)}  # one to each shard
    return [(names[pool], value.replace(pool.encode(), names[pool].encode())) for pool, value in records]


def cpu_seconds(worker) -> float:
    return worker.metric("process_cpu_seconds_total")
