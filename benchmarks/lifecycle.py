"""Following, promoting, backing up, restoring and erasing."""

import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
from confluent_kafka import OFFSET_END, TopicPartition

from benchmarks.apps import SHARDS, backlog, kafka, loaded
from benchmarks.common import report
from benchmarks.live import paced
from benchmarks.worker import drain, ours, report_beside, warm_kafka
from stream_rating import Rater
from stream_rating.pipeline.core import Sent
from stream_rating.pipeline.encode import encode_outcomes
from stream_rating.store.state_file import open_state
from tests.support import cli, until
from tests.support.cluster import App

_PACED = 12_000  # matches, at 1,000 a second


def _seconds_of(*arguments) -> float:
    began = time.perf_counter()
    cli(*arguments)
    return time.perf_counter() - began


def _longest_pause(old, new, records) -> float:
    """The longest time in which a consumer of both apps gets no new match, while a promotion runs."""
    consumer = old.cluster.consumer()
    consumer.assign([TopicPartition(app.changes, at, OFFSET_END) for app in (old, new) for at in range(SHARDS)])
    consumer.poll(2)
    feeder = threading.Thread(target=paced, args=(old, records, 1000))
    promotion = threading.Timer(2, cli, ("promote", new.name, "--broker", old.cluster.address))
    feeder.start()
    promotion.start()
    arrivals = {}
    while len(arrivals) < len(records):
        record = consumer.poll(60)
        if not record.error():
            arrivals.setdefault(record.value(), time.perf_counter())  # both apps write the same bytes
    promotion.join()
    feeder.join()
    consumer.close()
    return np.diff(list(arrivals.values())).max()


def _season(players: int) -> float:
    rater = Rater()
    rater.rate_arrays(*np.arange(players).reshape(2, -1))
    with tempfile.TemporaryDirectory() as folder:
        rater.save(state := Path(folder, "state"))
        with open_state(state, write=False) as file:
            shard = file.restore()
    began = time.perf_counter()
    records = [Sent(b'{"type":"season","id":"s","carry":0.5}')]
    while records or shard.job:  # as a worker does, with the rows of a commit after each step
        shard.run(records, encode_outcomes)
        records = []
        list(shard.changed_rows())
    return time.perf_counter() - began


def season() -> None:
    for players in (100_000, 1_000_000):
        report(f"a season of {players:,} players", f"{_season(players):.2f} s")


def following() -> None:
    """A follower's catching up, in turns with a worker that drains the same matches as a backlog."""
    records = backlog(400_000, rich=1)
    with warm_kafka() as cluster, loaded(cluster, records) as old:
        worker = old.start(session=30)
        until(lambda: worker.metric("matches_total") == len(records), 300)
        worker.stop()

        def follow() -> tuple[float, float]:
            with App(cluster, cluster.folder, quiet=True) as new:
                follower = new.start("--follow", old.name, session=30)
                until(lambda: new.changes in cluster.topics())
                return drain(new, len(records), follower.process)

        report_beside("a follower and a backlog", follow, partial(ours, cluster, records))


def changes() -> None:
    with kafka() as cluster:
        for matches in (30_000, 300_000):
            records = backlog(matches + _PACED, players=matches // 3, rich=1)
            with loaded(cluster, records[:matches]) as old, App(cluster, cluster.folder, quiet=True) as new:
                drain(old, matches, old.start(session=30).process)
                file = cluster.folder / f"{matches}.db"
                seconds = {"backup": _seconds_of("backup", file, *old.flags)}
                seconds["restore"] = _seconds_of(
                    "restore", file, "--broker", cluster.address, "--app-id", f"r{matches}"
                )
                follower = new.start("--follow", old.name, session=30)
                until(lambda: new.changes in cluster.topics())
                followed, _ = drain(new, matches, follower.process)
                until(lambda: follower.metric("matches_total") == matches)  # noqa: B023
                seconds["a promotion's pause"] = _longest_pause(old, new, records[matches:])
                for topic in [topic for topic in cluster.topics() if topic.startswith(f"r{matches}")]:
                    cluster.delete(topic)
                began = time.perf_counter()
                cli("erase", "p7", *new.flags, status=None)
                seconds["erase"] = time.perf_counter() - began
                report(f"{matches:,} duels, following", f"{1e6 / followed:.0f} µs a duel")
                for name, own in seconds.items():
                    report(f"{matches:,} duels, {name}", f"{own:.1f} s")
