"""Stochastic approximation, for any noisy gradient."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stream_rating.model.state import Array
from stream_rating.theory.restriction import c_a


class Path(NamedTuple):
    """The iterates of a descent and their running averages, indexed by step from the start."""

    iterates: Array
    averages: Array


def approximate(
    gradient: Callable[[Array, int], Array],
    start: ArrayLike,
    steps: int,
    *,
    schedule: Callable[[int], float] = lambda t: 1 / t,
    gain: Array | None = None,
    momentum: float = 0,
    average_from: int = 1,
    subspace: Array | None = None,
) -> Path:
    """Descends by θ ← θ - schedule(t)·gain·gradient(θ, t) + momentum·(the last move), for t from 1.

    `averages` holds Polyak's mean of the iterates from step `average_from` on. With `subspace`, whose columns span the
    allowed moves, the gain becomes C_A in the metric gain⁻¹. `start` may have leading axes, for many runs at once.

    >>> data = [2.0, 4.0, 9.0]
    >>> approximate(lambda mean, t: mean - data[t - 1], [0.0], 3).iterates.ravel().tolist()
    [0.0, 2.0, 3.0, 5.0]
    """
    theta = np.array(start, float)
    if subspace is not None:
        gain = c_a(subspace, np.eye(len(subspace)) if gain is None else np.linalg.inv(gain))
    path, move = Path(*np.empty((2, steps + 1, *theta.shape))), np.zeros_like(theta)
    path.iterates[0] = path.averages[0] = theta
    for t in range(1, steps + 1):
        slope = gradient(theta, t)
        move = momentum * move - schedule(t) * (slope if gain is None else slope @ gain.T)
        path.iterates[t] = theta = theta + move
        path.averages[t] = path.averages[t - 1] + (theta - path.averages[t - 1]) / max(1, t - average_from + 1)
    return path
