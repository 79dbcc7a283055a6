"""What a pool learns about itself, and the parameters."""

import gzip
import json

import numpy as np
import pytest

from benchmarks import ladders
from stream_rating import Rater
from stream_rating.analysis import experiment
from stream_rating.analysis.simulate import Simulation, World, as_events
from stream_rating.contract.settings import Model
from stream_rating.model.compiled.dual import LANES, derivatives_of
from stream_rating.model.state import ENTRANT, ETAS, GROWTH, LN_REVERSION, SCALE
from stream_rating.model.steps.tuning import covariance
from tests.support import cli, data, jsonl
from tests.support.models import EVERY_MODEL, ratings, seeded

REQUIRED = {"football": 0.5480, "nfl": 0.6280, "atp": 0.6000, "atp-doubles": 0.6300, "llm-arena": 0.6485, "f1": 0.7845}
REQUIRED |= {"atp-doubles": 0.6289, "atp-rich": 0.5873, "llm-arena-rich": 0.6265, "cwl": 0.6570}


@pytest.mark.parametrize("name", REQUIRED)
@pytest.mark.slow
def test_real_histories_with_default_settings(name):
    outcomes = (
        Rater().rate_many(map(json.loads, gzip.decompress(data(f"{name}.jsonl.gz").read_bytes()).splitlines())).outcomes
    )
    scored = outcomes[len(outcomes) // 2 :]
    recent = {change.player: change.after for outcome in outcomes[-2000:] for change in outcome.changes}
    print(name, "mean rating", np.mean(list(recent.values())))
    assert abs(np.mean(list(recent.values())) - 1500) < 600
    if name == "f1":
        agreements = (
            np.sign(np.subtract.outer(each.expected, each.expected))
            * np.sign(np.subtract.outer(each.ranks, each.ranks))
            for each in scored
        )
        share = np.mean([(1 - each[np.triu_indices(len(each), 1)]).mean() / 2 for each in agreements])
        print(name, share)
        assert share >= REQUIRED[name]
        return
    p = np.array([each.expected[0] for each in scored])
    y = np.array([(1 + np.sign(each.ranks[1] - each.ranks[0])) / 2 for each in scored])
    loss, calibration = (
        -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p)),
        abs(np.bincount((p * 10).astype(int), y - p)).sum() / len(p),
    )
    print(name, loss, calibration)
    assert loss <= REQUIRED[name]
    counts = np.bincount((p * 10).astype(int), p * (1 - p))
    assert calibration <= max(
        0.02, 1.5 * np.sqrt(2 * counts / np.pi).sum() / len(p)
    )  # a short history's is mostly chance


def test_a_short_history_in_which_newcomers_keep_coming():
    """Before each account's influence was bounded, these eight stretches of 3,000 matches scored 0.6299."""
    matches = list(map(json.loads, gzip.decompress(data("atp.jsonl.gz").read_bytes()).splitlines()))
    losses = []
    for start in np.linspace(0, len(matches) - 3000, 8).astype(int):
        scored = Rater().rate_many(matches[start : start + 3000]).outcomes[1500:]
        losses += [-np.log(each.expected[np.argmin(each.ranks)]) for each in scored]
    assert np.mean(losses) < 0.6299


@pytest.mark.parametrize("shape", [(2, 1), (2, 5), (4, 2), (2, 20), (40, 1)], ids=str)
@pytest.mark.parametrize("restriction", ["participants", "zero-sum"])
@pytest.mark.parametrize("with_fields", [False, True])
def test_every_derivative_against_finite_differences(shape, restriction, with_fields, monkeypatch):
    """A style's line and a rating's slope by an effect are taken as constants, so neither is used here."""
    monkeypatch.setattr(Model, "has_pool_block", False)
    rng, eta = np.random.default_rng(0), np.array([-2, -8, -7, 0.3, -0.4, 0.5, 0.2, -8.0, -2.5, -0.5, 0.2])
    events = [
        {"teams": rng.permutation(np.prod(shape) + 3)[3:].reshape(shape), "ranks": rng.integers(3, size=shape[0])}
        | {"home": n % 2, "time": 1e9 + n * 5e5, "weight": 1 if n % 3 else 0.5}
        for n in range(25)
    ]
    for event in events if with_fields else ():
        event["context"] = {"mode": rng.integers(2)}
    if shape[0] == 2:  # last, because the running noise of margins is taken as a constant
        events[-1] |= {"ranks": [1, 2], "scores": [3, 0]}

    tuned = rng.normal(size=ETAS)
    if restriction == "zero-sum":  # these would be owed, which has too few bits for a difference
        eta[[ENTRANT, GROWTH, LN_REVERSION]] = 0, 0, -14

    def duals(eta):
        rater = Rater(restriction=restriction, preset="static", margins=True)
        rater.rate(type="seed", player="first", rating=1500)
        state = rater._shard.registry.state
        state.pools["eta"][0] = eta
        state.pools["tuned"][0, 1:] = tuned
        rater.rate_many(events)
        rows = [state.heap[player["start"] :][: player["width"]] for player in state.players]
        offsets = rater._shard.registry.offsets.rows
        found = np.concatenate([state.players["rating"], np.concatenate(rows).reshape(-1, LANES), offsets["mean"]])
        unpacked = np.column_stack([found[:, 0], derivatives_of(found)])
        unpacked[: len(state.players), 0] /= SCALE
        unpacked[: len(state.players), 0] += state.players["owed"]
        return unpacked

    directions = [tuned, *np.eye(ETAS)]
    found = np.column_stack([(duals(eta + 1e-5 * each) - duals(eta - 1e-5 * each))[:, 0] / 2e-5 for each in directions])
    assert duals(eta)[:, 1:] == pytest.approx(found, abs=2e-5)
    assert (abs(found).max(axis=0) > 1e-3).sum() >= 6 + with_fields


