"""`season`: pulls every rating towards the initial one, and raises every sigma. A large pool takes many parts."""

import time
from bisect import bisect_left
from collections.abc import Mapping
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from stream_rating.contract.errors import Refused
from stream_rating.contract.events import Share, Sigma
from stream_rating.model import edits
from stream_rating.model.state import DAY_S
from stream_rating.pipeline.controls.base import Control, Effect
from stream_rating.pool import ledger
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry

PART = 1000  # players in one record


class Season(Control):
    carry: Share | None = None
    sigma: Sigma | None = None
    placements: Annotated[int, Meta(ge=0, le=1000)] | None = None

    needs_id: ClassVar[bool] = True
    hints: ClassVar[Mapping[str, str]] = {
        "carry": "give a number from 0 to 1",
        "sigma": "give a number from 0 to 5,000",
        "placements": "give a number of games, up to 1,000",
    }

    def apply(self, registry: Registry, pool: Pool, resume_at: int) -> Effect:
        """`resume_at` is the first slot that is still to be looked at."""
        if not resume_at:
            self.check_has_begun(pool)
        carry = 1.0 if self.carry is None else self.carry
        sigma = self.sigma or 0.0
        carries_offsets = pool.has_contexts and carry < 1
        members = np.frombuffer(pool.members, np.int32)[bisect_left(pool.members, resume_at) :]
        found = members[: PART + 1].astype(np.intp)
        if not self.placements and not carries_offsets:  # either of which changes everyone
            found = found[: edits.find_softened(registry.state, members, carry, sigma, found)]
        slots = found[:PART]
        players = registry.players
        before = players.rows["rating"][slots, 0]
        registry.detach(pool, slots[(players.rows["sigma"][slots] < sigma) | (carry < 1)])
        players.write(slots)
        edits.soften(registry.state, slots, carry, sigma, pool.rule.tunes_itself)
        if carries_offsets:
            registry.offsets.carry(slots, carry)
        if self.placements:
            players.write(slots, placed_at=players.rows["games"][slots] + self.placements, placements=self.placements)
        return Effect(ledger.lines(registry, pool, slots, before), int(found[PART]) if len(found) > PART else None)

    def check_has_begun(self, pool: Pool) -> None:
        sent = self.stamp_ms / 1000 or time.time()  # an event in a file is sent as it is read
        if self.own_time and self.own_time.timestamp() > np.fmax(sent, pool.record["latest"]) + DAY_S:
            raise Refused(
                "too-far-ahead", "A season starts as it arrives, and this `time` is over a day ahead: send it then."
            )
