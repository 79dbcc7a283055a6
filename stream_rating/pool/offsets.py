"""Players' offsets: their leads in each context value that they have played, over their shared rating."""

import math
from collections.abc import Iterator

import numpy as np

from stream_rating.model.compiled.dual import derivatives_of
from stream_rating.model.compiled.jit import fixed_types, kernel, long_kernel
from stream_rating.model.edits import AFRESH
from stream_rating.model.state import NOBODY, OFFSETS, SCALE, Array
from stream_rating.model.steps.contexts import find_offset, relevance
from stream_rating.pool.attempts import Attempts
from stream_rating.pool.players import Players
from stream_rating.pool.table import NOT_NEEDED, ArrayTable


class Offsets(ArrayTable):
    def __init__(self, players: Players, terms: Array, attempts: Attempts) -> None:
        super().__init__(OFFSETS, attempts)
        self._players = players
        self._terms = terms
        self.resize(1)  # row 0 is no offset, and ends each list
        self.segments[0] = NOT_NEEDED

    def prepare(self, matches: Array) -> int:
        """Makes room for a new offset for each seat and context value, and returns how many those are.

        Notes in each match where its OFFSET_CHANGE rows start.
        """
        count = _number_changes(matches)
        self.make_room(count)
        return count

    def of(self, slot: int) -> Iterator[int]:
        """The rows of one player."""
        row = self._players.rows["offsets"][slot]
        while row:
            yield int(row)
            row = self.rows["next"][row]

    def find(self, slot: int, term: int) -> int:
        return find_offset(self.rows, self._players.rows[slot], term)

    def rows_of(self, slots: Array, term: int) -> Array:
        """These players' rows for one context value, with 0 for whoever has none."""
        rows = np.zeros(len(slots), np.intp)
        _find_all(self.rows, self._players.rows, slots, term, rows)
        return rows

    def in_points(self, slots: Array, term: int, new_sigma: float) -> tuple[Array, Array]:
        """These players' offsets for one context value, and their variances."""
        rows = self.rows_of(slots, term)
        factor = relevance(self._terms, term)
        variances = self.rows["variance"][:, 0][rows] * SCALE**2
        variances[variances == 0] = new_sigma**2
        return self.rows["mean"][:, 0][rows] * SCALE * factor, variances * factor**2

    def points(self, row: int) -> float:
        return float(self.rows["mean"][row, 0]) * SCALE * relevance(self._terms, max(self.rows["term"][row], 0))

    def carry(self, slots: Array, share: float) -> None:
        """Keeps only this share of the players' offsets, for a season."""
        rows = [row for slot in slots.tolist() for row in self.of(slot)]
        means = self.rows["mean"][rows]
        means[:, 0] *= share
        derivatives_of(means)[:] *= share
        self.write(rows, mean=means, kept=self.rows["kept"][rows] + math.log(max(share, 1e-12)))

    def reset(self, slot: int) -> None:
        rows = list(self.of(slot))
        self.write(rows, mean=0, variance=0, kept=self.rows["kept"][rows] - AFRESH)

    def erase(self, slot: int) -> None:
        if rows := list(self.of(slot)):
            self.clear(rows)

    def join(self, slot: int, target: int) -> dict[int, float]:
        """Gives one player's offsets to another, weighing those that both have by their precision.

        Returns, for each such term, what to add to the `kept` that the first player's matches logged for it.
        """
        shifts = {}
        for row in list(self.of(slot)):
            term = int(self.rows["term"][row])
            if own := self.find(target, term):
                shifts[term] = self._blend(row, own)
                self.clear(row)
            else:
                self.write(row, player=target, next=self._players.rows["offsets"][target])
                self._players.write(target, offsets=row)
        self._players.write(slot, offsets=0)
        return shifts

    def _blend(self, row: int, into: int) -> float:
        ours = self.edit(into)
        theirs = self.rows[row]
        variances = [each["variance"][0] or 1e9 for each in (ours, theirs)]  # one that was reset says nothing
        share = min(max(variances[0] / sum(variances), 1e-12), 1 - 1e-12)
        mean = share * theirs["mean"][0] + (1 - share) * ours["mean"][0]
        ours["mean"] = 0
        ours["mean"][0] = mean
        ours["variance"] = 0
        if min(variances) < 1e9:
            ours["variance"][0] = share * variances[1]
        ours["games"] += theirs["games"]
        ours["played"] = np.fmax(ours["played"], theirs["played"])
        ours["kept"] += math.log(1 - share)
        return float(ours["kept"] - theirs["kept"] - math.log(share))

    def relink(self, slots: Array) -> None:
        """Makes the lists of players who have gained or lost rows anew."""
        self._players.write(slots, offsets=0)
        for row in np.flatnonzero(np.isin(self.rows["player"][: self.count], slots)).tolist():
            slot = self.rows["player"][row]
            self.write(row, next=self._players.rows["offsets"][slot])
            self._players.rows["offsets"][slot] = row

    def reindex(self) -> None:
        """Makes each player's list anew."""
        rows = np.flatnonzero(self.rows["player"][: self.count] != NOBODY)
        rows = rows[self.rows["player"][rows].argsort(kind="stable")]
        owners = self.rows["player"][rows]
        is_first = np.diff(owners, prepend=NOBODY) != 0
        self.rows["next"][rows] = np.where(np.roll(is_first, -1), 0, np.roll(rows, -1))
        self._players.rows["offsets"][owners[is_first]] = rows[is_first]


@fixed_types
@kernel
def _number_changes(matches: Array) -> int:
    count = 0
    for match in matches:
        match.first_offset = count
        count += match.seats * match.contexts
    return count


@long_kernel
def _find_all(offsets: Array, players: Array, slots: Array, term: int, rows: Array) -> None:
    for at in range(len(slots)):
        rows[at] = find_offset(offsets, players[slots[at]], term)
