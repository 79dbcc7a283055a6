"""Ratings come near known skills, and their intervals hold them. benchmarks/truth.py measures the same at length."""

import numpy as np
import pytest

from benchmarks import truth
from stream_rating import Rater
from tests.support import data


@pytest.mark.parametrize(
    ("launch", "least"),
    [("duels, sd 200", 0.88), ("duels, sd 200, ladder", 0.85), ("5 v 5, sd 200", 0.88), ("duels, sd 400", 0.70)],
)
def test_after_a_launch_with_matchmaking_the_intervals_hold_the_skills(launch, least):
    coverage, error = np.mean([truth.launch(seed=seed, **truth.LAUNCHES[launch]) for seed in range(2)], axis=0)
    assert least <= coverage <= 0.99
    assert error <= (60 if "400" in launch else 38)


def test_a_ladder_catches_up_only_through_results():
    rng = np.random.default_rng(0)
    skill = rng.normal(0, 400, 100)
    rater = Rater(preset="ladder")
    for _ in range(3000):
        pair = rng.choice(100, 2, replace=False)
        winner, loser = pair if rng.random() < truth.chance(skill[pair] @ [1, -1]) else pair[::-1]
        won, lost = rater.rate(winner=winner, loser=loser).changes
        assert (won.drift, lost.drift) == (0, 0)
        assert won.delta >= 0 >= lost.delta
    assert np.polyfit(skill, truth.board(rater, 100), 1)[0] > 0.8


def test_a_setting_is_nothing_to_catch_up_with():
    rater = Rater()
    rater.rate_arrays(np.arange(2000) % 10, 10 + np.arange(2000) % 7, 1.0 * (np.arange(2000) % 3 > 0))
    rater.rate(type="configure", id="c", settings={"drift_per_game": 0, "initial_sigma": 1000})
    assert max(abs(change.drift) for change in rater.rate(winner=1, loser=11).changes) < 1


@pytest.mark.parametrize("preset", ["forecast", "static", "ladder"])
def test_an_effect_that_some_players_always_have_lies_within_two_of_its_sigmas(preset):
    runs = np.array([truth.wordy_models(seed, preset=preset) for seed in range(10)])
    assert (abs(runs[:, 0] - 60) < 2 * runs[:, 1]).sum() >= 8
    assert runs[:, 1].max() < 10


def test_real_arena_votes_give_nearly_the_batch_fit():
    assert truth.distance_from_fit(*truth.arena_votes(data("arena-pairs.json"), 100_000)) < 5


def test_votes_on_chosen_pairs_teach_as_much_as_random_ones():
    assert truth.gain_from_next_pairs(seeds=12) < 1.1


def test_the_chances_of_finishing_first_in_formula_1():
    assert truth.winners_log_loss(data("f1-starters.jsonl.gz")) < 2.15


def test_a_pool_learns_how_sharp_a_races_favourite_is():
    """Each runner's time is their skill plus normal noise, so the true chances can be counted."""
    rng = np.random.default_rng(0)
    skill = np.linspace(0, 2, 12)
    line_up = [[runner] for runner in range(12)]
    rater = Rater()
    rater.rate_many({"teams": line_up, "scores": skill + rng.normal(size=12)} for _ in range(600))
    wins = np.bincount((skill + rng.normal(size=(100_000, 12))).argmax(axis=1)) / 100_000
    assert rater.predict(teams=line_up).first == pytest.approx(wins, abs=0.06)
    assert rater.predict(teams=line_up).first[-1] > 0.9 * wins[-1]
    duel = rater.predict(teams=[[0], [11]])
    assert duel.first == pytest.approx(duel.expected)
