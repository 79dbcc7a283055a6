"""Moves players who are not in a match, and writes their lines of the ledger."""

import math

import numpy as np

from stream_rating.contract.outcomes import Change
from stream_rating.model import edits
from stream_rating.model.state import Array
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry


def lines(registry: Registry, pool: Pool, slots: Array, before: Array, by_result: bool = False) -> list[Change]:
    """A line for each of these players. The move from `before` is their `delta` if a result made it, or else their `drift`."""
    players, settled = registry.state.players, pool.model.provisional_games
    columns = (slots, before, players["rating"][slots, 0], players["sigma"][slots], players["games"][slots])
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
            provisional=games < settled,
        )
        for slot, old, new, sigma, games in zip(*(column.tolist() for column in columns), strict=True)
    ]


def shift(registry: Registry, pool: Pool, slots: Array, points: Array, floor: float | None) -> list[Change]:
    """Adds points to these players, takes none of them through the floor, and returns their lines."""
    state = registry.state
    for slot in slots[state.players["width"][slots] == 0].tolist():  # yet to play, so a match would start them afresh
        rating, sigma = state.players["rating"][slot, 0], state.players["sigma"][slot]
        edits.place(state, pool.model, pool.number, pool.dense_members(), slot, rating, sigma)
    before = state.players["rating"][slots, 0]
    after = before + points if floor is None else np.maximum(before + points, np.minimum(before, floor))
    edits.set_ratings(state, slots, after)
    return lines(registry, pool, slots, before)
