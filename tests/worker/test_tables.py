"""What the `phi` table gives."""

import numpy as np
import pytest

from stream_rating import Rater
from stream_rating.worker.tables import Phi


def phi(rater, player):
    pool = (registry := rater._shard.registry).pools["default"]
    return Phi(registry, pool, pool.slots[player])


@pytest.mark.parametrize("rule", ["semi-optimal", "optimal"])
def test_a_row_holds_the_covariances_within_the_block(rule):
    (rater := Rater(rule=rule)).rate(teams=[["a", "b"], ["c", "d"]], ranks=[1, 2])
    block = np.array([[phi(rater, row)[column] for column in "abcd"] for row in "abcd"])
    assert (block == block.T).all()
    # The dense rule publishes each sigma about the pool's mean.
    centred = (np.eye(4) - 0.25) @ block @ (np.eye(4) - 0.25) if rule == "optimal" else block
    assert np.sqrt(centred.diagonal()) == pytest.approx([rater.player(each).sigma for each in "abcd"])
    assert block[0, 2] == pytest.approx(-block[0, 1]) and block[0, 2] > 0  # only the teams' difference was measured
    rater.rate(winner="d", loser="e")
    assert set(phi(rater, "a")) == set("abcde" if rule == "optimal" else "abc")


@pytest.mark.parametrize(("rule", "row"), [("glicko", ["a"]), ("elo", [])])
def test_other_rules_have_a_variance_or_nothing(rule, row):
    (rater := Rater(rule=rule)).rate(winner="a", loser="b")
    assert list(phi(rater, "a")) == row
    assert phi(rater, "a").sigma == rater.player("a").sigma
