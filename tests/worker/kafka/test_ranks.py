"""A ranked ladder on real Kafka: previews, seasons, decay and undo, in every place that shows them."""

import json

import pytest

from tests.support import cli, jsonl, until
from tests.support.cluster import App

WRITE = {"Authorization": "Bearer write"}
POOL = "/v1/pools/p"
NOON = 1_767_268_800
SEEDS = {"ann": 1490, "bob": 1500, "cy": 1710, "dee": 2000}


@pytest.fixture(scope="module")
def ladder(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    (folder / "settings.toml").write_text('[ranks]\ndecay = { from = "Master", after_days = 1 }')
    with App(cluster, folder) as app:
        flags = ("--partitions", 2, "--ratings-topic", "--config", folder / "settings.toml")
        app.start(*flags, database=f"sqlite:///{folder}/db", http_write_token="write").ready()
        for player, rating in SEEDS.items():
            post(app, {"type": "seed", "player": player, "rating": rating, "sigma": 50, "games": 20, "time": NOON})
        post(app, {"type": "season", "id": "s1", "time": NOON})
        post(app, {"id": "m1", "winner": "ann", "loser": "bob", "time": NOON})
        yield app


def post(app, event, query=""):
    return json.loads(app.workers[0].request(f"{POOL}/events{query}", event, **WRITE)[1])


def get(app, path):
    return json.loads(app.workers[0].request(POOL + path)[1])


def test_a_ladder_from_preview_to_rewards(ladder):
    amend = {"type": "amend", "id": "m1", "pool": "p", "winner": "anne", "loser": "bob"}
    before = get(ladder, "/leaderboard")
    previewed = post(ladder, amend, "?dry_run=true")
    tried = cli("send", "-", "--dry-run", *ladder.flags, stdin=jsonl([amend]))
    assert "added new players to the pool: anne" in tried.stderr
    assert post(ladder, {"type": "void", "id": "m9"}, "?dry_run=true")["reason"] == "unknown-match"
    assert get(ladder, "/leaderboard") == before
    assert json.loads(tried.stdout) == previewed == post(ladder, amend)
    assert post(ladder, {"type": "undo", "id": "u1", "seq": previewed["seq"]})["players"] == ["anne"]
    merge = post(ladder, {"type": "merge", "id": "k", "player": "ann", "into": "cy"})
    post(ladder, {"type": "undo", "id": "u2", "seq": merge["seq"]})
    assert get(ladder, "/leaderboard")["players"] == before["players"]

    assert post(ladder, {"id": "m2", "winner": "cy", "loser": "bob", "time": NOON + 3 * 86_400})["type"] == "match"
    post(ladder, {"type": "profile", "player": "ann", "name": "Ann", "tags": {"region": "eu"}})
    assert get(ladder, "/players/dee")["points"] == 1980
    assert get(ladder, "")["tiers"] == {"Bronze": 0, "Silver": 1, "Gold": 1, "Platinum": 1, "Master": 1}
    until(lambda: ladder.workers[0].metric("pool_tier_players", tier="Gold") == 1)
    copy = {json.loads(each.key())["player"]: each.value() for each in ladder.cluster.read(ladder.ratings)}
    shown = {(each["player"], each["points"], each["tier"]) for each in get(ladder, "/leaderboard")["players"]}
    assert {
        (each["player"], each["points"], each["tier"]) for each in map(json.loads, filter(None, copy.values()))
    } == shown

    post(ladder, {"type": "season", "id": "s2", "placements": 5})
    (winner,) = get(ladder, "/leaderboard?during=s1&tag=region:eu&tier=Gold&min_games=1")["players"]
    assert (winner["name"], winner["season"]["wins"]) == ("Ann", 1)
    assert [each["id"] for each in get(ladder, "/seasons")["seasons"]] == ["s1", "s2"]
    until(lambda: get(ladder, "/players/ann/history")["changes"][0]["type"] == "season")
    first = next(each for each in get(ladder, "/players/ann/history")["changes"] if each["type"] == "match")
    assert first["standing"]["moved"] == "up"
    assert [each["type"] for each in get(ladder, "/matches/m1")["corrections"]] == ["amend", "undo"]

    # Without decay the records have other numbers, and each undo must still find its event.
    post(ladder, {"type": "adjust", "id": "a1", "player": "bob", "by": 100})
    wrong = post(ladder, {"type": "adjust", "id": "a2", "player": "bob", "by": 1000})
    post(ladder, {"type": "undo", "id": "u3", "seq": wrong["seq"]})
    (ladder.folder / "plain.toml").write_text("[ranks]\ndecay = false")
    with App(ladder.cluster, ladder.folder) as rebuilt:
        rebuilt.start("--rebuild-from", ladder.name, "--config", ladder.folder / "plain.toml").ready()
        until(lambda: get(rebuilt, "").get("seq") == get(ladder, "")["seq"] - 1)
        assert get(rebuilt, "/players/bob")["rating"] == get(ladder, "/players/bob")["rating"]
