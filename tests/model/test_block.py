"""The semi-optimal rule against plain linear algebra, and against known skills."""

import itertools

import numpy as np
import pytest

from stream_rating import Rater
from stream_rating.model.state import SCALE
from tests.support.models import ratings

STILL = dict.fromkeys(["drift_per_day", "drift_per_game", "entrant", "growth", "reversion", "home_advantage"], 0)
STILL |= {"initial_sigma": SCALE, "margins": False, "extra_player": 0}


def dense_update(theta, phi, teams, ranks):
    """All pairs solved together, by inverting matrices."""
    precision, pull = np.linalg.inv(phi), np.zeros(len(theta))
    for t, u in itertools.combinations(range(len(teams)), 2):
        x = np.zeros(len(theta))
        x[teams[t]], x[teams[u]] = 1, -1
        variance = x @ phi @ x
        g = (1 + np.pi * variance / 8) ** -0.5
        p = 1 / (1 + np.exp(-g * x @ theta))
        r, w = g * ((1 + np.sign(ranks[u] - ranks[t])) / 2 - p), g * g * p * (1 - p)
        factor = 3 / (len(teams) + 1) / (1 - w * variance)
        precision, pull = precision + factor * w * np.outer(x, x), pull + factor * r * x
    phi = np.linalg.inv(precision)
    return phi @ pull, phi


@pytest.mark.parametrize("restriction", ["participants", "zero-sum"])
@pytest.mark.parametrize("sides", [2, 3, 6])
def test_while_a_line_up_stays_together_its_block_is_the_dense_matrix(sides, restriction):
    rater, rng = Rater(**STILL, restriction=restriction), np.random.default_rng(sides)
    theta, phi = np.zeros(6), np.diag(np.linspace(0.3, 1, 6))
    rater.rate_many({"type": "seed", "player": n, "rating": 1500, "sigma": SCALE * phi[n, n] ** 0.5} for n in range(6))
    for _ in range(30):
        teams, ranks = rng.permutation(6).reshape(sides, -1), rng.integers(1, 4, sides)
        changes = sorted(rater.rate(teams=teams, ranks=ranks).changes, key=lambda change: change.player)
        step, phi = dense_update(theta, phi, teams, ranks)
        theta += step - (phi.sum(1) * step.sum() / phi.sum() if restriction == "zero-sum" else 0)
        assert [each.after for each in changes] == pytest.approx(1500 + SCALE * theta, abs=1e-8)
        assert [each.sigma for each in changes] == pytest.approx(SCALE * np.sqrt(np.diag(phi)), abs=1e-8)


@pytest.mark.parametrize("size", [16, 17, 50])
def test_two_teams_take_the_same_first_step_in_one_block_or_in_many(size):
    teams = np.arange(2 * size).reshape(2, size)
    step, phi = dense_update(np.zeros(2 * size), np.eye(2 * size), teams, [1, 2])
    changes = Rater(**STILL).rate(teams=teams, ranks=[1, 2]).changes
    assert [each.delta for each in changes] == pytest.approx(SCALE * step)
    assert [each.sigma for each in changes] == pytest.approx(SCALE * np.sqrt(np.diag(phi)))


def test_doubt_grows_with_time_up_to_a_ceiling():
    def sigma_after(year):
        rater = Rater(**STILL | {"drift_per_day": 3, "initial_sigma": 100})
        rater.rate(type="seed", player="a", rating=1500, sigma=40, time="2001-01-01")
        return rater.rate(winner="a", loser="b", weight=1e-12, time=f"{year}-01-01").changes[0].sigma

    assert sigma_after(2002) == pytest.approx((40**2 + 365 * 3**2) ** 0.5)
    assert sigma_after(2045) == pytest.approx(SCALE)


def test_the_home_side_is_the_one_named():
    rater, teams = Rater(home_advantage=200, initial_sigma=1), [["a"], ["b"]]
    chances = [rater.predict(teams=teams, home=home).expected[0] for home in (0, None, 1)]
    assert chances == pytest.approx([0.75, 0.5, 0.25], abs=1e-4)


def five_a_side(seed):
    """40 teams, two of which swap a player before 2% of 6,000 matches. Returns the share of 95% intervals that hold."""
    rng = np.random.default_rng(seed)
    skill, teams, events = rng.normal(1500, 100, 200), np.arange(200).reshape(40, 5), []
    for _ in range(6000):
        if rng.random() < 0.02:
            swap = rng.choice(40, 2, replace=False), rng.integers(5, size=2)
            teams[swap] = teams[swap][::-1]
        sides = teams[rng.choice(40, 2, replace=False)]
        won = rng.random() < 1 / (1 + np.exp((skill[sides[1]].sum() - skill[sides[0]].sum()) / SCALE))
        events.append({"teams": sides.tolist(), "ranks": [1, 2] if won else [2, 1]})
    rater = Rater(preset="static", initial_sigma=100)
    rater.rate_many(events)
    assert len(ratings(rater)) == 200
    return np.mean([abs(each.rating - skill[int(each.player)]) < 1.96 * each.sigma for each in rater.leaderboard()])


@pytest.mark.slow
def test_intervals_hold_the_true_skill_in_lasting_teams():
    held = np.mean([five_a_side(seed) for seed in range(20)])
    print(f"{held:.1%} of the intervals hold")
    assert 0.92 <= held <= 0.98
