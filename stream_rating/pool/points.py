"""What a match does to its players' standings, and the log by which a correction takes that back.

Points play Elo against the hidden ratings: docs/method.md has the formula. So that nobody can feed on a second account or
on bots, each player has a rival: the opponent from whom most of their recent points came, found by Boyer and Moore's
majority vote. Wins over that rival pay only up to a limit, and wins over anyone else make room again.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_rating.model import tape
from stream_rating.model.columns import Column, Declaration
from stream_rating.model.compiled.dual import prefetch
from stream_rating.model.compiled.jit import fixed_types, kernel, step
from stream_rating.model.state import NOBODY, SCALE, STAMP, Array, Record, State, record_type, zeroed
from stream_rating.pool import careers, standings
from stream_rating.pool.attempts import Attempts
from stream_rating.pool.pool import Pool
from stream_rating.pool.seat_log import SEAT_KEY, SeatLog
from stream_rating.pool.standings import UNPLACED, Standings

# A row for each seat of a match that counted in its season.
POINT_LOG = Declaration(
    "point-log",
    "pool",
    **SEAT_KEY,
    scored=Column("?"),  # whether the player was playing for points
    gained=Column("i2"),
    # What they had before the match.
    shield=Column("u1"),
    peak=Column("f8"),
    peak_points=Column("i4"),
)
# Out: a row for each seat.
POINT_CHANGE = record_type(("ranked placed", "?"), ("points gained", "i4"))


class _Opposition(NamedTuple):
    """What all of one team's members share."""

    beaten: float  # y: the share of the other teams that it has beaten, where a tie is a half
    weakest: int  # of its opponents, who is the likeliest to be throwing


class PointLog(SeatLog):
    def __init__(self, table: Standings, state: State, attempts: Attempts) -> None:
        super().__init__(POINT_LOG, state, attempts)
        self._standings = table

    def add(self, matches: Array, seats: Array, changes: Array) -> Array:
        """Applies rated matches to their players' standings, and returns a POINT_CHANGE for each seat."""
        table = self._standings
        table.make_room(len(seats))
        self.make_room(len(seats))
        self.attempts.reserve(len(seats) * table.words_to_keep)
        moves = zeroed(len(seats), POINT_CHANGE)
        standing_count, count = _score(
            self._state,
            table.number,
            table.rows,
            table.segments,
            table.count,
            self.rows,
            self.count,
            matches,
            seats,
            changes,
            moves,
        )
        table.extend_to(standing_count)
        self.extend_to(count)
        return moves

    def in_season(self, pool: Pool, serial: int) -> Array:
        """Where a match's rows are, by seat. There are none unless it counted in the current season."""
        places = self.with_serial(serial)
        return places.compress(self.rows["match"][places] > pool.record["season_matches"])

    def stands(self, logged: Record) -> bool:
        """Whether a seat's `gained` is part of its player's points."""
        own = self._standings.rows[self._standings.rows_of(logged["player"])]
        return bool(logged["scored"] and own["points"] != UNPLACED and logged["match"] > own["placed_after"])

    def take_back(self, pool: Pool, at: int, seat: Record, has_played_since: bool) -> None:
        """`seat` is the same seat's row of the match log. Peaks are estimates if the player has played since."""
        logged = self.rows[at]
        slots = np.array([logged["player"]])
        row = self._standings.to_change(slots)[0]
        own = self._standings.rows[row]
        careers.take_back_result(own, seat)
        for name, gain in (("peak", seat["delta"]), ("peak_points", logged["gained"])):
            if own[name] > logged[name]:
                own[name] = max(logged[name], own[name] - max(gain, 0)) if has_played_since else logged[name]
        if self.stands(logged):
            self._standings.set_points(pool, slots, int(own["points"]) - int(logged["gained"]))
            own["from_rival"] = max(own["from_rival"] - max(logged["gained"], 0), 0)
            if not has_played_since:
                own["shield"] = logged["shield"]