def league(rater, matches, home_advantage=0, draws=0, seed=0):
    rng = np.random.default_rng(seed)
    skills, first = np.linspace(-300, 300, 50), rng.integers(50, size=matches)
    second = (first + rng.integers(1, 50, matches)) % 50
    truth = 1 / (1 + np.exp((skills[second] - skills[first] - home_advantage) / SCALE))
    drawn, roll = draws * 4 * truth * (1 - truth), rng.random(matches)
    results = np.where(roll < drawn, 0.5, roll < drawn / 2 + truth)
    return abs(rater.rate_arrays(first, second, results, home=0).expected - truth)


def test_a_pool_learns_its_home_advantage_and_draw_rate_unless_pinned(tmp_path):
    rater = Rater()
    league(rater, 20_000, home_advantage=80, draws=0.3)
    learnt, even = rater.describe()["learnt"], rater.predict(teams=[[{}], [{}]])
    assert (learnt["home_advantage"], learnt["draw_rate"]) == pytest.approx((80, 0.3), rel=0.1)
    assert (even.win[0], even.draw[0], even.loss[0]) == pytest.approx((0.35, 0.3, 0.35), abs=0.03)
    rater.save(tmp_path / "state")
    assert (
        f"home advantage {learnt['home_advantage']:+.0f}"
        in cli("rate", "-", "--state", tmp_path / "state").stdout.decode()
    )
    pinned = Rater.load(tmp_path / "state", home_advantage=10)
    league(pinned, 2000, home_advantage=80)
    assert pinned.describe()["learnt"]["home_advantage"] == pytest.approx(10)
    pinned.save(tmp_path / "state")
    league(free := Rater.load(tmp_path / "state", home_advantage=None), 20_000, home_advantage=80)
    assert free.describe()["learnt"]["home_advantage"] == pytest.approx(80, rel=0.15)


@pytest.mark.parametrize("settings", EVERY_MODEL, ids=str)
def test_a_prediction_adds_up(settings):
    rater = seeded(settings, {"a": 1500, "b": 1500, "top": 2400}, sigma=20)
    rater.rate_many([{"winner": "x", "loser": "y", "draw": True}] * 20)
    even, strangers, uneven, race = (
        rater.predict(teams=[[name] for name in names]) for names in ("ab", "uv", ["a", "top"], "abu")
    )
    for each in (even, uneven, race):
        assert np.add(each.win, each.draw) + each.loss == pytest.approx(1)
        assert np.add(each.win, np.divide(each.draw, 2)) == pytest.approx(each.expected)
    assert 1 >= even.quality >= strangers.quality > 0.3 > uneven.quality > 0
    assert even.draw[0] > 0.8 > 0.1 > uneven.draw[0]
    assert len(ratings(rater)) == 5


@pytest.mark.parametrize("result", [1, 0.5], ids=["home wins", "draws"])
def test_a_pool_recovers_from_a_broken_feed(result):
    rater, first = Rater(), np.random.default_rng(1).integers(50, size=300_000)
    rater.rate_arrays(first, (first + np.random.default_rng(2).integers(1, 50, len(first))) % 50, result, home=0)
    after, fresh = (league(each, 50_000)[-10_000:].mean() for each in (rater, Rater()))
    print(after, fresh, rater.describe()["learnt"])
    assert after < 0.04
    assert abs(rater.describe()["learnt"]["home_advantage"]) < 25


def test_a_million_coin_flips_teach_that_nothing_can_be_predicted():
    rater, flips = Rater(), np.random.default_rng(0).integers(2, size=1_000_000)
    rater.rate_arrays(np.zeros_like(flips), np.ones_like(flips), flips, time=1e9 + 60 * np.arange(len(flips)), home=0)
    registry = rater._shard.registry
    learnt = rater.describe()["learnt"]
    assert abs(learnt["home_advantage"]) < 100  # its bounds are ±364
    assert learnt["drift_per_game"] < 1  # it starts at 3.3
    assert rater.predict(teams=[[0], [1]], home=0).expected[0] == pytest.approx(0.5, abs=0.02)
    assert np.linalg.eigvalsh(covariance(registry.state.pools[0])).min() > 0
    assert all(abs(rating - 1500) < 600 for rating in ratings(rater).values())


