"""Turns one pair's result into an update of z, the first team's lead in strength, whose variance is V.

Each step gives (r, w), for the update θ += Φx·r and Φ -= w·Φx xᵀΦ.
"""

import math

from stream_rating.model.compiled.dual import Dual, inverse_root, logistic, value
from stream_rating.model.compiled.jit import step

SURE_LEAD = 6.0  # past it, a margin says more about the winner's mercy than about skill
MOST_CERTAINTY = 0.95  # the share of a variance that one result may take away


@step
def damping(variance: Dual) -> Dual:
    """g: doubt about a lead pulls its prediction, σ(gz), towards even."""
    return inverse_root(1 + variance * (math.pi / 8))


@step
def matched_step(y: float, p: Dual, g: Dual, variance: Dual) -> tuple[Dual, Dual]:
    """Matches the mean and variance of the posterior. No one result may take all of the doubt away."""
    w = g * g * (p * (1 - p))
    if value(w) * value(variance) > MOST_CERTAINTY:
        w = MOST_CERTAINTY / variance
    return g * (y - p), w


@step
def plug_in_step(y: float, z: Dual, variance: Dual) -> tuple[Dual, Dual]:
    """Murata's Newton step, with the gradient and the curvature taken at θ."""
    p = logistic(z)
    curvature = p * (1 - p)
    shrink = 1 / (1 + curvature * variance)
    return (y - p) * shrink, curvature * shrink


@step
def margin_step(margin: float, noise: float, z: Dual, variance: Dual, slope: Dual) -> tuple[Dual, Dual, float]:
    """Takes a margin, in its usual size and with routs flattened, as a noisy measurement of z. Also returns its error."""
    measured = 1.5 * math.asinh(min(max(margin, -10.0), 10.0) / 1.5)
    b = slope * 0.6
    miss = measured - b * z
    gain = b / (b * b * variance + noise)
    return gain * miss, gain * b, value(miss)


@step
def as_evidence(r: Dual, w: Dual, variance: Dual, weight: float) -> tuple[Dual, Dual]:
    """A step as (pull, precision). Unlike steps, these can be weighted and added up. w·variance must be below 1."""
    factor = weight / (1 - w * variance)
    return r * factor, w * factor
