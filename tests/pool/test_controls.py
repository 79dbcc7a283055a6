import gzip
import json
import math
from statistics import NormalDist

import numpy as np
import pytest

from stream_rating import Rater, Refused
from tests.support import cli, data, jsonl
from tests.support.feeds import match
from tests.support.models import EVERY_MODEL, ratings, seeded
from tests.support.published import as_published

REFUNDING = [
    each for each in EVERY_MODEL if each.get("rule") != "optimal" and not {"averaging", "momentum"} & each.keys()
]
every_model = pytest.mark.parametrize("settings", EVERY_MODEL, ids=str)
refunding = pytest.mark.parametrize("settings", REFUNDING, ids=str)


def reason_for(rater, **event):
    with pytest.raises(Refused) as refused:
        rater.rate(event)
    return refused.value.reason


def exportable(rater, pool):
    return [(each.player, each.rating, each.sigma, each.rank, each.games) for each in rater.leaderboard(pool)]


@pytest.mark.parametrize("later", [300, 3000])
def test_on_atp_a_void_closes_most_of_the_gap_to_a_replay(later):
    events = [json.loads(line) for line in gzip.decompress(data("atp.jsonl.gz").read_bytes()).splitlines()[:40_000]]
    pairs = np.array([event["teams"] for event in events], int)[:, :, 0]
    columns = (
        pairs,
        np.array([event["ranks"][0] == 1 for event in events]),
        np.array([e["time"] for e in events], "M8[s]"),
    )

    def rate(rater, rows):
        some, won, time = (column[rows] for column in columns)
        rater.rate_arrays(some[:, 0], some[:, 1], won, time=time, pool="atp")
        return rater

    gap_before = gap_after = 0
    for voided in range(5000, 37_000, 800):
        rater, names = rate(Rater(), slice(voided)), [str(each) for each in pairs[voided]]
        rater.rate(events[voided])
        rate(rater, slice(voided + 1, voided + 1 + later))
        replay = rate(Rater(), np.delete(np.arange(voided + 1 + later), voided))
        if set(names) <= (exact := ratings(replay)).keys():
            for change in rater.rate(type="void", pool="atp", id=events[voided]["id"]).changes:
                gap_before += abs(change.before - exact[change.player])
                gap_after += abs(change.after - exact[change.player])
    print(f"{1 - gap_after / gap_before:.0%} of the gap is closed")
    assert gap_after < 0.2 * gap_before


@refunding
def test_a_void_refunds_once(settings):
    rater, replay = Rater(**settings), Rater(**settings)
    cheat, honest = {"id": 1, "winner": "x", "loser": "a"}, {"id": 2, "winner": "a", "loser": "b"}
    rater.rate_many([cheat, honest])
    replay.rate(honest)
    outcome, exact = rater.rate(type="void", id=1), ratings(replay) | {"x": 1500}
    assert [(each.player, each.delta, each.games) for each in outcome.changes] == [("x", 0, 0), ("a", 0, 1)]
    assert all(
        abs(each.after - exact[each.player]) < 0.3 * abs(each.before - exact[each.player]) for each in outcome.changes
    )
    assert rater.rate(type="void", id=1) is None
    assert rater.rate(cheat) is None


@pytest.mark.parametrize("settings", [each for each in EVERY_MODEL if each not in REFUNDING], ids=str)
def test_a_rule_without_a_refund_refuses_a_void(settings):
    (rater := Rater(**settings)).rate(match(1))
    assert reason_for(rater, type="void", id="m1") == "unsupported"


@refunding
def test_a_void_may_overtake_its_match_and_brings_nobody_back(settings):
    rater = Rater(**settings)
    assert rater.rate(type="void", id="m1", ahead=True).changes == []
    assert reason_for(rater, **match(1)) == "voided"
    rater.rate(id=2, winner=["x", "y"], loser=["a", {}])
    forgotten = rater.rate(type="forget", player="x")
    assert (forgotten.player, forgotten.changes) == ("x", [])
    assert rater.rate(winner="x", loser="b").changes[0].before == 1500
    rater.rate(type="seed", id=1, player="y", rating=1, overwrite=True)
    assert [each.player for each in rater.rate(type="void", id=2).changes] == ["a"]


def test_a_void_reaches_exactly_so_far():
    (rater := Rater(void_reach=2000)).rate_many(map(match, range(5000)))
    assert reason_for(rater, type="void", id="m2999") == "out-of-reach"
    assert len(rater.rate(type="void", id="m3000").changes) == 2


@every_model
def test_a_season_widens_and_pulls_in_but_makes_nobody_provisional(settings):
    rater = seeded(settings, {"veteran": 1900}, sigma=40, games=400)
    rater.rate_many([{"winner": "rookie", "loser": "other"}] * 2)
    before = {each.player: each for each in rater.leaderboard()}
    assert reason_for(rater, type="season", cary=0.5) == "unknown-field"
    widened = rater.rate(type="season", id="s1", sigma=150).changes
    assert {each.player for each in widened} == {
        name for name, each in before.items() if (each.sigma or math.inf) < 150
    }
    assert all((each.sigma, each.drift) == (150, 0) for each in widened)
    halved = rater.rate(type="season", id="s2", carry=0.5).changes
    assert [(each.player, each.provisional) for each in halved] == [
        ("veteran", False),
        ("rookie", True),
        ("other", True),
    ]
    assert ratings(rater) == pytest.approx({name: (each.rating + 1500) / 2 for name, each in before.items()})
    assert rater.rate(type="season", id="s2", carry=0.5) is None
    assert not widened or rater.rate(winner="veteran", loser="rookie").changes[0].sigma > 90


