"""Leaderboards: a pool's players, sorted and ranked."""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from stream_rating.contract.ids_and_times import from_seconds
from stream_rating.model import parameters
from stream_rating.model.state import DAY_S, SCALE, Array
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


class View(NamedTuple):
    conservative: bool = False
    provisional: bool = True
    active_days: float | None = None  # before the pool's latest match
    tags: tuple[tuple[str, str], ...] = ()
    search: str = ""


class Snapshot:
    """A copy of some players' numbers, which can be read while the pool moves on.

    In a `context`, each rating has the player's offsets added, and each sigma their variances.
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
        self.add_offsets(registry, pool, context)

    def add_offsets(self, registry: Registry, pool: Pool, context: Mapping[str, str]) -> None:
        for term in rows_of(pool, context):
            points, variances = registry.offsets.in_points(
                self.slots, term, parameters.learnt(pool.record)["context_sigma"]
            )
            self.rating, self.sigma = self.rating + points, np.sqrt(self.sigma**2 + variances)
            self.careers["peak"] += points

    def is_provisional(self, rows: Any) -> Array:
        return self.games[rows] < np.maximum(self.careers["placed_at"][rows], self._provisional_games)  # type: ignore[no-any-return]

    def standings_at(self, rows: Array, ranks: Array, total: int) -> list[Standing]:
        """These rows, given their ranks among so many players. One who was forgotten meanwhile is left out."""
        found = []
        columns = [
            self.slots[rows],
            self.rating[rows],
            self.sigma[rows],
            ranks,
            self.games[rows],
            self.is_provisional(rows),
        ]
        columns += [self.careers[name][rows] for name in ("hidden", "results", "last_played", "trend")]
        peaks = self.careers["peak"][rows]
        columns.append(np.where(peaks > -math.inf, peaks, self.rating[rows]))  # until they have played
        for slot, rating, sigma, rank, games, provisional, hidden, results, played, trend, peak in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            player = self._names[slot]
            if player is None:
                continue
            profile = self._profiles.of(slot)
            standing = Standing(
                player=player,
                rating=rating,
                sigma=None if math.isnan(sigma) else sigma,
                rank=None if hidden else rank,
                games=games,
                provisional=provisional,
                name=profile.name,
                tags=dict(profile.tags),
                hidden=hidden,
                percentile=None if hidden else max(0, 100 * (total - rank + 1) / max(total, 1)),
                wins=results[0],
                draws=results[1],
                losses=results[2],
                peak=peak,
                last_played=from_seconds(played or math.nan),
                trend=trend,
            )
            found.append(standing)
        return found


class Board(Snapshot):
    """All of a pool's players but the hidden. Equal ratings share a rank."""

    def __init__(
        self, registry: Registry, pool: Pool, with_hidden: bool = False, context: Mapping[str, str] = {}
    ) -> None:
        members = np.array(pool.members, np.intp)
        shown = members if with_hidden else members[~registry.state.players["hidden"][members]]
        super().__init__(registry, pool, shown, context)  # type: ignore[arg-type]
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
        return players.standings_at(np.arange(len(ahead)), ahead + 1, len(self.slots))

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
        return self.standings_at(rows, np.searchsorted(self._descending, -self.rating[rows]) + 1, len(self._descending))
