"""Players' standings: their points, and their record in the current season.

Only the players of a pool that has ranks or has had a season have a row, so other pools pay nothing for it.
"""

import math
from typing import Any

import numpy as np

from stream_rating.model.columns import Column, Declaration, reference
from stream_rating.model.compiled.jit import step
from stream_rating.model.state import NOBODY, Array, Record
from stream_rating.pool.attempts import Attempts
from stream_rating.pool.players import Players
from stream_rating.pool.pool import Pool
from stream_rating.pool.table import NOT_NEEDED, ArrayTable

UNPLACED = -(2**31)  # in place of points
MOST_POINTS = 10**9
_CAUTION = 0.5  # sigmas below their rating at which a player is placed
_ROUNDING = 1e-6  # so that a rating which corrections have brought back to a whole number gives that number
_MOST_CAUTION = 100.0  # points
_AFRESH = {"shield": 0, "rival": NOBODY, "from_rival": 0, "leap_loss": 0}

STANDINGS = Declaration(
    "standings",
    "player",
    player=reference("players"),
    points=Column("i4", UNPLACED),
    placed_after=Column("i8"),  # the pool's count of matches when they were placed. Earlier ones gave no points.
    shield=Column("u1"),  # games for which they cannot drop out of their tier
    rival=reference("players"),  # see points.py
    from_rival=Column("i4"),
    seeds=Column("u4"),  # how often a seed has replaced their points
    carried=Column("i4"),  # penalties and the like, which are added if they are placed again within the season
    leap_loss=Column("i4"),  # to decay, when the pool's clock leapt from the day `leap_day`
    leap_day=Column("f8", math.nan),
    # Since the pool's latest season began.
    results=Column(("u4", 3)),
    peak=Column("f8", -math.inf),
    peak_points=Column("i4", UNPLACED),
)


@step
def placement(rating: float, sigma: float) -> int:
    """A player's first points: on the careful side of their rating, so that their next games tend to lift them."""
    caution = 0.0 if math.isnan(sigma) else min(_CAUTION * sigma, _MOST_CAUTION)
    return math.floor(min(max(rating - caution + _ROUNDING, -MOST_POINTS), MOST_POINTS))


@step
def within_range(model: Record, points: int) -> int:
    return int(min(max(points, model["tier_starts"][0]), MOST_POINTS))


@step
def tier_of(model: Record, points: int) -> int:
    tier = 0
    while model["tier_starts"][tier + 1] <= points:
        tier += 1
    return tier


