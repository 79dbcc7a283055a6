"""Inputs that have broken other rating systems."""

import math
import random

import numpy as np
import pytest

from stream_rating import Rater, Refused
from stream_rating.pipeline.encode import encode_outcomes
from tests.support.feeds import match
from tests.support.models import EVERY_MODEL, ratings, seeded

every_model = pytest.mark.parametrize("settings", EVERY_MODEL, ids=str)


def deltas(outcome):
    return [change.delta for change in outcome.changes]


@every_model
@pytest.mark.parametrize("field", ["ranks", "scores"])
def test_a_huge_gap_stays_finite_and_moves_by_a_bounded_amount(settings, field):
    moved = []
    for result in ([2, 1], [1, 1], [1, 2]):
        rater = seeded(settings, {"weak": 100, "strong": 100_000})
        outcome = rater.rate(teams=[["weak"], ["strong"]], **{field: result if field == "ranks" else result[::-1]})
        assert all(math.isfinite(each.after) and (each.sigma is None or each.sigma > 0) for each in outcome.changes)
        moved.append(outcome.changes[0].delta)
    expected, draw, upset = moved
    assert abs(expected) < 0.01
    assert 0 < draw <= upset < 1000


@every_model
def test_five_hundred_upsets_at_one_moment(settings):
    rater = seeded(settings, {"low": 900, "high": 2900})
    rater.rate_many([{"winner": "low", "loser": "high", "time": "2026-01-01"}] * 500)
    assert 0 < ratings(rater)["high"] < 2900
    assert 900 < ratings(rater)["low"] < 4000


@pytest.mark.parametrize("settings", [each for each in EVERY_MODEL if len(each) < 2], ids=str)
def test_a_million_coin_flips_stay_bounded(settings):
    rater, flips = Rater(**settings), np.random.default_rng(0).integers(2, size=1_000_000)
    rated = rater.rate_arrays(np.zeros_like(flips), np.ones_like(flips), flips)
    assert abs(rated.after - 1500).max() < 600
    assert all(each.sigma is None or 0 < each.sigma < 500 for each in rater.leaderboard())


@every_model
def test_a_race_of_a_thousand_is_rated_and_a_larger_one_refused(settings):
    rater = Rater(**settings)
    with pytest.raises(Refused, match="1,000 teams"):
        rater.rate(teams=[[n] for n in range(5000)], ranks=list(range(5000)))
    size = 32 if settings.get("rule") == "optimal" else 1000  # its own stated limit
    moved = deltas(rater.rate(teams=[[n] for n in range(size)], ranks=list(range(size))))
    assert moved == sorted(moved, reverse=True)
    assert -1400 < moved[-1] < 0 < moved[0] < 1400


@every_model
def test_a_better_place_never_earns_less(settings):
    moved = deltas(Rater(**settings).rate(teams=[[n] for n in range(6)], ranks=[1, 1, 1, 4, 5, 6]))
    assert min(moved[:3]) > moved[3] > moved[4] > moved[5]


@every_model
def test_tied_equals_end_equal_in_any_order(settings):
    places, results = list(enumerate([1, 2, 2, 2, 5, 6])), []
    for seed in range(4):
        random.Random(seed).shuffle(places)
        rater = Rater(**settings)
        for _ in range(2):
            rater.rate(teams=[[name] for name, _ in places], ranks=[rank for _, rank in places])
        results.append(ratings(rater))
    near = 3 if settings.get("rule") == "thurstone" else 1e-6  # its chain links neighbours only, as TrueSkill's does
    assert all(result == pytest.approx(results[0], abs=near) for result in results)
    assert [results[0]["2"], results[0]["3"]] == pytest.approx([results[0]["1"]] * 2, abs=near)


@every_model
@pytest.mark.parametrize("score", [0, 3, -1])
def test_equal_scores_are_a_draw(settings, score):
    outcome = Rater(**settings).rate(teams=[["a"], ["b"]], scores=[score, score])
    assert outcome.ranks == [1, 1]
    assert deltas(outcome) == pytest.approx([0, 0], abs=1e-9)


@every_model
def test_five_are_favoured_over_four_wherever_the_scale_starts(settings):
    teams = [list("abcd"), list("vwxyz")]
    usual, from_zero = (Rater(**settings, initial=at).rate(teams=teams, ranks=[1, 2]).expected for at in (1500, 0))
    assert usual == from_zero
    assert usual[1] > 0.52


@every_model
def test_a_winner_with_no_weight_is_untouched(settings):
    rater = seeded(settings, {"sub": 1600})
    before = rater.player("sub")
    outcome = rater.rate(winner=["a", "sub"], loser="b", weights=[[1, 0], [1]])
    after = rater.player("sub")
    assert (after.rating, after.sigma, after.games) == (before.rating, before.sigma, 0)
    assert outcome.expected == pytest.approx([0.5, 0.5])
    assert deltas(outcome)[0] > 0 == deltas(outcome)[1]


@every_model
def test_a_match_counts_by_its_weight(settings):
    none, part, whole, usual = (
        Rater(**settings).rate(winner="a", loser="b", weight=weight).changes[0] for weight in (0, 0.5, 1, None)
    )
    assert (none.after, none.games) == (1500, 0)
    assert 0 < part.delta < whole.delta == usual.delta


