"""The product beside the oracle, through every entry point and with restarts."""

import asyncio
import json
import random
from collections import Counter
from datetime import datetime
from itertools import chain

import msgspec
import pandas as pd
import pytest

from stream_rating import Rater, Refused
from stream_rating.contract.settings import Models
from stream_rating.pipeline.controls import CONTROLS
from stream_rating.pool.board import Board
from tests.oracle.events import POOLS, events
from tests.oracle.model import MEANINGS, Oracle
from tests.oracle.state import SETTINGS
from tests.support import as_bytes, cli, jsonl
from tests.support.memory_log import MemoryBroker, simulated_loop
from tests.support.simulation import run_schedule, topics_with

SHOWN = ("games", "wins", "draws", "losses", "provisional", "name", "tags", "hidden", "points", "tier")


def assert_same(answer, expected):
    """`answer` is a record as JSON, or else what the oracle says of an event that has none."""
    if isinstance(expected, str) or isinstance(answer, str):
        assert answer == expected
        return
    time = answer["time"] and datetime.fromisoformat(answer["time"]).timestamp()
    assert (answer["seq"], time) == (expected["seq"], expected["time"])
    lines = {line["player"]: line for line in answer.get("changes", ())}
    assert {name: lines[name]["after"] for name in expected["moved"]} == pytest.approx(expected["moved"])
    points = {name: (line.get("standing") or {}).get("points") for name, line in lines.items()}
    assert {name: points[name] for name in expected["points"]} == expected["points"]
    if "into" not in answer:  # a new id's ledger starts at the initial rating
        moved = {name for name, line in lines.items() if abs(line["after"] - line["before"]) > 1e-6}
        assert moved == expected["moved"].keys()


def assert_same_boards(rater, oracle):
    registry = rater._shard.registry
    expected = oracle.boards()
    assert registry.pools.keys() == expected.keys()
    for name, pool in registry.pools.items():
        board = Board.of(registry, pool, with_hidden=True)
        standings = {each.player: each for each in board.standings(board.order)}
        assert standings.keys() == expected[name].keys()
        for player, wanted in expected[name].items():
            assert standings[player].rating == pytest.approx(wanted["rating"])
            assert {key: getattr(standings[player], key) for key in SHOWN} == {key: wanted[key] for key in SHOWN}
            assert {key: getattr(standings[player].season, key) for key in wanted["season"]} == wanted["season"]


def as_json(outcome):
    return json.loads(msgspec.json.encode(outcome))


def one_by_one(rater, some):
    answers = []
    for event in some:
        try:
            outcome = rater.rate(**event)
            answers.append(as_json(outcome) if outcome else "repeat")
            if rater.last_decay:
                answers.append(as_json(rater.last_decay))
        except Refused as refusal:
            answers.append(refusal.reason)
    return answers


def as_a_batch(rater, some, expected):
    rated = rater.rate_many(some)
    outcomes = map(as_json, rated.outcomes)
    reasons = {index: refusal.reason for index, refusal in rated.refusals}
    assert rated.duplicates == expected.count(["repeat"])
    answers = []
    for index, own in enumerate(expected):
        if index in reasons:
            answers.append(reasons[index])
        else:
            answers += own if own == ["repeat"] else [next(outcomes) for _ in own]
    assert next(outcomes, None) is None
    return answers


def in_a_table(rng, rater, oracle, time):
    """One duel, as arrays or as a frame."""
    pool = rng.choice(POOLS)
    winner, loser = rng.sample(["p0", "p1", "p2", "new-p3"], 2)
    event = {"pool": pool, "time": time, "teams": [[winner], [loser]], "ranks": [1, 2]}
    as_arrays = rng.random() < 0.7
    if not as_arrays:
        event["id"] = f"row-{time}-{rng.random()}"
    if isinstance(oracle.apply(event)[0], str):
        return
    if as_arrays:
        rater.rate_arrays([winner], [loser], time=[time], pool=pool)
    else:
        date = pd.Timestamp(time, unit="s")
        rater.rate_frame(pd.DataFrame([{"id": event["id"], "date": date, "winner": winner, "loser": loser}]), pool=pool)


