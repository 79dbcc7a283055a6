"""What the match log, the offset log and the point log share: rows for the seats of recent matches, in the order of rating."""

import numpy as np

from stream_rating.model.columns import Column, Declaration, reference
from stream_rating.model.state import Array, State
from stream_rating.pool.attempts import Attempts
from stream_rating.pool.table import Log

SEAT_KEY = {
    "pool": reference("pools"),
    "serial": Column("i8"),  # of the match's id in the id window
    "seat": Column("i2"),  # its place among the match's rows
    "match": Column("i8"),  # its number among the pool's matches
    "player": reference("players"),  # NOBODY if the match moved no player in this seat
}
SEAT_COLUMNS = SEAT_KEY | {
    "delta": Column("f8"),
    "kept": Column("f8"),  # the player's, after the match
    "kept_by_match": Column("f4"),  # what the match added to that
}


class SeatLog(Log):
    key = ("serial", "seat")

    def __init__(self, declaration: Declaration, state: State, attempts: Attempts) -> None:
        super().__init__(declaration, attempts)
        self._state = state

    def seats_taken_by(self, slot: int) -> Array:
        """Where one player's rows are, oldest first."""
        places = np.flatnonzero(self.rows["player"][: self.count] == slot)
        return places.compress(self.in_use(places))

    def in_use(self, rows: Array | slice) -> Array:
        pools = self.rows["pool"][rows]
        expired = self._state.pools["matches"][pools] - self._state.models["void_reach"][pools]
        return np.asarray(self.rows["match"][rows] > np.maximum(expired, self._state.pools["matches_expired"][pools]))
