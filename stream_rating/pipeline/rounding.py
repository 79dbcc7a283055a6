"""Rounds the numbers of change records, whose further digits would be most of their size. State stays exact."""

from collections.abc import Sequence

import numpy as np

from stream_rating.contract.outcomes import Change, Outcome, Why
from stream_rating.model.compiled.jit import fixed_types, kernel, step
from stream_rating.model.state import CHANGE, Array, zeroed
from stream_rating.pipeline.rate import ChangeBatch

DECIMALS = 3  # of points
_CHANCE_DECIMALS = 6
_OF_A_LINE = ["before", "drift", "delta", "after", "sigma"]


def round_matches(rated: ChangeBatch) -> None:
    """Call it once nothing but the matches' records will read these changes."""
    _round_rows(rated.changes)
    _round_lines(rated.others)
    if rated.offset_changes is not None:
        rated.offset_changes["after"] = rated.offset_changes["after"].round(DECIMALS)
    rated.is_rounded = True


def round_control(outcome: Outcome) -> None:
    _round_lines(outcome.changes)
    if outcome.expected:
        outcome.expected = [round(chance, _CHANCE_DECIMALS) for chance in outcome.expected]


def _round_lines(lines: Sequence[Change]) -> None:
    if not lines:
        return
    rows = zeroed(len(lines), CHANGE)
    for name in _OF_A_LINE:
        rows[name] = np.array([getattr(line, name) for line in lines], float)
    _round_rows(rows)
    for line, numbers in zip(lines, rows[_OF_A_LINE].tolist()):
        line.before, line.drift, line.delta, line.after, sigma = numbers
        if line.sigma is not None:
            line.sigma = sigma
        if line.offsets:
            line.offsets = {name: round(points, DECIMALS) for name, points in line.offsets.items()}
        if line.why:
            performance = round(line.why.performance, DECIMALS)
            line.why = Why(round(line.delta - performance, DECIMALS), performance)


@fixed_types
@kernel
def _round_rows(changes: Array) -> None:
    """A drift and a delta are differences of rounded ratings, so the ledger adds up, and neither changes its sign."""
    for line in changes:
        drifted = _rounded(line.before + line.drift if line.delta else line.after, DECIMALS)
        line.before = _rounded(line.before, DECIMALS)
        line.after = _rounded(line.after, DECIMALS)
        line.drift = _rounded(drifted - line.before, DECIMALS)
        line.delta = _rounded(line.after - drifted, DECIMALS)
        line.sigma = _rounded(line.sigma, DECIMALS)
        line.by_performance = _rounded(line.by_performance, DECIMALS)
        line.expected = _rounded(line.expected, _CHANCE_DECIMALS)


@step
def _rounded(number: float, decimals: int) -> float:
    return float(np.rint(number * 10.0**decimals)) / 10.0**decimals + 0.0  # the sum turns -0.0 into 0.0
