"""Rating with `context`, `features` and `performance`."""

import gzip
import json
import logging

import numpy as np
import pandas as pd
import pytest

from benchmarks import studies
from stream_rating import Rater, Refused
from stream_rating.analysis.simulate import Simulation, World, as_events
from stream_rating.model.state import SCALE
from stream_rating.store.regroup import copy_pools
from tests.support import data
from tests.support.models import ratings

WORLD = World(24, 100, team_size=3, parties=0.4, party_bonus=30, side_bonus=40, modes=3, performance=True)
PLAYED = Simulation(WORLD, 0).play(600)
EVENTS = list(as_events(PLAYED, "default", 0))
DUEL = {"winner": "a", "loser": "b"}


def rater_of(events, **settings):
    rater = Rater(**settings)
    assert not rater.rate_many(events).refusals
    return rater


def in_mode(rater, mode="mode-0"):
    return {each.player: each.rating for each in rater.leaderboard(context={"mode": mode})}


def test_one_step_by_hand():
    phi, offset, effect = np.exp(-0.7), np.exp(-3.5), 0.05
    g = (1 + np.pi / 8 * (2 * phi + 2 * offset + 2 * effect)) ** -0.5
    rater = Rater()
    winner, loser = rater.rate(DUEL, context={"mode": "x"}, features=[{"side": "blue"}, {"side": "red"}]).changes
    assert (winner.delta, winner.offsets["mode"]) == pytest.approx(SCALE * g / 2 * np.array([phi, offset]))
    assert (loser.delta, loser.offsets["mode"]) == pytest.approx((-winner.delta, -winner.offsets["mode"]))
    blue, _ = rater.describe()["effects"]
    assert blue == {"feature": "side", "value": "blue", "matches": 1} | {
        "points": pytest.approx(SCALE * effect * g / 2),
        "sigma": pytest.approx(SCALE * (effect - (g * effect) ** 2 / 4) ** 0.5),
    }
    assert rater.player("a", context={"mode": "x"}).rating == pytest.approx(winner.after + winner.offsets["mode"])
    assert rater.player("a", context={"mode": "new"}).rating == winner.after


def test_performance_is_the_kalman_step_on_all_of_a_team_at_once():
    sigmas, shown, rater = np.array([60.0, 100, 150]), np.array([9.0, 2, 4]), Rater(preset="static")
    for name, sigma in zip("abc", sigmas, strict=True):
        rater.rate(type="seed", player=name, rating=1500, sigma=sigma)
    sure_win = {"teams": [[*"abc"], [{"rating": -1e5}]], "ranks": [1, 2]}
    changes = rater.rate(sure_win, performance=[shown, None]).changes
    trust = 1 / (1.004 * np.e + 0.2 * (350 / SCALE) ** 2)  # the noise, and a new style with one game's drift
    precision = np.diag((SCALE / sigmas) ** 2) + trust * (np.eye(3) - 1 / 3)
    expected = np.linalg.solve(precision, trust * (shown - shown.mean()) / shown.std())
    assert [each.delta for each in changes] == pytest.approx(SCALE * expected)
    assert [each.sigma for each in changes] == pytest.approx(SCALE * np.linalg.inv(precision).diagonal() ** 0.5)


@pytest.mark.parametrize("shape", [(2, 4), (5, 2), (12, 1)], ids=str)
def test_the_order_of_teams_and_players_is_irrelevant(shape):
    rng, raters = np.random.default_rng(0), (Rater(preset="static"), Rater(preset="static"))
    for _ in range(30):
        teams, performance = rng.permutation(14)[: np.prod(shape)].reshape(shape), rng.normal(size=shape)
        ranks, mode = rng.integers(3, size=shape[0]), rng.integers(2)
        features = [{"rest": rng.integers(9), "car": rng.choice([*"xyz"])} for _ in teams]
        for rater, way in zip(raters, (1, -1), strict=True):
            own = {"teams": teams[::way, ::way], "performance": performance[::way, ::way], "features": features[::way]}
            rater.rate(ranks=ranks[::way], context={"mode": mode}, **own)
    assert in_mode(raters[0], "0") == pytest.approx(in_mode(raters[1], "0"), abs=1e-4)  # slopes have 32 bits


def test_the_units_of_a_feature_and_of_performance_are_irrelevant():
    def rescaled(event):
        features = [team | {"in_party": 1e6 * team["in_party"] + 1e12} for team in event["features"]]
        return event | {"features": features, "performance": (np.array(event["performance"]) / 1e3 - 7).tolist()}

    assert in_mode(rater_of(map(rescaled, EVENTS))) == pytest.approx(in_mode(rater_of(EVENTS)), abs=1e-3)


