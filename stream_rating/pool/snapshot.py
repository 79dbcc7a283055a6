"""A copy of some players' numbers, as they are now or as a season left them. It can be read while the pool moves on."""

import math
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import numpy as np
from msgspec import Struct

from stream_rating.contract.ids_and_times import from_seconds
from stream_rating.contract.ranks import tiers_of
from stream_rating.contract.settings import Model, as_model
from stream_rating.model import parameters
from stream_rating.model.state import NOBODY, PLAYERS, Array
from stream_rating.pool.intervals import REACH, intervals
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry
from stream_rating.pool.seasons import Season
from stream_rating.pool.standings import UNPLACED
from stream_rating.pool.terms import rows_of

Numbers = dict[str, Array]  # by name, a value for each player
_AT_ONCE = 2048  # rows, which stay in the processor's cache while their columns are taken apart
_OF_PLAYERS = ("sigma", "games", "placed_at", "results", "peak", "last_played", "trend")
_OF_STANDINGS = {"points": "points", "peak_points": "peak_points", "season_results": "results", "season_peak": "peak"}


class SeasonRecord(Struct):
    games: int
    wins: int
    draws: int
    losses: int
    peak: float | None
    peak_points: int | None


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
    points: int | None
    tier: str | None
    division: int | None
    season: SeasonRecord


def numbers_of(registry: Registry, pool: Pool, slots: Array, season: int | None = None) -> Numbers:
    """All that a board shows of these players. `season` is the number of the one that their standings are of."""
    numbers = {"player": slots, "rating": np.empty(len(slots))}
    names = (*_OF_PLAYERS, "hidden", "owed", "standing")
    numbers |= {name: np.empty(len(slots), PLAYERS.dtype[name]) for name in names}
    for start in range(0, len(slots), _AT_ONCE):
        part = slice(start, start + _AT_ONCE)
        players = registry.players.copies(slots[part])
        numbers["rating"][part] = players["rating"][:, 0]
        for name in names:
            numbers[name][part] = players[name]
    rows = numbers.pop("standing")
    numbers |= {name: registry.standings.rows[column][rows] for name, column in _OF_STANDINGS.items()}
    if not (pool.record["season"] if season is None else season):  # until the first, a career is the season's record
        numbers |= {"season_results": numbers["results"], "season_peak": numbers["peak"]}
    return numbers


def offsets_of(registry: Registry, pool: Pool, slots: Array, term: int) -> Numbers:
    """These players' offsets for one context value, in points. `games` are those that they have played in it."""
    points, variances = registry.offsets.in_points(slots, term, parameters.learnt(pool.record)["context_sigma"])
    games = registry.offsets.rows["games"][registry.offsets.rows_of(slots, term)]
    return {"player": slots, "rating": points, "sigma": np.sqrt(variances), "games": games}


