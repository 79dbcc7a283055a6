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

STANDINGS = Declaration(
    "standings",
    "player",
    player=reference("players"),
    points=Column("i4", UNPLACED),
    placed_after=Column("i8"),  # the pool's count of matches when they were placed. Earlier ones gave no points.
    shield=Column("u1"),  # games for which they cannot drop out of their tier
    rival=reference("players"),  # see points.py
    from_rival=Column("i4"),
    # Since the pool's latest season began.
    results=Column(("u4", 3)),
    peak=Column("f8", -math.inf),
    peak_points=Column("i4", UNPLACED),
)


@step
def placement(model: Record, rating: float, sigma: float) -> int:
    """A player's first points: on the careful side of their rating, so that their next games tend to lift them."""
    caution = 0.0 if math.isnan(sigma) else min(_CAUTION * sigma, _MOST_CAUTION)
    return within_range(model, math.floor(min(max(rating - caution + _ROUNDING, -MOST_POINTS), MOST_POINTS)))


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

    def place(self, pool: Pool, slots: Array, points: Any) -> None:
        """Starts these players afresh at so many points, or at UNPLACED."""
        rows = self.to_change(slots)
        self.write(rows, points=points, placed_after=pool.record["matches"], shield=0, rival=NOBODY, from_rival=0)

    def settle(self, pool: Pool, slots: Array) -> None:
        """Sees to it that, of these players, exactly those have points whose pool has ranks and who are not provisional."""
        players = self._players.rows
        model = pool.compiled
        points = self.points_of(slots)
        needed = np.maximum(model["provisional_games"], players["placed_at"][slots])
        is_due = (players["games"][slots] >= needed) & model["ranked"]
        if len(leaving := slots[~is_due & (points != UNPLACED)]):
            self.place(pool, leaving, UNPLACED)
        if len(joining := slots[is_due & (points == UNPLACED)]):
            beliefs = zip(players["rating"][joining, 0].tolist(), players["sigma"][joining].tolist(), strict=True)
            self.place(pool, joining, [placement(model, rating, sigma) for rating, sigma in beliefs])
        if len(sunk := slots[is_due & (points != UNPLACED) & (points < model["tier_starts"][0])]):
            self.set_points(pool, sunk, model["tier_starts"][0])

    def begin_season(self, pool: Pool, slots: Array, carry: float) -> None:
        rows = self.to_change(slots)
        self.write(rows, results=0, peak=-math.inf, peak_points=UNPLACED, shield=0, rival=NOBODY, from_rival=0)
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
        if ours["points"] != UNPLACED or theirs["points"] == UNPLACED:
            return False
        for name in ("points", "placed_after", "shield"):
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
