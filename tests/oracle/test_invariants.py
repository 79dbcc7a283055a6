"""What must hold under the default rule too, for which there is no oracle."""

import itertools
import json
import random

import pytest

from stream_rating import Rater, Refused
from stream_rating.pool.board import Board
from tests.oracle.events import events
from tests.oracle.state import RANKS
from tests.oracle.undo import UNDOABLE
from tests.support.feeds import GARBAGE, mixed

# The pools have a sparse Φ and a whole-pool block, or else catch up as they go and by instalments.
MODELS = [{"pools": {"b": {"preset": "static"}}}, {"pools": {"b": {"preset": "ladder", "min_delta": 8}}}]
SHOWN_EXACTLY = ("rating", "sigma", "games", "provisional", "wins", "draws", "losses", "peak", "trend", "last_played")
SHOWN_EXACTLY += ("name", "tags", "hidden", "points", "tier", "division", "season")


@pytest.fixture
def settings(request):
    return {
        "void_reach": 25,
        "provisional_games": 3,
        "ranks": RANKS,
        **MODELS[request.node.callspec.params["sent"] // 2 % 2],
    }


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
    boards = [Board.of(registry, pool, with_hidden=True) for pool in registry.pools.values()]
    standings = [board.standings(board.order) for board in boards]
    return {(pool, each.player): each for pool, own in zip(registry.pools, standings, strict=True) for each in own}


def stored(rater):
    """Without the cursor, which counts the saves."""
    parts = rater._shard.all_rows()
    return [row for rows in parts for row in (*rows.theta, *rows.phi) if row[0] != b"C"]


def test_the_ledger_adds_up_and_the_board_equals_it(sent, settings):
    rater = Rater(**settings)
    ledger = {}
    for answer in filter(None, answers_to(sent, rater)):
        for outcome in filter(None, (answer, rater.last_decay)):
            for line in outcome.changes:
                rating, *_, points = ledger.get((outcome.pool, line.player), (1500, None))
                assert line.before == rating
                assert line.before + line.drift + line.delta == pytest.approx(line.after, abs=1e-6)
                if line.standing and points is not None and not line.standing.placed:
                    assert line.standing.points == points + line.standing.gained
                shown = line.after, line.sigma, line.games, line.provisional, line.hidden
                ledger[outcome.pool, line.player] = *shown, line.standing and line.standing.points
            for player in outcome.removed:
                ledger.pop((outcome.pool, player), None)
        assert ledger == {
            key: (own.rating, own.sigma, own.games, own.provisional, own.hidden, own.points)
            for key, own in boards_of(rater).items()
        }


def test_a_preview_is_the_record_and_an_undo_straight_afterwards_is_exact(sent, settings):
    rater = Rater(**settings)
    undone = set()
    for number, event in enumerate(sent):
        before = stored(rater), boards_of(rater)
        try:
            previewed = rater.preview(event)
        except Refused:
            previewed = None
        assert stored(rater) == before[0]
        (outcome,) = answers_to([event], rater)
        assert outcome == previewed
        if outcome and outcome.type in UNDOABLE and outcome.found and number % 2:
            rater.rate(type="undo", id=f"undo-{number}", pool=outcome.pool, seq=outcome.seq)
            assert exactly(boards_of(rater)) == exactly(before[1])
            undone.add(outcome.type)
    assert len(undone) >= 4


def exactly(boards):
    return {key: {name: getattr(own, name) for name in SHOWN_EXACTLY} for key, own in boards.items()}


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
        assert list(filter(None, alone)) == [each for each in together if each.pool == pool and each.type != "decay"]