def test_arrays_give_what_events_give():
    studies.rate(rater := Rater(max_terms=2), PLAYED)
    by_events = rater_of(EVENTS, max_terms=2)
    assert {f"p{name}": rating for name, rating in in_mode(rater).items()} == in_mode(by_events)
    assert rater.describe()["effects"] == by_events.describe()["effects"]
    for wrong in ({"context": {"m": [1, 2, 3]}}, {"features": {"f": [1]}}, {"performance": [[1, 2, 3]] * 2}):
        with pytest.raises(Refused, match=next(iter(wrong))):
            rater.rate_arrays([1, 2], [3, 4], **wrong)
    assert rater.describe()["matches"] == len(EVENTS)


def test_arrays_take_columns_with_gaps():
    def ratings_by(mode, side, rest):
        (rater := Rater()).rate_arrays(
            [1, 2, 1], [2, 3, 3], context=mode, features={"side": (side, None), "rest": (rest, 0)}
        )
        return in_mode(rater, "7"), rater.describe()["effects"]

    plain = ratings_by({"mode": ["7", None, "8"]}, ["x", None, "y"], [1, None, 0])
    frame = pd.DataFrame({"mode": pd.Series([7, None, 8], dtype="Int64")})
    assert (
        ratings_by(frame, pd.Series(["x", None, "y"], dtype="string"), pd.Series([True, None, False], dtype="boolean"))
        == plain
    )
    assert ratings_by({"mode": np.array([7, np.nan, 8])}, [np.str_("x"), "", np.str_("y")], [1, np.nan, 0]) == plain


@pytest.mark.parametrize("at", [0, 1, 50])
def test_one_wild_value_does_not_disable_a_feature(at):
    rng, rater = np.random.default_rng(0), Rater()
    x, first = rng.normal(size=4000), rng.integers(20, size=4000)
    won, x[at] = 1.0 * (rng.logistic(size=4000) < x), 1e6
    rater.rate_arrays(first, (first + 1 + np.arange(4000) % 19) % 20, won, features={"x": (x, 0)})
    assert rater.describe()["effects"][0]["points"] == pytest.approx(SCALE, rel=0.15)


def test_a_prediction_is_what_the_match_then_publishes_and_changes_nothing():
    rater, twin = rater_of(EVENTS), rater_of(EVENTS)
    match = EVENTS[0] | {"id": "next", "time": None, "ranks": [1, 2], "performance": None}
    match["features"] = [{"in_party": 3, "new": 2, "side": "blue"}, {"newer": "text"}]
    match["context"] = {"mode": "mode-1", "map": "new"}
    made = rater.predict(match)
    assert rater.describe() == twin.describe()
    outcome = rater.rate(match)
    assert outcome == twin.rate(match)
    assert made.expected == pytest.approx(outcome.expected)
    race = {"teams": [["p1"], ["p2"], ["p3"]], "ranks": [1, 2, 3], "features": [{"car": "new"}, {"n": 5}, {}]}
    assert rater.predict(race).expected == pytest.approx(rater.rate(race).expected)
    stakes = [each.loss if at >= 3 else each.win for at, each in enumerate(made.stakes)]
    assert stakes == pytest.approx([each.delta for each in outcome.changes])


def test_fair_teams_take_the_context():
    rater, players = rater_of(EVENTS), [f"p{n}" for n in range(10)]
    made = rater.balance(players, context={"mode": "mode-2"})
    assert made.expected == rater.predict(teams=made.teams, context={"mode": "mode-2"}).expected
    assert made.expected[0] == pytest.approx(0.5, abs=0.01)


def test_fields_that_a_rule_does_not_read_change_nothing_and_are_told_once(caplog):
    bare = [{name: event[name] for name in ("id", "time", "teams", "ranks")} for event in EVENTS]
    with caplog.at_level(logging.WARNING):
        rated = Rater(rule="glicko").rate_many(EVENTS)
    assert rated.outcomes == Rater(rule="glicko").rate_many(bare).outcomes
    assert sum("ignores" in message for message in caplog.messages) == 1


def test_a_pool_without_fields_is_rated_as_if_its_neighbour_had_none():
    bare = [{"pool": "bare", **{name: event[name] for name in ("time", "teams", "ranks")}} for event in EVENTS]
    together = rater_of(event for pair in zip(EVENTS, bare, strict=True) for event in pair)
    assert ratings(together, "bare") == ratings(rater_of(bare))
    assert together._shard.registry.offsets.count - 1 == 24 * 3


