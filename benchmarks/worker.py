"""How fast the worker drains a backlog, beside other stream processors."""

import asyncio
import os
import subprocess
import sys
import time
from pathlib import Path

from aiokafka import TopicPartition as Partition
from confluent_kafka import TopicPartition

from benchmarks.apps import PLAYERS, SHARDS, backlog, cpu_seconds, kafka, loaded
from benchmarks.common import best_rate, report
from stream_rating.local.jars import jar_folder
from stream_rating.worker.kafka.clients import Reader, Writer
from tests.support import ROOT, until

PEERS = Path(__file__).parent / "peers"


def drain_rate(app, matches) -> float:
    """From when a fifth of the output is committed until all is, so that starting up counts for nobody."""
    observer, partitions = app.cluster.consumer(), app.cluster.topics()[app.changes].partitions

    def committed():
        return sum(observer.get_watermark_offsets(TopicPartition(app.changes, each), 30)[1] for each in partitions)

    first = until(lambda: (count := committed()) > matches / 5 and (time.perf_counter(), count), 600)
    last = until(lambda: (count := committed()) >= matches and (time.perf_counter(), count), 600)
    observer.close()
    return (last[1] - first[1]) / (last[0] - first[0])


def ours(cluster, records, workers=1) -> tuple[float, float]:
    """Matches a second, and the workers' CPU microseconds for each."""
    with loaded(cluster, records) as app:
        running = [app.start(session=30) for _ in range(workers)]
        until(lambda: all(worker.metric("matches_total") for worker in running))
        began = sum(map(cpu_seconds, running)), sum(worker.metric("matches_total") for worker in running)
        rate = drain_rate(app, len(records))
        return rate, (sum(map(cpu_seconds, running)) - began[0]) / (len(records) - began[1]) * 1e6


def peer(cluster, records, command) -> float:
    with loaded(cluster, records) as app:
        options = {"cwd": cluster.folder, "env": os.environ | {"PYTHONPATH": str(ROOT)}, "stdout": subprocess.DEVNULL}
        with subprocess.Popen([*command, cluster.address, app.name], stderr=subprocess.DEVNULL, **options) as process:
            try:
                return drain_rate(app, len(records))
            finally:
                process.kill()


def throughput() -> None:
    with kafka() as cluster:
        records = backlog(1_000_000)
        ours(cluster, records[:300_000])  # warms the broker up
        rate, cpu = ours(cluster, records)
        report("worker, 1 v 1", f"{rate:,.0f}/s, {cpu:.1f} µs of CPU a match")
        peers = {
            "Kafka Streams": (
                1_000_000,
                ["java", "-cp", f"{jar_folder(PEERS / 'streams/pom.xml')}/*", PEERS / "streams/Elo.java"],
            ),
            "Quix Streams": (200_000, [os.environ.get("QUIX_PYTHON", sys.executable), "-m", "benchmarks.peers.quix"]),
            "plain Faust": (15_000, [sys.executable, "-m", "benchmarks.peers.plain_faust"]),
        }
        for name, (matches, command) in peers.items():
            theirs = peer(cluster, records[:matches], command)
            report(name, f"{theirs:,.0f}/s; the worker is {rate / theirs:.2f} times that")
        report("worker, 5 v 5", f"{ours(cluster, backlog(150_000, size=5))[0]:,.0f}/s")
        report("two workers' CPU a match, over one's", f"{ours(cluster, records, 2)[1] / cpu:.2f}")


def floor() -> None:
    """Kafka's client alone: it reads a backlog, and commits as many records of the same sizes, with nothing rated."""

    async def copy(app, partition):
        options, at = {"bootstrap_servers": app.cluster.address}, Partition(app.matches, partition)
        reader, writer = (
            Reader(options),
            Writer(options, dict.fromkeys((app.changes, app.theta, app.phi), 2**20), f"{app.name}-{partition}"),
        )
        await reader.open(), await writer.open()
        reader.assign([at])
        reader.seek(at, 0)
        end = (await reader.end_offsets([at]))[at]
        while await reader.position(at) < end:
            count = len((await reader.getmany(timeout_ms=1000)).get(at, []))
            sizes = {app.changes: (490, 1), app.theta: (150, 2), app.phi: (176, 2)}
            await writer.commit(
                {(to, partition): [(b"12345", bytes(size))] * (count * each) for to, (size, each) in sizes.items()},
                {},
                "",
            )
        await reader.discard(), await writer.discard()

    async def copy_all(app):
        await asyncio.gather(*(copy(app, partition) for partition in range(SHARDS)))

    with kafka() as cluster:
        for _ in range(2):  # the first warms the broker up
            with loaded(cluster, backlog(400_000)) as app:
                for topic in (app.theta, app.phi):
                    cluster.create(topic, SHARDS, cleanup_policy="compact")
                rate = best_rate(400_000, lambda app=app: asyncio.run(copy_all(app)), 1)
        report("Kafka's client alone", f"{rate:,.0f}/s")


def scaling() -> None:
    with kafka() as cluster:
        shapes = [(500_000, PLAYERS, pools) for pools in (SHARDS, SHARDS, 10, 100, 1000, 10_000)]
        for matches, players, pools in [*shapes, (5_000_000, PLAYERS, SHARDS), (5_000_000, 10 * PLAYERS, SHARDS)]:
            rate, cpu = ours(cluster, backlog.__wrapped__(matches, players, pools))
            report(
                f"worker, {matches:,} matches, {players:,} players, {pools:,} pools",
                f"{1e6 / rate:.1f} µs a match, {cpu:.1f} of CPU",
            )
