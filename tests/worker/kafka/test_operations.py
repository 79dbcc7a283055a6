"""Seasons, erasure, export and a rebuild, on a live deployment."""

import itertools
import json
import sqlite3
import subprocess
import sys
from contextlib import closing

from tests.support import ROOT, as_bytes, cli, until
from tests.support.chaos import assert_equals_rate, last_ratings, listed_ratings
from tests.support.cluster import App
from tests.support.feeds import match, mixed


def test_a_season_killed_half_way_goes_on_and_a_late_ratings_topic_is_filled(app):
    values = [as_bytes(match(n, winner=f"w{n}", loser=f"l{n}")) for n in range(30_000)]
    values += [as_bytes({"type": "season", "id": "s", "carry": 0.5, "time": "2027-01-01"}), as_bytes(match(40_000))]
    doomed = app.start("--partitions", 1, sabotage="season").ready()
    app.send(values)
    assert doomed.process.wait(90) == 9
    assert json.loads(app.cluster.read(app.changes)[-1].value())["more"]
    app.start("--ratings-topic")
    expected = last_ratings(assert_equals_rate(app, values))
    until(lambda: listed_ratings(app) == expected)
    exported = json.loads(cli("export", *app.flags, "--format", "json").stdout)
    assert {(row["pool"], row["player"]): round(row["rating"], 3) for row in exported} == expected


def test_a_forgotten_player_leaves_the_changelogs_and_the_ratings_topic(app):
    worker, topics, numbers = (
        app.start("--partitions", 1, "--ratings-topic").ready(),
        (app.theta, app.phi, app.ratings),
        itertools.count(9),
    )
    for topic in topics:
        app.cluster.alter(topic, segment_ms=200, delete_retention_ms=200, min_cleanable_dirty_ratio=0)

    def holders():
        return [
            topic
            for topic in topics
            if any(b"erase-me" in each.key() + (each.value() or b"") for each in app.cluster.read(topic))
        ]

    app.send([match(1, winner="erase-me")])
    until(lambda: holders() == [app.theta, app.ratings])
    app.send([{"type": "forget", "player": "erase-me"}])
    until(lambda: app.send([match(next(numbers))]) or not holders())  # later records close the segments
    worker.stop()
    worker = app.start().ready()
    assert [worker.request(f"/v1/pools/default/players/{name}")[0] for name in ("erase-me", "q1")] == [404, 200]
    assert ("default", "q1") in listed_ratings(app)
    app.send([{"type": "forget", "player": "q1"}])  # while the topic is off
    until(lambda: ("default", "q1") not in listed_ratings(app))


def test_the_sql_example_through_restarts_and_an_app_that_reads_the_input_again(app, tmp_path):
    feed, sent, database = (value for _, value in mixed(6, ["a", "b", "c"])), [], tmp_path / "ratings.db"

    def send():
        sent.extend(some := list(itertools.islice(feed, 100)))
        app.send(some, partition=0)

    def table():
        with closing(sqlite3.connect(database)) as opened:
            if opened.execute("SELECT 1 FROM sqlite_master WHERE name = 'ratings'").fetchone():
                return {
                    (pool, player): (epoch, rating)
                    for pool, epoch, player, rating, *_ in opened.execute("SELECT * FROM ratings")
                }
        return {}

    def consumer(*topics):
        return subprocess.Popen(
            [sys.executable, ROOT / "examples/sql_consumer.py", app.cluster.address, database, *topics]
        )

    old = app.start("--partitions", 2).ready()
    process = consumer(app.changes)
    try:
        until(lambda: send() or table())
        flags = "--matches-topic", app.matches, "--preset", "ladder"
        with App(app.cluster, tmp_path) as rebuilt:
            new = rebuilt.start(*flags, "--partitions", 3)
            until(lambda: send() or (new.metric("matches_total") and new.metric("lag_records") < 300))
            for _ in range(2):
                process.kill()
                process.wait()
                process = consumer(app.changes, rebuilt.changes)
                send()
                until(lambda: {epoch for epoch, _ in table().values()} == {2})
            old.stop()
            for topic in (app.rejects, app.routed, app.theta, app.phi):
                app.cluster.delete(topic)
            send()
            (tmp_path / "new.toml").write_text('epoch = 2\npreset = "ladder"')
            expected = last_ratings(assert_equals_rate(rebuilt, sent, "--config", tmp_path / "new.toml"))
            until(lambda: table() == {key: (2, rating) for key, rating in expected.items()})
    finally:
        process.kill()
        process.wait()
