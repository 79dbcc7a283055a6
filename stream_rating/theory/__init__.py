"""The mathematics of batch and online learning, on plain numpy arrays. docs/library.md gives the formulas.

H is the loss's Hessian and G the covariance of its gradient, both at the optimum. t is the number of data.
"""

from stream_rating.theory.approximation import approximate
from stream_rating.theory.batch import (
    akaike,
    bottou_le_cun,
    expected_losses,
    match_information,
    sandwich,
    takeuchi,
)
from stream_rating.theory.online import (
    amari_step,
    asymptotic_covariance,
    bias_decay,
    covariance_spectrum,
    long_run_covariance,
    omega,
    xi,
)
from stream_rating.theory.restriction import c_a, c_b, zero_sum_bases

__all__ = [
    "akaike",
    "amari_step",
    "approximate",
    "asymptotic_covariance",
    "bias_decay",
    "bottou_le_cun",
    "c_a",
    "c_b",
    "covariance_spectrum",
    "expected_losses",
    "long_run_covariance",
    "match_information",
    "omega",
    "sandwich",
    "takeuchi",
    "xi",
    "zero_sum_bases",
]
