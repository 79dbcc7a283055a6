"""`configure`, `drop` and `allowed_pools`."""

import pytest

from stream_rating import Rater, Refused
from tests.support import cli, jsonl
from tests.support.feeds import match
from tests.support.models import ratings


def reason(rater, **event):
    with pytest.raises(Refused) as refused:
        rater.rate(event)
    return refused.value.reason


def test_configure_holds_from_its_place_and_outlasts_the_apps_settings(tmp_path):
    (rater := Rater()).rate(match(1))
    rater.rate(type="configure", id="c", settings={"provisional_games": 2, "home_advantage": 50})
    assert rater.rate(type="configure", id="c", settings={"home_advantage": 50, "provisional_games": 2}) is None
    assert not rater.rate(match(2, winner="p1")).changes[0].provisional
    for settings, expected in [
        ({"rule": "elo"}, "unsupported"),
        ({"nope": 1}, "invalid-field"),
        ({"epoch": 2}, "invalid-field"),
    ]:
        assert reason(rater, type="configure", id="d", settings=settings) == expected
    rater.save(tmp_path / "state")
    rater = Rater.load(tmp_path / "state", provisional_games=7, extra_player=1)
    assert [rater.describe()["model"][name] for name in ("provisional_games", "extra_player")] == [2, 1]
    rater.rate(type="configure", id="e", settings={"provisional_games": None})
    assert rater.describe()["model"]["provisional_games"] == 7


def test_a_dropped_pool_starts_afresh_under_any_rule_but_its_seq_carries_on(tmp_path):
    state, first = tmp_path / "state", [match(n, winner=f"w{n}") for n in range(1500)]
    drop = {"type": "drop", "id": "d"}
    cli("rate", "-", "--state", state, stdin=jsonl([*first, match(1, "other")]))
    assert len(Rater.load(state).rate(drop).players) == 1505
    cli("rate", "-", "--state", state, stdin=jsonl([drop]))
    assert b"w1499" not in state.read_bytes()
    assert (rater := Rater.load(state)).pools == ["other"]
    assert reason(rater, type="season", id="s") == "unknown-pool"
    others = [each | {"winner": "other"} for each in first[:50]]  # the dropped pool's ids are free for other content
    again = [{"type": "configure", "id": "c", "settings": {"rule": "elo"}}, *others, *first, drop]
    assert b'"seq":1553' in cli("rate", "-", "--state", state, "--events", "-", stdin=jsonl(again)).stdout
    (fresh := Rater(rule="elo")).rate_many(others)
    assert ratings(rater := Rater.load(state), "default") == ratings(fresh)
    assert rater.describe("default")["matches"] == 50


def test_only_allowed_pools_take_events(tmp_path):
    (rater := Rater()).rate(match(1, "old"))
    rater.save(tmp_path / "state")
    rater = Rater.load(tmp_path / "state", allowed_pools=["ranked-*"])
    assert rater.rate(match(1, "ranked-eu"))
    for event in (match(2, "old"), match(1, "rankd"), {"type": "seed", "player": "a", "rating": 1}):
        assert reason(rater, **event) == "unknown-pool"
    assert rater.rate(type="drop", id="d", pool="old")
    assert rater.pools == ["ranked-eu"]


def test_settings_for_a_pool_that_never_appears_draw_a_warning(tmp_path):
    (config := tmp_path / "pools.toml").write_text('[pools.sqad]\nteam = "mean"')
    assert "['sqad']" in cli("rate", "-", "--config", config, stdin=jsonl([match(1, "squad")])).stderr
