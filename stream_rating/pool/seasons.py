"""A pool's seasons, and the final board of each of the latest."""

import math
from datetime import datetime
from typing import Any

import numpy as np
from msgspec import Struct

from stream_rating.contract.errors import Refused, quoted
from stream_rating.contract.ids_and_times import from_seconds
from stream_rating.model.columns import Column, Declaration, reference
from stream_rating.model.state import Array, State
from stream_rating.pool.attempts import Attempts
from stream_rating.pool.pool import Pool
from stream_rating.pool.table import Log, TextTable

MAX_LISTED = 1000  # of one pool's seasons

FINAL_PLACES = Declaration(
    "final-places",
    "pool",
    pool=reference("pools"),
    serial=Column("i8"),
    seat=Column("i4"),  # its place among the rows with that serial
    season=Column("i4"),  # the number of the season that it closed, where 0 is the time before the first
    player=reference("players"),
    term=reference("terms"),  # with one, the row is an offset: only `rating`, `sigma` and `games` are filled in
    rating=Column("f8"),
    sigma=Column("f8"),
    games=Column("i8"),
    placed_at=Column("i8"),
    results=Column(("u4", 3)),
    peak=Column("f8"),
    last_played=Column("f8"),
    trend=Column("f4"),
    points=Column("i4"),
    season_results=Column(("u4", 3)),
    season_peak=Column("f8"),
    peak_points=Column("i4"),
)


class Season(Struct, frozen=True):
    id: str | None
    time_s: float | None
    seq: int
    number: int
    # Of the board that it closed.
    closed_model: str  # as JSON
    closed_latest_s: float | None
    closed_context_sigma: float


class ListedSeason(Struct):
    id: str | None
    time: datetime | None
    seq: int


class Seasons(TextTable[tuple[Season, ...]]):
    def __init__(self, attempts: Attempts) -> None:
        super().__init__("seasons", tuple[Season, ...], "pools", attempts)

    def of(self, pool: Pool) -> tuple[Season, ...]:
        """Oldest first."""
        return self.get(pool.number) or ()

    def current_id(self, pool: Pool) -> str | None:
        return self.of(pool)[-1].id if self.of(pool) else None

    def begin(self, pool: Pool, season: Season) -> None:
        """The pool's row must have been marked as changed."""
        self.write(pool.number, (*self.of(pool), season)[-MAX_LISTED:])
        record = pool.record
        record["season"] = season.number
        record["season_start"] = -math.inf if season.time_s is None else season.time_s
        record["season_matches"] = record["matches"]
        record["boards_expired"] = max(record["boards_expired"], season.number - pool.model.seasons_kept)

    def named(self, pool: Pool, season_id: str) -> Season | None:
        return next((each for each in reversed(self.of(pool)) if each.id == season_id), None)

    def closing(self, pool: Pool, season: str | None = None, during: str | None = None) -> Season | None:
        """The season that closed the board which is asked for, or None for the live board. Raises `Refused`."""
        if season is not None and during is not None:
            raise Refused("invalid-field", "Give `season` or `during`, not both.")
        asked = during if season is None else season
        if asked is None:
            return None
        found = self.named(pool, asked)
        if found is None:
            raise unknown_season(pool, asked)
        if season is not None:
            return found
        return next((each for each in self.of(pool) if each.number > found.number), None)

    def listed(self, pool: Pool) -> list[ListedSeason]:
        return [ListedSeason(each.id, from_seconds(each.time_s or math.nan), each.seq) for each in self.of(pool)]


def unknown_season(pool: Pool, season_id: str) -> Refused:
    return Refused("unknown-season", f"Pool {quoted(pool.name)} has no season {quoted(season_id)}: check both.")


class FinalPlaces(Log):
    key = ("serial", "seat")

    def __init__(self, state: State, attempts: Attempts) -> None:
        super().__init__(FINAL_PLACES, attempts)
        self._pools = state.pools

    def add(self, pool: Pool, serial: int, columns: dict[str, Any]) -> None:
        """Adds players or offsets to the board that the pool's latest season has closed."""
        start = self.count
        count = len(columns["player"])
        self.extend_to(start + count)
        key = {"pool": pool.number, "serial": serial, "seat": np.arange(count), "season": pool.record["season"] - 1}
        for name, values in (columns | key).items():
            self.rows[name][start : start + count] = values

    def has_board(self, pool: Pool, closing: Season) -> bool:
        return bool(closing.number > pool.record["boards_expired"])

    def closed_by(self, pool: Pool, closing: Season) -> Array:
        """A copy of one board's rows."""
        rows = self.rows[: self.count]
        return rows.compress((rows["pool"] == pool.number) & (rows["season"] == closing.number - 1))

    def clear_pool(self, pool: Pool) -> None:
        """For a pool that is dropped, and whose seasons will count from 0 again."""
        self.write(np.flatnonzero(self.rows["pool"][: self.count] == pool.number), season=-1)

    def taken_by(self, slot: int) -> Array:
        places = np.flatnonzero(self.rows["player"][: self.count] == slot)
        return places.compress(self.in_use(places))

    def in_use(self, rows: Array | slice) -> Array:
        return np.asarray(self.rows["season"][rows] >= self._pools["boards_expired"][self.rows["pool"][rows]])
