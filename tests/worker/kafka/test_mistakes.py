"""Mistakes of senders and operators, which the worker must refuse or name."""

import json
from typing import get_args

import pytest

from stream_rating.contract.settings import Preset, Rule
from stream_rating.worker.http.routes import ROUTES
from tests.support import cli, until
from tests.support.cluster import App
from tests.support.feeds import match

WRITE = {"Authorization": "Bearer write"}
POOLS = {f"{rule}-{preset}": (rule, preset) for rule in get_args(Rule) for preset in get_args(Preset)}
BODIES = {
    "players": {"players": ["p1"]},
    "predict": {"teams": [["p1"], ["new"]]},
    "balance": {"parties": ["p1", "p2", "q1", "new"]},
    "events": {"winner": "p1", "loser": "q1"},
}


@pytest.fixture(scope="module")
def served(cluster, tmp_path_factory):
    """An app with a pool for each rule under each preset."""
    with App(cluster, folder := tmp_path_factory.mktemp("mistakes")) as app:
        database = f"sqlite:///{folder}/db"
        worker = app.start("--partitions", 1, "--ratings-topic", database=database, http_write_token="write").ready()
        for pool, (rule, preset) in POOLS.items():
            settings = {"rule": rule, "preset": preset, "restriction": "participants"}
            app.send([{"type": "configure", "id": "c", "pool": pool, "settings": settings}])
            app.send([match(number, pool, meta={"large": 2**80}) for number in range(12)])
        until(lambda: worker.request(f"/v1/pools/{pool}/matches/m11")[0] == 200)
        yield app, worker


def ask(worker, route, pool, query=""):
    body = BODIES.get(route.rsplit("/", 1)[1])
    headers = WRITE if route.endswith("events") else {}
    return worker.request(route.format(pool=pool, player="p1", match="m1") + query, body, **headers)


def test_every_route_and_export_work_under_every_rule_and_preset(served):
    app, worker = served
    assert {(route, pool) for route in ROUTES for pool in POOLS if ask(worker, route, pool)[0] != 200} == set()
    assert b"elo-ladder" in cli("export", *app.flags).stdout
    assert {row["pool"] for row in json.loads(cli("export", *app.flags, "--format", "json").stdout)} >= POOLS.keys()


def test_every_route_refuses_a_parameter_that_it_does_not_know(served):
    _, worker = served
    before = worker.request("/v1/pools/elo-static")[1]
    for route in ROUTES:
        status, answer, _ = ask(worker, route, "elo-static", "?dry_runn=true")
        assert (status, b"dry_runn" in answer) == (400, True), route
    assert ask(worker, "/v1/pools/{pool}/players/{player}", "elo-static", "?season=s1")[0] == 400
    assert worker.request("/v1/pools/elo-static")[1] == before


def test_an_answer_names_a_context_that_the_pool_has_never_seen(served):
    for route in ("/leaderboard", "/players/{player}", "/players", "/predict", "/balance"):
        answer = ask(served[1], "/v1/pools/{pool}" + route, "semi-optimal-forecast", "?context=mode:contrl")[1]
        assert "contrl" in str(json.loads(answer)["unseen"]), route


def test_a_match_whose_meta_has_a_large_integer_can_be_looked_up(served):
    assert json.loads(served[1].request("/v1/pools/elo-forecast/matches/m1")[1])["meta"] == {"large": 2**80}


def test_a_consumers_copy_of_the_ratings_topic_equals_the_board(served):
    app, worker = served
    controls = [
        {"type": "configure", "id": "few", "settings": {"provisional_games": 2}},
        {"type": "profile", "player": "p1", "hidden": True},
    ]
    for event in [*(match(number, "copied") for number in range(12)), *controls]:
        assert worker.request("/v1/pools/copied/events", event | {"pool": "copied"}, **WRITE)[0] == 200
    rows = [json.loads(each.value()) for each in app.cluster.read(app.ratings)]
    copy = {row["player"]: row for row in rows if row["pool"] == "copied"}
    board = json.loads(worker.request("/v1/pools/copied/leaderboard")[1])["players"]
    shown = {name: (row["rating"], row["provisional"]) for name, row in copy.items() if not row["hidden"]}
    assert shown == {row["player"]: (round(row["rating"], 3), row["provisional"]) for row in board}
    assert (len(copy), len(shown)) == (12, 11)


def test_resend_sends_only_matches_unless_a_control_event_is_named(app):
    worker = app.start("--partitions", 1).ready()
    seed = {"type": "seed", "player": "p1", "rating": 1, "overwrite": True}
    app.send([{"type": "drop", "id": "d"}, match(1), seed])
    assert [each["reason"] for each in app.refusals(2)] == ["unknown-pool", "exists"]
    assert "--event" in cli("rejects", *app.flags, "--resend", status=None).stderr
    app.send([match(2)])
    assert [each["type"] for each in app.outcomes(2)] == ["match", "match"]
    cli("rejects", *app.flags, "--resend", "--event", "d")
    assert app.outcomes(3)[2]["type"] == "drop"
    assert worker.request("/v1/pools/default")[0] == 404


def test_a_match_whose_record_cannot_be_written_does_not_stop_the_worker(app):
    app.start("--partitions", 1).ready()
    teams = [[f"{side}{seat}" for seat in range(1000)] for side in "ab"]
    app.send([{"teams": teams, "ranks": [1, 2], "context": {letter * 256: "x" for letter in "abcd"}}, match(1)])
    assert (app.refusals(1)[0]["reason"], app.outcomes(1)[0]["seq"]) == ("too-large", 1)


def test_off_loopback_the_worker_needs_a_token_or_to_be_told_that_it_is_public(app):
    assert "http_public" in app.start(http_host="0.0.0.0").failure()
    assert app.start("--partitions", 1, http_host="0.0.0.0", http_token="t").ready().request("/v1/pools")[0] == 401
