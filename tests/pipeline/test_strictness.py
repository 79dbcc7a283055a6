"""There is one contract: a mistake is refused or named, whatever `v` says."""

import logging

import pandas as pd
import pytest

from stream_rating import Rater, Refused
from tests.pipeline.test_corrections import reason
from tests.support import cli, jsonl
from tests.support.feeds import match
from tests.support.models import ratings

VERSIONS = pytest.mark.parametrize("version", [{}, {"v": 1}, {"v": 2}], ids=str)


@VERSIONS
def test_control_events_are_strict(version):
    rater = Rater()
    rater.rate(match(1))
    assert reason(rater, type="season", carry=0.5, **version) == "missing-field"
    assert reason(rater, type="void", id="m2", **version) == "unknown-match"
    assert rater.rate(match(2))
    assert reason(rater, type="seed", id="s", player="typo", rating=1, overwrite=True, **version) == "unknown-player"
    assert rater.rate(type="seed", id="s", player="p1", rating=1, overwrite=True, **version).changes[0].games == 1


@VERSIONS
def test_a_matchs_fields_are_always_read(version):
    rater = Rater()
    fields = {"context": {"map": "x"}, "features": [{"rest": 1}, {}], "performance": [[3, 1], [2, 2]]}
    outcome = rater.rate(teams=[["a", "b"], ["c", "d"]], ranks=[1, 2], **fields, **version)
    assert outcome.context == {"map": "x"}
    assert outcome.changes[0].delta > outcome.changes[1].delta
    assert [effect["feature"] for effect in rater.describe()["effects"]] == ["rest"]


def test_an_unknown_keyword_raises():
    rater = Rater()
    with pytest.raises(Refused, match=r"wieght.*weight"):
        rater.rate(winner="a", loser="b", wieght=0)
    with pytest.raises(Refused, match="pool_id"):
        rater.predict(teams=[["a"], ["b"]], pool_id="blitz")
    assert rater.pools == []


def test_a_records_ignored_fields_are_named_once(caplog):
    with caplog.at_level(logging.WARNING):
        assert len(Rater().rate_many(match(number, wieght=0) for number in range(5)).outcomes) == 5
    assert caplog.text.count("wieght") == 1


@pytest.mark.parametrize("time", [20260105, 202601051200, 20260105120000, 20260105.0])
def test_a_date_in_digits_is_not_taken_for_unix_time(time):
    assert reason(Rater(), winner="a", loser="b", time=time) == "invalid-time"


def test_a_prediction_names_what_the_pool_has_never_seen():
    rater = Rater()
    rater.rate(winner="a", loser="b", context={"mode": "control"}, features=[{"rest": 1}, {}])
    duel = {"teams": [["a"], ["b"]]}
    assert not rater.predict(duel, context={"mode": "control"}, features=[{"rest": 1}, {}]).unseen
    unseen = str(rater.predict(duel, context={"mode": "contrl"}, features=[{"rset": 1}, {}]).unseen)
    assert "contrl" in unseen
    assert "rset" in unseen
    assert "blizt" in str(rater.predict(duel, pool="blizt").unseen)


def test_one_name_cannot_use_up_the_room_of_others():
    rater = Rater()
    rater.rate_many(match(number, features=[{"hero": f"h{number}"}, {}]) for number in range(300))
    rater.rate(match(300, features=[{"rest": 1}, {}]))
    assert "rest" in {effect["feature"] for effect in rater.describe()["effects"]}


def test_the_limit_on_values_does_not_depend_on_batches():
    matches = [match(number, v=2, context={"map": f"m{number}"}) for number in range(260)]
    one_by_one = Rater()
    assert Rater().rate_many(matches).outcomes == [one_by_one.rate(each) for each in matches]


def test_no_row_of_a_table_that_is_longer_than_the_id_window_counts_twice(tmp_path):
    frame = pd.DataFrame({"winner": [f"w{row}" for row in range(50)], "loser": "l"})
    frame.to_csv(tmp_path / "games.csv", index=False)
    (tmp_path / "settings.toml").write_text("id_window = 10")
    command = ["rate", "games.csv", "--state", "state", "--config", "settings.toml"]
    cli(*command, cwd=tmp_path)
    assert "Rated 0" in cli(*command, cwd=tmp_path).stderr
    assert Rater.load(tmp_path / "state").player("l").games == 50


def test_flags_overlay_stored_settings_and_each_change_is_reported(tmp_path):
    Rater(preset="ladder", floor=1490, allowed_pools=["default"]).save(state := tmp_path / "state")
    events = jsonl([match(1), match(2, "other")])
    assert "allowed_pools" in cli("rate", "-", "--state", state, "--preset", "ladder", stdin=events, status=1).stderr
    assert ratings(Rater.load(state))["q1"] == 1490
    (tmp_path / "settings.toml").write_text('preset = "ladder"')
    told = cli("rate", "-", "--state", state, "--config", tmp_path / "settings.toml", stdin=events).stderr
    assert "floor from 1490" in told
    assert "allowed_pools" in told
