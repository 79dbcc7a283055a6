"""A history as a regression: each team's strength is linear in the parameters, and each pair of teams is a datum."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from stream_rating.analysis.history import History, pair_count, team_pairs
from stream_rating.contract.settings import Model
from stream_rating.model.state import NOBODY, SCALE, Array
from stream_rating.pool.players import spans

_PIECE = 300_000  # pairs that are held at a time


class Piece(NamedTuple):
    """Some whole matches. `first` and `second` are rows of `x`, for each pair of teams."""

    x: Any
    known: Array
    match: Array  # by team
    first: Array
    second: Array
    y: Array
    weight: Array

    def leads(self, parameters: Array) -> Array:
        strength: Array = self.x @ parameters + self.known
        return strength[self.first] - strength[self.second]

    def by_team(self, values: Array, sign: int) -> Array:
        """Sums a number for each pair over each team's pairs, with this sign where the team is the second."""
        return np.bincount(self.first, values, len(self.known)) + sign * np.bincount(
            self.second, values, len(self.known)
        )


class Design(NamedTuple):
    """A row for each team: its strength is x @ parameters + known."""

    x: Any
    known: Array
    rank: Array
    teams: Array  # by match, as is the weight
    weight: Array

    def pieces(self) -> Iterator[Piece]:
        """Pairs are made anew each time, since races have far more of them than of teams."""
        pairs, ends = (self.teams * (self.teams - 1) // 2).cumsum(), np.append(0, self.teams.cumsum())
        cuts = np.unique([0, *np.searchsorted(pairs, np.arange(_PIECE, pairs.max(initial=0), _PIECE)), len(pairs)])
        for start, end in pairwise(cuts):
            rows, teams = slice(ends[start], ends[end]), self.teams[start:end]
            (first, second), match, rank = team_pairs(teams), np.arange(start, end).repeat(teams), self.rank[rows]
            weight = (self.weight[start:end] * 3 / (teams + 1)).repeat(teams)[first]
            y = (1 + np.sign(rank[second] - rank[first])) / 2
            yield Piece(self.x[rows], self.known[rows], match, first, second, y, weight)


class Columns(NamedTuple):
    """What the parameters are. They come in this order: players, offsets, effects, and any home advantage."""

    players: int
    offsets: Array  # a player and a term for each
    effects: Array  # their terms
    units: Array  # by effect: the size of the feature that its parameter is for
    has_home: bool
    levels: list[Array]  # for each text feature that every team has: by effect, how often it had that value

    @property
    def of_offsets(self) -> slice:
        return slice(self.players, self.players + len(self.offsets))

    @property
    def of_effects(self) -> slice:
        return slice(self.of_offsets.stop, self.of_offsets.stop + len(self.effects))


def design_of(history: History, model: Model) -> tuple[Design, Columns]:
    pair_count(history)  # which refuses too many
    seats, matches = history.seats, history.matches
    opens = np.diff(seats["team"], prepend=-1) != 0
    team, first_seat, real = opens.cumsum() - 1, np.flatnonzero(opens), seats["player"] != NOBODY
    first_team = team[matches["first"]]
    teams, size = np.diff(first_team, append=len(first_seat)), np.bincount(team, seats["weight"])
    share = seats["weight"] / np.maximum(size, 1e-300)[team] if model.team == "mean" else seats["weight"]
    known: Array = (
        np.bincount(team, share * np.nan_to_num(seats["stand_in"] - model.initial)) + model.extra_player * size
    )
    players = sparse.csr_array((share[real], (team[real], seats["player"][real])), (len(size), len(history.names)))
    by_offset, offsets = _offsets(history, team, share)
    by_effect, effects, units = _effects(history, first_team, teams)
    at_home = (seats["team"][first_seat] == matches["home"].repeat(teams)).astype(float)
    has_home = bool(model.is_tuned and model.home_advantage is None and at_home.any())
    home = sparse.csr_array(at_home[:, None] if has_home else (len(size), 0))
    known += at_home * (model.home_advantage or 0)
    x = sparse.hstack([players, by_offset, by_effect, home], "csr")
    design = Design(x, known / SCALE, seats["rank"][first_seat], teams, matches["weight"])
    return design, Columns(
        len(history.names), offsets, effects, units, has_home, list(_levels(history, effects, first_team, by_effect))
    )


def _levels(history: History, effects: Array, first_team: Array, x: Any) -> Iterator[Array]:
    terms = [history.terms[term - 1] for term in effects.tolist()]
    for name in {term.name for term in terms if term.value is not None}:
        own = np.array([term.name == name and term.value is not None for term in terms])
        has_one = x @ own.astype(float)
        if (
            history.given is not None
            and (np.maximum.reduceat(has_one, first_team) == np.minimum.reduceat(has_one, first_team)).all()
        ):
            yield np.bincount(history.given["term"])[effects] * own


def _offsets(history: History, team: Array, share: Array) -> tuple[Any, Array]:
    matches, players = history.matches, history.seats["player"]
    if history.given is None:
        return sparse.csr_array((team[-1] + 1, 0)), np.zeros((0, 2), int)
    contexts = matches["contexts"].repeat(matches["seats"]) * (players != NOBODY)
    seat = np.arange(len(players)).repeat(contexts)
    terms = history.given["term"][spans(matches["first_field"].repeat(matches["seats"]), contexts)]
    keys, column = np.unique(players[seat].astype(np.int64) << 32 | terms, return_inverse=True)
    x = sparse.csr_array((share[seat], (team[seat], column)), (team[-1] + 1, len(keys)))
    return x, np.column_stack([keys >> 32, keys & 0xFFFFFFFF])


def _effects(history: History, first_team: Array, teams: Array) -> tuple[Any, Array, Array]:
    """Each number is divided by its usual difference within a match, so that one prior suits them all."""
    if history.given is None:
        return sparse.csr_array((teams.sum(), 0)), np.zeros(0, int), np.zeros(0)
    is_feature = history.given["team"] >= 0
    given, match = history.given[is_feature], np.arange(len(teams)).repeat(history.matches["fields"])[is_feature]
    terms, column = np.unique(given["term"], return_inverse=True)
    # Only differences count. A number that all of a match's teams have is taken from the first's, to keep its precision.
    _, one, group, users = np.unique(match << 32 | column, True, True, True)
    values = given["value"] - np.where(users == teams[match[one]], given["value"][one], 0)[group]
    units = np.sqrt(np.bincount(column, values**2) / np.maximum(np.bincount(column, values != 0), 1))
    units[units == 0] = 1
    x = sparse.csr_array(
        (values / units[column], (first_team[match] + given["team"], column)), (teams.sum(), len(terms))
    )
    return x, terms, units
