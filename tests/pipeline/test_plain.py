"""The compiled path for plain matches gives what the general one gives, whatever the bytes."""

import json
import random

import pytest

from stream_rating.contract.settings import Models
from stream_rating.files.lines import Line
from stream_rating.plain.scan import scan
from stream_rating.pool.registry import Registry
from stream_rating.shard import shard as module

NAMES = [*range(-1, 9), *"abcdefgh", "7", "é ü", "a.b", "[x],", "n" * 256]
TIMES = [
    0,
    1767225600,
    1767225600.25,
    1767225660000,
    "2026-01-02",
    "2026-01-01T10:00:00.5Z",
    "2026-01-01T10:00+02:00",
    "2999-01-01",
    "x",
]
POOLS = {"dense": {"rule": "optimal"}, "7": {"rule": "elo", "epoch": 12}}


def plain_match(rng):
    sides, size = rng.choice([(2, 1), (2, 1), (2, 3), (4, 1)])
    names = rng.sample(NAMES, sides * size)
    teams, numbers = (
        [names[side::sides] for side in range(sides)],
        [rng.choice([0, 1, 2, -7, 10**14]) for _ in range(sides)],
    )
    winner = teams[0] if size > 1 else names[0]
    short = {"winner": winner, "loser": teams[1], "draw": rng.random() < 0.2}
    event = rng.choice([short, {"teams": teams, "ranks": numbers}, {"teams": teams, "scores": numbers}])
    optional = {"id": rng.randrange(3000), "pool": rng.choice(["a", "a", 7, "é", "foreign"]), "time": rng.choice(TIMES)}
    optional |= {
        "v": 1,
        "type": "match",
        "home": rng.randrange(2),
        "scores": numbers[::-1][: 2 if "winner" in event else sides],
    }
    fields = list((event | {name: value for name, value in optional.items() if rng.random() < 0.6}).items())
    rng.shuffle(fields)
    return json.dumps(dict(fields), ensure_ascii=False, separators=rng.choice([(",", ":"), (" , ", ":\t")])).encode()


def mutated(rng, value):
    at, pieces = (
        rng.randrange(len(value)),
        [b"", *(bytes([each]) for each in b'"\\,:[]{}0-.e 1\0\xff\n'), b',"id":1', b'"pool":"dense",'],
    )
    return value[:at] + rng.choice(pieces) + value[at + rng.randrange(3) :]


def everything_from(batches):
    shard = module.Shard(Registry(Models(POOLS, id_window=500)), None, lambda pool: pool != "foreign")
    steps = [shard.apply(batch) for batch in batches]
    for step in steps:  # another shard's match with a bad time may be refused here or there
        passed_on = step.forwards + [each for each in step.refusals if b"foreign" in each[0].value]
        step.forwards = sorted(line.line for line, _ in passed_on)
        step.refusals = [each for each in step.refusals if b"foreign" not in each[0].value]
    told = [(step.taken, step.outcomes, step.matches, step.duplicates, step.late, step.forwards) for step in steps]
    refusals = [(line, refusal.reason, refusal.message) for step in steps for line, refusal in step.refusals]
    pools = sorted(shard.registry.pools.items())
    # The two may number new pools in another order, and drop old ids at other moments.
    stored = [
        (name, pool.slots, repr(pool.clock), pool.ids.journal.data[-8000:], pool.refunds.data) for name, pool in pools
    ]
    return told, refusals, stored


@pytest.mark.parametrize("seed", range(3))
def test_both_paths_give_the_same_output_refusals_and_state(seed, monkeypatch):
    rng = random.Random(seed)
    values = [plain_match(rng) for _ in range(8000)]
    assert scan(values).rows["plain"].mean() > 0.95
    values = [
        mutated(rng, value) if rng.random() < 0.5 else rng.choice([value, values[max(0, n - 5)]])
        for n, value in enumerate(values)
    ]
    lines = [Line(value, "", n, rng.choice([0, 0, 1767225600123])) for n, value in enumerate(values)]
    batches = [lines[start : start + 100] for start in range(0, len(lines), 100)]
    monkeypatch.setattr(module, "_SHORTEST_RUN", 1)
    compiled = everything_from(batches)
    monkeypatch.setattr(module, "_SHORTEST_RUN", 10**9)
    for ours, general in zip(compiled, everything_from(batches), strict=True):
        assert len(ours) == len(general)
        for one, other in zip(ours, general, strict=True):
            assert one == other


def test_a_match_is_the_same_repeat_on_either_path():
    events = [{"id": n, "winner": "a", "loser": "b", "scores": [2, 1], "home": 1} for n in range(100)]
    shard = module.Shard(Registry(Models()), None)
    shard.apply([Line(json.dumps(event).encode(), "", 0) for event in events])
    again = [Line(json.dumps(event | {"scores": [2.0, 1], "meta": 1}).encode(), "", 0) for event in events]
    assert shard.apply(again).duplicates == 100
