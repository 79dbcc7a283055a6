"""How near the ratings come to known skills, and whether their intervals hold them:  python -m benchmarks.truth"""

import gzip
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd

import stream_rating
from benchmarks.studies import chance
from stream_rating import Rater


def board(rater: Rater, players: int, field: str = "rating"):
    """One field of the players 0, 1, 2 and so on."""
    found = np.full(players, np.nan)
    for standing in rater.leaderboard():
        found[int(standing.player)] = getattr(standing, field)
    return found


def centred(values):
    return values - values.mean()


def launch(sd: float, size: int = 1, seed: int = 0, players: int = 500, games: int = 300, **settings):
    """Everyone starts together, and plays the nearest-rated each round. Returns the coverage and the error in points."""
    rng = np.random.default_rng(seed)
    skill = rng.normal(0, sd, players)
    rater = Rater(**settings)
    shown = np.zeros(players)
    for game in range(games):
        nearest = np.argsort(shown + rng.normal(0, 30, players)).reshape(-1, 2 * size)
        seats = rng.permuted(rng.permutation(nearest), axis=1)
        first, second = seats[:, :size], seats[:, size:]
        won = rng.random(len(seats)) < chance(skill[first].sum(axis=1) - skill[second].sum(axis=1))
        shown[seats] = rater.rate_arrays(first, second, 1.0 * won, time=1.7e9 + 3600.0 * game).after
    error = centred(board(rater, players) - skill)
    return float(np.mean(abs(error) < 1.96 * board(rater, players, "sigma"))), float(error.std())


def wordy_models(seed: int, votes: int = 20_000, **settings) -> tuple[float, float]:
    """Some of twenty models always answer at length, which is worth 60 points a unit. Returns that effect, and its sigma."""
    rng = np.random.default_rng(seed)
    skill = rng.normal(0, 100, 20)
    first = rng.integers(20, size=votes)
    second = (first + rng.integers(1, 20, votes)) % 20
    lengths = rng.normal(0, 1, 20)[[first, second]] + rng.normal(0, 0.5, (2, votes))
    won = rng.random(votes) < chance(skill[first] - skill[second] + 60 * (lengths[0] - lengths[1]))
    rater = Rater(**settings)
    rater.rate_arrays(first, second, 1.0 * won, features={"length": tuple(lengths)})
    (effect,) = rater.describe()["effects"]
    return effect["points"], effect["sigma"]


def effect_coverage(seeds: int, **settings) -> float:
    runs = [wordy_models(seed, **settings) for seed in range(seeds)]
    return float(np.mean([abs(points - 60) < 2 * sigma for points, sigma in runs]))


def arena_votes(path: Path, count: int, seed: int = 0):
    """A sample of real votes, from counts of each pair's wins, losses and ties."""
    pairs = json.loads(path.read_text())
    counts = np.array(pairs["Y"])[:, :3].ravel()
    chosen = np.random.default_rng(seed).choice(len(counts), count, p=counts / counts.sum())
    first, second = np.array(pairs["X"])[chosen // 3].T
    return first, second, np.array([1, 0, 0.5])[chosen % 3]


def distance_from_fit(first, second, result) -> float:
    """The root mean square of the differences between the live board under `static` and the batch fit."""
    rater = Rater(preset="static")
    rater.rate_arrays(first, second, result)
    votes = pd.DataFrame({"player1": first.astype(str), "player2": second.astype(str), "result": result})
    fitted = stream_rating.fit(votes).set_index("player")["rating"]
    return float(np.sqrt(np.mean([(each.rating - fitted[each.player]) ** 2 for each in rater.leaderboard()])))


def error_of_votes(are_chosen: bool, seed: int, models: int = 40, votes: int = 2000, at_once: int = 10) -> float:
    """The ratings' error after votes on pairs that `next_pairs` has chosen, or on random ones."""
    rng = np.random.default_rng(seed)
    skill = rng.normal(0, 150, models)
    rater = Rater(preset="static")
    pairs = np.arange(models).reshape(-1, 2)
    for _ in range(votes // at_once):
        first, second = pairs.T
        rater.rate_arrays(first, second, 1.0 * (rng.random(len(pairs)) < chance(skill[first] - skill[second])))
        if are_chosen:
            pairs = np.array(rater.next_pairs(at_once).pairs, int)
        else:
            pairs = np.array([rng.choice(models, 2, replace=False) for _ in range(at_once)])
    return float(centred(board(rater, models) - skill).std())


def gain_from_next_pairs(seeds: int) -> float:
    chosen, random = (np.mean([error_of_votes(each, seed) for seed in range(seeds)]) for each in (True, False))
    return float(chosen / random)


def winners_log_loss(path: Path) -> float:
    """By `first`, over the last four fifths of the races, each predicted before it is rated."""
    rater = Rater()
    losses = []
    for race in map(json.loads, gzip.decompress(path.read_bytes()).splitlines()):
        first = np.array(rater.predict(race).first)
        losses.append(-np.log(first[np.array(race["ranks"]) == min(race["ranks"])].sum()))
        rater.rate(race)
    return float(np.mean(losses[len(losses) // 5 :]))


LAUNCHES = {
    "duels, sd 200": {"sd": 200},
    "duels, sd 200, ladder": {"sd": 200, "preset": "ladder"},
    "5 v 5, sd 200": {"sd": 200, "size": 5},
    "duels, sd 400": {"sd": 400},
    "duels, sd 60": {"sd": 60},
}


def main() -> None:
    for name, shape in LAUNCHES.items():
        coverage, error = np.mean([launch(seed=seed, **shape) for seed in range(6)], axis=0)
        print(f"launch, {name}: {coverage:.0%} inside, {error:.0f} points off")
    for preset in ("forecast", "static"):
        print(f"an effect lies within two sigmas, {preset}: {effect_coverage(40, preset=preset):.0%}")
    print(f"the error with next_pairs, over that with random pairs: {gain_from_next_pairs(10):.2f}")
    if data := os.environ.get("MATCH_DATA"):
        votes = arena_votes(Path(data, "arena-pairs.json"), 100_000)
        print(f"100,000 arena votes: {distance_from_fit(*votes):.1f} points from the fit")
        print(f"the winner's log loss in Formula 1: {winners_log_loss(Path(data, 'f1-starters.jsonl.gz')):.3f}")


if __name__ == "__main__":
    main()
