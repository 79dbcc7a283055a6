"""Stakes, chances of finishing first, fair teams, and limits on a step."""

import itertools
import json

import numpy as np
import pytest

from stream_rating import Rater, RatingError, Refused
from stream_rating.analysis.simulate import Simulation, World, as_events
from tests.support import cli
from tests.support.models import EVERY_MODEL, seeded

EVENTS = list(as_events(Simulation(World(players=16, team_size=2), seed=2).play(150), "default", 0))


def rated(**settings):
    (rater := Rater(**settings)).rate_many(EVENTS)
    return rater


@pytest.mark.parametrize("settings", EVERY_MODEL, ids=str)
def test_stakes_are_what_rating_the_match_then_gives(settings):
    line_up = {
        "teams": [["p1", "new", {}], ["p2", "p3", {"rating": 1700}]],
        "home": 1,
        "weight": 0.8,
        "time": "2027-01-01",
    }
    predicted = rated(**settings).predict(line_up)
    assert predicted.unknown == ["new"]
    for ranks, results in (([1, 2], ("win", "loss")), ([1, 1], ("draw", "draw")), ([2, 1], ("loss", "win"))):
        changes = rated(**settings).rate(line_up, ranks=ranks).changes[:4]
        stakes = [
            (each.player, getattr(each, results[own.team])) for each, own in zip(predicted.stakes, changes, strict=True)
        ]
        assert stakes == [(each.player, each.delta) for each in changes]


def test_first_is_luces_rule_among_sure_players():
    rater = seeded({"drift_per_game": 0}, {"a": 1700, "b": 1500, "c": 1300}, sigma=0)
    predicted = rater.predict(teams=[["a"], ["b"], ["c"]])
    assert (predicted.first, predicted.stakes) == (pytest.approx([9 / 13, 3 / 13, 1 / 13]), None)


@pytest.mark.parametrize(
    ("sizes", "teams", "team"),
    [([1] * 12, 2, "sum"), ([3, 2, 2, 1, 1, 1, 1], 2, "mean"), ([2, 1, 1, 1, 1, 1, 2], 3, "sum")],
)
def test_balance_finds_the_best_split_that_keeps_parties_whole(sizes, teams, team):
    rater, names = rated(team=team), iter(f"p{n}" for n in range(16))
    parties = [list(itertools.islice(names, size)) for size in sizes]
    splits = (
        [
            [name for party, own in zip(parties, (0, *dealt), strict=True) if own == side for name in party]
            for side in range(teams)
        ]
        for dealt in itertools.product(range(teams), repeat=len(parties) - 1)
    )
    best = min(np.ptp(rater.predict(teams=each).expected) for each in splits if np.ptp(list(map(len, each))) <= 1)
    found = rater.balance(parties, teams)
    assert best - 1e-9 <= np.ptp(found.expected) < best + 0.056  # 20 points, for each of two teams
    assert all(any(set(party) <= set(each) for each in found.teams) for party in parties)


@pytest.mark.parametrize("veterans", [6, 26])
def test_balance_spreads_newcomers_and_the_best_players(veterans):
    ratings = {f"v{n}": rating for n, rating in enumerate([1800, 1790, 1200, 1210, *[1500] * (veterans - 4)])}
    found = seeded({}, ratings, sigma=50, games=30).balance([*ratings, "n1", "n2", "n3", "n4"])
    assert [sum(name[0] == "n" for name in team) for team in found.teams] == [2, 2]
    assert [len({"v0", "v1"} & set(team)) for team in found.teams] == [1, 1]
    assert found.spread == pytest.approx([np.std([ratings.get(name, 1500) for name in team]) for team in found.teams])


@pytest.mark.parametrize("sizes", [[3, 3, 2, 2], [3, 3, 2, 2, 2, 2] * 3, [4, 4, 3, 3, 3, 3, 2, 2, 2, 2] * 3], ids=str)
def test_balance_makes_teams_of_the_size_that_is_asked(sizes):
    names = itertools.count()
    size = {4: 5, 18: 7, 30: 7}[len(sizes)]
    found = Rater().balance([list(itertools.islice(names, each)) for each in sizes], team_size=size)
    assert {len(team) for team in found.teams} == {size}


@pytest.mark.parametrize("sizes", [[4, 4, 2], [6, 4], [3, 3, 3], [2] * 20])
def test_balance_refuses_parties_that_cannot_make_such_teams(sizes):
    names = itertools.count()
    with pytest.raises(Refused, match="teams of 5"):
        Rater().balance([list(itertools.islice(names, each)) for each in sizes], team_size=5)


