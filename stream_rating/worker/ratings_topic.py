"""The compacted topic of current ratings."""

import numpy as np

from stream_rating.contract.outcomes import Change
from stream_rating.pool.ledger import lines
from stream_rating.shard.output import decode, encode
from stream_rating.shard.shard import Shard
from stream_rating.worker.kafka.clients import Message

_BACKFILL = 10_000  # players in one transaction


def rating_records(shard: Shard, outcomes: list[bytes]) -> list[Message]:
    """The last change of each player. If the topic was turned on late, also some who have not changed since."""
    latest: dict[tuple[str, str], tuple[Change, int, int] | None] = _backfill(shard) if is_backfilling(shard) else {}
    for outcome in map(decode, outcomes):
        if outcome.player is not None:
            latest[outcome.pool, outcome.player] = None
        for change in outcome.changes:
            latest[outcome.pool, change.player] = change, outcome.epoch, outcome.seq
    return [
        (encode(key := {"pool": pool, "player": player}), last and encode(key | _value(*last)))
        for (pool, player), last in latest.items()
    ]


def _value(change: Change, epoch: int, seq: int) -> dict[str, object]:
    standing = {"rating": change.after, "sigma": change.sigma, "games": change.games, "provisional": change.provisional}
    return standing | {"epoch": epoch, "seq": seq}


def is_backfilling(shard: Shard) -> bool:
    return shard.cursor.unlisted_from is not None


def _backfill(shard: Shard) -> dict[tuple[str, str], tuple[Change, int, int] | None]:
    registry, start = shard.registry, shard.cursor.unlisted_from or 0
    end = min(start + _BACKFILL, len(registry.names))
    shard.cursor.unlisted_from = end if end < len(registry.names) else None
    players, pools = registry.state.players, list(registry.pools.values())
    slots = start + np.flatnonzero(players["block"][start:end])
    owners = players["pool"][slots]
    found: dict[tuple[str, str], tuple[Change, int, int] | None] = {}
    for number in np.unique(owners):
        pool, own = pools[number], slots[owners == number]
        for change in lines(registry, pool, own, players["rating"][own, 0]):
            found[pool.name, change.player] = change, pool.model.epoch, pool.seq
    return found
