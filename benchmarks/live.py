"""A running worker: its delay, its recovery and its memory over time."""

import asyncio
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context

import aiohttp
import msgspec
import numpy as np
from confluent_kafka import OFFSET_END, TopicPartition

from benchmarks.apps import BALANCED, PLAYERS, SHARDS, backlog, cpu_seconds, kafka, loaded
from benchmarks.common import as_records, line_ups, memory, pairs_once, report
from benchmarks.other import commands
from stream_rating.worker.kafka.topics import home_of
from tests.support import COMMAND, until
from tests.support.cluster import share_out


def paced(app, records, rate, forwarded=False) -> None:
    producer = app.cluster.producer()
    app.send([b"not a match"], producer=producer)  # a new producer takes half a second to get its id
    began = time.time()
    for number, (pool, value) in enumerate(records):
        if number % max(1, rate // 200) == 0:
            time.sleep(max(0, began + number / rate - time.time()))
            producer.poll(0)
        stamped = value[:-1] + b',"meta":%f}' % time.time()  # the later of two fields counts
        producer.produce(app.matches, stamped, pool, partition=(home_of(pool, SHARDS) + forwarded) % SHARDS)
    producer.flush(60)


def delays(app, records, forwarded=False) -> np.ndarray:
    """From send to a consumer that reads committed, at 1,000 matches a second."""
    consumer, found = app.cluster.consumer(), []
    consumer.assign([TopicPartition(app.changes, each, OFFSET_END) for each in range(SHARDS)])
    consumer.poll(1), consumer.poll(1), time.sleep(1)
    (feeder := threading.Thread(target=paced, args=(app, records, 1000, forwarded))).start()
    while len(found) < len(records):
        if (record := consumer.poll(30)) is None:
            raise TimeoutError
        if not record.error():
            found.append(time.time() - msgspec.json.decode(record.value())["meta"])
    feeder.join()
    consumer.close()
    return np.array(found) * 1000


def latency() -> None:
    """Any other install takes its turn on the same broker."""
    records = backlog(35_000, rich=1)
    with kafka() as cluster:
        for name, command in ({"warm-up": COMMAND} | commands()).items():
            with loaded(cluster, []) as app:
                share_out(worker := app.start(session=None, command=command), shards=SHARDS)
                delays(app, records[:5000])
                for way, some, forwarded in (
                    ("", records[5000:25_000], False),
                    (", forwarded", records[25_000:], True),
                ):
                    median, p99 = np.percentile(delays(app, some, forwarded), [50, 99])
                    report(f"delay, {name}{way}", f"p50 {median:.0f} ms, p99 {p99:.0f} ms")
                before = cpu_seconds(worker.process)
                time.sleep(5)
                report(f"idle, {name}", f"{(cpu_seconds(worker.process) - before) / 5:.1%} of a core")


def restore() -> None:
    """One shard, whose players played once each. The quicker of two restores counts."""
    with kafka() as cluster:
        for players, (name, command) in product((100_000, 1_000_000), commands().items()):
            with loaded(cluster, as_records(pairs_once(players)), 1) as app:
                worker, seconds = app.start(session=6, command=command), []
                until(lambda: worker.metric("matches_total") == players / 2, 300)  # noqa: B023
                for _ in range(2):
                    worker.stop()
                    seconds.append(
                        (worker := app.start(session=6, command=command).ready()).metric("recovery_seconds_sum")
                    )
                report(f"restore of {players:,} players, {name}", f"{min(seconds):.2f} s")


def under_queries() -> None:
    """The delay at 1,000 matches a second while clients, in a process of their own, ask without a pause."""
    pool = BALANCED[0]
    loads = {
        "20 clients list one of 50,000 pools": (20, "/v1/pools?limit=1", None),
        "100 clients predict 1,000 teams": (
            100,
            f"/v1/pools/{pool}/predict",
            {"teams": [[f"p{n}"] for n in range(1000)]},
        ),
        "100 clients look up 1,000 players": (
            100,
            f"/v1/pools/{pool}/players",
            {"players": [f"p{n}" for n in range(1000)]},
        ),
    }
    idle = ((f"idle-{n}", b'{"pool":"idle-%d","winner":"a","loser":"b"}' % n) for n in range(50_000))
    records = backlog(130_000)
    with kafka() as cluster, loaded(cluster, [*idle, *records[:100_000]]) as app:
        worker = app.start(session=None)
        until(lambda: worker.metric("matches_total") == 150_000)
        for start, (name, (clients, path, body)) in zip(range(100_000, 130_000, 10_000), loads.items(), strict=True):
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                asked = process.submit(ask_for, 18, clients, worker.url + path, body)
                time.sleep(2)
                median, p99 = np.percentile(delays(app, records[start : start + 10_000]), [50, 99])
                report(name, f"p50 {median:.0f} ms, p99 {p99:.0f} ms; replies by status: {dict(asked.result())}")


def ask_for(seconds: float, clients: int, url: str, body) -> Counter:
    statuses, ends = Counter(), time.time() + seconds

    async def ask():
        async with aiohttp.ClientSession() as session:
            while time.time() < ends:
                async with session.request("POST" if body else "GET", url, json=body) as reply:
                    await reply.read()
                    statuses[reply.status] += 1

    async def all_ask():
        await asyncio.gather(*(ask() for _ in range(clients)))

    asyncio.run(all_ask())
    return statuses


def takeover() -> None:
    """From a signal until the other worker commits every shard, with the default session."""
    with kafka() as cluster, loaded(cluster, backlog(100_000)) as app:
        survivor = app.start(session=None)
        for stop in (*[signal.SIGTERM] * 3, signal.SIGKILL):
            share_out(survivor, doomed := app.start(session=None), shards=SHARDS)
            before = [survivor.metric(f"recovery_seconds_{part}") for part in ("count", "sum")]
            lost, began = doomed.metric("shards_open"), time.perf_counter()
            doomed.process.send_signal(stop)
            share_out(survivor, shards=SHARDS)
            seconds, restore = time.perf_counter() - began, (survivor.metric("recovery_seconds_sum") - before[1]) / lost
            assert survivor.metric("recovery_seconds_count") == before[0] + lost  # it reloaded none that it kept
            report(f"takeover after {stop.name}", f"{seconds:.1f} s, of which the restore took {restore:.1f} s")


def soak(minutes: float = 20) -> None:
    """One pool at 2,000 matches a second, after a backlog has filled its id window."""
    filling = 1_300_000
    with kafka() as cluster, loaded(cluster, as_records(line_ups(filling, PLAYERS)), 1) as app:
        worker, sizes = app.start(session=30), []
        until(lambda: sizes.append(memory(worker.process.pid)) or worker.metric("matches_total") == filling, 600)
        report(
            "memory while draining a backlog",
            f"{max(sizes) / 2**20:.0f} MiB at most, {sizes[-1] / 2**20:.0f} at its end",
        )
        producer, sizes, began = cluster.producer(linger_ms=100), [], time.time()
        for second in range(int(minutes * 60)):
            records = as_records(line_ups(2000, PLAYERS, seed=second), first=filling + 2000 * second)
            app.send((value for _, value in records), producer=producer)
            time.sleep(max(0, began + second + 1 - time.time()))
            if second % 120 == 119:
                sizes.append(memory(worker.process.pid))
                report(
                    f"soak, minute {(second + 1) // 60}",
                    f"{sizes[-1] / 2**20:.0f} MiB, {worker.metric('matches_total'):,.0f} matches",
                )
