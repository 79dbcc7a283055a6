"""How fast the worker drains a backlog, beside other stream processors."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from confluent_kafka import KafkaException, TopicPartition

from benchmarks.apps import PLAYERS, backlog, bytes_in, cpu_seconds, kafka, loaded
from benchmarks.common import report
from benchmarks.other import commands, other_command
from benchmarks.turns import in_turns, spread
from stream_rating.local.jars import jar_folder
from tests.support import COMMAND, ROOT

PEERS = Path(__file__).parent / "peers"


def drain(app, matches, process) -> tuple[float, float]:
    """Matches a second, and the process's CPU microseconds for each.

    Both are measured from when two fifths of the output is written, so that neither starting up nor Java's compiler counts.
    """
    observer, partitions = app.cluster.consumer(), app.cluster.topics()[app.changes].partitions

    def on_reaching(count):
        while process.poll() is None:
            with suppress(KafkaException):  # while a new topic has no leader
                ends = [observer.get_watermark_offsets(TopicPartition(app.changes, at), 30)[1] for at in partitions]
                if sum(ends) >= count:
                    return np.array([sum(ends), time.perf_counter(), cpu_seconds(process)])
            time.sleep(0.05)
        raise RuntimeError("The process under test has ended.")

    first = on_reaching(0.4 * matches)
    written, seconds, cpu = on_reaching(matches) - first
    observer.close()
    return written / seconds, cpu / written * 1e6


def ours(cluster, records, command=COMMAND, source=False) -> tuple[float, float]:
    with loaded(cluster, records, source=source) as app:
        flags = ("--source", app.source, "--transform", "benchmarks.apps:to_events") if source else ()
        return drain(app, len(records), app.start(*flags, session=30, command=command).process)


def peer(cluster, records, command) -> tuple[float, float]:
    with loaded(cluster, records) as app:
        options = {"cwd": cluster.folder, "env": os.environ | {"PYTHONPATH": str(ROOT)}, "stdout": subprocess.DEVNULL}
        with subprocess.Popen([*command, cluster.address, app.name], stderr=subprocess.DEVNULL, **options) as process:
            try:
                return drain(app, len(records), process)
            finally:
                process.kill()


def report_beside(name: str, own, other) -> None:
    """Each function drains a backlog."""
    (rates, cpus), (other_rates, other_cpus) = (runs.T for runs in in_turns(own, other))
    report(f"{name}, matches a second", f"{spread(rates, ',.0f')} and {spread(other_rates, ',.0f')}")
    report(f"{name}, µs of CPU", f"{spread(cpus, '.1f')} and {spread(other_cpus, '.1f')}")
    report(f"{name}, ratios", f"{spread(rates / other_rates)} times as fast, on {spread(cpus / other_cpus)} of the CPU")


@contextmanager
def warm_kafka():
    with kafka() as cluster:
        ours(cluster, backlog(500_000, rich=1))
        yield cluster


def backlogs() -> dict[str, list]:
    return {"duels": backlog(1_000_000, rich=1), "5 v 5": backlog(400_000, size=5, rich=1)}


def throughput() -> None:
    jars = jar_folder(PEERS / "streams/pom.xml")
    streams = ["java", "-XX:+UseParallelGC", "-Xms2g", "-cp", f"{jars}/*", PEERS / "streams/Elo.java"]
    with warm_kafka() as cluster:
        for name, records in backlogs().items():
            sides = partial(ours, cluster, records), partial(peer, cluster, records, streams)
            report_beside(f"{name}, the worker and Kafka Streams", *sides)


def compare() -> None:
    with warm_kafka() as cluster:
        for name, records in backlogs().items():
            sides = (partial(ours, cluster, records, each) for each in (COMMAND, other_command()))
            report_beside(f"{name}, the worker and the other install", *sides)


def transform() -> None:
    with warm_kafka() as cluster:
        duels = partial(ours, cluster, backlog(500_000, rich=1))
        report_beside("duels with a transform and without", partial(duels, source=True), duels)


def python_peers() -> None:
    with warm_kafka() as cluster:
        records = backlog(500_000, rich=1)
        for name, matches, command in (
            ("Quix Streams", 200_000, [os.environ.get("QUIX_PYTHON", sys.executable), "-m", "benchmarks.peers.quix"]),
            ("plain Faust", 20_000, [sys.executable, "-m", "benchmarks.peers.plain_faust"]),
        ):
            sides = partial(ours, cluster, records), partial(peer, cluster, records[:matches], command)
            report_beside(f"duels, the worker and {name}", *sides)


def broker_bytes() -> None:
    """On disk for one replica, before any compaction, over a backlog in which each player plays ten times."""
    with kafka() as cluster:
        for (name, command), rich in product(commands().items(), (1, 0)):
            records = backlog(500_000, rich=rich)
            with loaded(cluster, records) as app:
                drain(app, len(records), app.start(session=30, command=command).process)
                topics = {
                    "input": app.matches,
                    "changes": app.changes,
                    "theta": app.theta,
                    "phi": app.phi,
                    "journal": app.journal,
                }
                sizes = {part: round(bytes_in(cluster, topic) / len(records)) for part, topic in topics.items()}
                kind = "duel as games send it" if rich else "bare duel"
                report(f"bytes of a {kind}, {name}", f"{sum(sizes.values()) - sizes['input']} written: {sizes}")


def scaling() -> None:
    with warm_kafka() as cluster:
        sides = (partial(ours, cluster, backlog(500_000, PLAYERS, pools, rich=1)) for pools in (10_000, 10))
        report_beside("duels in 10,000 pools and in 10", *sides)
