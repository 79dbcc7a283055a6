"""Seeded input with everything in it."""

import itertools
import random

from tests.support import as_bytes

GARBAGE = [
    b"not json",
    b"\xff\xfe\x00",
    b"[1,2]",
    b"null",
    b'{"winner":"a","loser":"b","weight":NaN}',
    b'{"teams":[["a"],["b"]],"scores":[1e999,0]}',
    b'{"winner":"\\ud800","loser":"b"}',
    b'{"winner":"a","loser":"b","meta":"\\udc00"}',
    b'{"winner":"a","loser":"b","meta":"\xc3("}',
    b'{"winner":"a","loser":"b","meta":' + b"[" * 5000 + b"]" * 5000 + b"}",
    b'{"winner":"a","loser":"a"}',
    b'{"winner":' + b"9" * 5000 + b',"loser":"b"}',
    b'{"v":3,"winner":"a","loser":"b"}',
]


def match(number, pool="default", **fields):
    pair = {"winner": f"p{number % 7}", "loser": f"q{number % 5}"}
    return {"id": f"m{number}", "pool": pool, "time": 1_767_225_600 + 60 * number, **pair, **fields}


def mixed(seed, pools, players=40, moderated=False, step_s=600):
    """Endless (pool, value) pairs: every shape of match, control events, repeats, conflicts and garbage.

    With `moderated` there are also contexts, features, performances, amendments, refunds, merges and profiles.
    """
    rng, recent = random.Random(seed), []
    for number in itertools.count():
        pool, roll = rng.choice(pools), rng.random()
        if roll < 0.02:
            yield pool, rng.choice(GARBAGE)
        elif roll < 0.07 and recent:
            event = rng.choice(recent)
            yield event["pool"], as_bytes(event | ({"weight": 0.125} if rng.random() < 0.2 else {}))
        else:
            event = {
                "id": f"e{number}",
                "pool": pool,
                "time": 1_767_225_600 + step_s * number - rng.choice([0, 0, 9000]),
            }
            event |= _control(rng, players, recent, pool, number) if roll < 0.15 else _match(rng, players, moderated)
            if moderated and 0.15 <= roll < 0.23:
                event = {"id": event["id"], "pool": pool, "time": event["time"]} | _moderation(
                    rng, players, recent, pool, number // len(pools)
                )
            recent = [*recent[-200:], event]
            yield pool, as_bytes(event)


def _match(rng, players, with_fields):
    sides, size = rng.choice([(2, 1), (2, 1), (2, 1), (2, 2), (2, 5), (4, 1), (3, 2)])
    names = [f"p{each}" for each in rng.sample(range(players), sides * size)]
    if rng.random() < 0.1:
        names[0] = rng.choice([{}, {"rating": 1200}])
    event = {"teams": [names[side::sides] for side in range(sides)]}
    event[rng.choice(["ranks", "scores"])] = [rng.randint(1, 4) for _ in range(sides)]
    weights = [[rng.choice([0, 0.5, 1]) for _ in team] for team in event["teams"]]
    event |= _fields(rng, event["teams"]) if with_fields and rng.random() < 0.4 else {}
    return event | rng.choice(
        [{}, {"forfeits": [1]}, {"home": 1}, {"weight": 0.5}, {"weights": weights}, {"meta": {"map": "é"}}]
    )


def _fields(rng, teams):
    fields = {
        "context": {"mode": rng.choice("abc"), "map": rng.choice(["x", "y", None])},
        "features": [{"rest": rng.randint(0, 9), "side": rng.choice(["blue", "red", None])} for _ in teams],
        "performance": [[rng.choice([None, *range(9)]) for _ in team] for team in teams],
    }
    return {name: field for name, field in fields.items() if rng.random() < 0.7}


def _control(rng, players, recent, pool, number):
    player = f"p{rng.randrange(players + 5)}"
    seed = {"type": "seed", "player": player, "rating": rng.randint(1000, 2000), "overwrite": rng.random() < 0.5}
    past = [event["id"] for event in recent[-60:] if event["pool"] == pool] or ["none"]
    return rng.choice([
        *[seed, {"type": "void", "id": rng.choice(past)}] * 3,
        {"type": "void", "id": f"e{number + rng.randint(1, 5)}", "ahead": True},  # it overtakes its match
        {"type": "adjust", "player": player, "by": rng.randint(-50, 50)},
        {"type": "season", "carry": rng.choice([1, 0.8]), "sigma": rng.choice([0, 90])},
        {"type": "forget", "player": player},
    ])  # fmt: skip


def _moderation(rng, players, recent, pool, seq):
    """`seq` is about the pool's latest."""
    player, other = (f"p{rng.randrange(players + 2)}" for _ in range(2))
    past = [event["id"] for event in recent[-60:] if event["pool"] == pool] or ["none"]
    return rng.choice([
        *[{"type": "amend", "id": rng.choice(past), **_match(rng, players, True)}] * 3,
        {"type": "refund", "player": player, "who": rng.choice(["victims", "everyone"])},
        {"type": "merge", "player": player, "into": other},
        {"type": "merge", "player": player, "into": f"renamed-{other}", "rename": True},
        {"type": "undo", "seq": max(1, int(seq * rng.uniform(0.6, 0.9)))},
        {"type": "profile", "player": player, "name": other.upper(), "tags": {"region": other}, "hidden": rng.random() < 0.3},
        {"type": "season", "placements": 2},
        {"type": "seed", "player": player, "sigma": 70, "overwrite": True},
    ])  # fmt: skip
