"""Corrections mean what their sender meant, in any order."""

import random

import pytest

from stream_rating import Rater, Refused
from tests.support.feeds import match
from tests.support.models import ratings

DAY = 86_400
START = 1_700_000_000


def reason(rater, **event):
    with pytest.raises(Refused) as refused:
        rater.rate(**event)
    return refused.value.reason


def test_no_correction_moves_the_clock():
    def after_700_days(amended):
        rater = Rater()
        rater.rate_many(match(day, time=START + day * DAY) for day in range(700))
        for day in amended:
            rater.rate(type="amend", id=f"m{day}", winner=f"q{day % 5}", loser=f"p{day % 7}")
        return (
            rater.describe()["time"],
            rater.player("p3").last_played,
            rater.rate(match(700, time=START + 700 * DAY)).changes[0].delta,
        )

    clock, played, delta = after_700_days([])
    assert after_700_days([1, 2, 3]) == (clock, played, pytest.approx(delta, rel=0.15))


def test_only_a_repeat_of_the_latest_amendment_is_dropped():
    rater = Rater(rule="elo")
    rater.rate(id="m", winner="a", loser="b")
    answers = [
        rater.rate(type="amend", id="m", winner=winner, loser=loser) for winner, loser in ("ba", "ab", "ba", "ba")
    ]
    assert [answer is None for answer in answers] == [False, False, False, True]
    assert ratings(rater) == pytest.approx({"b": 1516, "a": 1484})


def test_an_amendment_whose_revision_is_not_higher_is_dropped():
    rater = Rater(rule="elo")
    rater.rate(id="m", winner="a", loser="b")
    assert rater.rate(type="amend", id="m", revision=2, winner="b", loser="a")
    assert rater.rate(type="amend", id="m", revision=1, winner="a", loser="b") is None
    assert rater.rate(type="amend", id="m", revision=2, winner="a", loser="b") is None
    assert ratings(rater) == pytest.approx({"b": 1516, "a": 1484})


def test_a_refund_outlasts_an_amendment():
    rater = Rater(rule="elo")
    rater.rate(id="m", teams=[["cheat"], ["victim"]], scores=[3, 0])
    rater.rate(type="refund", id="r", player="cheat")
    rater.rate(type="amend", id="m", teams=[["cheat"], ["victim"]], scores=[3, 1])
    assert ratings(rater)["victim"] == pytest.approx(1500)


def test_no_amendment_or_late_match_brings_back_a_forgotten_player():
    rater = Rater()
    rater.rate(id="m", time=START, winner="ann", loser="bob", weight=0)
    rater.rate(type="forget", time=START + DAY, player="ann")
    assert reason(rater, type="amend", id="m", winner="ann", loser="bob") == "unknown-player"
    late = rater.rate(id="late", time=START + 60, winner="ann", loser="bob")
    assert [(change.player, change.delta < 0) for change in late.changes] == [("bob", True)]
    assert list(ratings(rater)) == ["bob"]
    assert rater.rate(time=START + 2 * DAY, winner="ann", loser="bob").changes[0].games == 1


def test_a_dropped_pool_stays_dropped_when_its_events_come_again():
    rater = Rater()
    assert rater.rate_many([match(1), {"type": "drop", "id": "d"}] * 2).duplicates == 2
    assert rater.pools == []


def test_arrays_know_a_merged_players_old_id():
    rater = Rater()
    rater.rate(winner="old", loser="new")
    rater.rate(type="merge", id="m", player="old", into="new")
    rater.rate_arrays(["old"], ["other"])
    assert {each.player: each.games for each in rater.leaderboard()} == {"new": 3, "other": 1}
    rater.rate(type="forget", player="old")
    assert list(ratings(rater)) == ["other"]


def test_a_refund_says_what_it_cannot_reach():
    rater = Rater()
    rater.rate(time=START, winner="cheat", loser="a")
    assert reason(rater, type="refund", id="r", player="cheat") == "out-of-reach"
    rater.rate(id="m", time=START, winner="cheat", loser="b")
    assert reason(rater, type="refund", id="r", player="cheat", since=START + DAY) == "invalid-time"
    outcome = rater.rate(type="refund", id="r", player="cheat")
    assert (outcome.refunded, outcome.unreached) == ([2], 1)


def test_by_default_a_refund_reaches_past_a_hundred_thousand_matches():
    rater = Rater()
    rater.rate(id="m", winner="cheat", loser="victim")
    rater.rate_arrays(["a"] * 150_000, ["b"] * 150_000, 0.5)
    assert rater.rate(type="refund", id="r", player="cheat").refunded == [1]


def test_each_victim_gets_back_what_the_result_cost_whatever_they_showed():
    """The two teams' performances are compared within each team, so they are the same with any result."""
    rng = random.Random(0)
    rater = Rater()
    names = [f"p{number}" for number in range(200)]

    def play(players, **fields):
        shown = [[rng.gauss(int(name[1:]) / 50, 1) for name in players[side::2]] for side in (0, 1)]
        return rater.rate(teams=[players[0::2], players[1::2]], ranks=[1, 2], performance=shown, **fields)

    for _ in range(20):  # so few that most victims are new, and their performance counts for much
        play(sorted(rng.sample(names[1:], 10), key=lambda name: rng.gauss(-int(name[1:]), 100)))
    victims = rng.sample(names[1:], 50)
    mates = [name for name in names[1:] if name not in victims]
    changes = []
    for game in range(10):
        ours = ["p0", *rng.sample(mates, 4)]
        players = [name for pair in zip(ours, victims[game::10], strict=True) for name in pair]
        changes += [change for change in play(players, id=game).changes if change.team == 1]
    refunds = {each.player: each.after - each.before for each in rater.rate(type="refund", id="r", player="p0").changes}
    assert any(change.delta > 0 for change in changes)  # their performance outweighed the loss
    assert refunds.keys() == set(victims)
    assert min(refunds.values()) > 0
    assert sum(refunds.values()) == pytest.approx(-sum(change.delta for change in changes), rel=0.25)


def test_only_matches_make_a_peak():
    rater = Rater(rule="elo")
    rater.rate(winner="a", loser="b")
    rater.rate(type="adjust", id="up", player="a", by=5000)
    rater.rate(type="adjust", id="down", player="a", by=-5000)
    assert rater.player("a").peak == 1516


def test_merged_games_do_not_wrap():
    rater = Rater()
    for number in range(5):
        rater.rate(type="seed", player=number, rating=1500, games=10**9)
    for number in range(1, 5):
        rater.rate(type="merge", id=number, player=number, into=0)
    assert rater.rate(winner=0, loser="b").changes[0].games == 5 * 10**9 + 1
