"""The compacted topic of current ratings."""

import numpy as np

from stream_rating.contract.outcomes import Change, Outcome
from stream_rating.pipeline.encode import encode_record
from stream_rating.pool.ledger import lines
from stream_rating.shard.shard import Shard
from stream_rating.worker.log import Message

_BACKFILL = 10_000  # players in one transaction


class LatestRatings:
    """Collects each player's last change in a transaction. While the topic is not `kept`, it only erases the forgotten."""

    def __init__(self, shard: Shard, kept: bool) -> None:
        self._kept = kept
        self._latest: dict[tuple[str, str], tuple[Change, int, int] | None] = {}  # with its epoch and seq
        if not kept:
            shard.cursor.unlisted_from = 0
        elif shard.cursor.unlisted_from is not None:
            self._backfill(shard, shard.cursor.unlisted_from)

    def note(self, outcomes: list[Outcome]) -> None:
        for outcome in outcomes if self._kept else outcomes[:1]:  # a control event's outcome comes alone
            for gone in outcome.removed:
                self._latest[outcome.pool, gone] = None
            for change in outcome.changes if self._kept else ():
                self._latest[outcome.pool, change.player] = change, outcome.epoch, outcome.seq

    def records(self) -> list[Message]:
        return [
            (encode_record(key := {"pool": pool, "player": player}), last and encode_record(key | _value(*last)))
            for (pool, player), last in self._latest.items()
        ]

    def _backfill(self, shard: Shard, start: int) -> None:
        """Adds some of the players who last changed before the topic was turned on."""
        registry, players = shard.registry, shard.registry.state.players
        end = min(start + _BACKFILL, len(registry.names))
        shard.cursor.unlisted_from = end if end < len(registry.names) else None
        slots = start + np.flatnonzero(players["block"][start:end])
        owners = players["pool"][slots]
        for number in np.unique(owners):
            pool, own = registry.numbered[number], slots[owners == number]
            for change in lines(registry, pool, own, players["rating"][own, 0]):
                self._latest[pool.name, change.player] = change, pool.model.epoch, pool.seq


def _value(change: Change, epoch: int, seq: int) -> dict[str, object]:
    standing = {"rating": change.after, "sigma": change.sigma, "games": change.games, "provisional": change.provisional}
    return standing | {"epoch": epoch, "seq": seq}
