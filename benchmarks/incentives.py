"""What players can gain by gaming `performance` and `min_delta`:  python -m benchmarks.incentives"""

import numpy as np

from benchmarks.studies import chance
from benchmarks.truth import board, centred
from stream_rating import Rater

LADDER = {"preset": "ladder", "team": "mean", "min_delta": 2, "max_delta": 60}  # as docs/ladder.md has it
FORECAST = {"team": "mean"}
PLAYERS = 1000
FARMERS = 20
# By how many points they play better, and by how many more they show.
WAYS_TO_PLAY = {"hard farming": (-150, 450), "mild farming": (-50, 150), "support": (50, -250)}


def season(
    settings, better: float = 0, more: float = 0, seed: int = 0, with_performance: bool = True, since: int = 200
):
    """Random 5 v 5, where the farmers change their ways for the last 100 of 300 games. Returns the ratings and the skills."""
    rng = np.random.default_rng(seed)
    skill = rng.normal(0, 220, PLAYERS)
    role = rng.normal(0, 45, PLAYERS)
    rounds = rng.permuted(np.tile(np.arange(PLAYERS), (300, 1)), axis=1)
    farms = ((rounds < FARMERS) & (np.arange(300) >= since)[:, None]).reshape(-1, 10)
    seats = rounds.reshape(-1, 10)
    strength = skill[seats] + better * farms
    won = rng.random(len(seats)) < chance(strength[:, :5].mean(axis=1) - strength[:, 5:].mean(axis=1))
    shown = skill[seats] + role[seats] + more * farms + rng.normal(0, 220, seats.shape)
    rater = Rater(**settings)
    rater.rate_arrays(seats[:, :5], seats[:, 5:], 1.0 * won, performance=shown if with_performance else None)
    return board(rater, PLAYERS), skill


def gain(settings, better: float, more: float, seed: int = 0, since: int = 200) -> float:
    """The farmers' points, less what they would have had by playing as before."""
    changed, _ = season(settings, better, more, seed, since=since)
    honest, _ = season(settings, seed=seed)
    return float((changed - honest)[:FARMERS].mean())


def error_ratio(settings, seed: int = 0) -> float:
    """The ratings' error with `performance`, over that on results alone."""
    runs = (season(settings, seed=seed, with_performance=each) for each in (True, False))
    with_it, without = (centred(ratings - skill).std() for ratings, skill in runs)
    return float(with_it / without)


def added_by_min_delta(matches) -> float:
    """To the players' mean rating."""
    means = []
    for min_delta in (2, None):
        rater = Rater(**LADDER | {"min_delta": min_delta})
        rater.rate_many(matches)
        means.append(np.mean([each.rating for each in rater.leaderboard()]))
    return float(means[0] - means[1])


def wins_over_a_weak_bot():
    return [{"winner": "farmer", "loser": {"rating": 800}}] * 500


def races_of_equals(seed: int = 0):
    """Each has one winner, and all the others share last place."""
    winners = np.random.default_rng(seed).integers(6, size=1000)
    return [{"teams": [[each] for each in range(6)], "ranks": 1 + (np.arange(6) != winner)} for winner in winners]


def main() -> None:
    for name, settings in (("ladder", LADDER), ("forecast", FORECAST)):
        for way, (better, more) in WAYS_TO_PLAY.items():
            late, always = (
                np.mean([gain(settings, better, more, seed, since) for seed in range(3)]) for since in (200, 0)
            )
            print(f"{name}, {way}: {late:+.0f} points, or {always:+.0f} from the first game")
        print(f"{name}, the error with performance: {np.mean([error_ratio(settings, seed) for seed in range(3)]):.2f}")
    print(f"min_delta, 500 wins over a weak bot: {added_by_min_delta(wins_over_a_weak_bot()):+.0f}")
    print(f"min_delta, 1,000 races of six equals: {added_by_min_delta(races_of_equals()):+.0f}")


if __name__ == "__main__":
    main()
