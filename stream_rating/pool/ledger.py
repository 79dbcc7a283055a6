"""Moves players who are not in a match, and writes their lines of the ledger."""

import math
from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from stream_rating.contract.outcomes import Change
from stream_rating.model.state import Array
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry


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
        )
        for slot, old, new, sigma, games, needed in zip(*(column.tolist() for column in columns), strict=True)
    ]


def summed(earlier: Iterable[Change], later: Iterable[Change]) -> list[Change]:
    """One line for each player, in the order of `later`, with what happened `earlier` counted as drift."""
    first: dict[str, Change] = {}
    for line in earlier:
        first[line.player] = replace(line, before=first.get(line.player, line).before)
    lines = [replace(line, before=first.pop(line.player, line).before) for line in later] + list(first.values())
    return [replace(line, drift=line.after - line.before - line.delta) for line in lines]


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
