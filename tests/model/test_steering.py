"""A few accounts cannot steer what a pool learns, and a closed league keeps its level."""

import numpy as np
import pytest

from benchmarks import studies
from stream_rating import Rater

IN_POINTS = ("home_advantage", "entrant", "growth")


@pytest.mark.parametrize(
    "shape", [(30, 0, 30), (100, 0, 60), (500, 0, 128), (200, 3000, 128), (200, 10_000, 60)], ids=str
)
def test_a_cheater_and_a_smurf_move_no_learnt_number_by_a_quarter(shape):
    without, steered = studies.steering(*shape)
    for name, number in without.items():
        size = without["initial_sigma"] if name in IN_POINTS else number
        assert abs(steered[name] - number) <= size / 4, name


def test_over_a_long_siege_only_the_harm_to_their_victims_shows():
    """Nobody here drifts, so `drift_per_game` sits at its floor. The cheaters add real noise to 1,000 ratings."""
    without, steered = studies.steering(500, 20_000)
    assert steered["first step"] == pytest.approx(without["first step"], rel=0.25)
    assert steered["drift_per_game"] - without["drift_per_game"] < 0.2  # points


def test_two_accounts_that_trade_streaks_cannot_steer_it_either():
    rater = Rater()
    rater.rate_many({"type": "seed", "player": n, "rating": 1500, "sigma": 60} for n in range(1000))
    before, games = rater.describe()["learnt"], np.arange(4000)
    rater.rate_arrays(
        games * 0, 1 + games * 0, 1.0 * (games // 40 % 2), time=1.7e9 + 86_400 * games, home=games // 40 % 2
    )
    after = rater.describe()["learnt"]
    assert [after[name] / before[name] for name in ("drift_per_game", "drift_per_day")] == pytest.approx(
        [1, 1], rel=0.25
    )
    assert abs(after["home_advantage"]) < 20


@pytest.mark.parametrize("seed", range(1, 6))
def test_a_closed_league_keeps_its_level_and_a_newcomer_starts_in_mid_table(seed):
    rng, count = np.random.default_rng(seed), 12_000
    skill, first = rng.normal(0, 100, 20), rng.integers(0, 20, count)
    second = (first + rng.integers(1, 20, count)) % 20
    won = rng.random(count) < studies.chance(skill[first] - skill[second])
    (rater := Rater()).rate_arrays(first, second, 1.0 * won, time=1.4e9 + np.arange(count) * 25_000.0)
    about = rater.describe()
    assert (about["convergence"]["mean_rating"], about["newcomer"]["rating"]) == pytest.approx((1500, 1500), abs=15)
