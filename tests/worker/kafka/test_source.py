"""Reading a topic that is someone else's."""

import json
import time
from datetime import UTC, datetime
from pathlib import Path

from stream_rating import TryAgain
from tests.support import ROOT, cli, until
from tests.support.chaos import assert_equals_rate
from tests.support.feeds import match

TRACE = b"00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


def both_pools(record):
    event = json.loads(record)
    return [event | {"pool": pool} for pool in ("all", event["pool"])]


def test_a_game_servers_topic_gives_what_rate_gives_and_is_left_alone(app):
    app.cluster.create(source := f"games-{app.name}", 3, retention_ms=86_400_000)
    before = app.cluster.config(source)
    lines = [*(ROOT / "examples/game_server.jsonl").read_bytes().splitlines(), b"{}"]
    app.cluster.produce(source, lines, partition=2)
    transform = ("--transform", "examples.game_server:to_events")
    app.start("--partitions", 2, "--source", source, *transform)
    assert len(assert_equals_rate(app, lines, *transform)) == 2
    (refusal,) = app.refusals(1)
    assert (refusal["reason"], refusal["source"]) == (
        "transform-failed",
        {"topic": source, "partition": 2, "offset": 4},
    )
    assert "KeyError('event')" in refusal["message"]
    assert (app.cluster.config(source), len(app.cluster.read(source))) == (before, 5)


def test_one_record_may_feed_many_pools_and_start_at_applies_once(app):
    app.cluster.create(source := f"games-{app.name}", 2, retention_ms=-1)
    for number, year in enumerate([2020, 2024]):
        stamp = int(datetime(year, 1, 1, tzinfo=UTC).timestamp() * 1000)
        app.cluster.produce(source, [match(number, "eu")], partition=0, timestamp=stamp)
    flags = ("--source", source, "--transform", f"{__name__}:both_pools", "--start-at")
    worker = app.start(*flags, "2022-01-01")
    assert {(each["pool"], each["id"]) for each in app.outcomes(2)} == {("all", "m1"), ("eu", "m1")}
    worker.stop()
    app.cluster.produce(source, [match(2, "eu")], partition=1)
    app.start(*flags, "2999-01-01")
    assert sorted(each["id"] for each in app.outcomes(4)) == ["m1", "m1", "m2", "m2"]


def by_its_key(record, key, headers, timestamp):
    if not (folder := Path(headers["folder"].decode())).joinpath("is-back").exists():
        raise TryAgain(f"nothing in {folder.name}")
    return [json.loads(record) | {"id": key.decode(), "meta": timestamp}]


def test_a_transform_asks_for_more_and_makes_its_shard_wait_and_the_trace_passes(app, tmp_path):
    app.cluster.create(source := f"games-{app.name}", 1)
    headers = [("folder", str(tmp_path)), ("traceparent", TRACE), ("secret", "x")]
    app.cluster.produce(source, [match(1)], key="k1", headers=headers, timestamp=(now := int(time.time() * 1000)))
    worker = app.start("--partitions", 2, "--source", source, "--transform", f"{__name__}:by_its_key")
    until(lambda: worker.metric("input_waits_total") >= 2)
    assert worker.request("/healthz")[0] == 200
    (tmp_path / "is-back").touch()
    (outcome,) = app.outcomes(1)
    assert (outcome["id"], outcome["meta"], app.cluster.read(app.rejects)) == ("k1", now, [])
    app.send([match(2), {"specversion": "1.0", "type": "game.ended"}], headers=[("traceparent", TRACE)])
    app.outcomes(2)
    assert "--envelope cloudevents" in app.refusals(1)[0]["message"]
    for record in app.cluster.read(app.changes) + app.cluster.read(app.rejects):
        assert record.headers() == [("traceparent", TRACE)]


def test_debezium_rates_a_row_once_and_never_its_delete(app):
    app.cluster.create(source := f"rows-{app.name}", 1)
    row = {"winner": "ann", "loser": "bob"}
    changes = [{"op": op, "before": None, "after": row} for op in "cu"] + [{"op": "d", "before": row, "after": None}]
    app.cluster.produce(source, [*changes, None], key='{"game":7}')
    app.cluster.produce(source, changes[:1], key='{"game":8}')
    app.start("--partitions", 1, "--source", source, "--envelope", "debezium")
    assert ([each["id"] for each in app.outcomes(2)], app.cluster.read(app.rejects)) == (["7", "8"], [])


def test_a_refused_row_is_not_sent_again_once_it_has_changed(app):
    app.cluster.create(source := f"rows-{app.name}", 1)
    row = {"winner": "ann", "loser": "bob"}
    app.cluster.produce(
        source, [{"op": "c", "after": row | {"weight": 2}}, {"op": "u", "after": row}], key='{"game":8}'
    )
    app.start("--partitions", 1, "--source", source, "--envelope", "debezium")
    app.refusals(1)
    told = cli("rejects", "--resend", "--envelope", "debezium", *app.flags).stderr
    assert "Sent 0 events" in told
    assert "Left out 1 changes" in told


def test_a_missing_source_is_named_and_not_created(app):
    assert "does not exist" in cli("worker", *app.flags, "--source", f"no-{app.name}", status=2).stderr
    assert not [topic for topic in app.cluster.topics() if app.name in topic]
