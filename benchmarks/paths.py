"""Times the library's paths through its public names alone, so that any install can run it:  python paths.py

It reads the name of a path from each line of its input, and answers with the CPU seconds that one match took.
"""

import logging
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import numpy as np

from stream_rating import Rater

PLAYERS = 100_000


@cache
def line_ups(count: int, size: int) -> np.ndarray:
    steps = np.random.default_rng(0).integers(1, 9999, (count, 2 * size))
    return (steps.cumsum(axis=1) + np.arange(count)[:, None] * 7919) % PLAYERS


@cache
def events(count: int, size: int, with_fields: bool = False) -> list[dict]:
    made = []
    for number, row in enumerate(line_ups(count, size).astype(str).tolist()):
        event = {"v": 2, "id": f"m{number}", "time": 1_767_225_600 + number, "winner": row[:size], "loser": row[size:]}
        if with_fields:
            event["context"] = {"mode": "abc"[number % 3]}
            event["features"] = [{"party": number % 3, "side": "blue"}, {"party": 1, "side": "red"}]
            event["performance"] = [[number % 7, *range(size - 1)], [*range(size - 1), number % 5]]
        made.append(event)
    return made


def arrays(rater: Rater, size: int):
    ids = line_ups(400_000 // size, size)
    return len(ids), partial(rater.rate_arrays, ids[:, :size], ids[:, size:], time=1e9 + np.arange(len(ids)))


def arrays_with_fields(rater: Rater, size: int):
    ids = line_ups(200_000 // size, size)
    numbers = np.arange(len(ids))
    fields = {
        "context": {"mode": numbers % 3},
        "features": {"party": (numbers % 3, numbers % 2)},
        "performance": ids % 7,
    }
    return len(ids), partial(rater.rate_arrays, ids[:, :size], ids[:, size:], **fields)


def rate_many(rater: Rater, size: int, with_fields: bool = False):
    some = events(30_000 // size, size, with_fields)
    return len(some), partial(rater.rate_many, some)


def one_a_call(rater: Rater, size: int):
    sides = [(event["winner"], event["loser"]) for event in events(20_000 // size, size)]
    return len(sides), lambda: [rater.rate(winner=winner, loser=loser) and None for winner, loser in sides]


def predict(rater: Rater, size: int):
    sides = [(event["winner"], event["loser"]) for event in events(1000, size)]
    return len(sides), lambda: [rater.predict(winner=winner, loser=loser) for winner, loser in sides]


def void(rater: Rater, size: int):
    some = events(2000 // size, size)
    rater.rate_many(some)
    return len(some), partial(rater.rate_many, [{"v": 2, "type": "void", "id": event["id"]} for event in some])


def save_and_load(rater: Rater, size: int):
    rater.rate_many(events(30_000 // size, size))

    def work():
        with tempfile.TemporaryDirectory() as folder:
            rater.save(Path(folder, "state"))
            Rater.load(Path(folder, "state"))

    return PLAYERS, work


PATHS = {
    "arrays": arrays,
    "arrays with fields": arrays_with_fields,
    "rate_many": rate_many,
    "rate_many with fields": partial(rate_many, with_fields=True),
    "one match a call": one_a_call,
    "predict": predict,
    "void": void,
    "save and load": save_and_load,
}

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for line in sys.stdin:
        name, size = line.rsplit(maxsplit=1)
        fresh = Rater()
        fresh.rate_arrays(*np.arange(PLAYERS).reshape(2, -1))
        count, timed = PATHS[name](fresh, int(size))
        began = time.process_time()
        timed()
        print((time.process_time() - began) / count, flush=True)
        del fresh, timed
