"""An event is applied whole or not at all, and no pool can touch another."""

import itertools
import json
import math
import random

import numpy as np
import pytest

from stream_rating import Rater
from stream_rating.model.steps.game import SCRATCH
from stream_rating.pipeline.core import Sent
from stream_rating.pipeline.encode import encode_outcome
from stream_rating.pool import registry
from tests.pipeline.test_corrections import reason
from tests.support import ROOT, as_bytes
from tests.support.feeds import match, mixed
from tests.support.models import EVERY_MODEL, ratings

KAFKAS_LIMIT = 1024 * 1024


def run(rater, values):
    outcomes = []
    step = rater._shard.run([Sent(as_bytes(value)) for value in values], outcomes.extend, math.inf)
    return outcomes, [refusal.reason for _, refusal in step.refusals]


def assert_finite(outcomes):
    numbers = [(each.after, each.sigma, *(each.offsets or {}).values()) for one in outcomes for each in one.changes]
    assert all(map(math.isfinite, itertools.chain.from_iterable(numbers)))


def test_extreme_but_legal_matches_give_finite_ratings():
    outcomes, reasons = run(Rater(), (ROOT / "tests/cases/nan.jsonl").read_bytes().splitlines())
    assert (len(outcomes), reasons) == (5, [])
    assert_finite(outcomes)


@pytest.mark.parametrize("seed", range(3))
def test_so_do_ordinary_matches_under_the_widest_context_sigma(seed):
    rng = random.Random(seed)
    matches = []
    for _ in range(3000):
        sides, size = rng.choice([(2, 5), (2, 4), (4, 1), (8, 1)])
        names = rng.sample(range(25), sides * size)
        teams = [names[side::sides] for side in range(sides)]
        shown = [[rng.gauss(0, 5) for _ in team] for team in teams]
        context = {"map": rng.choice("ab"), "mode": rng.choice("cd")}
        matches.append(
            {"teams": teams, "ranks": rng.sample(range(sides), sides), "context": context, "performance": shown}
        )
    outcomes, reasons = run(Rater(context_sigma=1000), matches)
    assert reasons == []
    assert_finite(outcomes)


def test_a_match_whose_result_is_not_finite_is_refused_and_its_batch_goes_on():
    def with_a_broken_player(events):
        rater = Rater()
        rater.rate(winner="broken", loser="p1")
        rater._shard.registry.state.players["rating"][0, 0] = math.inf
        return run(rater, events)

    good = [match(number) for number in range(9)]
    outcomes, reasons = with_a_broken_player([*good[:4], match(99, winner="newcomer", loser="broken"), *good[4:]])
    assert (outcomes, reasons) == (with_a_broken_player(good)[0], ["not-finite"])


@pytest.mark.parametrize("model", EVERY_MODEL, ids=str)
def test_whatever_another_match_left_in_the_scratch_space_changes_nothing(model):
    values = [value for _, value in itertools.islice(mixed(4, ["a"], moderated=True), 150)]
    expected, _ = run(Rater(**model), values)
    rater = Rater(**model)
    outcomes = []
    for value in values:
        for rows in (SCRATCH.work[:12], SCRATCH.teams[:4], SCRATCH.vectors):
            rows.view(np.uint8)[:] = 255  # NaN in every float
        outcomes += run(rater, [value])[0]
    assert outcomes == expected


def test_a_match_whose_record_would_be_too_large_is_refused():
    rater = Rater()
    context = {letter * 256: "x" for letter in "abcd"}
    teams = [[f"{side}{seat}" for seat in range(1000)] for side in "ab"]
    assert reason(rater, teams=teams, ranks=[1, 2], context=context) == "too-large"
    assert rater.pools == []
    assert len(encode_outcome(rater.rate(teams=teams, ranks=[1, 2]))) < KAFKAS_LIMIT


def test_settings_are_stored_as_they_were_understood():
    rater = Rater()
    names = ["drift_per_day", "drift_per_game", "home_advantage", "entrant", "growth", "context_sigma", "initial_sigma"]
    events = [{"type": "configure", "id": name, "settings": {name: "1." + "0" * 250_000}} for name in names]
    assert run(rater, events)[1] == []
    stored = [value for rows in rater._shard.all_rows() for _, value in (*rows.theta, *rows.phi)]
    assert max(map(len, stored)) < 5000


def test_a_season_of_players_with_long_ids_comes_in_records_that_fit():
    rater = Rater()
    names = [f"{number:04}" + "\x01" * 252 for number in range(1200)]  # JSON takes six bytes for each of those
    rater.rate_arrays(names[0::2], names[1::2])
    outcomes, _ = run(rater, [{"type": "season", "id": "s", "carry": 0.5}])
    assert max(len(encode_outcome(each)) for each in outcomes) < KAFKAS_LIMIT
    assert sorted(change.player for each in outcomes for change in each.changes) == names
    assert [each.more for each in outcomes] == [True] * (len(outcomes) - 1) + [False]


def test_a_refused_match_makes_no_pool():
    rater = Rater()
    rater.rate(type="void", pool="new", id="m1", ahead=True)
    assert reason(rater, **match(1, "new")) == "voided"
    assert rater.pools == []


def test_voids_cannot_pass_the_limit_on_pools(monkeypatch):
    monkeypatch.setattr(registry, "MAX_POOLS", 10)
    outcomes, reasons = run(Rater(), [{"type": "void", "pool": pool, "id": "m", "ahead": True} for pool in range(100)])
    assert (len(outcomes), set(reasons)) == (10, {"too-many-pools"})


def test_arrays_with_one_match_that_cannot_be_rated_rate_none():
    rater = Rater()
    rater.rate(winner="old", loser="new")
    rater.rate(type="merge", id="m", player="old", into="new")
    before = ratings(rater)
    with pytest.raises(Exception, match="merged into one player"):
        rater.rate_arrays(["a", "old"], ["b", "new"])
    assert ratings(rater) == before
    assert json.loads(encode_outcome(rater.rate(match(1))))["seq"] == 3
