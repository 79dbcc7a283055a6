"""How well a pool has been predicting, over its recent matches."""

import math
from typing import NamedTuple

from stream_rating.model.compiled.jit import step
from stream_rating.model.state import BINS, Record

HORIZON = 5000  # matches, after which a match counts 1/e
_FIRST_MILESTONE = 4


@step
def note_milestone(pool: Record, played: int) -> None:
    """Keeps the pool's figures each time that its matches have doubled, so that a short row holds its whole life."""
    if played >= _FIRST_MILESTONE and not played & (played - 1) and pool.recent > 0:
        at = 0
        while _FIRST_MILESTONE << at < played:
            at += 1
        if at < len(pool.past_sigma):
            pool.past_log_loss[at] = pool.log_loss / pool.recent
            pool.past_sigma[at] = pool.sigma_sum / max(pool.players, 1)


def life_of(pool: Record) -> list[dict[str, float | None]]:
    """Its figures at each milestone, oldest first."""
    figures = enumerate(zip(pool["past_log_loss"].tolist(), pool["past_sigma"].tolist(), strict=True))
    return [
        {"matches": _FIRST_MILESTONE << at, "log_loss": loss, "mean_sigma": sigma if sigma > 0 else None}
        for at, (loss, sigma) in figures
        if loss
    ]


@step
def fade(pool: Record, weight: float) -> None:
    keep = 1 - weight / HORIZON
    pool.recent = pool.recent * keep + weight
    pool.log_loss *= keep
    pool.brier *= keep
    pool.coin_brier *= keep
    pool.step *= keep
    pool.draws *= keep
    pool.evenness *= keep
    for at in range(BINS):
        pool.misses[at] *= keep


@step
def score(pool: Record, p: float, y: float, weight: float) -> None:
    likelihood = p if y == 1 else 1 - p if y == 0 else math.sqrt(p * (1 - p))
    pool.log_loss -= weight * math.log(max(likelihood, 1e-15))
    pool.brier += weight * (y - p) ** 2
    pool.coin_brier += weight * (y - 0.5) ** 2
    pool.draws += weight * (y == 0.5)
    pool.evenness += weight * 4 * p * (1 - p)
    # From the favourite's side, since many feeds list the winner first.
    if p != 0.5:
        pool.misses[max(0, min(int(abs(2 * p - 1) * BINS), BINS - 1))] += weight * (y - p if p > 0.5 else p - y)


@step
def draw_rate(pool: Record) -> float:
    """Estimates an even match's chance of a draw: the count of draws over the sum of 4p(1-p), p being the forecast."""
    return float(min(pool["draws"] / (pool["evenness"] + 1), 1.0))


@step
def draw_chance(pool: Record, p: float) -> float:
    return min(draw_rate(pool) * 4 * p * (1 - p), 2 * p, 2 * (1 - p))


class Convergence(NamedTuple):
    """NaN stands for what is not known yet, or not kept by the pool's rule."""

    players: float
    mean_rating: float
    mean_sigma: float
    phi_trace: float
    log_loss: float
    coin_log_loss: float
    brier: float
    coin_brier: float
    calibration_error: float
    step: float


def summarise(pool: Record) -> Convergence:
    players, recent = float(pool["players"]) or math.nan, float(pool["recent"]) or math.nan
    return Convergence(
        players=int(pool["players"]),
        mean_rating=float(pool["rating_sum"]) / players,
        mean_sigma=float(pool["sigma_sum"]) / players,
        phi_trace=float(pool["variance_sum"]),
        log_loss=float(pool["log_loss"]) / recent,
        coin_log_loss=math.log(2),
        brier=float(pool["brier"]) / recent,
        coin_brier=float(pool["coin_brier"]) / recent,
        calibration_error=float(abs(pool["misses"]).sum()) / recent,
        step=float(pool["step"]) / recent,
    )
