"""Matches as objects in, columns through the kernel, outcomes as objects out."""

import struct
from collections.abc import Sequence
from math import nan
from typing import Any

import numpy as np

from stream_rating.contract.outcomes import Change, Outcome
from stream_rating.events import Match
from stream_rating.model import rules
from stream_rating.model.state import CHANGE, MATCH, NOBODY, SEAT, Array
from stream_rating.pool.admission import NO_ID
from stream_rating.pool.pool import Pool
from stream_rating.pool.refunds import pack_refund
from stream_rating.pool.registry import Registry

_match_row = struct.Struct("iiiiddd").pack  # a MATCH
_seat_row = struct.Struct("iidddd").pack  # a SEAT
_change_rows = struct.Struct("dddddq?id16xd").iter_unpack  # a CHANGE, without what only predictions have


def run_kernels(registry: Registry, pools: Sequence[Pool], matches: Array, seats: Array) -> Array:
    """Rates each match by its pool's rule. Of a dense pool there may be one match at most."""
    changes = np.zeros(len(seats), CHANGE)
    by_rule = {pool.rule: pool for pool in pools}
    for rule, pool in by_rule.items():  # pools do not affect each other, so any order will do
        own = matches if len(by_rule) == 1 else matches[[each.rule == rule for each in pools]]
        rules.rate(rule, registry.state, own, seats, changes, pool.dense_members() if pool.is_dense else None)
    return changes


class Batch:
    """Accepted matches, of any pools, that wait to be rated in one call."""

    __slots__ = ("_matches", "_registry", "_seats", "_waiting", "pools")

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self.pools: list[Pool] = []
        self._waiting: list[tuple[Match, int, int, int]] = []
        self._matches, self._seats = bytearray(), bytearray()

    def add(self, pool: Pool, match: Match, time_s: float, id_number: int, learn: bool = True) -> None:
        """Unless it is to be learnt, it is only predicted, and no newcomer joins."""
        slots, ranks, scores, weights = pool.slots, match.ranks, match.scores, match.weights
        seats, start = self._seats, len(self._seats)
        entry: Any
        for t, team in enumerate(match.teams):
            rank, score = ranks[t] if ranks else 0, scores[t] if scores else nan
            for at, entry in enumerate(team):
                slot, rating = slots.get(entry, NOBODY), nan
                if slot == NOBODY:
                    if type(entry) is not str:
                        rating = nan if entry.rating is None else entry.rating
                    elif learn:
                        slot = self._registry.join(pool, entry)
                seats += _seat_row(slot, t, weights[t][at] if weights else 1.0, rank, score, rating)
        home = -1 if match.home is None else match.home
        weight = 0.0 if not learn else 1.0 if match.weight is None else match.weight
        size = SEAT.itemsize
        self._matches += _match_row(
            pool.number, start // size, (len(seats) - start) // size, home, time_s, pool.clock[0], weight
        )
        self.pools.append(pool)
        self._waiting.append((match, id_number, pool.matches, pool.seq))

    def columns(self) -> tuple[Array, Array]:
        return np.frombuffer(self._matches, MATCH), np.frombuffer(self._seats, SEAT)

    def run(self) -> Array:
        return run_kernels(self._registry, self.pools, *self.columns())

    def rate(self) -> list[Outcome]:
        changes, outcomes = _change_rows(self.run().tobytes()), []
        for pool, (match, id_number, number, seq) in zip(self.pools, self._waiting, strict=False):
            lines, by_team = [], []
            for t, team in enumerate(match.teams):
                for name in team:
                    before, drift, delta, after, sigma, games, provisional, mover, expected, kept = next(changes)
                    if type(name) is str:
                        lines.append(
                            Change(
                                name,
                                t,
                                before,
                                drift,
                                delta,
                                after,
                                sigma if sigma == sigma else None,
                                games,
                                provisional,
                            )
                        )
                    if id_number != NO_ID:
                        pool.refunds.data += pack_refund(id_number, number, mover, delta, kept)
                by_team.append(expected)
            outcomes.append(
                Outcome(
                    1, "match", match.id, pool.name, pool.model.epoch, seq, match.time,
                    match.ranks, match.scores, by_team, lines, match.meta,
                )
            )  # fmt: skip
        return outcomes
