"""`season`: pulls every rating towards the initial one, and raises every sigma. A large pool takes many parts."""

from bisect import bisect_left
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from stream_rating.contract.events import Share, Sigma
from stream_rating.model import edits
from stream_rating.pool import ledger
from stream_rating.pool.controls.base import Control, Effect
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry

PART = 1000  # players in one record


class Season(Control):
    carry: Share | None = None
    sigma: Sigma | None = None

    hints: ClassVar[Mapping[str, str]] = {
        "carry": "give a number from 0 to 1",
        "sigma": "give a number from 0 to 5,000",
    }

    def apply(self, registry: Registry, pool: Pool, resume_at: int) -> Effect:
        members = np.frombuffer(pool.members, np.int32)[bisect_left(pool.members, resume_at) :]
        slots, before = np.empty(PART + 1, np.intp), np.empty(PART)
        carry = 1.0 if self.carry is None else self.carry
        found = edits.soften(registry.state, members, carry, self.sigma or 0.0, pool.rule.tunes_itself, slots, before)
        changes = ledger.lines(registry, pool, slots[: min(found, PART)], before[:found])
        return Effect(changes, resume_at=int(slots[PART]) if found > PART else None)
