"""Strict events, `refund`, `amend`, `merge` and `profile`, and the careers that they keep right."""

import gzip
import json

import numpy as np
import pytest

from stream_rating import Rater, Refused
from tests.support import cli, data, jsonl
from tests.support.feeds import match
from tests.support.models import ratings, seeded


def reason(rater, **event):
    with pytest.raises(Refused) as refused:
        rater.rate(event)
    return refused.value.reason


def career(rater, player):
    each = rater.player(player)
    return each.games, each.wins, each.draws, each.losses, each.last_played, round(each.peak), round(each.trend)


def test_a_control_event_with_a_mistake_is_refused():
    (rater := Rater()).rate(match(1))
    assert reason(rater, type="void", id="m1", pool="typo") == "unknown-pool"
    assert reason(rater, type="void", id="m2") == "unknown-match"
    assert rater.rate(match(2)) and not rater.rate(type="void", id="m3", ahead=True).found
    assert reason(rater, **match(3)) == "voided"
    assert reason(rater, type="season") == "missing-field"
    assert reason(rater, type="season", id="s", time="2262-01-01") == "too-far-ahead"
    assert reason(rater, type="seed", id="s", player="typo", rating=1, overwrite=True) == "unknown-player"
    before = rater.player("p1")
    rater.rate(type="seed", id="s", player="p1", sigma=30, overwrite=True)
    after = rater.player("p1")
    assert (after.sigma, after.rating, after.games, after.last_played) == (30, before.rating, 1, before.last_played)


def test_placements_make_everyone_provisional_for_so_many_games():
    rater = seeded({}, {"a": 1600, "b": 1500}, games=50)
    assert [each.provisional for each in rater.rate(type="season", id="s", placements=2).changes] == [True, True]
    assert rater.player("a").provisional
    assert [rater.rate(winner="a", loser="b").changes[0].provisional for _ in range(2)] == [True, False]


@pytest.mark.parametrize("who", ["victims", "everyone"])
def test_a_refund_gives_victims_back_what_they_lost_once(who):
    rater = seeded({"preset": "ladder"}, dict.fromkeys(["cheat", "mate", "a", "b", "c"], 1500), sigma=80)
    rater.rate(id="early", winner="cheat", loser="c", time="2026-01-01")
    before = ratings(rater)
    rater.rate_many(
        {"id": n, "winner": ["cheat", "mate"], "loser": ["a", "b"], "time": "2026-02-01"} for n in range(600)
    )
    cheated = ratings(rater)
    refund = rater.rate(type="refund", id="r", player="cheat", since="2026-01-15", who=who)
    assert len(refund.refunded) == 600
    expected = before if who == "everyone" else cheated | {"a": 1500, "b": 1500}
    assert ratings(rater) == pytest.approx(expected, abs=0.01)
    assert (rater.player("a").losses, rater.player("mate").wins) == (0, 0 if who == "everyone" else 600)
    assert rater.rate(type="refund", id="again", player="cheat", since="2026-01-15", who=who).changes == []
    assert {each.player for each in rater.rate(type="void", id=5).changes} == (
        set() if who == "everyone" else {"cheat", "mate"}
    )


def test_an_amendment_is_close_to_the_right_match_and_drops_both_kinds_of_repeat():
    amended, right = (seeded({"preset": "ladder"}, dict.fromkeys("abc", 1500), sigma=40) for _ in range(2))
    wrong, content = match(1, winner="a", loser="b"), {"id": "m1", "winner": "c", "loser": "a"}
    amended.rate(wrong)
    outcome, _ = amended.rate(content, type="amend"), right.rate(wrong | content)
    assert ([each.player for each in outcome.changes], outcome.time.timestamp()) == (["c", "a", "b"], wrong["time"])
    assert ratings(amended) == pytest.approx(ratings(right), abs=0.2)
    assert [career(amended, each) for each in "ac"] == [career(right, each) for each in "ac"]
    assert amended.describe()["matches"] == 1
    assert amended.rate(wrong) is amended.rate(content, type="amend") is None
    assert amended.rate(content, type="amend", draw=True).ranks == [1, 1]
    amended.rate(type="void", id="m1")
    assert ratings(amended) == pytest.approx(dict.fromkeys("abc", 1500))
    assert reason(amended, type="amend", id="m1", winner="b", loser="a") == "voided"
    assert reason(amended, type="amend", id="m9", winner="b", loser="a") == "unknown-match"


@pytest.mark.parametrize("order", [(2, 3), (3, 2)])
def test_voids_put_the_career_right(order):
    voided, clean = Rater(preset="ladder"), Rater(preset="ladder")
    for rater, count in ((voided, 4), (clean, 2)):
        rater.rate_many(match(n, winner="a", loser=f"l{n}", draw=n == 1) for n in range(count))
    assert career(voided, "a")[:4] == (4, 3, 1, 0)
    for number in order:
        voided.rate(type="void", id=f"m{number}")
    assert career(voided, "a")[:5] == career(clean, "a")[:5]
    assert career(voided, "a")[5:] == pytest.approx(career(clean, "a")[5:], abs=7)


