"""Points, tiers and decay. The oracle covers their mixture with every other event."""

import math

import numpy as np
import pytest

from stream_rating import Rater, RatingError, Refused
from stream_rating.pipeline.encode import encode_outcome
from tests.support.models import EVERY_MODEL, seeded

DAY = 86_400
NOON = 1_767_268_800
DECAYING = {"ranks": {"decay": {"from": "Master", "after_days": 14, "per_day": 10}}}


def placed(players, **settings):
    return seeded({"ranks": True} | settings, players, sigma=50, games=20, time=NOON)


@pytest.mark.parametrize(
    ("points", "tier", "division"),
    [
        *((0, "Bronze", 4), (1149, "Bronze", 4), (1150, "Bronze", 3), (1299, "Bronze", 1), (1300, "Silver", 4)),
        *((1532, "Gold", 4), (1550, "Gold", 3), (1699, "Gold", 1), (1900, "Master", None)),
    ],
)
def test_points_stand_for_a_tier_and_a_division(points, tier, division):
    own = placed({"ann": points}).player("ann")
    assert (own.points, own.tier, own.division) == (points, tier, division)


def test_points_play_elo_against_the_rating():
    rater = placed({"ann": 1600, "bob": 1500})
    rater.rate(type="adjust", id="fine", player="ann", points=-100)
    outcome = rater.rate(winner="ann", loser="bob", time=NOON)
    p = outcome.expected[0]
    q = 1 / (1 + math.exp(-(math.log(p / (1 - p)) - 100 / 182.05)))
    assert [line.standing.gained for line in outcome.changes] == [round(40 * (1 - q)), round(-40 * (1 - p))]
    assert outcome.changes[1].standing.moved == "down"


def test_a_player_is_placed_below_their_rating_when_no_longer_provisional():
    rater = Rater(ranks=True, provisional_games=2)
    first, second = (rater.rate(winner="ann", loser=each) for each in ("bob", "cy"))
    assert b'"standing":null' in encode_outcome(first)
    line = second.changes[0]
    assert line.standing.placed
    assert line.after - line.sigma < line.standing.points < line.after
    assert b"standing" not in encode_outcome(Rater().rate(winner="ann", loser="bob"))


def test_a_shield_holds_a_promoted_player_in_their_tier_for_three_games():
    rater = placed({"ann": 1495, **dict.fromkeys("bcdef", 1500)})
    rater.rate(winner="ann", loser="b")
    tiers = [rater.rate(winner=each, loser="ann").changes[1].standing.tier for each in "cdef"]
    assert tiers == ["Gold", "Gold", "Gold", "Silver"]


@pytest.mark.parametrize("opponent", ["alt", {"rating": 1500}], ids=["a second account", "a bot"])
def test_one_opponent_gives_five_steps_at_most(opponent):
    rater = placed({"ann": 1500, "alt": 1500, "bob": 1500})
    rater.rate_many([{"teams": [["ann"], [opponent]], "ranks": [1, 2]}] * 200)
    assert rater.player("ann").points == 1600


def test_a_pool_of_two_has_no_limit_on_its_one_opponent():
    raters = [placed({"ann": 1500, "bob": 1500}, ranks=ranks) for ranks in (True, {"rival_steps": 0})]
    for rater in raters:
        rater.rate_many([{"winner": "ann", "loser": "bob"}] * 200)
    assert raters[0].player("ann").points == raters[1].player("ann").points > 1700


def test_a_foregone_win_pays_nothing():
    assert placed({"ann": 2400, "bob": 1400}).rate(winner="ann", loser="bob").changes[0].standing.gained == 0


@pytest.mark.parametrize("settings", [{}, {"preset": "ladder", "team": "mean"}, {"preset": "static"}], ids=str)
def test_a_win_never_costs_points_and_the_stakes_are_exact_with_performance(settings):
    rng = np.random.default_rng(1)
    rater = Rater(ranks=True, provisional_games=2, **settings)
    checked = 0
    for number in range(400):
        match = {"teams": rng.permutation(30)[:6].reshape(2, 3), "time": NOON + 600 * number}
        stakes = rater.predict(match).stakes
        result = ["win", "draw", "loss"][number % 3]
        ranks = {"win": [1, 2], "draw": [1, 1], "loss": [2, 1]}[result]
        outcome = rater.rate(match, ranks=ranks, performance=rng.normal(size=(2, 3)))
        for stake, line in zip(stakes[:3], outcome.changes, strict=False):
            assert line.why.result + line.why.performance == pytest.approx(line.delta)
            assert stake.leaves_out == (["performance"] if number else [])
            if stake.points:
                assert line.standing.gained == getattr(stake.points, result)
                assert stake.points.win >= 0 >= stake.points.loss
                checked += 1
    assert checked > 1000


