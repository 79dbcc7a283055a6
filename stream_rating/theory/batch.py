"""The estimate that minimises the loss on all the data. A singular H, as ratings have, is inverted on its range."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from stream_rating.model.state import Array


class Losses(NamedTuple):
    generalisation: float
    generalisation_variance: float
    training: float
    training_variance: float


def _inverse(hessian: Array) -> Array:
    return np.linalg.pinv(hessian, rcond=1e-10, hermitian=True)


def match_information(x: Array, y: Array, theta: Array) -> tuple[Array, Array]:
    """G and H of the Bradley-Terry loss at θ, in logits, as means over the matches with designs x and results y."""
    p = expit(x @ theta)
    return (x.T * (y - p) ** 2) @ x / len(y), (x.T * (p * (1 - p))) @ x / len(y)


def sandwich(g: Array, hessian: Array) -> Array:
    """H⁻¹GH⁻¹, which is t times the estimate's covariance, whether or not the model is true."""
    inverse = _inverse(hessian)
    return np.asarray(inverse @ g @ inverse)


def expected_losses(g: Array, hessian: Array, t: int, least_loss: float = 0, loss_variance: float = 0) -> Losses:
    """Returns the expected losses after t data, to leading order, from one datum's loss mean and variance at the optimum."""
    ratio = g @ _inverse(hessian)
    gap = float(np.trace(ratio)) / (2 * t)
    return Losses(least_loss + gap, float(np.trace(ratio @ ratio)) / (2 * t**2), least_loss - gap, loss_variance / t)


def takeuchi(training_loss: float, g: Array, hessian: Array, t: int) -> float:
    """The generalisation loss, estimated from the training loss."""
    return training_loss + float(np.trace(g @ _inverse(hessian))) / t


def akaike(training_loss: float, parameters: int, t: int) -> float:
    """Takeuchi's estimate where the model is true, so that G = H. A pool of m players has m - 1 parameters."""
    return training_loss + parameters / t


def bottou_le_cun(theta: Array, gradient: Array, hessian: Array, t: int) -> Array:
    """The estimate on t data, within O(1/t²), from θ on t - 1, the new datum's gradient and the mean Hessian at θ."""
    return np.asarray(theta - _inverse(hessian) @ gradient / t)