def test_a_merge_makes_one_account_that_the_old_id_stands_for(tmp_path):
    rater = Rater(preset="ladder")
    old = [
        match(1, winner="smurf", loser="x"),
        match(2, winner="main", loser="smurf"),
        match(3, winner="x", loser="main"),
    ]
    rater.rate_many([*old, {"type": "profile", "player": "smurf", "name": "Smurf"}])
    both = [rater.player(each) for each in ("smurf", "main")]
    outcome = rater.rate(type="merge", id="j", player="smurf", into="main")
    assert (outcome.player, outcome.into, len(rater.leaderboard())) == ("smurf", "main", 2)
    rater.save(tmp_path / "state")
    joined = (rater := Rater.load(tmp_path / "state")).player("smurf")
    assert joined.rating == pytest.approx(
        np.average([each.rating for each in both], weights=[each.sigma**-2 for each in both])
    )
    assert (joined.player, joined.name, joined.games, joined.wins, joined.losses) == ("main", "Smurf", 4, 2, 2)
    assert rater.rate_many(old).duplicates == 3
    assert reason(rater, winner="smurf", loser="main") == "duplicate-player"
    assert rater.rate(type="void", id="m1").changes[0].drift < -10
    rater.rate(type="merge", id="k", player="main", into="new", rename=True)
    assert rater.rate(winner="smurf", loser="x").changes[0].player == "new"
    rater.rate(type="forget", player="smurf")
    rater.save(tmp_path / "state")
    assert not any(name in (tmp_path / "state").read_bytes() for name in (b"smurf", b"Smurf", b"main"))


def test_a_hidden_player_is_rated_but_in_nobodys_rank():
    rater = seeded({}, {"top": 2000, "a": 1600, "b": 1500, "c": 1400, "d": 1300})
    rater.rate(type="profile", player="top", hidden=True, tags={"region": "eu"})
    assert [(each.rank, each.percentile) for each in rater.leaderboard()] == [(1, 100), (2, 75), (3, 50), (4, 25)]
    assert rater.rate(winner="top", loser="d").changes[0].delta > 0
    assert (rater.player("top").rank, rater.player("top").tags, rater.player("a").rank) == (None, {"region": "eu"}, 1)
    assert reason(rater, type="profile", player="a", tags=dict.fromkeys("abcdefghi", "x")) == "invalid-field"


def test_fit_honours_amendments_and_merges():
    def board(events):
        done = cli("fit", "-", "--format", "json", stdin=jsonl(events))
        return {row["player"]: round(row["rating"], 3) for row in json.loads(done.stdout)}

    sent = [
        match(1, winner="a", loser="b"),
        match(2, winner="a2", loser="c"),
        {"type": "amend", "id": "m1", "winner": "b", "loser": "a"},
    ]
    sent += [{"type": "merge", "id": 1, "player": "a2", "into": "a"}, match(3, winner="a2", loser="c")]
    assert board(sent) == board([{"winner": "b", "loser": "a"}, *[{"winner": "a", "loser": "c"}] * 2])


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["amend", "refund"])
def test_on_atp_a_correction_closes_most_of_the_gap_to_a_replay(kind):
    events = [json.loads(line) for line in gzip.decompress(data("atp.jsonl.gz").read_bytes()).splitlines()[:24_000]]
    gaps = np.zeros(2)
    for at in range(8000, 20_000, 1000):
        sent, (rater, replay) = events[: at + 3000], (Rater(), Rater())
        if kind == "amend":
            right = sent[at] | {"ranks": sent[at]["ranks"][::-1], "scores": None}
            correction, replayed = right | {"type": "amend"}, [*sent[:at], right, *sent[at + 1 :]]
        else:
            cheater, since = sent[at]["teams"][sent[at]["ranks"].index(1)], sent[at]["time"]
            correction = {
                "type": "refund",
                "id": 1,
                "pool": "atp",
                "player": cheater[0],
                "since": since,
                "who": "everyone",
            }
            replayed = [each for each in sent if each["time"] < since or cheater not in each["teams"]]
        rater.rate_many(sent), replay.rate_many(replayed)
        exact = ratings(replay)
        for change in (each for each in rater.rate(correction).changes if each.player in exact):
            gaps += abs(change.before - exact[change.player]), abs(change.after - exact[change.player])
    print(f"{kind}: {1 - gaps[1] / gaps[0]:.0%} of the gap is closed")
    assert gaps[1] < 0.5 * gaps[0]


def test_corrections_that_meet_other_control_events():
    rater = Rater(preset="ladder", provisional_games=0)
    rater.rate_many([match(n, winner="a", loser=loser) for n, loser in enumerate("bbc")])
    rater.rate(type="seed", id="s", player="b", sigma=90, overwrite=True)
    rater.rate(type="season", id="s", placements=1)
    assert reason(rater, type="refund", id="r", player="a", since=[]) == "invalid-time"
    rater.rate(type="forget", player="c")
    assert reason(rater, type="amend", id="m2", winner="c", loser="a") == "unknown-player"
    assert rater.rate(type="refund", id="r", player="a").refunded == [2, 1]
    assert (rater.player("b").rating, rater.player("b").provisional) == (pytest.approx(1500), True)
    assert not rater.rate(winner="b", loser="d").changes[0].provisional


def test_a_repeat_of_an_earlier_drop_drops_nothing():
    rater = Rater()
    for number, drop in enumerate((1, 2, 1)):
        rater.rate(match(number))
        rater.rate(type="drop", id=drop)
    assert rater.pools == ["default"]


@pytest.mark.parametrize("form", ["m{}", "{}", "m{:07}"])
def test_short_ids_of_different_types_never_collide(form):
    names, rater = [form.format(number) for number in range(2000)], Rater()
    matches = [{"id": name, "winner": "a", "loser": "b"} for name in names]
    adjustments = [{"type": "adjust", "id": name, "player": "a", "by": 0.5} for name in names]
    rated = rater.rate_many([*matches, *adjustments, *({"type": "void", "id": name} for name in names)])
    assert (len(rated.outcomes), rated.refusals) == (6000, [])
