"""Input and clocks that every benchmark shares."""

import time
from datetime import UTC, datetime

import msgspec
import numpy as np

START_S = 1_767_225_600


def line_ups(matches: int, players: int, size: int = 1, seed: int = 0) -> np.ndarray:
    """Distinct players by match and seat. The first `size` seats won."""
    rng, seats = np.random.default_rng(seed), 2 * size
    steps = rng.integers(1, max(2, players // seats), (matches, seats))
    return (steps.cumsum(axis=1) + rng.integers(players, size=(matches, 1))) % players


def pairs_once(players: int) -> np.ndarray:
    return np.arange(players).reshape(-1, 2)


def as_records(ids: np.ndarray, pools: int = 1, first: int = 0, rich: float = 0):
    """(pool, JSON) for each match. `ids` are numbers within a pool. A share `rich` have `meta` and unknown fields."""
    size = ids.shape[1] // 2
    for number, row in enumerate(ids.tolist(), first):
        names, pool = [f"p{each}" for each in row], f"pool-{hash((number, 1)) % pools}"
        sides = (
            {"winner": names[0], "loser": names[1]} if size == 1 else {"winner": names[:size], "loser": names[size:]}
        )
        moment = datetime.fromtimestamp(START_S + number // 100, UTC)
        if rich and number % round(1 / rich) == 0:
            sides |= {"meta": {"map": "harbour", "duration_s": number % 900}, "server": "eu-3", "build": 4182}
        yield pool, msgspec.json.encode({"id": f"m{number}", "pool": pool, "time": moment, **sides})


def best_rate(count: int, work, repeats: int = 3) -> float:
    """Matches a second, by the quickest of a few runs."""
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - began)
    return count / min(seconds)


def memory(pid: int | str = "self", field: str = "VmRSS") -> int:
    with open(f"/proc/{pid}/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith(field))


def report(what: str, figure: str) -> None:
    print(f"{what}: {figure}", flush=True)
