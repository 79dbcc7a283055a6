"""What a whole-pool block costs."""

import time

import numpy as np

from benchmarks.common import report
from stream_rating import Rater


def stored_bytes(rater: Rater) -> int:
    return sum(len(value or b"") for rows in rater._shard.changed_rows() for _, value in (*rows.theta, *rows.phi))


def cost() -> None:
    """Beside the sparse block of the preset `forecast`. The commits span several copies of Φ."""
    for players in (130, 512):
        first = np.random.default_rng(0).integers(players, size=40_000)
        second = (first + np.random.default_rng(1).integers(1, players, 40_000)) % players
        for preset in ("static", "forecast"):
            rater = Rater(preset=preset)
            rater.rate_arrays(first[:5000], second[:5000], np.arange(5000) % 2)
            began = time.perf_counter()
            rater.rate_arrays(first[5000:20_000], second[5000:20_000], np.arange(15_000) % 2)
            each_us = (time.perf_counter() - began) / 15_000 * 1e6
            stored_bytes(rater)
            written = 0
            for start in range(20_000, 40_000, 20):
                rater.rate_arrays(first[start : start + 20], second[start : start + 20], np.arange(20) % 2)
                written += stored_bytes(rater)
            report(
                f"{players} players, {preset}", f"{each_us:.1f} µs a vote; {written / 20_000:.0f} bytes, at 20 a commit"
            )