def test_balance_uses_what_the_pool_has_learnt_about_parties():
    rater = Rater()
    rng = np.random.default_rng(0)
    for _ in range(1500):
        premade = {"teams": rng.permutation(40)[:6].reshape(2, 3), "features": [{"in_party": 2}, {"in_party": 0}]}
        rater.rate(premade, ranks=[1, 2] if rng.random() < 0.75 else [2, 1])
    for name, rating in {"a": 1500, "b": 1500, "weak": 1400, "c": 1500, "d": 1500, "e": 1500}.items():
        rater.rate(type="seed", player=name, rating=rating + 100 * (name == "e"), sigma=30, games=30)
    parties = [["a", "b"], "weak", "c", "d", "e"]
    assert ["a", "b", "weak"] not in rater.balance(parties).teams
    found = rater.balance(parties, party_feature="in_party")
    assert ["a", "b", "weak"] in found.teams
    assert found.expected == pytest.approx([0.5, 0.5], abs=0.05)


@pytest.mark.parametrize("teams", [2, 4, 25])
def test_balance_is_good_for_a_hundred(teams):
    rater = seeded({}, dict(enumerate(np.random.default_rng(0).normal(1500, 200, 100))), sigma=50)
    found = rater.balance([*([n, n + 1] for n in range(0, 30, 2)), *range(30, 100)], teams)
    assert {len(each) for each in found.teams} == {100 // teams}
    assert np.ptp(found.expected) < (0.01 if teams < 5 else 0.1)
    with pytest.raises(Refused, match="twice"):
        rater.balance([1, 1])


@pytest.mark.parametrize("rule", ["semi-optimal", "optimal", "elo", "glicko", "thurstone"])
def test_a_step_stays_within_its_limits(rule):
    settings = {
        "preset": "ladder",
        "restriction": "participants",
        "team": "mean",
        "min_delta": 5,
        "max_delta": 9,
        "rule": rule,
    }
    duels = [{"winner": "a", "loser": "b"}] * 60 + [{"winner": "b", "loser": "a"}]
    outcomes = Rater(**settings).rate_many(EVENTS + duels).outcomes
    steps = [
        each.delta * (3 - 2 * outcome.ranks[each.team])
        for outcome in outcomes
        for each in outcome.changes
        if each.team is not None
    ]
    assert min(steps) >= 0 and 8.999 < max(steps) <= 9
    assert min(steps[:60]) >= 5  # later, some players have had all the advance that they may
    assert any(5 <= step < 5.001 for step in steps)
    with pytest.raises(RatingError, match="preset ladder"):
        Rater(min_delta=1)


def test_import_keeps_numbers_or_says_how_far_it_moves_them_and_writes_nothing_when_it_has_misread():
    table = b"Spieler,Wertung,pool,rating\nann,2300,x,n/a\nbob,1400,y,n/a\ncy,1500,y,7"
    flags = ("import", "-", "--column", "player=Spieler", "--pool", "blitz")
    kept = cli(*flags, "--column", "rating=Wertung", "--keep-numbers", stdin=table).stdout
    assert b'"pool":"blitz","player":"ann","rating":2300' in kept
    assert "up to 38 points" in cli(*flags, "--column", "rating=Wertung", "--scale", "glicko", stdin=table).stderr
    assert cli(*flags, "--scale", "elo", stdin=table, status=2).stdout == b""


def test_import_reads_a_mark_of_thousands_on_a_scale_of_thousands():
    table = b"player;rating;games\nann;1.712,5;9\nbo;1.480;9\ncy;1,500;1.000\ndee;987.125;9\ned;1500.125;9"
    seeds = list(map(json.loads, cli("import", "-", "--keep-numbers", stdin=table).stdout.splitlines()))
    assert [seed["rating"] for seed in seeds] == [1712.5, 1480, 1500, 987.125, 1500.125]
    assert seeds[2]["games"] == 1000
    assert cli("import", "-", "--scale", "trueskill", stdin=b"player,mu\nann,9.125").stdout.count(b"seed") == 1
    from_zero = cli("import", "-", "--scale", "elo", "--start", "0", stdin=b"player,rating\nann,1.125")
    assert b'"rating":1501.17' in from_zero.stdout
