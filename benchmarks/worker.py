"""How fast the worker drains a backlog, beside other stream processors."""

import os
import subprocess
import sys
import time
from pathlib import Path

from confluent_kafka import TopicPartition

from benchmarks.apps import PLAYERS, SHARDS, backlog, cpu_seconds, kafka, loaded
from benchmarks.common import report
from stream_rating.local.jars import jar_folder
from tests.support import COMMAND, ROOT, until
from tests.support.release import released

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


def ours(cluster, records, workers=1, command=COMMAND) -> tuple[float, float]:
    """Matches a second, and the workers' CPU microseconds for each."""
    with loaded(cluster, records) as app:
        running = [app.start(session=30, command=command) for _ in range(workers)]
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


def beside_the_release() -> None:
    """Taking turns, after a run of each has warmed the broker up."""
    with kafka() as cluster:
        for name, records in (
            ("warm-up", backlog(300_000)),
            ("1 v 1", backlog(600_000)),
            ("5 v 5", backlog(150_000, size=5)),
        ):
            (old, old_cpu), (new, cpu) = (ours(cluster, records, command=command) for command in (released(), COMMAND))
            report(
                f"worker, {name}",
                f"{new:,.0f}/s, {new / old:.2f} times the release; CPU {cpu:.1f} µs, and its {old_cpu:.1f}",
            )


def scaling() -> None:
    with kafka() as cluster:
        shapes = [(500_000, PLAYERS, pools) for pools in (SHARDS, SHARDS, 10, 100, 1000, 10_000)]
        for matches, players, pools in [*shapes, (5_000_000, PLAYERS, SHARDS), (5_000_000, 10 * PLAYERS, SHARDS)]:
            rate, cpu = ours(cluster, backlog.__wrapped__(matches, players, pools))
            report(
                f"worker, {matches:,} matches, {players:,} players, {pools:,} pools",
                f"{1e6 / rate:.1f} µs a match, {cpu:.1f} of CPU",
            )
