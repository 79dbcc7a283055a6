"""How work is bounded."""

import json

import pytest

from stream_rating import Rater
from stream_rating.pipeline.core import Sent
from stream_rating.pool.board import Board
from tests.support.feeds import match

RACE = {"teams": [[n] for n in range(32)], "ranks": list(range(32))}


@pytest.mark.parametrize(
    ("settings", "event", "most"),
    [({}, RACE, 100), ({"rule": "optimal"}, RACE, 100), ({}, {"teams": [[n] for n in range(1000)], "draw": True}, 2)],
    ids=["races", "dense races", "huge races"],
)
def test_a_step_takes_few_costly_matches_and_many_cheap_ones(settings, event, most):
    assert 0 < Rater(**settings)._shard.run([Sent(json.dumps(event).encode())] * 10_000, list).taken <= most
    assert Rater()._shard.run([Sent(json.dumps(match(n)).encode()) for n in range(10_000)], list).taken == 10_000


def test_looking_a_player_up_sorts_nothing(monkeypatch):
    (rater := Rater()).rate_many(map(match, range(50)))
    board = rater.leaderboard()
    monkeypatch.setattr(Board, "order", property(lambda _: pytest.fail("the pool was sorted")))
    assert [rater.player(each.player) for each in board] == board
