"""Corrections that answer: `send --wait`, `--all-pools`, events over HTTP, and `rejects`."""

import json

from tests.support import ROOT, as_bytes, cli, jsonl, until
from tests.support.chaos import assert_equals_rate
from tests.support.documented import run_documented
from tests.support.feeds import match


def broken(record):
    return [{"winner": json.loads(record)["won"], "loser": "b"}]


def mended(record):
    return [{"winner": record.decode("latin-1"), "loser": "b"}]


def test_send_and_http_say_what_each_event_did(app):
    app.cluster.create(app.matches, 3, retention_ms=-1)  # not the shards' count, so receipts survive forwarding
    worker, token = (
        app.start("--partitions", 2, http_write_token="w", http_token="r").ready(),
        {"Authorization": "Bearer w"},
    )
    events = [
        *(match(1, pool) for pool in "abcd"),
        match(1, "a"),
        {"type": "void", "pool": "a", "id": "m7"},
        b"{",
    ]
    done = cli("send", "-", "--wait", *app.flags, stdin=jsonl(events), status=1)
    assert b"line 1, pool 'a': match 'm1', seq 1: p1 +38.3 to 1538.3" in done.stdout
    assert b"line 5, pool 'a': a repeat" in done.stdout
    assert "line 6: unknown-match" in done.stderr and "line 7: invalid-json" in done.stderr

    def post(event, headers=token):
        status, body, _ = worker.request("/v1/pools/e/events", event, **headers)
        return status, json.loads(body)

    status, outcome = post(duel := {"id": 1, "winner": "x", "loser": "y"})
    assert status == 200 and outcome in app.outcomes(5)
    assert post(duel) == (200, {"v": 1, "repeat": True})
    for event, reason in (
        (duel | {"draw": True}, "conflict"),
        ({"winner": 1}, "too-few-teams"),
        (match(1, "f"), "invalid-field"),
    ):
        assert (lambda status, body: (status, body["reason"]))(*post(event)) == (422, reason)
    assert post(duel, {"Authorization": "Bearer r"})[0] == 401

    ban = {"type": "profile", "player": "p1", "hidden": True}
    done = cli("send", "-", "--wait", "--all-pools", *app.flags, stdin=jsonl([ban, ban | {"player": "typo"}]), status=1)
    assert [line.split(b"'")[1] for line in done.stdout.splitlines()] == [b"a", b"b", b"c", b"d"]
    assert len(json.loads(cli("export", *app.flags, "--pool", "a", "--format", "json").stdout)) == 2


def test_refusals_are_listed_and_resent_through_a_mended_transform(app):
    app.cluster.create(source := f"games-{app.name}", 1)
    app.cluster.produce(source, [b"\xe9\\xe9", b"{}"], timestamp=1_767_225_600_000)
    app.send([match(1, "eu", winner="q1")])
    worker = app.start("--partitions", 1, "--source", source, "--transform", f"{__name__}:broken")
    assert all(
        "in test_answers.py, line " in each["message"]
        for each in app.refusals(3)
        if each["reason"] == "transform-failed"
    )
    until(lambda: "The transform raised" in worker.log.read_text())
    app.cluster.trim(source, 0, 1)
    for _ in range(2):
        listed, _ = run_documented(
            "operations.md", "Refusals", {"ladder": app}, ROOT, **{"games:to_events": f"{__name__}:mended"}
        )
    assert any(
        all(word in line for word in (b"eu ", b"m1 ", b"duplicate-player")) for line in listed.stdout.splitlines()
    )
    until(lambda: worker.metric("duplicates_total") == 2)
    assert [each["changes"][0]["player"] for each in app.outcomes(2)] == ["é\\xe9", "{}"]
    assert app.outcomes(2)[1]["time"] == "2026-01-01T00:00:00Z"


def test_a_refund_of_ten_thousand_matches_spans_commits_and_survives_a_kill(app):
    values = [as_bytes(match(n, winner="cheat", loser=f"l{n % 3000}")) for n in range(10_000)]
    values += [
        as_bytes({"type": "refund", "id": "r", "player": "cheat", "time": "2026-02-01"}),
        as_bytes(match(20_000)),
    ]
    doomed = app.start("--partitions", 1, sabotage="season").ready()
    app.send(values)
    assert doomed.process.wait(90) == 9
    assert json.loads(app.cluster.read(app.changes)[-1].value())["more"]
    app.start()
    assert sum(len(json.loads(each).get("refunded", ())) for each in assert_equals_rate(app, values)) == 10_000
