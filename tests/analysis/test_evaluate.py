import json

import numpy as np
import pytest

from stream_rating import Rater
from stream_rating.analysis.simulate import Simulation, World, as_events
from tests.support import cli, jsonl
from tests.support.browser import assert_fits_wide_and_narrow, opened

pytestmark = pytest.mark.slow
NASTY = "</svg><script>alert(1)</script> $x^$"
DUELS = list(as_events(Simulation(World(players=30, drift=5), seed=0).play(1200), NASTY, 0))
DUELS += [{"pool": NASTY, "winner": NASTY, "loser": f"p{n}", "home": 0, "scores": [2, 1]} for n in range(30)]
RACES = [{"pool": "races", "teams": [[n % 3], [3 + n % 4, {}], [7]], "ranks": [1, 2, 2 + n % 2]} for n in range(40)]
HIDING = {"type": "profile", "pool": NASTY, "player": "p29", "hidden": True}


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    report = tmp_path_factory.mktemp("report") / "report.html"
    done = cli("evaluate", "-", "--format", "json", "--report", report, stdin=jsonl([*DUELS, *RACES, HIDING]))
    return {(row["pool"], row["rule"]): row for row in json.loads(done.stdout)}, report


@pytest.mark.parametrize(("rule", "settings"), [("stream-rating", {}), ("Elo", {"rule": "elo"})])
def test_the_figures_are_those_of_the_published_predictions(evaluated, rule, settings):
    scored = Rater(**settings).rate_many(DUELS).outcomes[len(DUELS) // 2 :]
    p = np.array([each.expected[each.ranks.index(1)] for each in scored])
    both = np.concatenate([p, 1 - p])
    calibration = abs(np.bincount((both * 10).astype(int), np.concatenate([1 - p, p - 1]))).sum() / len(both)
    expected = {
        "log_loss": -np.log(p).mean(),
        "brier": np.mean((1 - p) ** 2),
        "accuracy": np.mean(p > 0.5),
        "calibration": calibration,
    }
    assert {name: evaluated[0][NASTY, rule][name] for name in expected} == pytest.approx(expected)


def test_a_gaps_interval_is_as_wide_as_the_matches_own_losses_say(evaluated):
    losses = [
        -np.log([each.expected[each.ranks.index(1)] for each in Rater(rule=rule).rate_many(DUELS).outcomes])
        for rule in ("elo", "semi-optimal")
    ]
    gaps, row = np.subtract(*losses)[len(DUELS) // 2 :], evaluated[0][NASTY, "Elo"]
    assert (row["log_loss_gap_high"] + row["log_loss_gap_low"]) / 2 == pytest.approx(gaps.mean())
    runs = np.bincount(np.arange(len(gaps)) * 100 // len(gaps), gaps - gaps.mean())  # neighbours are not independent
    assert row["log_loss_gap_high"] - gaps.mean() == pytest.approx(1.96 * np.linalg.norm(runs) / len(gaps), rel=0.1)


def test_every_peer_learns(evaluated):
    rows = evaluated[0]
    for pool in (NASTY, "races"):
        for peer in ("Elo", "Glicko-2", "TrueSkill", "OpenSkill"):
            for row in (rows[pool, peer], rows[pool, f"{peer}, tuned"]):
                assert row["log_loss"] < np.log(2)
            assert rows[pool, f"{peer}, tuned"]["settings"]
    assert (NASTY, "stream-rating, no margins") in rows


def test_the_report_is_self_contained_and_names_stay_text(evaluated):
    with opened(evaluated[1].as_uri()) as page:
        assert page.locator("h2").all_inner_texts() == [NASTY, "races"]
        assert (page.locator("svg").count(), page.locator("script").count()) == (6, 0)
        assert page.locator("td", has_text=NASTY).count() == 1
        page.set_viewport_size({"width": 1280, "height": 900})
        assert page.locator(".wide").evaluate_all("all => all.every(each => each.scrollWidth <= each.clientWidth)")
        assert "p29" not in page.inner_text("body")
        assert_fits_wide_and_narrow(page, "report")


def test_one_match_is_enough_for_a_table():
    assert b"Elo, tuned" in cli("evaluate", "-", stdin=jsonl(DUELS[:1])).stdout


def test_each_field_and_a_bookmaker_are_scored_and_the_report_says_what_it_found(tmp_path):
    played = Simulation(World(30, 100, team_size=2, side_bonus=150, modes=2, performance=True), 0).play(1500)
    odds = [{"odds": [0.95 / p, 0.95 / (1 - p)]} if n % 3 else {} for n, p in enumerate(played.truth.clip(0.06, 0.94))]
    events = [event | {"meta": own} for event, own in zip(as_events(played, "p", 0), odds, strict=True)]
    events += [{"winner": "a", "loser": "a"}, {"pool": "p", "winner": "a", "loser": "b"}]
    flags = ("--no-peers", "--odds", "odds", "--format", "json", "--report", report := tmp_path / "report.html")
    done = cli("evaluate", "-", *flags, "--preset", "ladder", stdin=jsonl(events), status=1)
    rows = {row["rule"].removeprefix("stream-rating, "): row for row in json.loads(done.stdout)}
    p = np.where(played.score, played.truth, 1 - played.truth).clip(0.06, 0.94)[750:][np.arange(750, 1500) % 3 > 0]
    assert (rows["odds in odds"]["log_loss"], rows["odds in odds"]["verdict"]) == (
        pytest.approx(-np.log(p).mean()),
        "best",
    )
    assert rows["no features"]["log_loss_gap_low"] > 0 < rows["results alone"]["log_loss_gap_low"]
    assert {"no context", "no performance"} < rows.keys()
    with opened(report.as_uri()) as page:
        assert (
            page.locator("p")
            .first.inner_text()
            .startswith("In pool p, stream-rating predicts better than the best other")
        )
        assert page.locator("tr.best td").first.inner_text() == "odds in odds"
        assert page.get_by_text("the rule semi-optimal under the preset ladder").count() == 1
        told = [line for line in done.stderr.splitlines() if not line.startswith(("Tuning", "Wrote", "Compiling"))]
        assert page.locator("#told li").all_inner_texts() == told
        assert all(any(words in line for line in told) for words in ("duplicate-player", "for 500 of the 751"))


@pytest.mark.parametrize(
    ("flag", "cells"),
    [
        ("--odds=h+d+a", "2;4;4"),
        ("--odds=h+d+a", "1/1;3/1;3/1"),
        ("--odds=h+d+a", "-100;+300;+300"),
        ("--probability=h", "0,625;;"),
        ("--probability=h", "62.5%;;"),
        ("--probability=h+d+a", "50;25;25"),
    ],
)
def test_forecasts_as_people_write_them(flag, cells):
    table = "home;away;result;h;d;a\n" + "".join(f"p{n};q;H;{cells}\n" for n in range(4))
    *_, row = json.loads(cli("evaluate", "-", "--no-peers", "--format", "json", flag, stdin=table.encode()).stdout)
    assert row["log_loss"] == pytest.approx(-np.log(0.625))


def test_three_outcomes_are_scored_beside_three_odds():
    table = "home;away;result;h;d;a\n" + "".join(f"p{n};q;{result};2;4;4\n" for n, result in enumerate("HDAHHDAH"))
    ours, *_, odds = json.loads(
        cli("evaluate", "-", "--no-peers", "--format", "json", "--odds=h+d+a", stdin=table.encode()).stdout
    )
    assert odds["three_way_log_loss"] == pytest.approx(-np.log([0.5, 0.25, 0.25, 0.5]).mean())
    assert odds["ranked_probability_score"] == pytest.approx(np.mean([0.15625, 0.15625, 0.40625, 0.15625]))
    assert ours["three_way_log_loss"] > ours["log_loss"]


def test_a_race_among_newcomers_gives_its_winner_one_chance_in_as_many():
    races = [{"teams": [[f"{n}-{seat}"] for seat in range(5)], "ranks": [2, 1, 3, 4, 5]} for n in range(4)]
    rows = json.loads(cli("evaluate", "-", "--no-peers", "--format", "json", stdin=jsonl(races)).stdout)
    assert {row["rule"]: row["winner_log_loss"] for row in rows}["Elo"] == pytest.approx(np.log(5))


def test_one_chance_above_one_is_refused_and_does_not_make_the_rest_percentages():
    table = b"winner,loser,p\na,b,1.01\na,b,0.6\na,b,0.7\n"
    assert "['1.01']" in cli("evaluate", "-", "--no-peers", "--probability", "p", stdin=table, status=2).stderr
