"""Fixtures, boards and histories on the command line, and `fit` and `evaluate` on frames."""

import json
import math

import pandas as pd
import polars as pl
import pytest

import stream_rating
from stream_rating import Rater
from tests.support import ROOT, cli, jsonl

CLUB, RETIRED = ROOT / "examples/club.csv", ROOT / "tests/files/cases/retired-leader.csv"
SEASON = """date,home,away,home_score,away_score,status
2025-01-01,ann,bob,2,0,
2025-01-08,bob,cy,1,0,
2025-02-01,cy,ann,,,
2025-02-08,ann,bobb,0,0,scheduled
2025-02-15,TBD,ann,,,
2025-02-22,ann,cy,,,cancelled
"""


def rows(*arguments, **options):
    return json.loads(cli(*arguments, "--format", "json", **options).stdout)


def test_fixtures_are_predicted_from_a_state_from_the_files_own_results_and_from_a_frame(tmp_path):
    (file := tmp_path / "season.csv").write_text(SEASON)
    cli("rate", file, "--state", state := tmp_path / "state")
    made, rater = rows("predict", file, "--state", state), Rater.load(state)
    expected = rater.predict(teams=[["cy"], ["ann"]], home=0, time="2025-02-01").expected[0]
    assert [(row["line"], row["team"], row["newcomers"]) for row in made] == [(4, "cy", 0), (5, "ann", 1)]
    assert (made[0]["expected"], rows("predict", file)) == (expected, made)
    assert "Did you mean 'bob'?" in cli("predict", file).stderr
    bare = pl.DataFrame({"date": ["2025-02-01"], "home": ["cy"], "away": ["ann"]})
    assert list(rater.predict_frame(bare)["expected"]) == [expected]
    line_up = jsonl([{"teams": [["cy"], ["ann"]], "home": 0, "time": "2025-02-01"}])
    assert rows("predict", "-", "--state", state, stdin=line_up)[0]["expected"] == expected


def test_a_board_shows_records_and_idleness_and_can_leave_the_idle_out():
    ann, *others = rows("rate", RETIRED)
    assert [ann[name] for name in ("player", "wins", "draws", "losses", "last_played")] == [
        "ann",
        3,
        0,
        0,
        "2005-01-03",
    ]
    assert ann["sigma_now"] > max(ann["sigma"], *(each["sigma_now"] for each in others))
    active = rows("rate", RETIRED, "--active-days", 365)
    assert [(each["rank"], each["player"]) for each in active] == [(1, others[0]["player"]), (2, others[1]["player"])]


@pytest.mark.parametrize("command", ["rate", "fit"])
def test_elos_scale_keeps_the_odds(command):
    ours, elo = (rows(command, CLUB, *flag) for flag in ([], ["--elo-scale"]))
    assert 10 ** ((elo[0]["rating"] - 1500) / 400) == pytest.approx(3 ** ((ours[0]["rating"] - 1500) / 200))
    assert elo[0]["sigma"] == pytest.approx(ours[0]["sigma"] * 2 * math.log10(3))


def test_a_tiny_loss_is_shown_without_a_minus_sign():
    events = b'{"winner":"ann","loser":"bob"}\n{"type":"adjust","id":1,"player":"ann","by":-0.01}'
    printed = cli("rate", "-", "--player", "ann", stdin=events).stdout
    assert (printed.count(b"+0.0"), printed.count(b"-0.0")) == (3, 0)


def test_several_players_share_a_plot_and_a_mistyped_one_gets_a_suggestion(tmp_path):
    shown = rows("rate", CLUB, "--player", "ann", "--player", "bob", "--plot", plot := tmp_path / "both.svg")
    assert ({row["player"] for row in shown}, plot.exists()) == ({"ann", "bob"}, True)
    assert "Did you mean 'ann'?" in cli("rate", CLUB, "--player", "Anne", status=2).stderr


@pytest.mark.parametrize("library", [pd, pl])
def test_fit_and_evaluate_on_frames_give_what_the_commands_do(library):
    frame = library.read_csv(CLUB)
    board, scores = stream_rating.fit(frame), stream_rating.evaluate(frame, peers=False)
    assert (type(board), type(scores)) == (library.DataFrame, library.DataFrame)
    assert list(board["low"]) == [row["low"] for row in rows("fit", CLUB)]
    assert list(scores["log_loss"]) == [row["log_loss"] for row in rows("evaluate", CLUB, "--no-peers")]
    at_home = library.DataFrame({"home": list("abab"), "away": list("baba"), "result": ["H"] * 4})
    assert list(stream_rating.fit(at_home, effects=True)["points"] > 0) == [True]


def test_a_second_undated_frame_that_repeats_a_result_draws_a_warning():
    (rater := Rater()).rate_frame(frame := pd.DataFrame({"winner": ["a"], "loser": ["b"]}))
    with pytest.warns(UserWarning, match="give them a date or an id"):
        rater.rate_frame(frame)
