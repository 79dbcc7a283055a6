"""How fast the worker drains a backlog, beside other stream processors."""

import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from confluent_kafka import TopicPartition

from benchmarks.apps import PLAYERS, backlog, bytes_in, cpu_seconds, kafka, loaded
from benchmarks.common import report
from benchmarks.compare import report_turns
from benchmarks.other import other_command
from stream_rating.local.jars import jar_folder
from tests.support import COMMAND, ROOT, until

PEERS = Path(__file__).parent / "peers"


def drain_rate(app, matches, running=lambda: True) -> float:
    """From when a fifth of the output is committed until all is, so that starting up counts for nobody."""
    observer, partitions = app.cluster.consumer(), app.cluster.topics()[app.changes].partitions

    def committed():
        assert running(), "The process under test has ended."
        return sum(observer.get_watermark_offsets(TopicPartition(app.changes, each), 30)[1] for each in partitions)

    first = until(lambda: (count := committed()) > matches / 5 and (time.perf_counter(), count), 600)
    last = until(lambda: (count := committed()) >= matches and (time.perf_counter(), count), 600)
    observer.close()
    return (last[1] - first[1]) / (last[0] - first[0])


def ours(cluster, records, workers=1, command=COMMAND, source=False) -> tuple[float, float]:
    """Matches a second, and the workers' CPU microseconds for each."""
    with loaded(cluster, records, source=source) as app:
        flags = ("--source", app.source, "--transform", "benchmarks.apps:to_events") if source else ()
        running = [app.start(*flags, session=30, command=command) for _ in range(workers)]
        until(lambda: all(worker.metric("matches_total") for worker in running))
        began = sum(map(cpu_seconds, running)), sum(worker.metric("matches_total") for worker in running)
        rate = drain_rate(app, len(records))
        return rate, (sum(map(cpu_seconds, running)) - began[0]) / (len(records) - began[1]) * 1e6


def peer(cluster, records, command) -> float:
    with loaded(cluster, records) as app:
        options = {"cwd": cluster.folder, "env": os.environ | {"PYTHONPATH": str(ROOT)}, "stdout": subprocess.DEVNULL}
        with subprocess.Popen([*command, cluster.address, app.name], stderr=subprocess.DEVNULL, **options) as process:
            try:
                return drain_rate(app, len(records), lambda: process.poll() is None)
            finally:
                process.kill()


def throughput(rounds: int = 2) -> None:
    """Taking turns on a warm broker. The first fifth of each run, in which Java's compiler warms up, is not timed."""
    jars = jar_folder(PEERS / "streams/pom.xml")
    streams = ["java", "-XX:+UseParallelGC", "-Xms2g", "-cp", f"{jars}/*", PEERS / "streams/Elo.java"]
    with kafka() as cluster:
        duels, teams = backlog(1_000_000, rich=1), backlog(300_000, size=5, rich=1)
        ours(cluster, duels[:300_000])
        for name, records in (("duels", duels), ("5 v 5", teams)):
            runs = [(*ours(cluster, records), peer(cluster, records, streams)) for _ in range(rounds)]
            (rate, _, theirs), cpu = np.max(runs, axis=0), min(run[1] for run in runs)
            report(
                f"worker, {name}",
                f"{rate:,.0f}/s, {cpu:.1f} µs of CPU; Kafka Streams {theirs:,.0f}/s; {rate / theirs:.2f} times",
            )
            if records is duels:
                relayed = max(ours(cluster, duels[:500_000], source=True)[0] for _ in range(rounds))
                report("worker, duels through a transform", f"{relayed:,.0f}/s, {relayed / rate:.2f} times the duels")


def python_peers() -> None:
    with kafka() as cluster:
        records = backlog(500_000, rich=1)
        rate = max(ours(cluster, records)[0] for _ in range(2))
        for name, matches, command in (
            ("Quix Streams", 300_000, [os.environ.get("QUIX_PYTHON", sys.executable), "-m", "benchmarks.peers.quix"]),
            ("plain Faust", 30_000, [sys.executable, "-m", "benchmarks.peers.plain_faust"]),
        ):
            theirs = peer(cluster, records[:matches], command)
            report(name, f"{theirs:,.0f}/s; the worker is {rate / theirs:.2f} times that")


def broker_bytes() -> None:
    """On disk for one replica, before any compaction, over a backlog in which each player plays ten times."""
    with kafka() as cluster:
        for name, records in (("bare duel", backlog(500_000)), ("duel with meta", backlog(500_000, rich=1))):
            with loaded(cluster, records) as app:
                app.start(session=30)
                drain_rate(app, len(records))
                topics = {
                    "input": app.matches,
                    "changes": app.changes,
                    "theta": app.theta,
                    "phi": app.phi,
                    "journal": app.journal,
                }
                sizes = {part: round(bytes_in(cluster, topic) / len(records)) for part, topic in topics.items()}
                report(f"bytes of a {name}", f"{sum(sizes.values()) - sizes['input']} written: {sizes}")


def compare() -> None:
    """The worker's CPU time for a match, beside another install's."""

    def seconds(records, command) -> float:
        return ours(cluster, records, command=command)[1] / 1e6

    with kafka() as cluster:
        for name, records in (("1 v 1", backlog(300_000, rich=1)), ("5 v 5", backlog(100_000, size=5, rich=1))):
            report_turns(f"worker, {name}", *(partial(seconds, records, each) for each in (other_command(), COMMAND)))


def scaling() -> None:
    with kafka() as cluster:
        for pools in (10, 10, 10_000, 10, 10_000):  # the first warms the broker up
            rate, cpu = ours(cluster, backlog(500_000, PLAYERS, pools, rich=1))
            report(
                f"worker, {pools:,} pools",
                f"{1e6 / rate:.1f} µs a match, {cpu:.1f} of CPU",
            )