def test_ranks_can_be_turned_on_for_a_live_pool_by_an_event_or_a_setting(tmp_path):
    rater = seeded({}, {"ann": 1750, "bob": 1400}, sigma=40, games=20)
    rater.rate(winner="new", loser="bob")
    rater.save(tmp_path / "state")
    outcome = rater.rate(type="configure", id="on", settings={"ranks": True})
    assert [(line.player, line.standing.tier) for line in outcome.changes] == [("ann", "Platinum"), ("bob", "Silver")]
    assert Rater.load(tmp_path / "state", ranks=True).leaderboard() == rater.leaderboard()
    assert [each.player for each in rater.leaderboard()] == ["ann", "bob", "new"]
    assert [each.player for each in rater.leaderboard(order="rating")] == ["ann", "new", "bob"]
    assert [each.player for each in rater.leaderboard(tier="silver")] == ["bob"]
    assert rater.describe()["tiers"] == {"Bronze": 0, "Silver": 1, "Gold": 0, "Platinum": 1, "Master": 0}


def test_a_pools_table_of_ranks_replaces_only_its_own_entries():
    rater = Rater(ranks={"tiers": {"Wood": 0, "Iron": 1400}}, pools={"fast": {"ranks": {"step": 40}}})
    rater.rate(type="configure", id="c", pool="fast", settings={"ranks": {"shield": 1}})
    ranks = rater.describe()["model"]["ranks"]
    assert (ranks["tiers"], ranks["step"], ranks["shield"]) == ({"Wood": 0, "Iron": 1400}, 40, 1)


@pytest.mark.parametrize(
    ("ranks", "cause"),
    [
        ({"tiers": {"Gold": 1500, "Silver": 1300}}, "'Silver' does not start above 'Gold'"),
        ({"tiers": {}}, "1 to 32 names"),
        ({"tiers": {"Gold": 1600}}, "must start below"),
        ({"tiers": {"A": 0, "B": 2}}, "too narrow"),
        ({"decay": {"from": "Diamond"}}, "none of the tiers"),
        ({"setp": 5}, "ranks.setp"),
        ({"step": 0}, "ranks.step"),
    ],
)
def test_bad_ranks_name_their_cause(ranks, cause):
    with pytest.raises(RatingError, match=cause):
        Rater(ranks=ranks)
    with pytest.raises(Refused, match=cause):
        Rater().rate(type="configure", id="c", settings={"ranks": ranks})


def test_decay_takes_points_from_the_idle_until_they_leave_the_tier_however_matches_come():
    days = [0, 14, 15, 18, 60]
    rater, by_arrays, at_once = (placed({"ann": 1975, "bob": 1800}, **DECAYING) for _ in range(3))
    lost = []
    for day in days:
        rater.rate(winner="x", loser="y", time=NOON + day * DAY)
        lost.append(rater.last_decay and [(line.player, line.standing.gained) for line in rater.last_decay.changes])
    assert lost == [None, None, [("ann", -10)], [("ann", -30)], [("ann", -40)]]
    assert (rater.player("ann").points, rater.player("ann").rating) == (1895, 1975)
    by_arrays.rate_arrays(["x"] * 5, ["y"] * 5, time=[NOON + day * DAY for day in days])
    at_once.rate_many({"winner": "x", "loser": "y", "time": NOON + day * DAY} for day in days)
    assert by_arrays.leaderboard() == at_once.leaderboard() == rater.leaderboard()
    assert by_arrays.describe()["seq"] == at_once.describe()["seq"] == 10


def test_a_player_who_returns_with_the_days_first_match_still_owes_their_decay():
    rater = placed({"ann": 2100, "bob": 1000}, **DECAYING)
    rater.rate(winner="x", loser="y", time=NOON)
    rater.rate(winner="ann", loser="bob", time=NOON + 17 * DAY)
    assert rater.player("ann").points == 2070


@pytest.mark.parametrize("mistyped", [[23], [90], [365], [90, 91], [90, 120], [365, 365]])
def test_a_mistyped_date_takes_nobodys_points_for_good_and_puts_off_no_decay(mistyped):
    rater, at_once = (placed({"ann": 2100}, **DECAYING) for _ in range(2))
    days = [0, 1, 2, 3, *mistyped, 4, 5, 6]
    for day in days:
        rater.rate(winner="x", loser="y", time=NOON + day * DAY)
    assert rater.player("ann").points == 2100
    for day in (11, 16):
        rater.rate(winner="x", loser="y", time=NOON + day * DAY)
    assert rater.player("ann").points == 2080
    at_once.rate_many({"winner": "x", "loser": "y", "time": NOON + day * DAY} for day in [*days, 11, 16])
    assert at_once.leaderboard() == rater.leaderboard()


def test_a_backfill_gives_back_no_decay_for_good():
    rater = placed({"ann": 2100}, **DECAYING)
    for day in (0, 1, 2, 3, 20, 20, 5, 6, 7, 21):
        rater.rate(winner="x", loser="y", time=NOON + day * DAY)
    assert rater.player("ann").points == 2030


def test_late_results_give_back_no_decay_in_a_weekly_pool():
    rater = placed({"ann": 2400, "bob": 1000}, **DECAYING)
    for day in (*range(0, 64, 7), 49, 49, 49, 70):
        rater.rate(winner="ann" if day == 56 else "x", loser="bob", time=NOON + day * DAY)
    assert rater.player("ann").points == 2400 - 10 * (56 - 14)