class Standings(ArrayTable):
    def __init__(self, players: Players, attempts: Attempts) -> None:
        super().__init__(STANDINGS, attempts)
        self._players = players
        self.resize(1)  # row 0 is for whoever has none
        self.segments[0] = NOT_NEEDED

    def rows_of(self, slots: Any) -> Array:
        return np.asarray(self._players.rows["standing"][slots])

    def points_of(self, slots: Any) -> Array:
        return np.asarray(self.rows["points"][self.rows_of(slots)])

    def to_change(self, slots: Array) -> Array:
        """These players' rows, marked as changed. Whoever has none gets one."""
        lacking = slots[self.rows_of(slots) == 0]
        if len(lacking):
            new = np.arange(self.count, self.count + len(lacking))
            self.extend_to(self.count + len(lacking))
            self.write(new, player=lacking)
            self._players.write(lacking, standing=new)
        self.write(self.rows_of(slots))
        return self.rows_of(slots)

    def set_points(self, pool: Pool, slots: Array, points: Any) -> None:
        """For players who are placed. Whoever drops out of their tier loses their shield."""
        starts = pool.compiled["tier_starts"]
        rows = self.to_change(slots)
        points = np.clip(points, starts[0], MOST_POINTS)
        has_dropped = starts.searchsorted(points, "right") < starts.searchsorted(self.rows["points"][rows], "right")
        self.rows["shield"][rows[has_dropped]] = 0
        self.rows["points"][rows] = points

    def adjust(self, pool: Pool, slots: Array, points: int) -> None:
        before = self.points_of(slots)
        self.set_points(pool, slots, before + points)
        self.rows["carried"][self.rows_of(slots)] += self.points_of(slots) - before

    def decay(self, pool: Pool, slots: Array, losses: Array) -> None:
        day = pool.record["decay_leapt_from"]
        before = self.points_of(slots)
        self.set_points(pool, slots, before - losses)
        lost = self.lost_in_leap(slots, day) + before - self.points_of(slots)
        self.write(self.rows_of(slots), leap_loss=lost, leap_day=day)

    def lost_in_leap(self, slots: Array, day: float) -> Array:
        rows = self.rows_of(slots)
        return np.where(self.rows["leap_day"][rows] == day, self.rows["leap_loss"][rows], 0)

    def place(self, pool: Pool, slots: Array, points: Any) -> None:
        """Starts these players afresh at so many points, or at UNPLACED."""
        self.write(self.to_change(slots), points=points, placed_after=pool.record["matches"], **_AFRESH)

    def seed(self, pool: Pool, slots: Array, points: int) -> None:
        self.place(pool, slots, points)
        rows = self.rows_of(slots)
        self.write(rows, carried=0, seeds=self.rows["seeds"][rows] + 1)

    def settle(self, pool: Pool, slots: Array) -> None:
        """Sees to it that, of these players, exactly those have points whose pool has ranks and who are not provisional."""
        players = self._players.rows
        model = pool.compiled
        points = self.points_of(slots)
        needed = np.maximum(model["provisional_games"], players["placed_at"][slots])
        is_due = (players["games"][slots] >= needed) & model["ranked"]
        if len(leaving := slots[~is_due & (points != UNPLACED)]):
            if not model["ranked"]:  # so that turning ranks off by mistake loses nobody's points
                self.write(self.rows_of(leaving), carried=self.points_of(leaving) - self._placements(leaving))
            self.place(pool, leaving, UNPLACED)
        if len(joining := slots[is_due & (points == UNPLACED)]):
            first_points = self._placements(joining) + self.rows["carried"][self.rows_of(joining)]
            self.place(pool, joining, np.clip(first_points, model["tier_starts"][0], MOST_POINTS))
        if len(sunk := slots[is_due & (points != UNPLACED) & (points < model["tier_starts"][0])]):
            self.set_points(pool, sunk, model["tier_starts"][0])
        self._settle_peaks(self.rows_of(slots))

    def _placements(self, slots: Array) -> Array:
        players = self._players.rows
        return np.array(list(map(placement, players["rating"][slots, 0].tolist(), players["sigma"][slots].tolist())))

    def _settle_peaks(self, rows: Array) -> None:
        """A season without games has no peak, and any other peak is at least the player's points."""
        own = self.rows[rows]
        has_played = own["results"].any(axis=1)
        if len(blank := rows[~has_played & (own["peak"] > -math.inf)]):
            self.write(blank, peak=-math.inf, peak_points=UNPLACED)
        if len(risen := rows[has_played & (own["points"] > own["peak_points"])]):
            self.write(risen, peak_points=self.rows["points"][risen])

    def begin_season(self, pool: Pool, slots: Array, carry: float) -> None:
        self.write(self.to_change(slots), results=0, peak=-math.inf, peak_points=UNPLACED, carried=0, **_AFRESH)
        placed = slots[self.points_of(slots) != UNPLACED]
        initial = pool.model.initial
        self.set_points(pool, placed, np.rint(initial + carry * (self.points_of(placed) - initial)))

    def join(self, slot: int, target: int) -> bool:
        """Adds one account's season to another's. Returns whether the target, being unplaced, has taken its points too."""
        theirs = self.rows[self.rows_of(slot)].copy()
        if theirs["player"] == NOBODY:
            return False
        row = self.to_change(np.array([target]))[0]
        ours = self.rows[row]
        ours["results"] += theirs["results"]
        for name in ("peak", "peak_points"):
            ours[name] = max(ours[name], theirs[name])
        if ours["points"] == theirs["points"] == UNPLACED:
            ours["carried"] += theirs["carried"]
        if ours["points"] != UNPLACED or theirs["points"] == UNPLACED:
            return False
        for name in ("points", "placed_after", "shield", "carried", "leap_loss", "leap_day"):
            ours[name] = theirs[name]
        return True

    def count_by_tier(self, pool: Pool) -> dict[str, int] | None:
        """Hidden players are not counted, as on a board."""
        if pool.tiers is None:
            return None
        members = np.array(pool.members, np.intp)
        points = self.points_of(members[~self._players.rows["hidden"][members]])
        counts = np.bincount(np.searchsorted(pool.tiers.starts, points, "right"), minlength=len(pool.tiers.starts) + 1)
        return dict(zip(pool.tiers.names, counts[1:].tolist(), strict=True))

    def erase(self, slot: int) -> None:
        if row := self._players.rows["standing"][slot]:
            self.clear(row)
            self._players.write(slot, standing=0)

    def relink(self, slots: Array) -> None:
        """For players who have gained or lost their row."""
        rows = np.flatnonzero(np.isin(self.rows["player"][: self.count], slots))
        self._players.write(slots, standing=0)
        self._players.rows["standing"][self.rows["player"][rows]] = rows

    def reindex(self) -> None:
        rows = np.flatnonzero(self.rows["player"][: self.count] != NOBODY)
        self._players.rows["standing"][self.rows["player"][rows]] = rows
