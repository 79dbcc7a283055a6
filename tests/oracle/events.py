"""Seeded events of every type among a few players, so that they often meet: with repeats, late events and mistakes."""

import random

from tests.oracle.model import Oracle
from tests.oracle.undo import UNDOABLE

START = 1_767_225_600
POOLS = ("a", "b")
NAMES = [f"p{number}" for number in range(9)]


def events(seed, count):
    rng = random.Random(seed)
    oracle = Oracle()  # only to tell which `seq` each correction gets
    corrections = {pool: [1] for pool in POOLS}
    sent = []
    for number in range(count):
        if sent:
            answer = oracle.apply(sent[-1])[0]
            if sent[-1].get("type") in UNDOABLE and not isinstance(answer, str):
                corrections[sent[-1]["pool"]].append(answer["seq"])
        if sent and rng.random() < 0.12:
            sent.append(_again(rng, sent))
            continue
        pool = rng.choice(POOLS)
        past = [each["id"] for each in sent if each["pool"] == pool and "teams" in each and "id" in each]
        event = {"pool": pool, "id": f"e{number}"}
        if rng.random() < 0.9:
            event["time"] = START + 6000 * number - rng.choice([0, 0, 0, 60_000])
        roll = rng.random()
        if roll < 0.5:
            event |= line_up(rng)
        elif roll < 0.6:
            event |= {"type": "undo", "seq": rng.choice(corrections[pool][-rng.choice([1, 1, 4]) :])}
        else:
            event |= _control(rng, past or ["none"], number)
        if event.get("type") == "amend":
            event.pop("time", None)
        if rng.random() < 0.08:
            del event["id"]
        sent.append(event)
    return sent


def _again(rng, sent):
    """A repeat, or the same id with other content."""
    event = dict(rng.choice(sent[-rng.choice([3, 30, 300]) :]))
    if "teams" in event and rng.random() < 0.3:
        event["weight"] = 0.25
    return event


def line_up(rng):
    sides, size = rng.choice([(2, 1), (2, 1), (2, 1), (2, 2), (3, 1), (3, 2)])
    names = rng.sample(NAMES, sides * size)
    if rng.random() < 0.1:
        names[0] = rng.choice([{}, {"rating": 1200}])
    match = {"teams": [names[side::sides] for side in range(sides)]}
    match[rng.choice(["ranks", "ranks", "scores"])] = [rng.randint(1, 3) for _ in range(sides)]
    if rng.random() < 0.1:
        match["weight"] = rng.choice([0, 0.5])
    if rng.random() < 0.1:
        match["forfeits"] = rng.sample(range(sides), rng.randint(1, 2))
    if rng.random() < 0.1:
        match["weights"] = [[rng.choice([0, 0.5]) for _ in team] for team in match["teams"]]
    return match


def _control(rng, past, number):
    player, other = rng.choices(NAMES, k=2)
    match_id = rng.choice(past[-rng.choice([2, 10, 60]) :])
    controls = [
        (4, {"type": "void", "id": match_id}),
        (1, {"type": "void", "id": f"e{number + rng.randint(1, 3)}", "ahead": rng.random() < 0.7}),
        (5, {"type": "amend", "id": match_id, **line_up(rng)}),
        (3, {"type": "amend", "id": match_id, "revision": rng.randint(1, 4), **line_up(rng)}),
        (3, {"type": "refund", "player": player, "who": rng.choice(["victims", "victims", "everyone"])}),
        (2, {"type": "seed", "player": player, "rating": rng.randint(1000, 2000), "overwrite": rng.random() < 0.5}),
        (1, {"type": "seed", "player": player, "games": rng.randint(0, 9), "overwrite": True}),
        (2, {"type": "adjust", "player": player, "by": rng.randint(-50, 50)}),
        (1, {"type": "adjust", "player": player, "points": rng.randint(-80, 80)}),
        (1, {"type": "void", "id": match_id, "revision": rng.randint(1, 2)}),
        (0.7, {"type": "season", "carry": rng.choice([1, 0.8])}),
        (0.2, {"type": "season", "carry": 0.9, "placements": 2}),
        (2, {"type": "forget", "player": player}),
        (1.5, {"type": "merge", "player": player, "into": rng.choice([other, other, f"new-{other}"])}),
        (1, {"type": "merge", "player": player, "into": rng.choice([other, f"new-{other}"]), "rename": True}),
        (1, {"type": "profile", "player": player, "tags": {"clan": rng.choice([None, other])}}),
        (0.5, {"type": "configure", "settings": {"ranks": rng.choice([None, None, False])}}),
        (1, {"type": "profile", "player": player, "name": rng.choice(["", other]), "tags": {"region": other}}),
        (1, {"type": "profile", "player": player, "hidden": rng.random() < 0.5}),
        (1, {"type": "configure", "settings": {"provisional_games": rng.choice([None, 1, 6])}}),
        (0.5, {"type": "configure", "settings": {"k": rng.choice([None, 16])}}),
        (0.4, {"type": "drop"}),
    ]
    weights, choices = zip(*controls, strict=True)
    return rng.choices(choices, weights)[0]