@fixed_types
@kernel
def _score(
    state: State,
    table: int,
    rows: Array,
    segments: Array,
    count: int,
    log: Array,
    logged: int,
    matches: Array,
    seats: Array,
    changes: Array,
    moves: Array,
) -> tuple[int, int]:
    """`table` to `count` are the standings'. Returns their new count, and the log's."""
    for match in matches:
        model = state.models[match.pool]
        if not (model.ranked or state.pools[match.pool].season):
            continue
        best, best_result = careers.result_of(seats, match.first, match.seats)
        for at in range(match.first, match.first + match.seats):
            if at == match.first or seats[at].team != seats[at - 1].team:
                opposition = _opposition(match, seats, changes, at)
            prefetch(rows, state.players[max(seats[min(at + 8, len(seats) - 1)].player, 0)].standing)
            change = changes[at]
            slot = seats[at].player
            entry = log[logged]
            if match.digest and not match.predates_season:
                _begin_entry(entry, match, at - match.first, change.mover)
                logged += 1
            if slot == NOBODY:
                continue
            player = state.players[slot]
            if not player.standing:
                player.standing = count
                rows[count].player = slot
                segments[count] = state.ends[STAMP]  # a row that is new needs no copy on the tape
                count += 1
            tape.keep(state.tape, state.ends, table, rows, segments, player.standing)
            own = rows[player.standing]
            move = moves[at]
            counts = change.mover != NOBODY and not match.predates_season
            scores = counts and own.points != UNPLACED and not seats[at].unscored
            if counts and match.digest:
                _note_before(entry, own, scores)
            if scores:
                move.gained = _pay(model, match, seats, changes, at, own, opposition)
                if match.digest:
                    entry.gained = move.gained
            elif model.ranked and own.points == UNPLACED and not change.provisional:
                first_points = standings.placement(change.after, change.sigma) + own.carried
                own.points = standings.within_range(model, first_points)
                own.placed_after = match.number
                move.placed = True
            if counts:
                own.results[careers.result_for(seats[at], best, best_result)] += 1
                own.peak = max(own.peak, change.after)
            if own.peak > -math.inf:  # a match that does not count may have placed them
                own.peak_points = max(own.peak_points, own.points)
            move.ranked = model.ranked
            move.points = own.points
    return count, logged


@step
def _begin_entry(entry: Record, match: Record, seat: int, player: int) -> None:
    entry.pool = match.pool
    entry.serial = match.serial
    entry.seat = seat
    entry.match = match.number
    entry.player = player


@step
def _note_before(entry: Record, own: Record, scores: bool) -> None:
    entry.scored = scores
    entry.shield = own.shield
    entry.peak = own.peak
    entry.peak_points = own.peak_points


@step
def _pay(
    model: Record, match: Record, seats: Array, changes: Array, at: int, own: Record, opposition: _Opposition
) -> int:
    """Changes one seat's points, shield and rival, and returns what it gained."""
    change = changes[at]
    p = min(max(change.expected, 1e-12), 1 - 1e-12)
    gap = min(max((own.points - change.before - change.drift) / SCALE, -50.0), 50.0)
    q = p / (p + (1 - p) * math.exp(-gap))
    worth = 2 * model.rank_step * match.weight * seats[at].weight
    gained = int(np.rint(worth * (opposition.beaten - q)))
    meets_rival = _is_opponent(match, seats, at, own.rival)
    is_alone_with_them = meets_rival and match.seats == 2 and change.has_one_opponent  # with nobody else to outrank
    if model.rival_limit and not is_alone_with_them:
        gained = _limit_by_rival(model, own, gained, opposition.weakest, meets_rival)
    before = int(own.points)
    tier = standings.tier_of(model, before)
    own.points = standings.within_range(model, before + gained)
    if own.shield:
        own.points = max(own.points, model.tier_starts[tier])
        own.shield -= 1
    if own.points >= model.tier_starts[tier + 1]:
        own.shield = model.shield
    return int(own.points - before)


@step
def _opposition(match: Record, seats: Array, changes: Array, at: int) -> _Opposition:
    beaten = 0.0
    weakest = NOBODY
    lowest = math.inf
    for place in range(match.first, match.first + match.seats):
        other = seats[place]
        if other.team == seats[at].team:
            continue
        if place == match.first or other.team != seats[place - 1].team:
            beaten += 0.5 * (other.rank >= seats[at].rank) + 0.5 * (other.rank > seats[at].rank)
        if other.player != NOBODY and changes[place].before < lowest:
            weakest = other.player
            lowest = changes[place].before
    if seats[at].forfeits:
        beaten = 0.0
    return _Opposition(beaten / seats[match.first + match.seats - 1].team, weakest)


@step
def _is_opponent(match: Record, seats: Array, at: int, player: int) -> bool:
    for other in seats[match.first : match.first + match.seats]:
        if other.player == player != NOBODY:
            return bool(other.team != seats[at].team)
    return False


@step
def _limit_by_rival(model: Record, own: Record, gain: int, weakest: int, meets_rival: bool) -> int:
    """All stand-ins count as one rival, NOBODY."""
    if meets_rival or weakest == own.rival:
        gain = min(gain, max(model.rival_limit - own.from_rival, 0))
        own.from_rival = max(own.from_rival + gain, 0)
    elif gain > own.from_rival:
        own.rival = weakest
        own.from_rival = gain - own.from_rival
    elif gain > 0:
        own.from_rival -= gain
    return gain
