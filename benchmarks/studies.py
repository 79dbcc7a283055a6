"""Simulated studies of fields, jumps and steering, for docs/accuracy.md and the tests:  python -m benchmarks.studies"""

from dataclasses import replace
from functools import partial

import glicko2
import numpy as np
from scipy.special import rel_entr

from stream_rating import Rater
from stream_rating.analysis.simulate import SMURF_LEAD, Round, Simulation, World

LADDER = World(2000, 100, team_size=5, parties=0.4, party_bonus=27, side_bonus=36, modes=3, performance=True)
FIELDS = ("features", "context", "performance")


def chance(lead):
    return 1 / (1 + 3 ** (-lead / 200))


def excess(truth, expected) -> float:
    return float(np.mean(rel_entr(truth, expected) + rel_entr(1 - truth, 1 - expected)))


def rate(rater: Rater, played: Round, fields=FIELDS):
    given = {name: field for name, field in played.fields.items() if name in fields}
    return rater.rate_arrays(played.teams[:, 0], played.teams[:, 1], played.score, time=played.time, **given)


def what_fields_add(matches: int = 30_000, seed: int = 0):
    """The second half's excess loss with no field, with each one and with all; and the effects that were learnt."""
    played, losses = Simulation(LADDER, seed).play(matches), {}
    for fields in ((), *zip(FIELDS), FIELDS):
        expected = rate(rater := Rater(), played, fields).expected
        losses[fields] = excess(played.truth[matches // 2 :], expected[matches // 2 :])
    effects = {each["value"] or each["feature"]: each["points"] for each in rater.describe()["effects"]}
    return losses, {"in_party": effects["in_party"], "blue": effects["blue"] - effects["red"]}


def first_games_in_a_mode(seed: int = 0) -> tuple[float, float]:
    """Excess loss where a player meets a mode for the first time: under `context`, and with a pool for each mode."""
    played = Simulation(World(1000, 200, modes=8), seed).play(20_000)
    modes, apart = played.fields["context"]["mode"], np.empty(len(played.score))
    is_first = np.zeros(played.teams.size, bool)
    is_first[np.unique(np.char.add(modes.repeat(2), played.teams.ravel().astype(str)), return_index=True)[1]] = True
    for mode in set(modes):
        own = modes == mode
        apart[own] = rate(Rater(), Round(*(column[own] for column in played[:4]))).expected
    firsts = is_first.reshape(-1, 2).any(axis=1)
    return excess(played.truth[firsts], rate(Rater(), played).expected[firsts]), excess(
        played.truth[firsts], apart[firsts]
    )


def games_to_find_a_smurf(fields, seed: int = 0) -> float:
    """The median games until a smurf in a settled 5 v 5 ladder is rated half of their lead above the mean."""
    simulation, rater, games, found = (
        Simulation(replace(LADDER, players=1000, stay=100, smurfs=0.03), seed),
        Rater(),
        {},
        {},
    )
    for _ in range(400):
        smurfs = set(simulation.player[simulation.is_smurf & (simulation.player >= 1300)].tolist())
        rated = rate(rater, played := simulation.play(200), fields)
        level = rated.after.mean()
        for player, rating in zip(played.teams.ravel().tolist(), rated.after.ravel().tolist(), strict=True):
            if player in smurfs:
                games[player] = games.get(player, 0) + 1
                if rating - level > SMURF_LEAD / 2:
                    found.setdefault(player, games[player])
    return float(np.median([found.get(player, np.inf) for player, count in games.items() if count >= 100]))


def jump_ladder(share: float, size: int = 1, players: int = 1000, matches: int = 200_000, seed: int = 0):
    """Close matches among fixed skills. After 60% of them, a share of the players become 400 points stronger."""
    rng = np.random.default_rng(seed)
    skill, jumps = (
        np.sort(rng.normal(0, 200 / size**0.5, players)),
        np.arange(players) % round(1 / (share or 1e-9)) == 50,
    )
    steps = rng.integers(1, players // (6 * size), (matches, 2 * size)).cumsum(axis=1)
    teams = rng.permuted((rng.integers(players, size=(matches, 1)) + steps) % players, axis=1).reshape(matches, 2, size)
    late = np.arange(matches) > 0.6 * matches
    truth = chance((skill[teams] + 400 * (jumps[teams] & late[:, None, None])).sum(axis=2) @ [1, -1])
    return Round(teams, 1.7e9 + 60.0 * np.arange(matches), truth, 1.0 * (rng.random(matches) < truth)), jumps, late


def by_glicko2(played: Round):
    """Each match is a rating period, at the package's defaults. Ratings are put on our scale."""
    players, scale = {}, 200 / np.log(3) / (400 / np.log(10))
    expected, after = np.empty(len(played.score)), np.empty((len(played.score), 2))
    for at, (pair, score) in enumerate(zip(played.teams[:, :, 0].tolist(), played.score.tolist(), strict=True)):
        a, b = (players.get(each) or players.setdefault(each, glicko2.Player()) for each in pair)
        (rating, rd), doubt = (a.rating, a.rd), (a.rd**2 + b.rd**2) * (np.log(10) / 400) ** 2
        expected[at] = chance(scale * (a.rating - b.rating) / (1 + 3 * doubt / np.pi**2) ** 0.5)
        a.update_player([b.rating], [b.rd], [score])
        b.update_player([rating], [rd], [1 - score])
        after[at] = scale * a.rating, scale * b.rating
    return expected, after


def by_us(played: Round, **settings):
    rated = rate(Rater(**settings), played)
    return rated.expected, rated.after


def following(predict, size: int = 1, seed: int = 0) -> tuple[list[float], float, float]:
    """Points followed after 25, 50 and 100 games; then the second half's log loss where 1% jump, and where none do."""
    losses, followed = [], []
    for share in (0.01, 0):
        played, jumps, late = jump_ladder(share, size, seed=seed)
        (expected, after), seats = predict(played), played.teams.reshape(len(late), -1)
        losses.append(float(-np.log(np.where(played.score, expected, 1 - expected))[len(late) // 2 :].mean()))
        for player in np.flatnonzero(jumps):
            own, is_late = after[seats == player], late[(seats == player).any(axis=1)]
            followed.append(own[is_late][[24, 49, 99]] - own[~is_late][-1])
    return np.mean(followed, axis=0).round().tolist(), *losses


def _mean_following(predict, size: int = 1) -> list[float]:
    runs = (following(predict, size, seed) for seed in range(5))
    return np.mean([[*followed, *losses] for followed, *losses in runs], axis=0).round(4).tolist()


def steering(
    games: int, honest: int, sigma: float = 60, seed: int = 0, new: int = 0, **settings
) -> list[dict[str, float]]:
    """What 1,000 seeded players' pool has learnt, and a newcomer's first win: without a cheater and a smurf, and with.

    `new` of the 1,000 are not seeded, and come as honest newcomers.
    """
    rng, count = np.random.default_rng(seed), 2 * games + honest
    skill = np.append(rng.normal(0, 200, 1000), [3000, 600])
    first = rng.integers(1000, size=count)
    second = (first + rng.integers(1, 1000, count)) % 1000
    first[np.sort(rng.choice(count, 2 * games, replace=False))] = 1000 + np.arange(2 * games) % 2
    won, times, found = (
        1.0 * (rng.random(count) < chance(skill[first] - skill[second])),
        1.7e9 + 600 * np.arange(count),
        [],
    )
    for kept in (first < 1000, first >= 0):
        rater = Rater(**settings)
        rater.rate_many(
            {"type": "seed", "player": n, "rating": 1500 + skill[n], "sigma": sigma} for n in range(new, 1000)
        )
        rater.rate_arrays(first[kept], second[kept], won[kept], time=times[kept], home=0)
        learnt, (change,) = rater.describe()["learnt"], rater.rate(winner="new", loser={"rating": 1500}).changes
        found.append(learnt | {"first step": change.after - change.before})
    return found


def main() -> None:
    print("fields:", *what_fields_add())
    print("first games in a mode, by context and by a pool for each:", first_games_in_a_mode())
    print("games to find a smurf, without and with performance:", *map(games_to_find_a_smurf, (FIELDS[:2], FIELDS)))
    for size in (1, 5):
        for on in (False, True):
            print(f"{size} v {size}, follow_jumps {on}:", _mean_following(partial(by_us, follow_jumps=on), size))
    print("Glicko-2:", _mean_following(by_glicko2))
    for shape in ((100, 0), (200, 3000)):
        without, steered = steering(*shape)
        print(f"steering, {shape}:", {name: f"{without[name]:.3g} to {steered[name]:.3g}" for name in without})


if __name__ == "__main__":
    main()
