"""What other people's producers, transforms and databases can do to a worker."""

import json
import sqlite3
from contextlib import closing

import sqlalchemy as sql

from stream_rating.worker.history.tables import connect, metadata
from tests.support import until
from tests.support.cluster import share_out
from tests.support.feeds import match
from tests.support.postgres import Postgres

HANGING = """import json, time

def to_events(record):
    if b"hang" in record:
        time.sleep(3600)
    return [json.loads(record)]
"""


def test_an_open_transaction_and_a_hung_transform_are_named_and_stop_nothing_else(app, tmp_path, monkeypatch):
    (tmp_path / "hanging.py").write_text(HANGING)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    app.cluster.create(source := f"games-{app.name}", 2)
    worker = app.start(
        "--partitions", 2, "--source", source, "--transform", "hanging:to_events", stuck_after=12
    ).ready()
    producer = app.cluster.producer(transactional_id=f"other-{app.name}")
    producer.init_transactions()
    producer.begin_transaction()
    app.send([match(8)], producer=producer, partition=0)
    app.cluster.produce(source, [match(1), match(9, meta="hang")], partition=1)
    app.outcomes(1)
    app.send([match(2, "other")], partition=1, timestamp=1_767_225_600_000)
    assert {each["id"] for each in app.outcomes(2)} == {"m1", "m2"}
    until(lambda: worker.metric("stall_seconds", topic=app.matches, partition="0", cause="transaction"))
    until(lambda: worker.metric("stall_seconds", topic=source, partition="1", cause="transform"))
    assert f"offset 1 of {source} partition 1, in hanging.py, line 5" in worker.log.read_text()
    until(lambda: worker.request("/healthz")[1] == b"the transform hangs\n")
    producer.commit_transaction()
    app.outcomes(3)
    worker.stop()


def test_http_by_the_rfcs_and_a_post_after_the_broker_has_refused_one(app):
    workers = [app.start("--partitions", 2, http_token="read", http_write_token="write") for _ in range(2)]
    share_out(*workers, shards=2)

    def post(event):
        return workers[0].request("/v1/pools/a/events", event, Authorization="bearer  write")[0]

    assert post(match(1, "a")) == 200
    app.cluster.alter(app.matches, max_message_bytes=1000)
    until(lambda: post(match(2, "a", meta="x" * 3000)) == 504)
    assert post(match(3, "a")) == 200
    for path in ("/v1/pools", "/v1/pools/a", "/v1/players/p1"):
        assert [each.request(path, method="HEAD", Authorization="BEARER read")[0] for each in workers] == [200, 200]
    assert json.loads(workers[0].request("/openapi.json")[1])["servers"] == [{"url": "."}]


def answer(worker, path):
    status, body, _ = worker.request(f"/v1/pools/default/{path}")
    return status, body.decode()


def test_history_behind_pgbouncer_refills_itself_and_refuses_another_apps_rows(app, new):
    with Postgres() as server, server.behind_pgbouncer() as pooled:
        engine = connect(server.url)
        worker = app.start("--partitions", 1, database=pooled.replace("@", "@127.0.0.1:1,")).ready()
        app.send([match(1, winner="Émile"), {"type": "configure", "id": "c", "settings": {"seasons_kept": 0}}])
        app.send([{"type": "season", "id": "s"}])
        until(lambda: "Émile" in answer(worker, "leaderboard?season=s&search=%C3%A9mile")[1])
        with closing(sql.create_engine(pooled.replace(":", "+psycopg:", 1), poolclass=sql.NullPool).connect()) as other:
            assert other.scalar(sql.text("SHOW idle_in_transaction_session_timeout")) == "0"
        metadata.tables["rating_changes"].drop(engine)
        until(lambda: "rating_changes was dropped" in answer(worker, "matches/m1")[1])
        until(lambda: worker.metric("history_wrong"))
        metadata.drop_all(engine)
        until(lambda: "Émile" in answer(worker, "matches/m1")[1])
        until(lambda: not worker.metric("history_wrong"))
        worker.stop()
        afresh = new.start("--partitions", 1, database=pooled).ready()
        new.send([match(2)])
        until(lambda: afresh.metric("history_wrong"))
        assert "another app's rows" in answer(afresh, "matches/m1")[1]
        engine.dispose()


def test_an_older_copy_of_the_database_never_serves_an_erased_player(app):
    path = app.folder / "history.db"
    worker = app.start("--partitions", 1, database=f"sqlite:///{path}").ready()
    app.send([match(1, winner="ann")])
    until(lambda: "ann" in answer(worker, "matches/m1")[1])
    with closing(sqlite3.connect(path)) as live, closing(sqlite3.connect(":memory:")) as older:
        live.backup(older)
        app.send([{"type": "forget", "player": "ann"}, match(2)])
        until(lambda: answer(worker, "matches/m2")[0] == 200)
        older.backup(live)
        assert "ann" not in answer(worker, "matches/m1")[1]
        until(lambda: answer(worker, "matches/m2")[0] == 200)
        app.cluster.trim(app.changes, 0)
        older.backup(live)
    until(lambda: "expired before they were copied" in answer(worker, "matches/m1")[1])
    until(lambda: worker.metric("history_wrong"))
