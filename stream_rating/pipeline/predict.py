"""Predictions: a match of weight 0 goes through its rule's kernel, which then learns nothing."""

import numpy as np
from msgspec import Struct

from stream_rating.contract.events import Match
from stream_rating.pipeline.batch import add_seats, from_events
from stream_rating.pipeline.rate import run_kernels
from stream_rating.pool.registry import Registry


class Prediction(Struct):
    """Each team's chances, averaged over its opponents. `quality` runs from 0 (a foregone result) to 1 (known equals)."""

    expected: list[float]
    win: list[float]
    draw: list[float]
    loss: list[float]
    quality: float


def predict(registry: Registry, match: Match) -> Prediction:
    """Predicts a match without changing state. Unknown players count as newcomers, and an unknown pool as new."""
    if match.pool not in registry.pools:
        registry = Registry(registry.models)
    pool = registry.add(registry.find_or_draft(match.pool))
    pool.check_size(sum(map(len, match.teams)))
    match.id, match.ranks, match.scores, match.weight = None, [0] * len(match.teams), None, 0
    batch = from_events([match], [pool])
    if match.time is None:
        batch.matches["time"] = pool.record["latest"]
    add_seats(registry, batch, join=False)
    teams = run_kernels(registry, batch)[np.diff(batch.seats["team"], prepend=-1) > 0]
    expected, drawn = teams["expected"], teams["drawn"]
    win, loss = (expected - drawn / 2).clip(0), (1 - expected - drawn / 2).clip(0)
    return Prediction(expected.tolist(), win.tolist(), drawn.tolist(), loss.tolist(), float(teams["quality"].mean()))
