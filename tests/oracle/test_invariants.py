"""What must hold under the default rule too, for which there is no oracle."""

import itertools
import json
import random

import pytest

from stream_rating import Rater, Refused
from stream_rating.pool.board import Board
from tests.oracle.events import events
from tests.support.feeds import GARBAGE, mixed

# The pools have a sparse Φ and a whole-pool block, or else catch up as they go and by instalments.
MODELS = [{"pools": {"b": {"preset": "static"}}}, {"pools": {"b": {"preset": "ladder", "min_delta": 8}}}]


@pytest.fixture
def settings(request):
    return {"void_reach": 25, **MODELS[request.node.callspec.params["sent"] // 2 % 2]}


@pytest.fixture(params=range(8))
def sent(request):
    """Half of the streams have contexts, features and performances."""
    if request.param % 2:
        return events(request.param, 400)
    feed = mixed(request.param, ["a", "b"], players=12, moderated=True)
    return [json.loads(value) for _, value in itertools.islice(feed, 400) if value not in GARBAGE]


def answers_to(sent, rater):
    for event in sent:
        try:
            yield rater.rate(event)
        except Refused:
            yield None


def boards_of(rater):
    registry = rater._shard.registry
    boards = [Board(registry, pool, with_hidden=True) for pool in registry.pools.values()]
    standings = [board.standings(board.order) for board in boards]
    return {(pool, each.player): each for pool, own in zip(registry.pools, standings, strict=True) for each in own}


def stored(rater):
    """Without the cursor, which counts the saves."""
    parts = rater._shard.all_rows()
    return [row for rows in parts for row in (*rows.theta, *rows.phi) if row[0] != b"C"]


def test_the_ledger_adds_up_and_the_board_equals_it(sent, settings):
    rater = Rater(**settings)
    ledger = {}
    for outcome in filter(None, answers_to(sent, rater)):
        for player in outcome.removed:
            del ledger[outcome.pool, player]
        for line in outcome.changes:
            assert line.before == ledger.get((outcome.pool, line.player), [1500])[0]
            assert line.before + line.drift + line.delta == pytest.approx(line.after, abs=1e-6)
            ledger[outcome.pool, line.player] = line.after, line.sigma, line.games, line.provisional
        assert ledger == {
            key: (own.rating, own.sigma, own.games, own.provisional) for key, own in boards_of(rater).items()
        }


def test_only_a_later_match_or_a_seed_or_a_rename_brings_back_a_forgotten_id(sent, settings):
    rater = Rater(**settings)
    forgotten_at = {}
    kept_out = 0
    for event, outcome in zip(sent, answers_to(sent, rater), strict=True):
        if outcome is None:
            continue
        for line in outcome.changes:
            if time := forgotten_at.pop((outcome.pool, line.player), None):
                assert outcome.type in ("match", "seed", "merge", "amend")
                assert outcome.type in ("seed", "merge") or "time" not in event or outcome.time >= time
        if outcome.type == "forget" and outcome.time:
            forgotten_at[outcome.pool, outcome.player] = outcome.time
        assert not forgotten_at.keys() & boards_of(rater).keys()
        kept_out += len(forgotten_at)
    assert kept_out


def test_a_refusal_or_a_repeat_changes_no_stored_byte(sent, settings):
    rater = Rater(**settings)
    before = stored(rater)
    unchanged = 0
    for outcome in answers_to(sent, rater):
        after = stored(rater)
        assert (after == before) == (outcome is None)
        unchanged += outcome is None
        before = after
    assert unchanged > 20


def test_events_that_are_tried_and_taken_back_leave_no_trace(sent, settings):
    rater = Rater(**settings)
    outcomes = []
    for start in range(0, len(sent), 20):
        with rater._shard.registry.attempts.trial():
            rater.rate_many(random.Random(start).sample(sent, 30))
        outcomes += rater.rate_many(sent[start : start + 20]).outcomes
    plain = Rater(**settings)
    assert outcomes == plain.rate_many(sent).outcomes
    assert boards_of(rater) == boards_of(plain)


def test_a_pools_output_depends_on_no_other_pool_and_on_no_batching(sent, settings):
    together = Rater(**settings).rate_many(sent).outcomes
    for pool in ("a", "b"):
        alone = answers_to([event for event in sent if event["pool"] == pool], Rater(**settings))
        assert list(filter(None, alone)) == [outcome for outcome in together if outcome.pool == pool]
