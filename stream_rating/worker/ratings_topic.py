"""The compacted topic of current ratings. Its records are made from the state, so a consumer's copy is the board, rounded."""

import math
from typing import Any

import numpy as np
from msgspec import Struct

from stream_rating.contract.outcomes import Outcome
from stream_rating.pipeline.encode import encode_record
from stream_rating.pipeline.rounding import DECIMALS
from stream_rating.pool.registry import Registry
from stream_rating.pool.standings import UNPLACED
from stream_rating.store.shard import Shard
from stream_rating.worker.log import Message

_BACKFILL = 10_000  # players in one transaction


class _Key(Struct, gc=False):
    pool: str
    player: str


class _Rating(_Key):
    rating: float
    sigma: float | None
    games: int
    provisional: bool
    name: str | None
    tags: dict[str, str]
    hidden: bool
    epoch: int
    seq: int
    points: int | None
    tier: str | None
    division: int | None


def key_of(pool: str, player: str) -> bytes:
    return encode_record(_Key(pool, player))


# A tombstone for nobody. Kafka compacts a segment, and so drops a forgotten name, only once a later record has closed it.
NUDGE: Message = key_of("", ""), None


class LatestRatings:
    """Collects the players who change in a transaction. While the topic is not `kept`, it only erases the forgotten."""

    def __init__(self, shard: Shard, kept: bool) -> None:
        self._registry = shard.registry
        self._kept = kept
        self._seqs: dict[tuple[str, str], int] = {}  # by pool and player: that of their last record
        if not kept:
            shard.cursor.unlisted_from = 0
        elif shard.cursor.unlisted_from is not None:
            shard.cursor.unlisted_from = self._backfill(shard.cursor.unlisted_from)

    def note(self, outcomes: list[Outcome]) -> None:
        first = outcomes[0]  # a control event's outcome comes alone
        for player in first.removed:
            self._seqs[first.pool, player] = first.seq
        if not self._kept:
            return
        if first.profile and first.found:
            self._seqs[first.pool, first.profile["player"]] = first.seq
        for outcome in outcomes:
            for change in outcome.changes:
                self._seqs[outcome.pool, change.player] = outcome.seq

    def records(self) -> list[Message]:
        """A player who is gone gets a tombstone."""
        registry = self._registry
        slots = [registry.by_name[pool].slots.get(player) for pool, player in self._seqs]
        rows = _rows_of(registry, [slot or 0 for slot in slots])
        records: list[Message] = []
        for ((name, player), seq), slot, row in zip(self._seqs.items(), slots, rows, strict=True):
            key = key_of(name, player)
            if slot is None or not self._kept:
                records.append((key, None))
                continue
            rating, sigma, games, placed_at, hidden, points = row
            pool = registry.by_name[name]
            model = pool.model
            points = None if points == UNPLACED else points
            tier, division = pool.tiers.label_of(points) if pool.tiers else (None, None)
            profile = registry.profiles.of(slot)
            value = _Rating(
                pool=name,
                player=player,
                rating=rating,
                sigma=None if math.isnan(sigma) else sigma,
                games=games,
                provisional=games < max(model.provisional_games, placed_at),
                name=profile.name,
                tags=profile.tags,
                hidden=hidden,
                epoch=model.epoch,
                seq=seq,
                points=points,
                tier=tier,
                division=division,
            )
            records.append((key, encode_record(value)))
        return records

    def _backfill(self, start: int) -> int | None:
        """Adds some of the players who may be missing from the topic, or stale. Returns where to go on, if any are left."""
        registry = self._registry
        end = min(start + _BACKFILL, len(registry.names))
        owners = registry.state.players["pool"][start:end].tolist()
        for player, owner in zip(registry.names[start:end], owners, strict=True):
            if player is not None:
                pool = registry.numbered[owner]
                self._seqs[pool.name, player] = pool.seq
        return end if end < len(registry.names) else None


def _rows_of(registry: Registry, slots: list[int]) -> list[tuple[Any, ...]]:
    players = registry.state.players
    rows = np.array(slots, np.intp)
    columns = [players["rating"][rows, 0].round(DECIMALS), players["sigma"][rows].round(DECIMALS)]
    columns += [players[name][rows] for name in ("games", "placed_at", "hidden")]
    columns.append(registry.standings.points_of(rows))
    return list(zip(*(column.tolist() for column in columns), strict=True))
