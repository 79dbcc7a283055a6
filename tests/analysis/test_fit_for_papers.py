"""`fit` with features, contexts and clusters, and the width of its prior."""

import json

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from stream_rating.analysis import design, fit
from stream_rating.analysis.history import Recorder
from stream_rating.analysis.simulate import Simulation, World, as_events
from stream_rating.contract.settings import Model, Models
from stream_rating.model.state import SCALE
from stream_rating.pipeline.core import Sent
from stream_rating.pipeline.decode import as_record
from tests.analysis.test_fit import board, fitted, wins
from tests.support import cli


def history_of(events):
    (recorder := Recorder(Models())).run([Sent(as_record(each)) for each in events], lambda outcomes: None, np.inf)
    return next(recorder.histories())


def arena(rng, count, models=8):
    first = rng.integers(models, size=count)
    return first, (first + rng.integers(1, models, count)) % models


def test_a_style_controlled_board_is_scikit_learns():
    rng, count = np.random.default_rng(0), 4000
    (first, second), skill, wordiness, task = (
        arena(rng, count),
        rng.normal(size=8),
        rng.normal(size=8),
        rng.integers(2, size=count),
    )
    length = 500 + 100 * (wordiness[[first, second]] + rng.normal(size=(2, count)))
    won = rng.random(count) < expit(skill[first] - skill[second] + 0.005 * (length[0] - length[1]))
    history = history_of(
        {"teams": [[first[n]], [second[n]]], "ranks": [1 - won[n], 0.5], "context": {"task": task[n]}}
        | {"features": [{"length": each} for each in length[:, n]]}
        for n in range(count)
    )
    ours = fit.fit(history, Model(initial_sigma=350, context_sigma=70), context={"task": "1"})
    players, gaps = np.eye(8)[first] - np.eye(8)[second], length[0] - length[1]
    x = np.column_stack([players, *(0.2 * players * (task == each)[:, None] for each in (0, 1)), gaps / gaps.std()])
    theirs = (
        SCALE
        * LogisticRegression(C=(350 / SCALE) ** 2, fit_intercept=False, tol=1e-10, solver="newton-cholesky")
        .fit(x, won)
        .coef_[0]
    )
    assert ours.rating == pytest.approx(
        (1500 + theirs[:8] + 0.2 * theirs[16:24])[list(map(int, history.names))], abs=0.05
    )
    (effect,) = ours.effects
    assert effect.points == pytest.approx(theirs[-1] / gaps.std(), rel=1e-3)
    assert abs(effect.points - 0.005 * SCALE) < 3 * effect.sigma < 0.2


@pytest.mark.parametrize("mode_sd", [0, 100])
def test_the_width_of_the_offsets_is_learnt(mode_sd):
    played = Simulation(World(40, modes=4, mode_sd=mode_sd), 0).play(12_000)
    assert fitted(as_events(played, "p", 0))[1].context_sigma == pytest.approx(mode_sd, abs=16)


def test_a_side_that_every_team_has_is_given_about_the_mean():
    blue, red = sorted(fitted(as_events(Simulation(World(30, side_bonus=40), 0).play(8000), "p", 0))[1].effects)
    assert (blue.points, red.points, blue.sigma) == pytest.approx((20, -20, 2.5), abs=5)


def test_races_of_any_size_share_a_cluster_and_a_pool_of_one_cluster_is_still_fitted():
    rows = [f"p,{race},d{at},{(at + race) % 7},{race % 3}" for race in range(30) for at in range(2 + race % 5)]
    table = "\n".join(["pool,race,driver,place,season", *rows, "q,1,a,1,0", "q,1,b,2,0"])
    done = cli("fit", "-", "--cluster", "season", stdin=table.encode())
    assert b"allow for 3 clusters" in done.stdout
    assert "'q' has one cluster" in done.stderr


def test_a_long_chain_keeps_its_span():
    rows, told = board([each for n in range(49) for each in wins(n + 1, n, 60) + wins(n, n + 1, 40)])
    assert rows["49"]["rating"] - rows["0"]["rating"] == pytest.approx(3617, rel=0.1)
    assert rows["49"]["low"] < 3308 < rows["49"]["high"]
    assert "The prior on ratings has a sigma of" in told


def test_a_player_who_is_always_at_home_cannot_be_told_from_the_advantage():
    def games(first, second, won, lost):
        return [{"teams": [[first], [second]], "home": 0, "ranks": each} for each in [[1, 2]] * won + [[2, 1]] * lost]

    one_way, both_ways = (
        fitted(games("a", "b", 300, 100))[1],
        fitted(games("a", "b", 150, 50) + games("b", "a", 100, 100))[1],
    )
    assert one_way.interval[0][0] < 1500 < one_way.interval[1][0]
    assert one_way.effects[0].sigma > 200 > 30 > both_ways.effects[0].sigma


@pytest.mark.parametrize("form", ["csv", "events", "meta"])
def test_votes_that_share_a_prompt_count_as_one(form, tmp_path):
    votes = [
        {"winner": "ab"[n % 2], "loser": "ba"[n % 2], "Prompt": f"{n} " + "word " * 1000}
        for n in range(20)
        for _ in range(25)
    ]
    lines = {
        "csv": ["winner,loser,Prompt", *(",".join(map(str, vote.values())) for vote in votes)],
        "events": map(json.dumps, votes),
        "meta": (json.dumps({"meta": {"prompt": vote.pop("Prompt")[:9]}} | vote) for vote in votes),
    }[form]
    (file := tmp_path / "votes").write_text("\n".join(lines))
    flags = ("--cluster", "prompt", "--plot", tmp_path / "plot.svg")
    alone, clustered = (json.loads(cli("fit", file, "--format", "json", *each).stdout)[0] for each in ((), flags))
    assert (alone["high"] - 1500, clustered["high"] - 1500) == pytest.approx((16, 80), rel=0.1)
    assert "95% interval" in (tmp_path / "plot.svg").read_text()
    assert "'promt'" in cli("fit", file, "--cluster", "promt", status=2).stderr


def test_clustered_intervals_hold_the_truth():
    rng, skill, held = np.random.default_rng(0), np.linspace(-0.5, 0.5, 6), []
    for _ in range(60):
        (first, second), prompt = arena(rng, 30 * 40, 6), np.arange(30).repeat(40)
        form = skill + rng.normal(0, 0.7, (30, 6))  # how each model does on each prompt
        won = rng.random(len(prompt)) < expit(form[prompt, first] - form[prompt, second])
        history = history_of(
            {"winner": a, "loser": b} for a, b in np.where(won, [first, second], [second, first]).T.tolist()
        )
        truth = (
            1500 + SCALE * skill[list(map(int, history.names))] / (1 + np.pi * 2 * 0.49 / 8) ** 0.5
        )  # over all prompts
        bounds = (fit.fit(history, Model(), clusters).interval for clusters in (None, prompt))
        held.append([np.mean((low < truth) & (truth < high)) for low, high in bounds])
    print(np.mean(held, axis=0))
    assert np.mean(held, axis=0)[0] < 0.85 < 0.92 < np.mean(held, axis=0)[1] < 0.98


def test_races_give_the_same_fit_in_pieces(monkeypatch):
    rng = np.random.default_rng(0)
    races = [
        {"teams": rng.permutation(30)[: 2 + n % 9, None], "ranks": rng.integers(5, size=2 + n % 9)} for n in range(60)
    ]
    whole = fitted(races)[1]
    monkeypatch.setattr(design, "_PIECE", 20)
    assert np.array(fitted(races)[1][:2]) == pytest.approx(np.array(whole[:2]))
