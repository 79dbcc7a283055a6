"""`void`: takes a match back. Later matches have already undone part of each delta, so only the rest is returned."""

from typing import ClassVar

import numpy as np

from stream_rating.contract.errors import Refused, quoted
from stream_rating.model import clock, edits, parameters
from stream_rating.model.state import DAY_S, NOBODY, Record
from stream_rating.model.steps.forecast import GROWTH_GAMES
from stream_rating.pool import ledger
from stream_rating.pool.controls.base import Control, Effect
from stream_rating.pool.ids import VOIDED, key_of
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry


class Void(Control):
    needs_id: ClassVar[bool] = True
    needs_pool: ClassVar[bool] = False

    def apply(self, registry: Registry, pool: Pool, resume_at: int) -> Effect:
        model, players = pool.model, registry.state.players
        if pool.rule.dense or model.averaging or model.momentum:
            raise Refused(
                "unsupported",
                "`type` void needs another rule: this one spreads a result too far to refund it. Rebuild.",
            )
        if (match := registry.ids.find(registry.add(pool).number, key_of(self.id))) is None:
            registry.ids.add(pool.number, key_of(self.id), VOIDED)
            return Effect()
        if not len(seats := registry.match_log.seats_of(match["serial"])):
            raise Refused(
                "out-of-reach",
                f"`id` {quoted(self.id)} is not among the last {model.void_reach:,} matches: use adjust.",
            )
        seats = seats[seats["player"] != NOBODY]
        since = players["kept"][seats["player"]] - seats["kept"]
        standing = (players["block"][seats["player"]] != 0) & (since > -edits.AFRESH / 2)  # not forgotten or reseeded
        seats, since = seats[standing], since[standing]
        slots = seats["player"].astype(np.intp)
        games = players["games"][slots]
        practice = parameters.learnt(pool.record)["growth"] / (games + 9) * (games <= GROWTH_GAMES)
        refunds = -np.exp(np.minimum(since, 0)) * (
            seats["delta"] + np.where(seats["idle_days"], seats["drift"], practice)
        )
        for seat in seats[(seats["idle_days"] > 0) & (since == 0)]:
            _undo_absence(registry, pool, seat)
        players["games"][slots] -= 1
        if model.movers == "zero-sum" and len(slots):  # keeping the total comes before keeping the floor
            return Effect(ledger.shift(registry, pool, slots, refunds - refunds.mean(), None))
        return Effect(ledger.shift(registry, pool, slots, refunds, model.floor))


def _undo_absence(registry: Registry, pool: Pool, seat: Record) -> None:
    """For a player whose last match was dated years after the one before: restores their sigma and when they last played."""
    slot = int(seat["player"])
    player = registry.state.players[slot].copy()
    if pool.model.keeps_variance:
        edits.place(
            registry.state,
            pool.model,
            pool.number,
            pool.dense_members(),
            slot,
            player["rating"][0],
            float(seat["sigma_before"]),
        )
    registry.state.players["kept"][slot] = player["kept"]
    registry.state.players["played"][slot] -= float(seat["idle_days"]) * DAY_S
    clock.undo_leap(pool.record)
