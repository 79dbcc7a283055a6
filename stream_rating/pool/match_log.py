"""The match log: what each recent match did to each of its seats, which is what a correction needs to undo it."""

import math
from typing import Any

import numpy as np

from stream_rating.model.columns import Column, Declaration
from stream_rating.model.compiled.dual import prefetch
from stream_rating.model.compiled.jit import fixed_types, kernel, long_kernel, step
from stream_rating.model.state import NOBODY, Array, Record, State, grow
from stream_rating.pool import careers
from stream_rating.pool.attempts import Attempts
from stream_rating.pool.seat_log import SEAT_COLUMNS, SeatLog

MATCH_LOG = Declaration(
    "match-log",
    "pool",
    **SEAT_COLUMNS,
    seq=Column("i8"),
    time=Column("f8", math.nan),
    team=Column("i2"),
    result=Column("u1", careers.UNKNOWN, below=careers.UNKNOWN + 1),
    games=Column("i8"),  # the player's, after the match
    drift=Column("f4"),
    by_performance=Column("f4"),  # the part of `delta` that the result did not make
    paid=Column("f4"),  # logits of `delta` that were owed, or were advanced
    pull=Column("f4"),  # as in CHANGE
    idle_days=Column("f4"),
    sigma_before=Column("f4"),
    peak_before=Column("f8"),
    played_before=Column("f8"),
    undone=Column("?"),
    voided=Column("?"),  # so that a void which follows a refund leaves a trace, and the refund's `undo` waits for it
    cheated=Column("?"),  # a `refund` named this seat's player
)


class MatchLog(SeatLog):
    """A row for each seat. A match without an id is not logged."""

    def __init__(self, state: State, attempts: Attempts) -> None:
        super().__init__(MATCH_LOG, state, attempts)
        # Made when a correction needs them: each row's next of the same player, and each slot's last row. 0 is none.
        self._next = np.zeros(1, np.uint32)
        self._last = np.zeros(1, np.uint32)
        self._linked = 0  # how many rows those cover

    def add(self, matches: Array, seats: Array, changes: Array, can_be_undone: bool) -> None:
        """Adds these rated matches to their players' careers and, if they can be undone, to the log."""
        if can_be_undone and self.count + len(changes) > len(self.rows):
            self.make_room(len(changes))
        count = _add(self.rows, self.count, self._state.players, matches, seats, changes, can_be_undone)
        if count > self.count:
            self.extend_to(count)

    def resize(self, count: int) -> None:
        if count < self.count:
            self._unlink()
        super().resize(count)

    def write(self, rows: Any, **columns: Any) -> None:
        super().write(rows, **columns)
        if "player" in columns:
            self._unlink()
            self.attempts.reversals.append((self._unlink,))

    def _unlink(self) -> None:
        self._linked = 0

    def pass_over(self, at: int) -> None:
        """Makes a player's later rows hold the games, peak and last match that they would have without this row."""
        later = self._later_rows(at)
        if len(later):
            self.write(later)
            _pass_over(self.rows, at, later)

    def count_again(self, at: int) -> None:
        """Reverses `pass_over`. A later row's peak is then an estimate."""
        later = self._later_rows(at)
        back = self.rows[at]
        self.write(later, games=self.rows["games"][later] + 1)
        self.rows["peak_before"][later[self.rows["peak_before"][later] > back["peak_before"]]] += max(back["delta"], 0)
        self.rows["played_before"][later[self.rows["played_before"][later] == back["played_before"]]] = back["time"]

    def _later_rows(self, at: int) -> Array:
        grow(self._next, self.count)
        grow(self._last, len(self._state.players))
        if not self._linked:
            self._last[:] = 0
        _link(self.rows, self._next, self._last, self._linked, self.count)
        self._linked = self.count
        later = np.empty(self.count - at, np.intp)
        return later[: _follow(self._next, at, later)]


@fixed_types
@kernel
def _add(rows: Array, count: int, players: Array, matches: Array, seats: Array, changes: Array, logged: bool) -> int:
    for match in matches:
        best, best_result = careers.result_of(seats, match.first, match.seats)
        for at in range(match.seats):
            change = changes[match.first + at]
            result = careers.result_for(seats[match.first + at], best, best_result)
            prefetch(players, changes[min(match.first + at + 16, len(changes) - 1)].mover)
            player = players[max(change.mover, 0)]
            if match.digest and logged:
                _fill(rows[count], match, at, change, result, player)
                count += 1
            if change.mover != NOBODY:
                careers.note_game(player, match, change, result)
    return count


@step
def _fill(row: Record, match: Record, seat: int, change: Record, result: int, player: Record) -> None:
    row.pool = match.pool
    row.serial = match.serial
    row.seat = seat
    row.match = match.number
    row.seq = match.seq
    row.time = match.time
    row.team = change.team
    row.result = result
    row.player = change.mover
    if change.mover != NOBODY:
        row.games = change.games
        row.delta = change.delta
        row.drift = change.drift
        row.by_performance = change.by_performance
        row.paid = change.paid
        row.pull = change.pull
        row.kept = change.kept
        row.kept_by_match = change.kept_by_match
        row.idle_days = change.idle_days
        row.sigma_before = change.sigma_before
        row.peak_before = player.peak
        row.played_before = player.last_played


@long_kernel
def _link(rows: Array, following: Array, last: Array, start: int, end: int) -> None:
    for at in range(start, end):
        following[at] = 0
        if rows[at].player != NOBODY:
            if last[rows[at].player]:
                following[last[rows[at].player] - 1] = at
            last[rows[at].player] = at + 1


@kernel
def _pass_over(rows: Array, at: int, later: Array) -> None:
    gone = rows[at]
    for place in later:
        row = rows[place]
        row.games -= 1
        row.peak_before = max(gone.peak_before, row.peak_before - max(gone.delta, 0))
        if row.played_before == gone.time:
            row.played_before = gone.played_before


@kernel
def _follow(following: Array, start: int, found: Array) -> int:
    count = 0
    at = np.int64(following[start])
    while at:
        found[count] = at
        count += 1
        at = np.int64(following[at])
    return count