@pytest.mark.parametrize("seed", [*range(18), 179, 212])
def test_the_library_does_what_the_oracle_does(seed, tmp_path):
    rng = random.Random(seed)
    rater = Rater(**SETTINGS)
    oracle = Oracle()
    waiting = events(seed, 300)
    while waiting:
        count = rng.randint(1, 12)
        some, waiting = waiting[:count], waiting[count:]
        expected = [oracle.apply(event) for event in some]
        answers = one_by_one(rater, some) if rng.random() < 0.5 else as_a_batch(rater, some, expected)
        print(*some, sep="\n")
        for answer, wanted in zip(answers, chain.from_iterable(expected), strict=True):
            assert_same(answer, wanted)
        if "time" in some[0] and rng.random() < 0.3:
            in_a_table(rng, rater, oracle, some[0]["time"])
        if rng.random() < 0.1:
            rater.save(tmp_path / "state")
            rater = Rater.load(tmp_path / "state")
        assert_same_boards(rater, oracle)


def assert_same_streams(sent, records, reasons):
    oracle = Oracle()
    expected = [(event["pool"], answer) for event in sent for answer in oracle.apply(event)]
    for pool in POOLS:
        wanted = [each for name, each in expected if name == pool and not isinstance(each, str)]
        for record, each in zip([record for record in records if record["pool"] == pool], wanted, strict=True):
            assert_same(record, each)
    assert Counter(reasons) == Counter(each for _, each in expected if isinstance(each, str) and each != "repeat")


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name} = {as_toml(own)}" for name, own in value.items()) + "}"
    return json.dumps(value)


def test_the_command_does_so_over_several_runs(tmp_path):
    (tmp_path / "settings.toml").write_text("".join(f"{name} = {as_toml(value)}\n" for name, value in SETTINGS.items()))
    sent = events(100, 600)
    records = []
    reasons = []
    for start in (0, 200, 400):
        flags = [
            "--config",
            "settings.toml",
            "--state",
            "state",
            "--events",
            "-",
            "--rejects",
            f"rejects-{start}.jsonl",
        ]
        done = cli("rate", "-", *flags, stdin=jsonl(sent[start : start + 200]), cwd=tmp_path, status=None)
        records += map(json.loads, done.stdout.splitlines())
        reasons += [json.loads(line)["reason"] for line in (tmp_path / flags[-1]).read_text().splitlines()]
    assert_same_streams(sent, records, reasons)


@pytest.mark.parametrize("seed", range(200, 205))
def test_the_worker_does_so_through_crashes(seed):
    sent = events(seed, 300)
    broker = MemoryBroker(random.Random(seed), fault_rate=0.05)
    topics = topics_with(broker, 2, 2, Models(**SETTINGS))
    arriving = [(POOLS.index(event["pool"]), as_bytes(event), 0) for event in sent]
    with asyncio.Runner(loop_factory=simulated_loop) as runner:
        runner.run(run_schedule(topics, [arriving[:150], arriving[150:]], faults=3))
    records = [json.loads(each.value) for each in broker.all_of(topics.changes)]
    reasons = [json.loads(each.value)["reason"] for each in broker.all_of(topics.rejects)]
    assert_same_streams(sent, records, reasons)


def test_the_events_reach_every_type_and_every_kind_of_answer():
    met = Counter()
    for seed in range(5):
        oracle = Oracle()
        for event in events(seed, 300):
            answer, *decay = oracle.apply(event)
            met["decay"] += len(decay)
            met[answer if isinstance(answer, str) else event.get("type", "match")] += 1
    reasons = {"repeat", "conflict", "voided", "exists", "out-of-reach", "duplicate-player", "missing-field"}
    assert (+met).keys() >= {"match", "decay", *CONTROLS, *reasons, "unknown-pool", "unknown-player", "unknown-match"}
    assert MEANINGS.keys() == {"match", *CONTROLS}