def test_past_the_limit_a_match_is_rated_without_the_term():
    rater = rater_of([DUEL | {"context": {"map": "known"}, "features": [{"a": 1}, {}]}], max_terms=1)
    outcome = rater.rate(DUEL, context={"map": "known", "day": "new"}, features=[{"b": 1}, {}])
    assert list(outcome.changes[0].offsets) == ["map"]
    assert [each["feature"] for each in rater.describe()["effects"]] == ["a"]


@pytest.mark.parametrize(
    "wrong",
    [
        {"context": "clay"},
        {"context": dict.fromkeys("abcde", "x")},
        {"context": {"a:b": "x"}},
        {"context": {"a": "x" * 257}},
        {"features": [{}]},
        {"features": [{"a": [1]}, {}]},
        {"features": [{"a": 1e16}, {}]},
        {"performance": [[1, 2], [3]]},
        {"performance": [["1"], [3]]},
    ],
    ids=str,
)
def test_a_wrong_field_is_named(wrong):
    with pytest.raises(Refused, match=f"^`{next(iter(wrong))}`"):
        Rater().rate(DUEL | wrong)


def test_the_fields_tell_a_repeat_from_a_conflict():
    rater, match = Rater(), DUEL | {"id": 1, "context": {"a": 1, "b": "x"}, "features": [{"n": 1, "m": 2}, None]}
    rater.rate(match)
    assert rater.rate(match, context={"b": "x", "a": "1", "c": None}, features=[{"m": 2.0, "n": True}, {}]) is None
    with pytest.raises(Refused, check=lambda refusal: refusal.reason == "conflict"):
        rater.rate(match, performance=[[1], [2]])


def test_on_a_ladder_no_performance_makes_a_win_lower_a_rating_in_any_context():
    rater, offsets = Rater(preset="ladder"), {}
    for outcome in rater.rate_many(EVENTS).outcomes:
        for each in outcome.changes:
            sign, key = 1.5 - outcome.ranks[each.team], (each.player, outcome.context["mode"])
            assert sign * (each.after - each.before) >= 0 <= sign * (each.offsets["mode"] - offsets.get(key, 0))
            offsets[key] = each.offsets["mode"]


def test_zero_sum_keeps_the_total():
    assert np.mean(list(ratings(rater_of(EVENTS, restriction="zero-sum")).values())) == pytest.approx(1500)


def test_wild_values_and_huge_matches_leave_every_number_finite():
    rng, rater = np.random.default_rng(0), rater_of(EVENTS)
    for teams, size in [(2, 1), (2, 3), (2, 1000), (300, 2)] * 3:
        wild = rng.choice([0, 1e-300, 1, -1e15, 1e15], (teams, size + 2))
        event = {"teams": np.char.add("p", np.arange(teams * size).astype(str)).reshape(teams, size)}
        event |= {"scores": wild[:, 0], "features": [{"in_party": each} for each in wild[:, 1]]}
        changes = rater.rate(event, performance=wild[:, 2:], context={"mode": "mode-0", "size": size}).changes
        assert all(
            abs(each.after - 1500) < 3000 and each.sigma > 0 and abs(each.offsets["size"]) < 500 for each in changes
        )
    assert np.isfinite(rater.rate(EVENTS[0] | {"id": "after"}).expected).all()


def test_a_void_takes_back_the_offsets_too():
    rater, without = rater_of(EVENTS[:300]), rater_of(EVENTS[:300])
    upset = {"id": "x", "winner": "p0", "loser": "p1", "context": {"mode": "mode-0"}}
    before = rater.player("p0", context=upset["context"]).rating - rater.player("p0").rating
    assert rater.rate(upset).changes[0].offsets["mode"] > before + 1
    assert rater.rate(type="void", id="x").changes[0].offsets["mode"] == pytest.approx(before, abs=0.3)
    assert in_mode(rater) == pytest.approx(in_mode(without), abs=0.5)


