"""Reading a topic that is someone else's."""

import io
import json
from datetime import UTC, datetime

import fastavro

from examples.avro_results import SCHEMAS
from tests.support import ROOT, cli
from tests.support.chaos import assert_equals_rate
from tests.support.feeds import match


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


def test_avro(app):
    app.cluster.create(source := f"races-{app.name}", 1)
    finishers = [{"driver": name, "place": place} for name, place in (("x", 2), ("y", 1), ("z", 3))]
    fastavro.schemaless_writer(
        body := io.BytesIO(), SCHEMAS[1], {"race_id": "r", "ended": 1767225600000, "finishers": finishers}
    )
    app.cluster.produce(source, [b"\0\0\0\0\1" + body.getvalue()])
    app.start("--partitions", 1, "--source", source, "--transform", "examples.avro_results:to_events")
    (outcome,) = app.outcomes(1)
    assert (outcome["ranks"], outcome["time"]) == ([2, 1, 3], "2026-01-01T00:00:00Z")


def test_a_missing_source_is_named_and_not_created(app):
    assert "does not exist" in cli("worker", *app.flags, "--source", f"no-{app.name}", status=2).stderr
    assert not [topic for topic in app.cluster.topics() if app.name in topic]
