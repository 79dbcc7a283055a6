"""Settings, which are in rating points, to the numbers that the kernels read, and back."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from stream_rating.contract.settings import Model
from stream_rating.model.state import DAY_S, GROWTH, MODEL, SCALE, Record
from stream_rating.model.steps.tuning import covariance

STATIC_SIGMA = 350.0
_LN_ZERO = -80.0  # too small to change any sum, and still finite


class _Unit(NamedTuple):
    to_eta: Callable[[float], float]
    from_eta: Callable[[float], float]


def _ln(number: float) -> float:
    return max(math.log(number), _LN_ZERO) if number else _LN_ZERO


def _exp(eta: float) -> float:
    return math.exp(eta) if eta > _LN_ZERO else 0.0


_POINTS = _Unit(lambda points: points / SCALE, lambda eta: eta * SCALE)
_SIGMA = _Unit(lambda sigma: _ln((sigma / SCALE) ** 2), lambda eta: math.sqrt(_exp(eta)) * SCALE)
_RATIO = _Unit(_ln, _exp)


class _Tunable(NamedTuple):
    setting: str
    unit: _Unit
    start: float
    prior_variance: float
    low: float
    high: float


# In the order of η.
_TUNABLES = (
    _Tunable("initial_sigma", _SIGMA, -0.7, 0.5, -4, 3),
    _Tunable("drift_per_day", _SIGMA, -9, 1, -14, -3),
    _Tunable("drift_per_game", _SIGMA, -8, 2, -12, -3),
    _Tunable("home_advantage", _POINTS, 0, 0.125, -2, 2),
    _Tunable("entrant", _POINTS, 0, 0.25, -3, 0.5),
    _Tunable("growth", _POINTS, 0, 0.125, -1, 1.5),
    _Tunable("margin_slope", _RATIO, 0, 0.125, -2, 1),
    _Tunable("reversion", _RATIO, -11, 1, -14, -7.5),
    _Tunable("context_sigma", _SIGMA, -3.5, 1, -8, 0),
    _Tunable("performance_trust", _RATIO, -1, 1, -7, 1),
    _Tunable("performance_slope", _RATIO, 0, 0.25, -2, 2),
)


def _pins(model: Model) -> dict[str, float]:
    pins: dict[str, float] = {}
    if model.keeps_means:
        pins |= {"entrant": 0, "growth": 0, "reversion": 0}
    if not model.spec.tunes_itself:  # as their authors defined them, they pull no rating towards the mean
        pins |= {"reversion": 0}
    if model.preset == "static":
        pins |= {"initial_sigma": STATIC_SIGMA, "drift_per_day": 0, "drift_per_game": 0, "reversion": 0}
    return pins | {each.setting: pin for each in _TUNABLES if (pin := getattr(model, each.setting)) is not None}


@lru_cache(maxsize=256)
def compile_model(model: Model) -> Record:
    """The MODEL record for resolved settings."""
    record = np.zeros((), MODEL)
    record["has_sigma"] = model.keeps_variance
    record["reads_fields"] = model.spec.reads_fields
    record["id_window"] = model.id_window
    record["void_reach"] = model.void_reach
    record["max_gap_s"] = model.max_gap * (365.25 * DAY_S)
    record["initial"] = model.initial
    record["floor"] = -math.inf if model.floor is None else model.floor
    # A hair inside the limits, so that rounding on the way back to points cannot cross them.
    record["min_delta"] = (model.min_delta or 0) / SCALE * (1 + 1e-15)
    record["max_delta"] = (model.max_delta or math.inf) / SCALE * (1 - 1e-15)
    record["extra_player"] = model.extra_player / SCALE
    record["provisional_games"] = model.provisional_games
    record["mean_team"] = model.team == "mean"
    record["zero_sum"] = model.movers == "zero-sum"
    record["ladder"] = model.preset == "ladder"
    record["static"] = model.preset == "static"
    record["restricted"] = model.movers != "none"
    record["margins"] = model.margins
    record["outer_product"] = model.recursion == "outer-product"
    record["averaging"], record["momentum"] = bool(model.averaging), model.momentum or 0
    record["k"] = model.k or 0
    record["k_professional"] = model.k_professional or record["k"]
    record["professional_games"] = model.professional_games or 0
    record["exponent"] = model.exponent or 0
    record["draw_margin"] = (model.draw_margin or 0) / SCALE
    record["tier_starts"] = np.iinfo(np.int32).max
    if ranks := model.ranks:
        record["ranked"] = True
        record["rank_step"] = ranks.step
        record["shield"] = ranks.shield
        record["rival_limit"] = ranks.rival_steps * ranks.step
        record["tier_starts"][: len(ranks.tiers)] = [start for _, start in ranks.tiers]
    pins = _pins(model)
    for k, each in enumerate(_TUNABLES):
        start = each.unit.to_eta(pins[each.setting]) if each.setting in pins else each.start
        fixed = each.setting in pins or not model.is_tuned
        record["start"][k] = start
        record["prior"][k] = 0 if fixed else each.prior_variance
        record["low"][k], record["high"][k] = (start, start) if fixed else (each.low, each.high)
    record["tuned"] = record["prior"].any()
    record["prior_sd"] = np.sqrt([0, *record["prior"]]).clip(1e-9, 1)
    record["follows_jumps"] = bool(model.follow_jumps)
    record["relative_growth"] = record["prior"][GROWTH] > 0
    return record


def start_learning(pool: Record, model: Record) -> None:
    """Sets a pool's η, and the doubt about it, to the model's prior."""
    pool["eta"] = model["start"]
    covariance(pool)[:] = np.diag(model["prior"])


def repin(pool: Record, old: Record, new: Record) -> None:
    """Resets the variance of each tuned parameter η whose bounds have changed, and clips η to the new bounds."""
    for k in np.flatnonzero((old["low"] != new["low"]) | (old["high"] != new["high"])):
        pool["eta"][k] = np.clip(pool["eta"][k], new["low"][k], new["high"][k])
        covariance(pool)[k, :] = covariance(pool)[:, k] = 0
        covariance(pool)[k, k] = new["prior"][k]


def learnt(pool: Record) -> dict[str, float]:
    """η by the names and in the units of the settings that would pin it."""
    return {each.setting: each.unit.from_eta(eta) for each, eta in zip(_TUNABLES, pool["eta"].tolist(), strict=True)}
