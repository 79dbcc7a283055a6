"""Moves players who are not in a match, and writes their lines of the ledger."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec.structs import astuple, replace

from stream_rating.contract.outcomes import Change, RankedChange, StandingChange
from stream_rating.contract.ranks import Tiers
from stream_rating.model.state import Array
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry
from stream_rating.pool.standings import UNPLACED


def lines(registry: Registry, pool: Pool, slots: Array, before: Array, by_result: bool = False) -> list[Change]:
    """A line for each of these players. The move from `before` is their `delta` if a result made it, or else their `drift`."""
    players = registry.state.players
    settled = np.maximum(pool.model.provisional_games, players["placed_at"][slots])
    columns = (slots, before, players["rating"][slots, 0], players["sigma"][slots], players["games"][slots], settled)
    return [
        Change(
            player=registry.names[slot] or "",
            team=None,
            before=old,
            drift=0.0 if by_result else new - old,
            delta=new - old if by_result else 0.0,
            after=new,
            sigma=None if math.isnan(sigma) else sigma,
            games=games,
            provisional=games < needed,
            hidden=bool(players["hidden"][slot]),
        )
        for slot, old, new, sigma, games, needed in zip(*(column.tolist() for column in columns), strict=True)
    ]


def add_offsets(registry: Registry, pool: Pool, changes: Sequence[Change]) -> None:
    """Gives lines their players' offsets, for the context values whose offsets the open attempt has changed."""
    rows, _ = registry.offsets.before_this_attempt(registry.offsets.count)
    by_slot = {pool.slots[line.player]: line for line in changes}
    for row in rows.tolist():
        line = by_slot.get(registry.offsets.rows["player"][row])
        term = registry.terms.keys.get(registry.offsets.rows["term"][row])
        if line and term:
            line.offsets = {**(line.offsets or {}), term.name: registry.offsets.points(row)}


def standing_change(tiers: Tiers, points: int, gained: int, placed: bool) -> StandingChange | None:
    if points == UNPLACED:
        return None
    tier, division, start, end = tiers.levels[bisect_right(tiers.level_ends, points)]
    if start <= points - gained < end:
        return StandingChange(points, gained, tier, division, None, placed)
    return StandingChange(points, gained, tier, division, "up" if gained > 0 else "down", placed)


def with_standings(registry: Registry, pool: Pool, changes: Sequence[Change], rows_before: int) -> list[Change]:
    """Ends a control event: places or unplaces the players of its lines, and adds what it has done to their points.

    `rows_before` is how many standings there were when its attempt began.
    """
    table = registry.standings
    slots = np.array([pool.slots[line.player] for line in changes], np.intp)
    table.settle(pool, slots)
    if pool.tiers is None:
        return list(changes)
    rows, before = table.before_this_attempt(rows_before)
    earlier = dict(zip(rows.tolist(), before["points"].tolist(), strict=True))
    ranked: list[Change] = []
    for line, row, points in zip(changes, table.rows_of(slots).tolist(), table.points_of(slots).tolist(), strict=True):
        old = earlier.get(row, points)
        ranked.append(RankedChange(*astuple(line)))
        ranked[-1].standing = standing_change(
            pool.tiers, points, 0 if old == UNPLACED else points - old, old == UNPLACED
        )
    return ranked


def summed(earlier: Iterable[Change], later: Iterable[Change]) -> list[Change]:
    """One line for each player, in the order of `later`, with what happened `earlier` counted as drift."""
    first: dict[str, Change] = {}
    for line in earlier:
        first[line.player] = _after(first.get(line.player), line)
    lines = [_after(first.pop(line.player, None), line) for line in later] + list(first.values())
    return [replace(line, drift=line.after - line.before - line.delta) for line in lines]


def _after(earlier: Change | None, line: Change) -> Change:
    """The later of one player's two lines, made to start where the earlier does."""
    if earlier is None:
        return line
    line = replace(line, before=earlier.before)
    if line.standing and earlier.standing:
        gained = earlier.standing.gained + line.standing.gained
        line.standing = replace(line.standing, gained=gained, moved=line.standing.moved or earlier.standing.moved)
    return line


def shift(registry: Registry, pool: Pool, slots: Array, points: Array, floor: float | None) -> list[Change]:
    """Adds points to these players, takes none of them through the floor, and returns their lines."""
    players = registry.state.players
    for slot in slots[players["width"][slots] == 0].tolist():  # yet to play, so a match would start them afresh
        registry.players.place(pool, slot, players["rating"][slot, 0], players["sigma"][slot])
    before = players["rating"][slots, 0]
    after = before + points
    if floor is not None:
        after = np.maximum(after, np.minimum(before, floor))
    registry.players.set_ratings(slots, after)
    return lines(registry, pool, slots, before)