@refunding
def test_the_published_changes_add_up_to_the_rating(settings):
    rater, seed = Rater(**settings), {"type": "seed", "id": 1, "player": "p1", "rating": 1800, "overwrite": True}
    adjust = {"type": "adjust", "id": 1, "player": "p1", "by": -25}
    events = [
        match(1),
        {"type": "void", "id": "m1"},
        match(36),
        {"type": "season", "id": "s", "carry": 0.7},
        seed,
        match(71),
        adjust,
        adjust,
    ]
    changes = [each for outcome in rater.rate_many(events).outcomes for each in outcome.changes if each.player == "p1"]
    assert (len(changes), changes[-1].drift) == (7, pytest.approx(-25))
    assert 1500 + sum(each.drift + each.delta for each in changes) == pytest.approx(rater.player("p1").rating)


def test_a_correction_for_what_does_not_exist_is_refused():
    rater = seeded({}, {"a": 1500})
    assert reason_for(rater, type="season", id="s", pool="typo") == "unknown-pool"
    assert (
        reason_for(rater, type="forget", player="b")
        == reason_for(rater, type="adjust", id=1, player="b", by=1)
        == "unknown-player"
    )
    assert reason_for(rater, type="adjust", player="a", by=1) == "missing-field"
    assert rater.pools == ["default"]


@pytest.mark.parametrize(("players", "sizes"), [(1000, [1000]), (2001, [1000, 1000, 1])])
def test_a_large_season_is_cut_into_records(players, sizes):
    events = [
        *({"type": "seed", "player": n, "rating": 1600} for n in range(players)),
        {"type": "season", "id": "s", "carry": 0},
        match(1),
    ]
    outcomes = Rater().rate_many(events).outcomes
    assert cli("rate", "-", "--events", "-", stdin=jsonl(events)).stdout == as_published(outcomes)
    parts = outcomes[players:-1]
    assert [(len(part.changes), part.more) for part in parts] == [
        (size, n < len(sizes)) for n, size in enumerate(sizes, 1)
    ]
    assert [each.player for part in parts for each in part.changes] == list(map(str, range(players)))
    assert len(seeded({}, dict.fromkeys(range(players), 1600)).rate(events[-2]).changes) == players


def test_a_state_file_keeps_no_trace_of_the_forgotten(tmp_path):
    state = tmp_path / "state"
    cli("rate", "-", "--state", state, stdin=jsonl(match(n, winner="erase-me") for n in range(500)))
    assert b"erase-me" in state.read_bytes()
    cli("rate", "-", "--state", state, stdin=jsonl([{"type": "forget", "player": "erase-me"}]))
    assert not [file for file in tmp_path.iterdir() if b"erase-me" in file.read_bytes()]


@pytest.mark.parametrize(
    ("scale", "table", "theirs"),
    [
        ("elo", "Name;Elo\na;1900,5\nb;1550", 1 / (1 + 10 ** (-350.5 / 400))),
        (
            "glicko",
            "player,rating,RD\na,1700,80\nb,1500,150",
            1 / (1 + 10 ** (-0.5 / math.hypot(1, 3**0.5 * 170 / 173.72 / math.pi))),
        ),
        ("trueskill", "id,mu,sigma\na,31,2\nb,24,3", NormalDist().cdf(7 / math.sqrt(2 * (25 / 6) ** 2 + 13))),
    ],
)
def test_an_import_keeps_the_win_probability(scale, table, theirs):
    seeds = list(map(json.loads, cli("import", "-", "--scale", scale, stdin=table.encode()).stdout.splitlines()))
    rater = Rater()
    assert [len(rater.rate_many(seeds).outcomes) for _ in range(2)] == [2, 0]
    assert rater.predict(teams=[["a"], ["b"]]).expected[0] == pytest.approx(theirs, abs=0.01)


@pytest.mark.parametrize("form", ["csv", "json"])
def test_an_export_can_be_imported(tmp_path, form):
    (rater := Rater()).rate_many(match(n, f"pool {n % 2}") for n in range(100))
    rater.save(tmp_path / "state")
    exported = cli("export", "--state", tmp_path / "state", "--format", form).stdout
    (copy := Rater()).rate_many(
        map(json.loads, cli("import", "-", "--scale", "same", stdin=exported).stdout.splitlines())
    )
    assert [exportable(copy, pool) for pool in rater.pools] == [exportable(rater, pool) for pool in rater.pools]


def test_an_export_in_json_keeps_every_id_exactly(tmp_path):
    (rater := Rater()).rate(pool=" p", teams=[["ann "], ["ann"], ["Zoe\u0308"], ["=1"]], ranks=[1, 2, 3, 4])
    rater.save(tmp_path / "state")
    exported = cli("export", "--state", tmp_path / "state", "--format", "json").stdout
    seeds = cli("import", "-", "--scale", "same", stdin=exported).stdout.splitlines()
    (copy := Rater()).rate_many(map(json.loads, seeds))
    assert exportable(copy, " p") == exportable(rater, " p")


def test_a_glicko_2_volatility_is_not_taken_for_the_deviation():
    done = cli("import", "-", "--scale", "glicko", stdin=b"player,rating,sigma,rd\na,1500,0.06,100")
    assert 100 < json.loads(done.stdout)["sigma"] < 110
    assert "sigma from rd" in done.stderr


@pytest.mark.parametrize("rating", ["1710,5", "1,710.5", "1.710,5", "1 710.5", "1\u202f710,5", "1'710.5", "1710.500"])
def test_an_import_reads_marked_thousands_and_refuses_a_row_of_totals(rating):
    table = f"player;rating\na;{rating}\nb;1.71\nTotal;1712"
    done = cli("import", "-", "--scale", "same", stdin=table.encode(), status=1)
    assert [json.loads(line)["rating"] for line in done.stdout.splitlines()] == [1710.5, 1.71]
    assert "looks like a sum" in done.stderr
