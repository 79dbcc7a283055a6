"""Moves players who are not in a match, and writes their lines of the ledger."""

import math
from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from stream_rating.contract.outcomes import Change
from stream_rating.model import edits
from stream_rating.model.state import Array
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry


def lines(registry: Registry, pool: Pool, slots: Array, before: Array, by_result: bool = False) -> list[Change]:
    """A line for each of these players. The move from `before` is their `delta` if a result made it, or else their `drift`."""
    players, settled = (
        registry.state.players,
        np.maximum(pool.model.provisional_games, registry.careers["placed_at"][slots]),
    )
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


def note_peaks(registry: Registry, slots: Array) -> None:
    """Counts these players' present ratings towards their peaks."""
    careers, ratings = registry.careers, registry.state.players["rating"][slots, 0]
    careers["peak"][slots] = np.where(careers["has_peak"][slots], np.maximum(careers["peak"][slots], ratings), ratings)
    careers["has_peak"][slots] = True


def summed(earlier: Iterable[Change], later: Iterable[Change]) -> list[Change]:
    """One line for each player, in the order of `later`, with what happened `earlier` counted as drift."""
    first: dict[str, Change] = {}
    for line in earlier:
        first[line.player] = replace(line, before=first.get(line.player, line).before)
    lines = [replace(line, before=first.pop(line.player, line).before) for line in later] + list(first.values())
    return [replace(line, drift=line.after - line.before - line.delta) for line in lines]


def shift(registry: Registry, pool: Pool, slots: Array, points: Array, floor: float | None) -> list[Change]:
    """Adds points to these players, takes none of them through the floor, and returns their lines."""
    state = registry.state
    for slot in slots[state.players["width"][slots] == 0].tolist():  # yet to play, so a match would start them afresh
        rating, sigma = state.players["rating"][slot, 0], state.players["sigma"][slot]
        edits.place(state, pool.model, pool.number, pool.dense_members(), slot, rating, sigma)
    before = state.players["rating"][slots, 0]
    after = before + points if floor is None else np.maximum(before + points, np.minimum(before, floor))
    edits.set_ratings(state, slots, after)
    note_peaks(registry, slots)
    return lines(registry, pool, slots, before)
