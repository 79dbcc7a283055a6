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


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    report = tmp_path_factory.mktemp("report") / "report.html"
    done = cli("evaluate", "-", "--format", "json", "--report", report, stdin=jsonl(DUELS + RACES))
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
        assert_fits_wide_and_narrow(page, "report")


def test_one_match_is_enough_for_a_table():
    assert b"Elo, tuned" in cli("evaluate", "-", stdin=jsonl(DUELS[:1])).stdout