@pytest.mark.slow
def test_on_fixed_skills_the_default_is_near_the_batch_fit():
    trials = [experiment.run(seed, np.array([20_000]), {"default": {}}) for seed in range(20)]
    print(experiment.over_batch(trials, "default"))
    assert experiment.over_batch(trials, "default") <= 1.5


@pytest.mark.long
def test_under_matchmaking_the_default_soon_keeps_up_with_tuned_glicko():
    ours = ladders.play(ladders.DUELS, 100_000)
    assert ours.excess_loss(100_000) < 1.1 * ladders.tuned_glicko(ladders.DUELS, 100_000)
    assert abs(ours.means - 1500).max() < 300


@pytest.mark.long
@pytest.mark.parametrize("name", ladders.LADDERS)
def test_each_ladder_at_full_length(name):
    world, matches = ladders.LADDERS[name]
    ours = ladders.play(world, matches if "wide" in name else 10 * matches)
    assert ours.excess_loss(matches) < (1 if "improve" in name else 1.1) * ladders.tuned_glicko(world, matches)
    assert abs(ours.means - 1500).max() < 300


def test_the_gain_grows_with_the_margin_and_levels_off(tmp_path):
    rng, skills = np.random.default_rng(0), np.linspace(-3, 3, 20)
    pairs = [rng.permutation(20)[:2] for _ in range(3000)]
    games = [{"teams": [[a], [b]], "scores": [round(rng.normal(skills[a] - skills[b], 4)), 0]} for a, b in pairs]
    (rater := Rater()).rate_many(games[:2000])
    rater.save(tmp_path / "state")
    gains, losses = [], []
    for margin in (1, 3, 9, 31, 10**9):
        rater = Rater.load(tmp_path / "state")
        gains.append(rater.rate(teams=[[9], [10]], scores=[margin, 0]).changes[0].delta)
        later = rater.rate_many(games[2000:]).outcomes
        losses.append(np.mean([(each.expected[0] - (1 + np.sign(each.scores[0])) / 2) ** 2 for each in later]))
    assert 0 < gains[0] < gains[1] < gains[2] < gains[3] <= gains[4] < 1.1 * gains[3]
    assert max(losses) < min(losses) + 5e-4


def test_scores_that_disagree_with_the_ranks_are_an_order_only():
    golf = {"teams": [["a"], ["b"]], "ranks": [1, 2]}
    assert Rater().rate(golf, scores=[68, 75]).changes == Rater().rate(golf).changes


def test_on_a_ladder_a_win_never_lowers_and_a_loss_never_raises():
    rater = seeded({"preset": "ladder"}, {"top": 2400, "low": 900}, sigma=20, time="2025-01-01")
    assert rater.rate(winner="top", loser="low", scores=[1, 0], time="2026-01-01").changes[0].after >= 2400
    world = World(players=14, team_size=5, parties=0.5, drift=5)
    for outcome in rater.rate_many(as_events(Simulation(world, 0).play(3000), "teams", 0)).outcomes:
        assert all((each.after - each.before) * (1.5 - outcome.ranks[each.team]) >= 0 for each in outcome.changes)


@pytest.mark.parametrize("settings", [{}, {"preset": "ladder"}, {"rule": "glicko"}, {"rule": "elo"}], ids=str)
def test_a_veteran_who_improves_still_moves(settings):
    rater, rng = Rater(**settings), np.random.default_rng(0)
    before = rater.rate_arrays(np.zeros(3000, int), rng.integers(1, 30, 3000), rng.permutation(3000) % 2).after[-1, 0]
    assert (
        rater.rate_arrays(np.zeros(50, int), rng.integers(1, 30, 50), np.arange(50) % 5 > 0).after[-1, 0] >= before + 10
    )


@pytest.mark.parametrize("settings", EVERY_MODEL, ids=str)
@pytest.mark.parametrize("thrown_from", [0, 20])
def test_throwing_games_never_pays(settings, thrown_from):
    rater, rng = seeded(settings, {n: 1200 + 10 * n for n in range(60)}, sigma=50), np.random.default_rng(3)
    for game, opponent in enumerate(rng.permutation(60)):
        won = rng.random() < 0.7
        for name, wins in (("honest", won), ("thrower", won and not thrown_from <= game < thrown_from + 20)):
            rater.rate(teams=[[name], [opponent]], ranks=[1, 2] if wins else [2, 1])
    assert rater.player("thrower").rating < rater.player("honest").rating


@pytest.mark.parametrize("rule", ["semi-optimal", "elo", "glicko", "thurstone"])
def test_a_floor_holds_and_wins_show_at_once(rule):
    rater = Rater(preset="ladder", floor=1200, rule=rule)
    fallen = rater.rate_arrays(np.zeros(300, int), 1 + np.arange(300), 0).after[:, 0]
    assert fallen.min() == fallen[-1] == 1200
    assert 1205 < rater.rate_arrays(np.zeros(5, int), 1000 + np.arange(5), 1).after[-1, 0] < 1700


def test_rate_shows_what_was_learnt():
    assert (
        b"Learnt, in points: home advantage +"
        in cli("rate", "-", stdin=jsonl([{"winner": 1, "loser": 2, "home": 0}])).stdout
    )
