"""`void`: takes a match back. Later matches have already undone part of each delta, so only the rest is returned."""

from typing import ClassVar

import numpy as np

from stream_rating.contract.errors import Refused, quoted
from stream_rating.model import edits, parameters
from stream_rating.model.state import NOBODY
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
        slots = seats["player"][standing].astype(np.intp)
        games = players["games"][slots]
        practice = parameters.learnt(pool.record)["growth"] / (games + 9) * (games <= GROWTH_GAMES)
        refunds = -np.exp(np.minimum(since[standing], 0)) * (seats["delta"][standing] + practice)
        players["games"][slots] -= 1
        if model.movers == "zero-sum" and len(slots):  # keeping the total comes before keeping the floor
            return Effect(ledger.shift(registry, pool, slots, refunds - refunds.mean(), None))
        return Effect(ledger.shift(registry, pool, slots, refunds, model.floor))
