"""Neither `performance` nor `min_delta` can be farmed. benchmarks/incentives.py measures the same at length."""

import pytest

from benchmarks import incentives
from benchmarks.incentives import FORECAST, LADDER, WAYS_TO_PLAY
from stream_rating import Rater

PRESETS = pytest.mark.parametrize("settings", [LADDER, FORECAST], ids=["ladder", "forecast"])


@PRESETS
@pytest.mark.parametrize(("way", "most"), [("hard farming", 25), ("mild farming", 15)])
def test_farming_does_not_pay(settings, way, most):
    assert incentives.gain(settings, *WAYS_TO_PLAY[way]) < most


@PRESETS
def test_a_support_player_is_not_punished(settings):
    assert incentives.gain(settings, *WAYS_TO_PLAY["support"]) > -15


@pytest.mark.parametrize(
    "pinned", [{"performance_trust": 100}, {"performance_slope": 0.1}, {"drift_per_game": 20}], ids=str
)
def test_no_value_that_a_pool_could_learn_makes_farming_pay(pinned):
    assert incentives.gain(FORECAST | pinned, *WAYS_TO_PLAY["hard farming"]) < 25


@PRESETS
def test_performance_still_places_players_better_than_results_alone(settings):
    assert incentives.error_ratio(settings) < 0.75


def test_min_delta_makes_few_points_from_nothing():
    assert 0 < incentives.added_by_min_delta(incentives.wins_over_a_weak_bot()) < 60
    assert abs(incentives.added_by_min_delta(incentives.races_of_equals())) < 40


@pytest.mark.parametrize("rule", ["semi-optimal", "elo", "glicko"])
def test_what_min_delta_advances_is_repaid_by_later_results(rule):
    even_games = [{"winner": "farmer", "loser": {"rating": 1500}}, {"loser": "farmer", "winner": {"rating": 1500}}]

    def ratings_after_each_phase(min_delta):
        rater = Rater(rule=rule, preset="ladder", min_delta=min_delta)
        for phase in ([{"winner": "farmer", "loser": {"rating": 0}}] * 50, even_games * 10):
            yield rater.rate_many(phase).outcomes[-1].changes[0].after

    farmed, later = map(float.__sub__, ratings_after_each_phase(2), ratings_after_each_phase(None))
    assert (farmed, later) == pytest.approx((30, 0), abs=1)


def test_a_void_takes_back_an_advance():
    rater = Rater(rule="elo", preset="ladder", min_delta=20)
    for number in range(5):
        assert rater.rate(id=number, winner="a", loser={"rating": 0}).changes[0].delta == pytest.approx(20)
        assert rater.rate(type="void", id=number).changes[0].after == pytest.approx(1500)