@pytest.mark.parametrize("days", [[0, 1, 2, 3, 8, 4, 4], [0, 1, 2, 3, 4, 34]])
def test_an_undated_season_does_not_wait_for_a_mistyped_date(days):
    rater = placed({"ann": 1500, "bob": 1500})
    for day in days:
        rater.rate(winner="x", loser="y", time=NOON + day * DAY)
    assert rater.rate(type="season", id="s2").time.timestamp() == NOON + 4 * DAY
    rater.rate(winner="ann", loser="bob", time=NOON + 5 * DAY)
    assert rater.player("ann").points == 1520


def just_placed_and_penalised():
    rater = placed({f"o{number}": 1500 for number in range(12)})
    for number in range(10):
        rater.rate(id=number, winner="new", loser=f"o{number}")
    return rater, rater.rate(type="adjust", id="penalty", player="new", points=-200)


def test_amending_a_placement_match_places_again_and_keeps_a_penalty():
    rater, penalty = just_placed_and_penalised()
    rater.rate(type="amend", id=3, winner="o3", loser="new")
    own = rater.player("new")
    assert own.points == math.floor(own.rating - own.sigma / 2) - 200 < penalty.changes[0].standing.points


def test_only_the_seasons_own_matches_are_placement_games():
    rater = placed({"ann": 1500, "bob": 1500})
    rater.rate(id="old", winner="ann", loser="bob", time=NOON)
    rater.rate(type="season", id="s2", time=NOON + DAY, placements=2)
    rater.rate(winner="ann", loser="bob", time=NOON + DAY)
    for late in ("late", "later"):
        rater.rate(id=late, winner="ann", loser="bob", time=NOON)
    rater.rate(type="amend", id="old", winner="bob", loser="ann")
    rater.rate(type="void", id="late")
    assert rater.player("ann").points is None
    assert rater.rate(winner="ann", loser="bob", time=NOON + DAY).changes[0].standing.placed


def test_a_penalty_outlasts_being_placed_again_and_can_still_be_undone():
    rater, penalty = just_placed_and_penalised()
    rater.rate(type="void", id=3)
    assert rater.player("new").points is None
    line = rater.rate(winner="new", loser="o11").changes[0]
    unpenalised = math.floor(line.after - line.sigma / 2)
    assert line.standing.points == unpenalised - 200
    rater.rate(type="undo", id="appeal", seq=penalty.seq)
    assert rater.player("new").points == unpenalised


def test_undoing_a_penalty_that_a_seed_has_replaced_pays_nothing():
    rater, penalty = just_placed_and_penalised()
    rater.rate(type="seed", id="again", player="new", rating=1500, overwrite=True)
    rater.rate(type="undo", id="appeal", seq=penalty.seq)
    assert rater.player("new").points == 1500


def test_turning_ranks_off_and_on_again_loses_no_points():
    rater, _ = just_placed_and_penalised()
    before = [(each.player, each.points) for each in rater.leaderboard()]
    for is_on in (False, True):
        rater.rate(type="configure", id=str(is_on), settings={"ranks": is_on})
    assert [(each.player, each.points) for each in rater.leaderboard()] == before


def test_a_seasons_peak_goes_with_its_last_game_and_rises_with_a_refund():
    rater = placed({"cheat": 1500, "ann": 1690, "bob": 1690})
    rater.rate(type="season", id="s1")
    rater.rate(id=1, winner="cheat", loser="ann")
    rater.rate(id=2, winner="ann", loser="bob")
    rater.rate(type="refund", id="ban", player="cheat")
    assert rater.player("ann").season.peak_points == rater.player("ann").points > 1700
    rater.rate(type="void", id=2)
    assert rater.player("ann").season.peak_points is rater.player("ann").season.peak is None


@pytest.mark.parametrize("model", EVERY_MODEL, ids=str)
def test_teams_that_forfeit_rank_last_and_never_gain(model):
    rater = placed({"ann": 1200, "bob": 1900, "cy": 1500, "dee": 1500}, **model)
    outcome = rater.rate(teams=[["ann"], ["bob"], ["cy"]], scores=[9, 5, 1], forfeits=[0, 1])
    assert (outcome.ranks, outcome.forfeits) == ([4, 4, 3], [0, 1])
    both = rater.rate(teams=[["ann"], ["bob"]], forfeits=[0, 1])
    assert all(line.delta <= 0 and line.standing.gained <= 0 for line in (*outcome.changes[:2], *both.changes[:2]))
    assert rater.player("ann").losses == 2
    assert rater.rate(teams=[["cy"], ["dee"]], forfeits=[0]).ranks == [2, 1]


@pytest.mark.parametrize(
    "match",
    [
        {"teams": [["a"], ["b"]], "forfeits": [2]},
        {"teams": [["a"], ["b"], ["c"]], "forfeits": [2]},
        {"winner": "a", "loser": "b", "forfeits": [0]},
    ],
)
def test_a_forfeit_that_leaves_the_result_unclear_is_refused(match):
    with pytest.raises(Refused):
        Rater().rate(match)
