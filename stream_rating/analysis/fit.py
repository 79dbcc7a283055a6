"""The batch estimate: the ratings that explain all the matches best, in whatever order they came."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import expit, ndtri, stdtrit

from stream_rating.analysis import regression
from stream_rating.analysis.design import Columns, Design, design_of
from stream_rating.analysis.history import History
from stream_rating.contract.errors import RatingError, quoted
from stream_rating.contract.events import MAX_SIGMA
from stream_rating.contract.settings import Model
from stream_rating.model.parameters import STATIC_SIGMA
from stream_rating.model.state import NOBODY, SCALE, Array
from stream_rating.pool.intervals import rank_ranges
from stream_rating.pool.pool import Term

_SHRINKAGE = 0.04  # the share of the ratings' spread that the prior may take away
_WIDEST = 3.0  # the prior's width, in spreads of the ratings
_CONTEXT_SIGMA, _LEAST_CONTEXT_SIGMA = 50.0, 2.0
_ROUNDS = 12


class Effect(NamedTuple):
    term: Term | None  # None for the home advantage
    points: float
    sigma: float


class Fit(NamedTuple):
    """Fitted ratings, by player. Sigma is the error of the distance from the pool's mean, as ratings have no origin."""

    rating: Array
    sigma: Array
    games: Array
    group: Array  # 0 for the largest set of players who are linked by matches
    effects: list[Effect]
    prior_sigma: float
    context_sigma: float | None
    reach: float  # of a 95% interval, in sigmas

    @property
    def interval(self) -> tuple[Array, Array]:
        return self.rating - self.reach * self.sigma, self.rating + self.reach * self.sigma

    @property
    def ranks(self) -> tuple[Array, Array]:
        """The best and the worst rank that the 95% intervals allow."""
        return rank_ranges(*self.interval, *self.interval)

    def anchored(self, player: int, rating: float) -> "Fit":
        """The same fit, moved so that one player has this rating."""
        return self._replace(rating=self.rating - self.rating[player] + rating)

    def chances(self, players: Array) -> Array:
        """Returns the matrix of expected scores of each of `players` against each other."""
        return np.asarray(expit(np.subtract.outer(self.rating[players], self.rating[players]) / SCALE))


def fit(history: History, model: Model, clusters: Array | None = None, context: Mapping[str, str] = {}) -> Fit:
    """`clusters` numbers two or more sets of related matches. In a `context`, ratings include the offsets."""
    design, columns = design_of(history, model)
    seats = history.seats[(history.seats["player"] != NOBODY) & (history.seats["weight"] > 0)]
    games, players = np.bincount(seats["player"], minlength=columns.players), columns.players
    parameters, hessian, prior, (width, context_width) = _estimate(design, columns, model, games)
    wanted, unplayed = _wanted(history, columns, context, len(prior))
    gradients, reach = regression.match_gradients(design, parameters), float(ndtri(0.975))
    variances = regression.sandwich_variances(gradients, prior, hessian, wanted, players)
    if clusters is not None:
        count = int(clusters.max()) + 1
        sums = sparse.csr_array(
            (np.full(len(clusters), (count / (count - 1)) ** 0.5), (clusters, np.arange(len(clusters))))
        )
        # A player who is in few clusters fits them all, and would seem surer than without clusters.
        clustered = regression.sandwich_variances(sums @ gradients, prior, hessian, wanted, players)
        variances, reach = np.maximum(variances, clustered), float(stdtrit(count - 1, 0.975))
    values, sigmas = SCALE * (wanted @ parameters), SCALE * np.sqrt(variances)
    terms: list[Term | None] = [history.terms[term - 1] for term in columns.effects.tolist()]
    units = np.append(columns.units, [1.0] * columns.has_home)
    effects = list(
        map(Effect, [*terms, None], (values[players:] / units).tolist(), (sigmas[players:] / units).tolist())
    )
    sigma = np.sqrt(sigmas[:players] ** 2 + unplayed * context_width**2)
    widths = width, context_width if len(columns.offsets) else None
    return Fit(model.initial + values[:players], sigma, games, _groups(history), effects, *widths, reach)


def _estimate(design: Design, columns: Columns, model: Model, games: Array) -> tuple[Array, Any, Array, list[float]]:
    """Fits, and learns the widths of the priors on ratings and on offsets that the settings do not pin."""
    widths = [model.initial_sigma or STATIC_SIGMA, _CONTEXT_SIGMA]
    if model.context_sigma is not None:
        widths[1] = max(model.context_sigma, 1e-3)
    parameters = np.zeros(design.x.shape[1])
    for left in reversed(range(_ROUNDS)):
        sigmas = np.full(len(parameters), STATIC_SIGMA)
        sigmas[: columns.players], sigmas[columns.of_offsets] = widths
        parameters, hessian = regression.estimate(design, prior := (SCALE / sigmas) ** 2, parameters)
        better = widths.copy()
        if model.initial_sigma is None:
            better[0] = _rating_width(widths[0], parameters, hessian, games)
        if model.context_sigma is None and len(columns.offsets):
            better[1] = _offset_width(widths[1], parameters, hessian, columns.of_offsets)
        if not left or np.allclose(better, widths, rtol=0.05):
            break
        widths = better
    return parameters, hessian, prior, widths


