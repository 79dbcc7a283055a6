"""The table of players' traits: their style, and how their rating follows each effect."""

import numpy as np

from stream_rating.model.state import NOBODY, TRAITS, Array
from stream_rating.pool.attempts import Attempts
from stream_rating.pool.players import Players
from stream_rating.pool.table import NOT_NEEDED, ArrayTable


class Traits(ArrayTable):
    def __init__(self, players: Players, attempts: Attempts) -> None:
        super().__init__(TRAITS, attempts)
        self._players = players
        self.resize(1)  # row 0 is for whoever has none
        self.segments[0] = NOT_NEEDED

    def erase(self, slot: int) -> None:
        if row := self._players.rows["traits"][slot]:
            self.clear(row)
            self._players.write(slot, traits=0)

    def relink(self, slots: Array) -> None:
        """For players who have gained or lost their row."""
        rows = np.flatnonzero(np.isin(self.rows["player"][: self.count], slots))
        self._players.write(slots, traits=0)
        self._players.rows["traits"][self.rows["player"][rows]] = rows

    def reindex(self) -> None:
        rows = np.flatnonzero(self.rows["player"][: self.count] != NOBODY)
        self._players.rows["traits"][self.rows["player"][rows]] = rows
