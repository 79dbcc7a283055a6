"""The ledger's lines for players who changed without playing."""

import math

from stream_rating.contract.outcomes import Change
from stream_rating.model.state import Array
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry


def lines(registry: Registry, pool: Pool, slots: Array, before: Array, by_result: bool = False) -> list[Change]:
    """The move from `before` to now is their `delta` if a result made it, and otherwise their `drift`."""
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
