"""Under `static`, a small pool's block of Φ is the whole pool."""

import json
import math

import numpy as np
import pandas as pd
import pytest

import stream_rating
from benchmarks.truth import board, centred, chance
from stream_rating import Rater, Refused
from stream_rating.store.restore import Restore
from tests.support import ROOT, cli, jsonl
from tests.support.models import ratings


def votes(count, models=12, seed=0, skill=None):
    """Mostly between neighbours, which a sparse Φ cannot follow."""
    rng = np.random.default_rng(seed)
    skill = np.linspace(-300, 300, models) if skill is None else skill
    first = rng.integers(models - 2, size=count)
    second = first + rng.choice([1, 1, 1, 2], count)
    return first, second, 1.0 * (rng.random(count) < chance(skill[first] - skill[second]))


def arena(*columns, **options):
    rater = Rater(preset="static")
    rater.rate_arrays(*columns, **options)
    return rater


def fitted(first, second, result, **options):
    frame = pd.DataFrame({"player1": first.astype(str), "player2": second.astype(str), "result": result})
    return stream_rating.fit(frame, **options).set_index("player")


def test_ratings_intervals_and_ranks_are_those_of_the_fit():
    some = votes(20_000)
    fit = fitted(*some)
    for each in arena(*some).leaderboard():
        row = fit.loc[each.player]
        assert each.rating == pytest.approx(row["rating"], abs=6)
        assert each.high - each.low == pytest.approx(row["high"] - row["low"], rel=0.15)
        assert each.low < each.rating < each.high
        assert (each.best_rank, each.worst_rank) == pytest.approx((row["best_rank"], row["worst_rank"]), abs=1)


def test_a_record_lists_only_its_own_players_and_nobody_else_moves():
    rater = arena(*votes(500))
    before = ratings(rater)
    outcome = rater.rate(winner=0, loser=11)
    assert [change.player for change in outcome.changes] == ["0", "11"]
    assert {name for name, rating in ratings(rater).items() if rating != before[name]} == {"0", "11"}
    assert rater.rate(winner=1, loser=2).changes[0].drift > 1  # since their neighbour 0 has risen


def test_an_anchor_outlasts_a_season():
    rater = Rater(preset="static")
    rater.rate(type="seed", player=0, rating=1000, sigma=0)
    rater.rate_arrays(*votes(2000))
    other = rater.player(11).rating
    rater.rate(type="season", id="s", carry=0.5, sigma=100)
    assert rater.player(11).rating == pytest.approx((other + 1500) / 2)
    rater.rate_arrays(*votes(2000))
    assert rater.player(0).rating == 1000


def test_an_anchor_stays_and_widens_no_interval():
    some = votes(20_000)
    rater = Rater(preset="static")
    rater.rate(type="seed", player=0, rating=1000, sigma=0)
    rater.rate_arrays(*some)
    assert rater.player(0).rating == 1000
    assert ratings(rater) == pytest.approx(fitted(*some, anchor={0: 1000})["rating"].to_dict(), abs=10)
    free = arena(*some).player(11)
    assert rater.player(11).high - rater.player(11).low == pytest.approx(free.high - free.low, rel=0.2)


@pytest.mark.parametrize("anchor", [{"nobody": 1200}, {"0": math.nan}, {"0": 1, "1": 2}, "0=1200"], ids=str)
def test_fit_refuses_an_anchor_that_it_cannot_use(anchor):
    with pytest.raises(stream_rating.RatingError, match="anchor"):
        fitted(*votes(50), anchor=anchor)


def test_offsets_share_the_block_and_a_board_in_a_context_has_its_own_players():
    skill = np.linspace(-300, 300, 12)
    in_code = skill + 80 * (np.arange(12) % 2)
    chat, code = votes(20_000, skill=skill), votes(20_000, models=8, seed=1, skill=in_code)
    order = np.random.default_rng(0).permutation(40_000)
    columns = [np.concatenate(pair)[order] for pair in zip(chat, code, strict=True)]
    rater = arena(*columns, context={"task": np.repeat(["chat", "code"], 20_000)[order]})
    standings = sorted(rater.leaderboard(context={"task": "code"}), key=lambda each: int(each.player))
    assert [each.games for each in standings] == np.bincount(np.append(code[0], code[1])).tolist()
    assert centred(np.array([each.rating for each in standings]) - in_code[:8]).std() < 15
    absent = rater.player(11, context={"task": "code"})
    assert (absent.games, absent.rank, absent.best_rank) == (0, None, None)


def test_a_void_long_after_comes_near_to_a_replay():
    first, second, result = votes(600)
    wrong = [{"id": number, "winner": 0, "loser": 11} for number in range(3)]
    raters = [arena(first[:300], second[:300], result[:300]) for _ in range(3)]
    for rater in raters[:2]:
        rater.rate_many(wrong)
    raters[0].rate_many({"type": "void", "id": number} for number in range(3))
    for rater in raters:
        rater.rate_arrays(first[300:], second[300:], result[300:])
    voided, kept, replayed = (board(rater, 12) for rater in raters)
    assert (voided - replayed).std() < 0.2 * (kept - replayed).std()


