"""Leaderboards: a pool's players, sorted and ranked."""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from stream_rating.contract.ids_and_times import from_seconds
from stream_rating.model import parameters, pool_block
from stream_rating.model.state import DAY_S, SCALE, Array
from stream_rating.pool.intervals import intervals, rank_ranges
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry
from stream_rating.pool.terms import rows_of

CONSERVATIVE_SIGMAS = 2
_LOOK_UPS_FOR_A_SORT = 200
_CAREER = ("results", "placed_at", "peak", "last_played", "trend", "hidden")


class Standing(Struct):
    """A player as queries give them. docs/http.md describes the fields. A hidden player has no rank."""

    player: str
    rating: float
    sigma: float | None
    rank: int | None
    games: int
    provisional: bool
    name: str | None
    tags: dict[str, str]
    hidden: bool
    percentile: float | None
    wins: int
    draws: int
    losses: int
    peak: float
    last_played: datetime | None
    trend: float
    low: float | None
    high: float | None
    best_rank: int | None  # in a whole-pool block
    worst_rank: int | None


class View(NamedTuple):
    conservative: bool = False
    provisional: bool = True
    active_days: float | None = None  # before the pool's latest match
    tags: tuple[tuple[str, str], ...] = ()
    search: str = ""


class Snapshot:
    """A copy of some players' numbers, which can be read while the pool moves on.

    In a `context`, each rating has the player's offsets added, each sigma their variances, and `games` are those there.
    """

    def __init__(self, registry: Registry, pool: Pool, slots: Sequence[int], context: Mapping[str, str] = {}) -> None:
        self._names = registry.names
        self._profiles = registry.profiles
        self._provisional_games = pool.model.provisional_games
        self.slots = np.array(slots, np.intp)
        players = registry.state.players
        self.rating: Array = players["rating"][:, 0][self.slots]
        self.sigma: Array = players["sigma"][self.slots]
        self.games: Array = players["games"][self.slots]
        self.careers: dict[str, Array] = {name: players[name][self.slots] for name in _CAREER}
        self._is_placing = self.games < self.careers.pop("placed_at")
        self.is_ranked = ~self.careers["hidden"]
        self.enter_context(registry, pool, context)

    def enter_context(self, registry: Registry, pool: Pool, context: Mapping[str, str]) -> None:
        terms = rows_of(pool, context)
        for term in terms:
            self.games = np.minimum(self.games, _games_in(registry, self.slots, term))
            self.is_ranked &= self.games > 0
            points, variances = registry.offsets.in_points(
                self.slots, term, parameters.learnt(pool.record)["context_sigma"]
            )
            self.rating, self.sigma = self.rating + points, np.sqrt(self.sigma**2 + variances)
            self.careers["peak"] += points
        self.low, self.high = intervals(registry, pool, self.slots, terms, self.rating, self.sigma)

    def is_provisional(self, rows: Any) -> Array:
        return np.asarray(self._is_placing[rows] | (self.games[rows] < self._provisional_games))

    def standings_at(self, rows: Array, ranks: Array, board: "Board") -> list[Standing]:
        """These rows, given their ranks on the board. One who was forgotten meanwhile is left out."""
        total = board.ranked
        peaks = self.careers["peak"][rows]
        columns = {
            "rating": self.rating[rows],
            "games": self.games[rows],
            "provisional": self.is_provisional(rows),
            "hidden": self.careers["hidden"][rows],
            "trend": self.careers["trend"][rows],
            "peak": np.where(peaks > -math.inf, peaks, self.rating[rows]),  # until they have played
            **dict(zip(("wins", "draws", "losses"), self.careers["results"][rows].T, strict=True)),
        }
        for name in ("sigma", "low", "high"):
            columns[name] = blanked(getattr(self, name)[rows], np.isnan(self.sigma[rows]))
        by_rank = {"rank": ranks, "percentile": np.maximum(0, 100 * (total - ranks + 1) / max(total, 1))}
        by_rank |= board.rank_ranges(self.low[rows], self.high[rows])
        columns |= {name: blanked(column, ~self.is_ranked[rows]) for name, column in by_rank.items()}
        found = []
        own = zip(self.slots[rows].tolist(), self.careers["last_played"][rows].tolist(), strict=True)
        for (slot, played), *cells in zip(own, *(column.tolist() for column in columns.values()), strict=True):
            player = self._names[slot]
            if player is None:
                continue
            profile = self._profiles.of(slot)
            standing = Standing(
                player=player,
                name=profile.name,
                tags=dict(profile.tags),
                last_played=from_seconds(played or math.nan),
                **dict(zip(columns, cells, strict=True)),
            )
            found.append(standing)
        return found


