"""The batch estimate: the ratings that explain all the matches best, in whatever order they came."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import cg
from scipy.special import expit, log_expit

from stream_rating.analysis.history import History, pairs_of
from stream_rating.contract.errors import RatingError
from stream_rating.contract.settings import Model
from stream_rating.model.parameters import STATIC_SIGMA
from stream_rating.model.state import NOBODY, SCALE, Array

Z95 = 1.959964
EXACT_UP_TO = 3000  # players; past it, a part of each variance is sampled
_SAMPLES = 24


class Design(NamedTuple):
    """One row for each pair of teams: z = xθ + offset."""

    x: Any
    offset: Array
    y: Array
    weight: Array
    match: Array


class Fit(NamedTuple):
    """Fitted ratings, by player. Sigma is the error of the distance from the pool's mean, as ratings have no origin."""

    rating: Array
    sigma: Array
    games: Array
    group: Array  # 0 for the largest set of players who are linked by matches
    home_advantage: float  # the pool's

    @property
    def interval(self) -> tuple[Array, Array]:
        return self.rating - Z95 * self.sigma, self.rating + Z95 * self.sigma

    @property
    def ranks(self) -> tuple[Array, Array]:
        """The best and the worst rank that the 95% intervals allow."""
        low, high = self.interval
        surely_above = len(low) - np.searchsorted(np.sort(low), high, "right")
        surely_below = np.searchsorted(np.sort(high), low)
        return 1 + surely_above, len(low) - surely_below

    def chances(self, players: Array) -> Array:
        """Returns the matrix of expected scores of each of `players` against each other."""
        return np.asarray(expit(np.subtract.outer(self.rating[players], self.rating[players]) / SCALE))


def fit(history: History, model: Model) -> Fit:
    (design, at_home), prior = _design(history, model), (SCALE / (model.initial_sigma or STATIC_SIGMA)) ** 2
    if model.is_tuned and model.home_advantage is None and at_home.any():  # it is one more parameter
        both = estimate(design._replace(x=sparse.hstack([design.x, sparse.csr_array(at_home[:, None])], "csr")), prior)
        theta, home = both[:-1], float(both[-1])
        design = design._replace(offset=design.offset + home * at_home)
    else:
        home = (model.home_advantage or 0) / SCALE
        design = design._replace(offset=design.offset + home * at_home)
        theta = estimate(design, prior)
    seats = history.seats[(history.seats["player"] != NOBODY) & (history.seats["weight"] > 0)]
    hessian = _hessian(design, theta, prior)
    _, labels = connected_components(abs(design.x).T @ (abs(design.x) * design.weight[:, None]), directed=False)
    by_size = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
    sigma = SCALE * np.sqrt(_sandwich_variances(design, theta, prior, hessian))
    games = np.bincount(seats["player"], minlength=len(theta))
    return Fit(model.initial + SCALE * theta, sigma, games, by_size[labels], SCALE * home)


def _design(history: History, model: Model) -> tuple[Design, Array]:
    """Builds the design, and a home column: 1 for a pair whose first team is at home, and -1 if the second is."""
    seats, matches, pairs = history.seats, history.matches, pairs_of(history)
    team = pairs.team_of_seat
    size = np.bincount(team, seats["weight"])
    share = seats["weight"] / np.maximum(size, 1e-300)[team] if model.team == "mean" else seats["weight"]
    real = seats["player"] != NOBODY
    line_ups = sparse.csr_array((share[real], (team[real], seats["player"][real])), (len(size), len(history.names)))
    at_home = (seats["team"][pairs.first_seat] == matches["home"][pairs.match_of_team]).astype(float)
    known: Array = np.bincount(team, share * np.nan_to_num(seats["stand_in"] - model.initial))
    known = (known + model.extra_player * size) / SCALE
    match = pairs.match_of_team[pairs.first]
    weight = matches["weight"][match] * 3 / (pairs.teams_in_match + 1)
    x = line_ups[pairs.first] - line_ups[pairs.second]
    design = Design(x, known[pairs.first] - known[pairs.second], pairs.result, weight, match)
    return design, at_home[pairs.first] - at_home[pairs.second]


def _hessian(design: Design, theta: Array, prior: float) -> Any:
    p = expit(design.x @ theta + design.offset)
    curvature = sparse.diags_array(design.weight * p * (1 - p))
    return (design.x.T @ (curvature @ design.x) + prior * sparse.eye_array(len(theta))).tocsr()


def _solve(hessian: Any, right: Array, tolerance: float) -> Array:
    return np.asarray(cg(hessian, right, rtol=tolerance, maxiter=2000, M=sparse.diags_array(1 / hessian.diagonal()))[0])


def estimate(design: Design, prior: float) -> Array:
    """θ, by Newton's method. The prior, a precision, keeps an unbeaten player finite."""
    x, y, weight = design.x, design.y, design.weight

    def loss(theta: Array) -> float:
        z = x @ theta + design.offset
        return float(weight @ ((1 - y) * z - log_expit(z)) + prior * theta @ theta / 2)

    theta = np.zeros(x.shape[1])
    for _ in range(100):
        slope = x.T @ (weight * (y - expit(x @ theta + design.offset))) - prior * theta
        step, before = _solve(_hessian(design, theta, prior), slope, 1e-6), loss(theta)
        while abs(step).max() > 0.01 and loss(theta + step) > before:
            step /= 2
        theta += step
        if abs(step).max() < 1e-6:
            return theta
    raise RatingError("The fit did not converge: set a smaller initial_sigma.")


def _sandwich_variances(design: Design, theta: Array, prior: float, hessian: Any) -> Array:
    """The diagonal of H⁻¹GH⁻¹ about the mean. A match's pairs count as one datum, and the prior as data too."""
    count, rows = len(theta), np.arange(len(design.y))
    residual = design.weight * (design.y - expit(design.x @ theta + design.offset))
    gradients = sparse.csr_array((residual, (design.match, rows))) @ design.x
    if count <= EXACT_UP_TO:
        inverse = np.linalg.inv(hessian.toarray())
        inverse -= inverse.mean(axis=0) * (count > 1)
        return np.asarray(
            ((inverse @ ((gradients.T @ gradients).toarray() + prior * np.eye(count))) * inverse).sum(axis=1)
        )
    # What each variance would be if the others were known is exact, and sampling has only to find the rest.
    rng, own = np.random.default_rng(0), hessian.diagonal()
    alone = (gradients.power(2).sum(axis=0) + prior) / own**2
    rest = np.zeros(count)
    for _ in range(_SAMPLES):
        noise = gradients.T @ rng.standard_normal(gradients.shape[0]) + prior**0.5 * rng.standard_normal(count)
        error = _solve(hessian, noise, 1e-4)
        rest += ((error - error.mean()) ** 2 - (noise / own) ** 2) / _SAMPLES
    return np.asarray(np.maximum(alone + rest, alone / 2))
