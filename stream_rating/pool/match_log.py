"""The match log: what each recent match did to each of its seats, which is what a void needs to undo it."""

from bisect import bisect_left

import numpy as np

from stream_rating.model.compiled.jit import fixed_types, kernel, long_kernel, step
from stream_rating.model.state import UNSAVED, Array, State, grow, record_type

_LONG_IDLE_DAYS = 5 * 365
LOGGED_SEAT = record_type(
    ("serial", "i8"),  # of the match's id in the id window
    ("match", "i8"),  # its number among the pool's matches
    ("delta kept", "f8"),  # the player's delta, and their `kept` after the match
    ("idle_days drift sigma_before", "f4"),  # zero, unless the player was idle so long that the date may be wrong
    ("player", "i4"),  # the slot, or NOBODY if the match moved no player in this seat
    ("pool seat segment", "i4"),
)


class MatchLog:
    """The seats of all of a shard's pools, in the order of rating. A match without an id is not logged."""

    def __init__(self, state: State) -> None:
        self._state = state
        self.rows = np.zeros(1, LOGGED_SEAT)
        self.count = 0

    def append(self, matches: Array, changes: Array) -> None:
        if self.count + len(changes) > len(self.rows):
            self.count = _drop_expired(self.rows[: self.count], self._state.pools, self._state.models)
            grow(self.rows, self.count + self.count // 4 + len(changes))
        self.count = _append(self.rows, self.count, matches, changes)

    def seats_of(self, serial: int) -> Array:
        """A copy of one match's rows. It is empty if the match is out of its pool's `void_reach`."""
        serials = self.rows["serial"][: self.count]  # np.searchsorted would copy this column
        seats = self.rows[bisect_left(serials, serial) : bisect_left(serials, serial + 1)]
        return seats[self.in_reach(seats)]

    def in_reach(self, rows: Array) -> Array:
        pools, models = self._state.pools, self._state.models
        return is_in_reach(rows["match"], pools["matches"][rows["pool"]], models["void_reach"][rows["pool"]])


@step
def is_in_reach(number: Array, matches: Array, void_reach: Array) -> Array:
    """True if the match with this number is recent enough for its pool to void."""
    return number > matches - void_reach


@fixed_types
@kernel
def _append(rows: Array, count: int, matches: Array, changes: Array) -> int:
    for match in matches:
        for seat in range(match.seats if match.digest else 0):
            row, change = rows[count], changes[match.first + seat]
            row.serial, row.match, row.pool, row.seat, row.segment = (
                match.serial,
                match.number,
                match.pool,
                seat,
                UNSAVED,
            )
            row.player, row.delta, row.kept = change.mover, change.delta, change.kept
            row.idle_days = row.drift = row.sigma_before = 0
            if change.idle_days > _LONG_IDLE_DAYS:
                row.idle_days, row.drift, row.sigma_before = change.idle_days, change.drift, change.sigma_before
            count += 1
    return count


@long_kernel
def _drop_expired(rows: Array, pools: Array, models: Array) -> int:
    kept = 0
    for row in rows:
        if is_in_reach(row.match, pools[row.pool].matches, models[row.pool].void_reach):
            rows[kept], kept = row, kept + 1
    return kept