class Board(Snapshot):
    """All of a pool's players but the hidden or, in a context, those who have played in it. Equal ratings share a rank."""

    def __init__(
        self, registry: Registry, pool: Pool, with_hidden: bool = False, context: Mapping[str, str] = {}
    ) -> None:
        members = np.array(pool.members, np.intp)
        shown = members if with_hidden else members[~registry.state.players["hidden"][members]]
        for term in rows_of(pool, context):
            shown = shown[_games_in(registry, shown, term) > 0]
        super().__init__(registry, pool, shown, context)  # type: ignore[arg-type]
        self.ranked = int(self.is_ranked.sum())
        self._has_rank_ranges = pool.model.has_pool_block and len(pool.slots) <= pool_block.MAX_PLAYERS
        self.seq, self.context, self._latest_s = pool.seq, context, float(pool.record["latest"])
        self._look_ups = 0
        self._selected: tuple[View, Array] | None = None

    @cached_property
    def order(self) -> Array:
        """Best first, and among equals whoever joined first."""
        return np.argsort(-self.rating, kind="stable")

    @cached_property
    def _descending(self) -> Array:
        return (-self.rating).take(self.order[~self.careers["hidden"][self.order]])

    def rank_ranges(self, low: Array, high: Array) -> dict[str, Array]:
        """The columns `best_rank` and `worst_rank`, for the players with these intervals. A sparse Φ leaves them blank."""
        if self._has_rank_ranges:
            best, worst = rank_ranges(low, high, self.low[self.is_ranked], self.high[self.is_ranked])
        else:
            best = worst = np.full(len(low), None)
        return {"best_rank": best, "worst_rank": worst}

    def sort(self) -> None:
        self._descending  # noqa: B018

    def sigmas_now(self, pool: Pool) -> Array:
        """Each sigma with the drift from the player's last match to the pool's, up to the ceiling that the rules have."""
        learnt, played = parameters.learnt(pool.record), self.careers["last_played"]
        days = np.where(played == 0, 0, np.fmax(self._latest_s - played, 0) / DAY_S)
        ceiling = np.maximum(self.sigma, max(SCALE, learnt["initial_sigma"]))
        return np.minimum(np.sqrt(self.sigma**2 + learnt["drift_per_day"] ** 2 * days), ceiling)  # type: ignore[no-any-return]

    def row_of(self, slot: int) -> int | None:
        row = int(np.searchsorted(self.slots, slot))
        return row if row < len(self.slots) and self.slots[row] == slot else None

    def place(self, players: Snapshot) -> list[Standing]:
        """Ranks these players, whose ratings may be newer than the board. It counts, until a sort would repay itself."""
        self._look_ups += len(players.slots)
        if self._look_ups > _LOOK_UPS_FOR_A_SORT or "_descending" in vars(self):
            ahead = np.searchsorted(self._descending, -players.rating)
        else:
            ahead = np.array([np.count_nonzero(self.rating > rating) for rating in players.rating], int)
        for at, (slot, rating) in enumerate(zip(players.slots.tolist(), players.rating.tolist(), strict=True)):
            ahead[at] -= (row := self.row_of(slot)) is not None and bool(
                self.rating[row] > rating
            )  # not behind themselves
        return players.standings_at(np.arange(len(ahead)), ahead + 1, self)

    def select(self, view: View) -> Array:
        """The rows that the view keeps, in its order."""
        if self._selected is None or self._selected[0] != view:
            rows, kept = self._conservative_order if view.conservative else self.order, np.ones(len(self.slots), bool)
            if not view.provisional:
                kept &= ~self.is_provisional(slice(None))
            if view.active_days is not None:
                played = self.careers["last_played"]
                kept &= (played != 0) & (played >= self._latest_s - view.active_days * DAY_S)
            for tag in view.tags:
                kept &= np.isin(
                    self.slots, np.fromiter(self._profiles.tagged.get(tag, set()).copy(), np.intp), kind="table"
                )
            if view.search:
                kept &= self._searchable.str.contains(view.search.casefold(), literal=True).to_numpy()
            self._selected = view, rows[kept[rows]]
        return self._selected[1]

    @cached_property
    def _conservative_order(self) -> Array:
        return np.argsort(CONSERVATIVE_SIGMAS * np.nan_to_num(self.sigma) - self.rating, kind="stable")

    @cached_property
    def _searchable(self) -> Any:
        import polars

        texts = (f"{self._names[slot] or ''}\0{self._profiles.of(slot).name or ''}" for slot in self.slots.tolist())
        return polars.Series([text.casefold() for text in texts], dtype=polars.String)

    def standings(self, rows: Array) -> list[Standing]:
        return self.standings_at(rows, np.searchsorted(self._descending, -self.rating[rows]) + 1, self)


def blanked(values: Array, is_blank: Array) -> Array:
    cells = values.astype(object)
    cells[is_blank] = None
    return cells


def _games_in(registry: Registry, slots: Array, term: int) -> Array:
    return np.asarray(registry.offsets.rows["games"][registry.offsets.rows_of(slots, term)])
