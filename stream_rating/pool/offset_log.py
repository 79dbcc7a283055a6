"""The offset log: what each recent match did to its players' offsets, so that a correction can undo that too."""

from stream_rating.model.columns import Declaration, reference
from stream_rating.model.compiled.jit import fixed_types, kernel
from stream_rating.model.state import NOBODY, Array, State
from stream_rating.pool.attempts import Attempts
from stream_rating.pool.seat_log import SEAT_COLUMNS, SeatLog

OFFSET_LOG = Declaration("offset-log", "pool", **SEAT_COLUMNS, term=reference("terms"))


class OffsetLog(SeatLog):
    def __init__(self, state: State, attempts: Attempts) -> None:
        super().__init__(OFFSET_LOG, state, attempts)

    def add(self, matches: Array, changes: Array, offset_changes: Array) -> None:
        self.make_room(len(offset_changes))
        self.extend_to(_add(self.rows, self.count, matches, changes, offset_changes))


@fixed_types
@kernel
def _add(rows: Array, count: int, matches: Array, changes: Array, offset_changes: Array) -> int:
    for match in matches:
        if not match.digest:
            continue
        for at in range(match.seats * match.contexts):
            player = changes[match.first + at // match.contexts].mover
            if player == NOBODY:
                continue
            change = offset_changes[match.first_offset + at]
            row = rows[count]
            row.pool = match.pool
            row.serial = match.serial
            row.seat = at
            row.match = match.number
            row.player = player
            row.term = change.term
            row.delta = change.delta
            row.kept = change.kept
            row.kept_by_match = change.kept_by_match
            count += 1
    return count