def test_a_pool_that_outgrows_the_block_goes_on_from_what_it_had_learnt():
    rater = arena(*votes(5000))
    rater.rate_arrays(np.arange(100, 350), np.arange(350, 600))
    twin = arena(*votes(5000))
    twin.rate_arrays(np.arange(100, 350), np.arange(350, 600))
    assert rater.player(3).best_rank is not None
    rater.rate(winner="one", loser="too many")
    assert rater.player(3).best_rank is None
    ours, theirs = (each.rate(winner=3, loser=4).changes[0] for each in (rater, twin))
    assert ours.drift == pytest.approx(theirs.drift, rel=0.1)
    assert abs(ours.drift) > 0.5
    assert ours.sigma == pytest.approx(arena(*votes(5000)).player(3).sigma, rel=0.1)


def test_a_pool_that_was_stored_with_a_sparse_block_goes_on_from_it():
    rater = Rater.load(ROOT / "tests/stored/arena.state")
    before = rater.player(5)
    change = rater.rate(winner=5, loser=6).changes[0]
    assert (change.before, change.drift) == (before.rating, 0)
    assert 0 < change.delta < 5
    assert change.sigma == pytest.approx(before.sigma, rel=0.2)


@pytest.mark.parametrize("models", [130, 512])
def test_a_commit_stores_its_own_votes_and_not_all_of_phi(models):
    first, second, result = votes(4000, models)
    rater = arena(first[:3000], second[:3000], result[:3000])
    restore = Restore()
    sizes = []
    for at in range(3000, 3200):
        rater.rate_arrays(first[at : at + 1], second[at : at + 1], result[at])
        parts = list(rater._shard.changed_rows())
        sizes.append(sum(len(value or b"") for rows in parts for _, value in (*rows.theta, *rows.phi)))
        for rows in parts:
            restore.load("theta", rows.theta)
            restore.load("phi", rows.phi)
    assert np.mean(sizes[1:]) < 4000 < sizes[0] / 10
    reopened = Rater()
    reopened._shard = restore.finish()
    ours, theirs = (each.rate_arrays(first[3200:], second[3200:], result[3200:]) for each in (rater, reopened))
    assert np.array_equal(ours.after, theirs.after)


def test_next_pairs_seeks_out_what_is_least_known():
    rater = arena(*votes(5000))
    rater.rate(winner="new", loser=5)
    rater.rate(type="profile", player=6, hidden=True)
    pairs = rater.next_pairs(100).pairs
    assert "new" in pairs[0]
    assert len({frozenset(pair) for pair in pairs}) == len(pairs) == 12 * 11 // 2
    assert not any("6" in pair for pair in pairs)
    assert [pair[0] for pair in rater.next_pairs(3, focus=2).pairs] == ["2"] * 3
    for wrong in ({"focus": "nobody"}, {"limit": -1}, {"limit": 101}, {"limit": 1.5}):
        with pytest.raises(Refused):
            rater.next_pairs(**wrong)


def test_the_commands_boards_have_intervals_and_a_race_has_first(tmp_path):
    events = jsonl([{"winner": "a", "loser": "b"}] * 30 + [{"winner": "b", "loser": "c"}] * 30)
    state = ("--state", tmp_path / "state", "--format", "json")
    top, *_ = json.loads(cli("rate", "-", "--preset", "static", *state, stdin=events).stdout)
    standing = Rater.load(tmp_path / "state").player("a")
    assert (top["low"], top["high"], top["best_rank"]) == (standing.low, standing.high, 1)
    assert top["worst_rank"] < 3
    race = json.loads(cli("predict", "a", "b", "c", *state).stdout)
    assert sum(row["first"] for row in race) == pytest.approx(1)


def equals_beside_an_anchor():
    rater = Rater(preset="static")
    rater.rate(type="seed", player="base", rating=1200, sigma=0)
    rater.rate_arrays(["a"] * 100, ["b"] * 100, np.arange(100) % 2)
    return rater


@pytest.mark.parametrize(
    ("match", "correction"),
    [
        ({"winner": "base", "context": {"task": "code"}}, {"type": "void", "id": 1}),
        ({"winner": "base", "features": [{"length": 1}, {}]}, {"type": "void", "id": 1}),
        ({"winner": "cheat"}, {"type": "refund", "id": "r", "player": "cheat"}),
    ],
    ids=str,
)
def test_whoever_moved_with_a_player_moves_back_with_them(match, correction):
    rater = equals_beside_an_anchor()
    rater.rate(id=1, loser="a", **match)
    rater.rate(correction)
    assert rater.predict(teams=[["a"], ["b"]]).expected[0] == pytest.approx(0.5, abs=0.02)


def test_an_anchor_leaves_a_sure_seed_as_sure_as_it_was():
    rater = equals_beside_an_anchor()
    rater.rate(type="seed", player="sure", rating=1800, sigma=5)
    rater.rate(winner="sure", loser="a")
    assert rater.rate(winner="base", loser="sure").changes[1].after == pytest.approx(1800, abs=1)


def test_a_season_reaches_what_is_not_yet_published():
    rater = arena(["a"] * 20 + ["b"] * 50, ["b"] * 20 + ["c"] * 50)
    rater.rate(type="season", id="s", carry=0)
    assert rater.predict(teams=[["a"], ["b"]]).expected[0] == pytest.approx(0.5)