def test_a_merge_keeps_both_accounts_offsets_and_their_matches_can_be_voided():
    wins = [("a", "x"), ("a", "both"), ("b", "both"), ("b", "y")]
    rater = rater_of(
        DUEL | {"id": n, "winner": who, "loser": n, "context": {"mode": mode}} for n, (who, mode) in enumerate(wins)
    )

    def offsets(player):
        in_modes = [rater.player(player, context={"mode": mode}).rating for mode in ("x", "both", "y")]
        return np.array(in_modes) - rater.player(player).rating

    a, b = offsets("a"), offsets("b")
    rater.rate(type="merge", id="m", player="a", into="b")
    assert offsets("b") == pytest.approx([a[0], (a[1] + b[1]) / 2, b[2]], rel=0.01)
    for match in (0, 1, 2):
        rater.rate(type="void", id=match)
    assert offsets("b") == pytest.approx([0, 0, b[2]], abs=1e-6)


def test_a_backup_keeps_the_offsets_and_who_was_forgotten():
    rater, copy = rater_of([*EVENTS, {"type": "forget", "player": EVENTS[-1]["teams"][0][0]}]), Rater()
    copy.rate(DUEL, pool="other", context={"map": "x"})
    copy_pools(registry := rater._shard.registry, [registry.pools["default"]], copy._shard.registry)
    copy._shard.registry.reindex()
    later = [{"type": "void", "id": "m590"}, EVENTS[-1] | {"type": "amend"}, EVENTS[5] | {"id": "again"}]
    ours, theirs = rater.rate_many(later), copy.rate_many(later)
    assert (ours.outcomes, [refusal.reason for _, refusal in theirs.refusals]) == (theirs.outcomes, ["unknown-player"])


def test_a_season_a_seed_a_forget_and_a_drop_reach_the_offsets(tmp_path):
    def reopened(rater):
        rater.save(tmp_path / "state")
        return Rater.load(tmp_path / "state")

    before = in_mode(rater := rater_of(EVENTS))
    rater.rate(type="season", id="s", carry=0.5)
    assert in_mode(rater) == pytest.approx({name: (1500 + rating) / 2 for name, rating in before.items()})
    rater.rate(type="seed", id="s", player="p1", rating=1600, overwrite=True)
    rater.rate(type="forget", player="p2")
    rater = reopened(rater)
    owners = rater._shard.registry.offsets.rows["player"]
    assert (in_mode(rater)["p1"], (owners >= 0).sum()) == (1600, 23 * 3)
    rater.rate(type="drop", id="d")
    (rater := reopened(rater)).rate(winner="p1", loser="p2")
    assert (rater.describe()["effects"], rater.describe()["contexts"]) == ([], [])
    assert b"mode-0" not in (tmp_path / "state").read_bytes()


def test_on_a_simulated_ladder_each_field_helps_and_the_effects_are_found():
    losses, effects = studies.what_fields_add()
    assert losses[studies.FIELDS] < min(losses[field,] for field in studies.FIELDS)
    assert max(losses[field,] for field in studies.FIELDS) < losses[()]
    assert effects == pytest.approx({"in_party": 27, "blue": 36}, rel=0.25)


def test_a_first_game_in_a_mode_starts_from_what_is_known():
    by_context, by_pools = studies.first_games_in_a_mode()
    assert by_context < 0.8 * by_pools


@pytest.mark.slow
def test_performance_finds_a_smurf_sooner():
    assert 2 * studies.games_to_find_a_smurf(studies.FIELDS) < studies.games_to_find_a_smurf(studies.FIELDS[:2])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["llm-arena-rich", "cwl", pytest.param("atp-rich", marks=pytest.mark.long)])
def test_a_random_field_costs_little(name):
    events = list(map(json.loads, gzip.decompress(data(f"{name}.jsonl.gz").read_bytes()).splitlines()))
    rng = np.random.default_rng(0)

    def loss(change):
        outcomes = Rater().rate_many(event | change(event) for event in events).outcomes[len(events) // 2 :]
        p, y = np.array([(each.expected[0], (1 + np.sign(each.ranks[1] - each.ranks[0])) / 2) for each in outcomes]).T
        return -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))

    def features(event):
        teams = event.get("features", [{}, {}])
        return {"features": [team | {"x": rng.normal(), "y": str(rng.integers(4))} for team in teams]}

    costs = [
        loss(lambda event: {"context": event.get("context", {}) | {"a": rng.integers(4)}})
        - (base := loss(lambda _: {})),
        loss(lambda event: {"context": event.get("context", {}) | {"z": rng.integers(30)}}) - base,
        loss(features) - base,
        loss(lambda event: {"performance": [rng.normal(size=len(team)) for team in event["teams"]]})
        - loss(lambda _: {"performance": None}),
    ]
    print(name, np.round(costs, 4))
    assert max(costs) <= 0.002
