"""Leaderboards: a pool's players, sorted and ranked."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from stream_rating.model.state import DAY_S, Array
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry

CONSERVATIVE_SIGMAS = 2
_LOOK_UPS_FOR_A_SORT = 200


class Standing(Struct):
    player: str
    rating: float
    sigma: float | None
    rank: int
    games: int
    provisional: bool


class View(NamedTuple):
    conservative: bool = False
    provisional: bool = True
    active_days: float | None = None  # before the pool's latest match


def standing_of(registry: Registry, pool: Pool, slot: int, rank: int) -> Standing:
    player = registry.state.players[slot]
    rating, sigma, games = float(player["rating"][0]), float(player["sigma"]), int(player["games"])
    provisional = games < pool.model.provisional_games
    return Standing(registry.names[slot] or "", rating, None if math.isnan(sigma) else sigma, rank, games, provisional)


class Board:
    """A copy of the pool's ratings, so it can be sorted and read while the pool moves on. Equal ratings share a rank."""

    def __init__(self, registry: Registry, pool: Pool) -> None:
        self._names, self._provisional_games = registry.names, pool.model.provisional_games
        self.seq, self._latest_s = pool.seq, float(pool.record["latest"])
        self._look_ups = 0
        self._selected: tuple[View, Array] | None = None
        self._slots = slots = np.array(pool.members, np.intp)
        players = registry.state.players
        self.rating: Array = players["rating"][:, 0][slots]
        self.sigma: Array = players["sigma"][slots]
        self.games: Array = players["games"][slots]
        self.played: Array = players["played"][slots]

    @cached_property
    def order(self) -> Array:
        """The board's row numbers, highest rating first. Among equals, whoever joined first comes first."""
        return np.argsort(-self.rating, kind="stable")

    @cached_property
    def _descending(self) -> Array:
        return -self.rating[self.order]

    def row_of(self, slot: int) -> int | None:
        row = int(np.searchsorted(self._slots, slot))
        return row if row < len(self._slots) and self._slots[row] == slot else None

    def rank(self, slot: int, rating: float) -> int:
        """Returns the rank of the player in `slot`, given a `rating` that may be newer than the board."""
        row = self.row_of(slot)
        overtakes_itself = row is not None and self.rating[row] > rating
        return int(np.searchsorted(self._descending, -rating)) + 1 - int(overtakes_itself)

    def count_rank(self, rating: float) -> int:
        """A rating's rank. Counting is quicker than sorting, until enough players have been looked up to repay a sort."""
        self._look_ups += 1
        if self._look_ups > _LOOK_UPS_FOR_A_SORT:
            return int(np.searchsorted(self._descending, -rating)) + 1
        return int(np.count_nonzero(self.rating > rating)) + 1

    def select(self, view: View) -> Array:
        """The rows that the view keeps, in its order."""
        if self._selected is None or self._selected[0] != view:
            rows = self._conservative_order if view.conservative else self.order
            if not view.provisional:
                rows = rows[(self.games >= self._provisional_games)[rows]]
            if view.active_days is not None:
                rows = rows[(self.played >= self._latest_s - view.active_days * DAY_S)[rows]]
            self._selected = view, rows
        return self._selected[1]

    @cached_property
    def _conservative_order(self) -> Array:
        return np.argsort(CONSERVATIVE_SIGMAS * np.nan_to_num(self.sigma) - self.rating, kind="stable")

    def standings(self, rows: Array) -> list[Standing]:
        ranks = np.searchsorted(self._descending, -self.rating[rows]) + 1
        columns = (self._slots[rows], self.rating[rows], self.sigma[rows], ranks, self.games[rows])
        return [
            Standing(name, rating, None if math.isnan(sigma) else sigma, rank, games, games < self._provisional_games)
            for slot, rating, sigma, rank, games in zip(*(column.tolist() for column in columns), strict=True)
            if (name := self._names[slot]) is not None
        ]
