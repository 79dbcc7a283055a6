"""A real Kafka, and apps on it with a backlog. The broker shares the machine."""

import os
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import orjson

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
def loaded(cluster, records, partitions=SHARDS, source=False):
    """An app with a backlog: in its own input and keyed by pool, or in the topic `NAME.source` and keyed by match."""
    with App(cluster, cluster.folder, quiet=True) as app:
        app.source = f"{app.name}.source"
        for topic in (app.matches, app.changes, *[app.source] * source):
            cluster.create(topic, partitions, max_message_bytes=2**21)
        producer = cluster.producer(linger_ms=50, queue_buffering_max_messages=0)
        for number, (pool, value) in enumerate(records):
            producer.produce(*((app.source, value, str(number)) if source else (app.matches, value, pool)))
        assert producer.flush(120) == 0
        yield app
    for topic in [topic for topic in cluster.topics() if app.name in topic]:
        cluster.delete(topic)


@cache
def backlog(matches, players=PLAYERS, pools=SHARDS, size=1, rich=0):
    records = as_records(line_ups(matches, players // pools, size), pools, rich=rich)
    if pools != SHARDS:
        return list(records)
    names = {f"pool-{n}": name for n, name in enumerate(BALANCED)}  # one to each shard
    return [(names[pool], value.replace(pool.encode(), names[pool].encode())) for pool, value in records]


def cpu_seconds(process) -> float:
    """Of all its threads, so far."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def bytes_in(cluster, topic) -> int:
    return sum(file.stat().st_size for file in cluster.folder.glob(f"*/data/{topic}-*/*.log"))


def to_events(record: bytes) -> list[dict]:
    """A transform that does what one must: it parses a record, and picks out its fields."""
    game = orjson.loads(record)
    return [{name: game[name] for name in ("id", "pool", "time", "winner", "loser", "meta")}]