@pytest.mark.parametrize(
    ("event", "reason"),
    [
        ({"winner": "a", "loser": "a"}, "duplicate-player"),
        ({"winner": [7, "7"], "loser": "b"}, "duplicate-player"),
        ({"teams": [["a"], ["b"]], "scores": [math.nan, 1]}, "invalid-json"),
        ({"teams": [["a"], ["b"]], "scores": ["two", 1]}, "invalid-field"),
        ({"teams": [["a"], []], "ranks": [1, 2]}, "empty-team"),
        ({"teams": [["a"]], "ranks": [1]}, "too-few-teams"),
    ],
)
def test_a_broken_match_is_refused_and_changes_nothing(event, reason):
    rater = Rater()
    with pytest.raises(Refused) as refused:
        rater.rate(event, id="m1")
    assert refused.value.reason == reason
    assert rater.pools == []
    assert rater.rate(match(1)).seq == 1


@every_model
def test_a_repeat_is_rated_once_across_a_restart(settings, tmp_path):
    rater = Rater(**settings)
    assert rater.rate(match(1))
    assert rater.rate(match(1)) is None
    rater.save(tmp_path / "state")
    rater = Rater.load(tmp_path / "state")
    assert rater.rate(id="m1", teams=[["p1"], ["q1"]], ranks=[1.0, 2], weight=1, meta="later") is None
    with pytest.raises(Refused) as refused:
        rater.rate(match(1, winner="q1", loser="p1"))
    assert refused.value.reason == "conflict"
    assert rater.player("p1").games == 1


def test_a_late_match_counts_and_the_clock_does_not_run_backwards():
    rater, twin = Rater(), Rater()
    for each, hours in ((rater, ("10", "11", "09")), (twin, ("10", "11", "11"))):
        each.rate_many({"winner": "a", "loser": "b", "time": f"2026-01-05T{hour}:00Z"} for hour in hours)
    with pytest.raises(Refused, match="50 years"):
        rater.rate(winner="a", loser="b", time="2999-01-01")
    outcome = rater.rate(winner="a", loser="b")
    assert outcome == twin.rate(winner="a", loser="b")
    assert (outcome.time.hour, outcome.changes[0].games) == (11, 4)


def test_a_stray_date_does_not_freeze_the_clock_or_its_players():
    rater = Rater()
    rater.rate_many({"winner": "a", "loser": "b", "draw": True, "time": time} for time in ("2026-01-01", "2060-01-01"))
    rater.rate_many([{"winner": "a", "loser": "b", "draw": True, "time": "2026-01-02"}] * 200)
    settled = rater.rate(winner="a", loser="c", draw=True)
    assert settled.time.year == 2026
    assert (
        rater.rate(winner="a", loser="d", draw=True, time="2036-01-01").changes[0].sigma > settled.changes[0].sigma + 10
    )


@every_model
def test_saving_and_loading_changes_no_byte(settings, tmp_path):
    events = [match(n) for n in range(1000)]
    rater = Rater(**settings)
    first = rater.rate_many(events[:600]).outcomes
    rater.save(tmp_path / "state")
    second = Rater.load(tmp_path / "state").rate_many(events[600:]).outcomes
    assert len(second) == 400
    assert encode_outcomes(first + second) == encode_outcomes(Rater(**settings).rate_many(events).outcomes)


@every_model
def test_stand_ins_count_but_are_neither_stored_nor_listed(settings):
    rater = Rater(**settings)
    outcome = rater.rate(winner=["a", {"rating": 1200}], loser=[{}, {"rating": 1400}])
    assert [change.player for change in outcome.changes] == list(ratings(rater)) == ["a"]
    assert outcome.expected[0] < 0.45


@pytest.mark.parametrize("unset", [0, "0001-01-01T00:00:00Z", "1970-01-01T00:00:00Z", -62_135_596_800])
def test_an_unset_time_is_none(unset):
    rated = Rater().rate_many([match(1, time=unset), match(2, time="2026-06-01")])
    assert [outcome.time and outcome.time.year for outcome in rated.outcomes] == [None, 2026]


@every_model
def test_seeding_twice_keeps_the_matches_between(settings):
    rater, seed = Rater(**settings), {"type": "seed", "player": "a", "rating": 1700.1, "games": 20}
    assert rater.rate(seed).changes[0].after == 1700.1
    played = rater.rate(winner="a", loser="b").changes[0]
    for again in (seed, seed | {"overwrite": True}):
        with pytest.raises(Refused) as refused:
            rater.rate(again)
        assert refused.value.reason == "exists"
    assert (rater.player("a").rating, played.games, played.provisional) == (played.after, 21, False)
    assert rater.rate(seed, overwrite=True, id="fix").changes[0].before == played.after
    assert rater.rate(seed, overwrite=True, id="fix") is None


@pytest.mark.parametrize(("team", "chance"), [("sum", 0.94), ("mean", 0.63)])
def test_a_teams_strength_is_the_sum_or_the_mean(team, chance):
    rater = seeded({"team": team}, dict.fromkeys("abcde", 1600) | dict.fromkeys("vwxyz", 1500), sigma=0)
    assert rater.predict(teams=[list("abcde"), list("vwxyz")]).expected[0] == pytest.approx(chance, abs=0.005)


@pytest.mark.parametrize("strays", [[1, 2, 3], ["2020-01-01"] * 5, ["2040-01-01", "2060-01-01"]], ids=str)
def test_the_present_outlasts_stray_dates(strays):
    rater, times = Rater(), ["2026-01-05", "2026-01-06", *strays, *["2026-01-07"] * 3]
    assert not rater.rate_many({"winner": "a", "loser": "b", "time": time} for time in times).refusals
    assert rater.describe()["time"].isoformat().startswith("2026-01-07")
