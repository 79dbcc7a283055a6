"""`season`: keeps the final board, and pulls every rating towards the initial one. A large pool takes many parts."""

import time
from bisect import bisect_left
from collections.abc import Mapping
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from stream_rating.contract.errors import Refused
from stream_rating.contract.events import Share, Sigma
from stream_rating.contract.ids_and_times import from_seconds
from stream_rating.contract.settings import as_json
from stream_rating.model import clock, edits, parameters
from stream_rating.model.state import DAY_S, Array
from stream_rating.pipeline.controls.base import Control, Effect
from stream_rating.pool import ledger, seasons, snapshot
from stream_rating.pool.intervals import ANCHORS_SIGMA
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry

PART = 1000  # players in one record
_SCANNED = 20  # times as many are looked at for one record, at most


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
            self._begin(registry, pool)
        carry = 1.0 if self.carry is None else self.carry
        sigma = self.sigma or 0.0
        carries_offsets = pool.has_contexts and carry < 1
        first = bisect_left(pool.members, resume_at)
        members = np.array(pool.members[first : first + _SCANNED * PART], np.int32)
        found = members[: PART + 1].astype(np.intp)
        if not (self.placements or carries_offsets or (pool.tiers and carry < 1)):  # any of which changes everyone
            found = found[: edits.find_softened(registry.state, members, carry, sigma, found)]
        slots = found[:PART]
        if len(found) > PART:
            members = members[members < found[PART]]
        _keep_places(registry, pool, members.astype(np.intp))
        registry.standings.begin_season(pool, members, carry)
        players = registry.players
        before = players.rows["rating"][slots, 0]
        are_anchors = pool.model.has_pool_block & (players.rows["sigma"][slots] < ANCHORS_SIGMA)
        moved = slots[~are_anchors]
        registry.detach(pool, moved[(players.rows["sigma"][moved] < sigma) | (carry < 1)])
        players.write(slots)
        edits.soften(registry.state, moved, carry, sigma, pool.rule.tunes_itself)
        if carries_offsets:
            registry.offsets.carry(slots, carry)
        if self.placements:
            players.write(slots, placed_at=players.rows["games"][slots] + self.placements, placements=self.placements)
        rest = pool.members[first + len(members) : first + len(members) + 1]
        return Effect(ledger.lines(registry, pool, slots, before), rest[0] if rest else None)

    def _begin(self, registry: Registry, pool: Pool) -> None:
        record = pool.record
        if not (
            self.own_time or self.stamp_ms
        ):  # the clock may rest on one mistyped date, before which nobody would score
            self.time = from_seconds(clock.surely_reached(record))
        season = seasons.Season(
            id=self.id,
            time_s=self.time and self.time.timestamp(),
            seq=pool.seq + 1,
            number=int(record["season"]) + 1,
            closed_model=as_json(pool.model),
            closed_latest_s=pool.latest.timestamp() if pool.latest else None,
            closed_context_sigma=parameters.learnt(record)["context_sigma"],
        )
        registry.seasons.begin(pool, season)
        registry.has_standings = True
        record["undo_expired"] = record["undo_rows"]  # an undo would not know what the season did to what it restores

    def check_has_begun(self, pool: Pool) -> None:
        sent = self.stamp_ms / 1000 or time.time()  # an event in a file is sent as it is read
        if self.own_time and self.own_time.timestamp() > np.fmax(sent, pool.record["latest"]) + DAY_S:
            raise Refused(
                "too-far-ahead", "A season starts as it arrives, and this `time` is over a day ahead: send it then."
            )


def _keep_places(registry: Registry, pool: Pool, slots: Array) -> None:
    if not pool.model.seasons_kept:
        return
    places = registry.final_places
    numbers = snapshot.numbers_of(registry, pool, slots, pool.record["season"] - 1)
    del numbers["hidden"], numbers["owed"]  # which are only ever today's
    places.add(pool, registry.ids.take_serial(), numbers)
    rows = [row for slot in slots.tolist() for row in registry.offsets.of(slot)] if pool.has_contexts else []
    owners = registry.offsets.rows["player"][rows]
    terms = registry.offsets.rows["term"][rows]
    for term in np.unique(terms).tolist():
        offsets = snapshot.offsets_of(registry, pool, owners[terms == term].astype(np.intp), term)
        places.add(pool, registry.ids.take_serial(), offsets | {"term": term})
