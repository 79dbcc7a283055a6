import pytest

from stream_rating import Rater, Refused
from stream_rating.pipeline.controls import season
from tests.support import cli
from tests.support.feeds import match

START = 1_767_225_600


@pytest.fixture
def rater(monkeypatch):
    """In season s1, p0 to p2 and q0 to q2 have played once each."""
    monkeypatch.setattr(season, "PART", 2)
    rater = Rater(ranks=True, provisional_games=2)
    rater.rate_many(match(number, context={"mode": "ab"[number % 2]}) for number in range(35))
    rater.rate(type="season", id="s1", carry=0.5)
    rater.rate_many(match(number, context={"mode": "a"}) for number in range(35, 38))
    for player in ("p0", "q0", "p5"):
        rater.rate(type="profile", player=player, name=player.upper(), tags={"region": "eu"})
    return rater


VIEWS = [{}, {"min_games": 1}, {"tags": {"region": "eu"}}, {"tier": "Silver"}, {"order": "rating"}]


def shown(board):
    return [(each.player, each.name, each.rank, each.rating, each.points, each.tier, each.season) for each in board]


@pytest.mark.parametrize("view", [*VIEWS, {"context": {"mode": "b"}}], ids=str)
def test_a_past_board_is_the_live_one_as_it_ended_under_every_filter(rater, view, tmp_path):
    live = shown(rater.leaderboard(during="s1", **view))
    assert live == shown(rater.leaderboard(**view)) != []
    rater.rate(type="season", id="s2", carry=0.1, placements=3)
    rater.rate_many(map(match, range(40, 60)))
    rater.save(tmp_path / "state")
    rater = Rater.load(tmp_path / "state")
    assert shown(rater.leaderboard(during="s1", **view)) == shown(rater.leaderboard(season="s2", **view)) == live


def test_a_season_counts_only_its_own_games(rater):
    assert {each.player for each in rater.leaderboard(min_games=1)} == {"p0", "p1", "p2", "q0", "q1", "q2"}
    own = rater.player("p0")
    assert (own.games, own.season.games, own.season.wins, own.season.peak) == (6, 1, 1, own.rating)
    late = rater.rate(winner="q0", loser="p0", time=START)
    assert [(line.delta != 0, line.standing.gained) for line in late.changes] == [(True, 0), (True, 0)]
    rater.rate(type="void", id="m0")
    assert (rater.player("p0").season, rater.player("p0").points) == (own.season, own.points)
    assert [(each.id, each.seq) for each in rater.seasons()] == [("s1", 36)]
    assert rater.describe()["season"] == "s1"


def test_a_past_board_follows_merges_and_leaves_out_the_hidden_and_the_forgotten(rater):
    rater.rate(type="season", id="s2")
    rater.rate(type="forget", player="p1")
    rater.rate(type="profile", player="p2", hidden=True)
    rater.rate(type="merge", id="m", player="p0", into="p6")
    board = rater.leaderboard(during="s1", min_games=1)
    assert {each.player for each in board} == {"p6", "q0", "q1", "q2"}


def test_an_unknown_season_and_one_that_is_no_longer_kept_are_refused(rater):
    rater.rate(type="configure", id="c", settings={"seasons_kept": 1})
    rater.rate(type="season", id="s2")
    assert rater.leaderboard(during="s1")
    with pytest.raises(Refused, match="seasons_kept"):
        rater.leaderboard(season="s1")
    with pytest.raises(Refused, match="no season 's9'"):
        rater.leaderboard(during="s9")


@pytest.mark.slow
def test_an_export_for_rewards_leaves_out_the_hidden(tmp_path):
    rater = Rater()
    rater.rate(type="seed", player="ann", rating=1500)
    rater.rate(type="season", id="s1")
    rater.rate(winner="cheat", loser="ann")
    rater.rate(type="profile", player="cheat", hidden=True)
    rater.save(tmp_path / "state")
    for flags, is_listed in (([], True), (["--during", "s1"], False), (["--min-games", 1], False)):
        exported = cli("export", "--state", tmp_path / "state", *flags).stdout
        assert (b"ann" in exported, b"cheat" in exported) == (True, is_listed)