class Snapshot:
    """In a `context`, each rating has the player's offsets added, each sigma their variances, and `games` are those there.

    Names, tags and who is hidden are always today's.
    """

    def __init__(self, registry: Registry, model: Model, numbers: Numbers, offsets: list[Numbers]) -> None:
        self.names = registry.names
        self.profiles = registry.profiles
        self.tiers = tiers_of(model.ranks) if model.ranks else None
        self.numbers = numbers
        self.slots = numbers["player"]
        self.rating = numbers["rating"]
        self.sigma = numbers["sigma"]
        self.games = numbers["games"]
        self.points = numbers["points"]
        self.hidden: Array = numbers["hidden"]
        self.has_played = np.ones(len(self.slots), bool)  # in the context
        self._offset = np.zeros(len(self.slots))
        for own in offsets:
            self._offset += own["rating"]
            self.sigma = np.hypot(self.sigma, own["sigma"])
            self.games = np.minimum(self.games, own["games"])
            self.has_played &= self.games > 0
        self.rating = self.rating + self._offset
        self.low = self.rating - REACH * self.sigma
        self.high = self.rating + REACH * self.sigma
        self.provisional: Array = (numbers["games"] < numbers["placed_at"]) | (self.games < model.provisional_games)
        # Points are the same in every context, so there a rank is by rating.
        self.is_by_points = bool(self.tiers and not offsets)
        self.score = self.points if self.is_by_points else self.rating
        self.is_ranked = self.has_played & ~self.hidden
        if self.is_by_points:
            self.is_ranked &= self.points != UNPLACED

    def standings_at(self, rows: Array, by_rank: Mapping[str, Array]) -> list[Standing]:
        """These rows, given the columns that depend on the whole board. One who was forgotten meanwhile is left out."""
        numbers = {name: column[rows] for name, column in self.numbers.items()}
        offset = self._offset[rows]
        columns = {
            "rating": self.rating[rows],
            "games": self.games[rows],
            "provisional": self.provisional[rows],
            "hidden": self.hidden[rows],
            "trend": numbers["trend"],
            "peak": np.where(numbers["peak"] > -math.inf, numbers["peak"] + offset, self.rating[rows]),
            "points": blanked(numbers["points"], numbers["points"] == UNPLACED),
            **dict(zip(("wins", "draws", "losses"), numbers["results"].T, strict=True)),
        }
        for name in ("sigma", "low", "high"):
            columns[name] = blanked(getattr(self, name)[rows], np.isnan(self.sigma[rows]))
        columns |= {name: blanked(column, ~self.is_ranked[rows]) for name, column in by_rank.items()}
        others = zip(numbers["player"].tolist(), numbers["last_played"].tolist(), _seasons(numbers), strict=True)
        found = []
        for (slot, played, season), *cells in zip(others, *(own.tolist() for own in columns.values()), strict=True):
            player = self.names[slot]
            if player is None:
                continue
            profile = self.profiles.of(slot)
            fields = dict(zip(columns, cells, strict=True))
            tier, division = self.tiers.label_of(fields["points"]) if self.tiers else (None, None)
            standing = Standing(
                player=player,
                name=profile.name,
                tags=dict(profile.tags),
                last_played=from_seconds(played or math.nan),
                tier=tier,
                division=division,
                season=season,
                **fields,
            )
            found.append(standing)
        return found


def _seasons(numbers: Numbers) -> list[SeasonRecord]:
    peaks = blanked(numbers["season_peak"], numbers["season_peak"] == -math.inf)
    peak_points = blanked(numbers["peak_points"], numbers["peak_points"] == UNPLACED)
    return [
        SeasonRecord(games=wins + draws + losses, wins=wins, draws=draws, losses=losses, peak=peak, peak_points=points)
        for (wins, draws, losses), peak, points in zip(
            numbers["season_results"].tolist(), peaks.tolist(), peak_points.tolist(), strict=True
        )
    ]


def as_they_are(registry: Registry, pool: Pool, numbers: Numbers, context: Mapping[str, str]) -> Snapshot:
    slots = numbers["player"]
    terms = rows_of(pool, context)
    snapshot = Snapshot(registry, pool.model, numbers, [offsets_of(registry, pool, slots, term) for term in terms])
    snapshot.low, snapshot.high = intervals(
        registry, pool, slots, terms, snapshot.rating, snapshot.sigma, numbers["owed"]
    )
    return snapshot


def as_they_ended(registry: Registry, pool: Pool, closing: Season, context: Mapping[str, str]) -> Snapshot:
    """Everyone on the board that this season closed, but for the forgotten."""
    rows = registry.final_places.closed_by(pool, closing)
    rows = rows[registry.state.players["pool"][rows["player"]] == pool.number]
    places = _one_each(rows[rows["term"] == NOBODY], "season_results")
    offsets = []
    for term in rows_of(pool, context):
        found = _one_each(rows[rows["term"] == term], "games")
        own = np.zeros(len(places), rows.dtype)
        own["sigma"] = closing.closed_context_sigma
        own[np.searchsorted(places["player"], found["player"])] = found
        offsets.append({name: own[name] for name in ("rating", "sigma", "games")})
    numbers = {name: places[name].copy() for name in ("player", "rating", *_OF_PLAYERS, *_OF_STANDINGS)}
    numbers["hidden"] = registry.state.players["hidden"][numbers["player"]]
    return Snapshot(registry, as_model(closing.closed_model), numbers, offsets)


def _one_each(rows: Array, games: str) -> Array:
    """In the order of their players. Of two accounts that have since been merged, the one that played more stays."""
    played = rows[games].reshape(len(rows), -1 if len(rows) else 1).sum(axis=1).astype(np.int64)
    rows = rows[np.lexsort((-played, rows["player"]))]
    return rows.compress(np.diff(rows["player"], prepend=NOBODY) != 0)


def blanked(values: Array, is_blank: Any) -> Array:
    cells = values.astype(object)
    cells[is_blank] = None
    return cells