def _rating_width(width: float, parameters: Array, hessian: Any, games: Array) -> float:
    """Widens the prior while it shrinks the ratings by more than a little, as far as their spread beyond chance warrants.

    The width of greatest likelihood would not do: it shrinks a long chain of close rivals to half its span.
    """
    weights, pulled = (games + 1e-9) / (games + 1e-9).sum(), np.zeros(len(parameters))
    pulled[: len(games)] = theta = parameters[: len(games)] - weights @ parameters[: len(games)]
    bias = (SCALE / width) ** 2 * regression.solve(hessian, pulled, 1e-4)[: len(games)]
    shrinkage = max(weights @ (theta * bias), 0) / (weights @ theta**2 + 1e-12)
    spread = SCALE * max(weights @ (theta**2 - 1 / hessian.diagonal()[: len(games)]), 0) ** 0.5
    needed = width * (shrinkage / _SHRINKAGE) ** 0.5
    return float(min(max(width, spread, min(needed, _WIDEST * spread)), MAX_SIGMA))


def _offset_width(width: float, parameters: Array, hessian: Any, columns: slice) -> float:
    """MacKay's step towards the width of greatest marginal likelihood."""
    offsets = parameters[columns]
    determined = len(offsets) - (SCALE / width) ** 2 * regression.total_variance(hessian, columns)
    if determined < 1e-6:  # no result tells an offset from a rating
        return width
    return float(np.clip(SCALE * (offsets @ offsets / determined) ** 0.5, _LEAST_CONTEXT_SIGMA, STATIC_SIGMA))


def _wanted(history: History, columns: Columns, context: Mapping[str, str], count: int) -> tuple[Any, Array]:
    """The sums of parameters to report: each player's rating, then the effects. Also each player's unplayed values."""
    terms = [at for at, term in enumerate(history.terms, 1) if term.is_context and context.get(term.name) == term.value]
    used, others = np.flatnonzero(np.isin(columns.offsets[:, 1], terms)), np.arange(columns.of_effects.start, count)
    owners, players = columns.offsets[used, 0], np.arange(columns.players)
    rows = np.concatenate([players, owners, columns.players + np.arange(len(others))])
    wanted = sparse.csr_array(
        (np.ones(len(rows)), (rows, np.concatenate([players, columns.players + used, others]))),
        (columns.players + len(others), count),
    )
    for levels in columns.levels:  # their common part shows in no result, so each is given about their mean
        at, shares = columns.players + levels.nonzero()[0], levels[levels > 0] / levels.sum()
        grid = np.meshgrid(at, at - columns.players + columns.of_effects.start, indexing="ij")
        wanted -= sparse.csr_array((np.tile(shares, len(at)), (grid[0].ravel(), grid[1].ravel())), wanted.shape)
    return wanted, len(terms) - np.bincount(owners, minlength=columns.players)


def _groups(history: History) -> Array:
    matches, seats, players = history.matches, history.seats, len(history.names)
    counts = (seats["player"] != NOBODY) & (seats["weight"] > 0) & (matches["weight"] > 0).repeat(matches["seats"])
    match, player = np.arange(len(matches)).repeat(matches["seats"])[counts], seats["player"][counts]
    together = match[1:] == match[:-1]
    links = sparse.csr_array(
        (np.ones(together.sum()), (player[1:][together], player[:-1][together])), (players, players)
    )
    labels = connected_components(links, directed=False)[1]
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]  # type: ignore[no-any-return]


def anchor_named(given: str, histories: Sequence[History], names: Mapping[str, str]) -> str:
    """The id of the player who has this id or this name."""
    player = next((each for each, name in names.items() if name == given), given)
    if not any(player in history.names for history in histories):
        raise RatingError(f"The anchor {quoted(player)} played no match.")
    return player


def ranked(history: History, fitted: Fit) -> Array:
    """The players, best first, without those who were forgotten."""
    return np.array([row for row in np.argsort(-fitted.rating, kind="stable") if history.names[row]], int)


def board_rows(history: History, fitted: Fit, pairs: int, grouped: bool) -> Iterator[dict[str, Any]]:
    order = ranked(history, fitted)
    columns = {"rating": fitted.rating, "sigma": fitted.sigma}
    columns |= dict(zip(("low", "high", "best_rank", "worst_rank"), (*fitted.interval, *fitted.ranks), strict=True))
    columns |= {"games": fitted.games} | ({"group": fitted.group + 1} if grouped else {})
    ranks = np.searchsorted(-fitted.rating[order], -fitted.rating[order] - 1e-6) + 1
    chances = fitted.chances(order[:pairs]).tolist()
    for place, row in enumerate(order.tolist()):
        cells = {"rank": int(ranks[place]), "player": history.names[row]}
        cells |= {name: column[row].item() for name, column in columns.items()}
        yield cells | {f"vs_{n + 1}": chances[place][n] if max(place, n) < len(chances) else None for n in range(pairs)}
