"""Applies events in order. Nothing that it gives depends on when its outcomes are collected."""

from collections.abc import Callable
from itertools import chain
from math import nan
from typing import Any

import numpy as np

from stream_rating import events
from stream_rating.contract.outcomes import Change, Outcome
from stream_rating.events import Control, Event, Match
from stream_rating.plain import write
from stream_rating.pool import corrections
from stream_rating.pool.admission import NO_ID, REPEAT, Admission
from stream_rating.pool.batch import Batch, run_kernels
from stream_rating.pool.express import Run
from stream_rating.pool.ledger import lines
from stream_rating.pool.pool import Pool
from stream_rating.pool.refunds import REFUND, as_entries
from stream_rating.pool.registry import Registry
from stream_rating.pool.season import Season, next_part
from stream_rating.pool.window import clash, control_digest, key_of, match_digest

_LINE_WORK = 50
_CORRECTIONS: dict[str, Callable[[Registry, Pool, Any], list[Change]]] = {
    "seed": corrections.seed,
    "adjust": corrections.adjust,
    "void": corrections.void,
    "forget": corrections.forget,
}


class Engine:
    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self.season: Season | None = None  # while there is one, call `go_on` and take nothing
        self.admission = Admission(registry)
        self.work = 0  # roughly the pairs compared and the lines written by large events, since it was reset
        self._batch = Batch(registry)
        self._outcomes: list[Outcome] = []

    def take(self, event: Event) -> bool:
        """Accepts an event, or returns False for a repeat, or raises `Refused`. The last two change nothing."""
        pool = self.registry.pools.get(event.pool) or self.registry.draft(event.pool)
        return self._take_match(pool, event) if isinstance(event, Match) else self._take_control(pool, event)

    def rate_run(self, run: Run) -> list[bytes]:
        """Rates plain matches that `express.admit` has accepted, and gives their outcomes as JSON."""
        changes = run_kernels(self.registry, run.pools, run.matches, run.seats)
        entries, sizes = as_entries(run.numbers[:, :2], run.matches["seats"], changes), run.matches["seats"]
        # Neighbours in one pool are stored in one go.
        stored = np.where(run.numbers[:, 0] == NO_ID, -1, run.matches["pool"])
        starts = np.flatnonzero(np.diff(stored, prepend=-2))
        edges = (np.append(run.matches["first"][starts], sizes.sum()) * REFUND.itemsize).tolist()
        for n, number, start, end in zip(starts.tolist(), stored[starts].tolist(), edges, edges[1:], strict=False):
            if number >= 0:
                run.pools[n].refunds.data += entries[start:end]
        return write.outcomes(run.scan, run.rows, run.numbers[:, 2:].copy(), run.times, run.seats["team"], changes)

    def collect(self) -> list[Outcome]:
        """The outcomes since the last call. Only after it do the arrays hold every accepted event."""
        self._flush()
        outcomes, self._outcomes = self._outcomes, []
        return outcomes

    def _flush(self) -> None:
        if self._batch.pools:
            self._outcomes += self._batch.rate()
            self._batch = Batch(self.registry)

    def _take_match(self, pool: Pool, match: Match) -> bool:
        if pool.is_dense:
            pool.check_size(sum(map(len, match.teams)), chain.from_iterable(match.teams))
        time_s = nan if match.time is None else match.time.timestamp()
        if match.id is None:
            number = self.admission.accept(pool, b"", 0, 0, time_s)
        else:
            number = self.admission.accept(
                pool, match.id.encode(), key_of("match", match.id), match_digest(match), time_s
            )
        if number == REPEAT:
            return False
        if match.time is None:
            match.time, time_s = pool.latest, pool.clock[0]
        self._batch.add(pool, match, time_s, number)
        if pool.is_dense:
            self._flush_dense(pool)
        return True

    def _flush_dense(self, pool: Pool) -> None:
        """A match of a dense pool can change everyone, so it is rated at once, and the others' lines are added."""
        players, members = self.registry.state.players, pool.dense_members()
        ratings, sigmas = players["rating"][members, 0], players["sigma"][members]
        self._flush()
        players, outcome = self.registry.state.players, self._outcomes[-1]
        moved = (players["rating"][members, 0] != ratings) | (players["sigma"][members] != sigmas)
        moved &= ~np.isin(members, [pool.slots[change.player] for change in outcome.changes])
        outcome.changes = [
            *outcome.changes,
            *lines(self.registry, pool, members[moved], ratings[moved], by_result=True),
        ]
        self.work += len(members) * _LINE_WORK

    def _take_control(self, pool: Pool, event: Control) -> bool:
        assert event.type is not None
        if event.id is not None:
            key, digest = key_of(event.type, event.id), control_digest(event)
            if seen := pool.ids.find(key):
                if seen[1] != digest:
                    raise clash(event.id, seen[1])
                return False
        self._flush()
        event.time = event.time or pool.latest
        if isinstance(event, events.Season):
            corrections.check_exists(pool)
            carry = 1.0 if event.carry is None else event.carry
            self.season = Season(pool.name, event.id, event.time, event.meta, carry, event.sigma or 0.0)
            self.go_on()
        else:
            changes = _CORRECTIONS[event.type](self.registry, pool, event)
            pool.seq += 1
            header = (1, event.type, event.id, pool.name, pool.model.epoch, pool.seq, event.time)
            forgotten = event.player if isinstance(event, events.Forget) else None
            self._outcomes.append(Outcome(*header, changes=changes, meta=event.meta, player=forgotten))
        if event.id is not None:
            pool.ids.add(key, digest)
        self.registry.changed.add(pool)
        return True

    def go_on(self, until_work: float = 0) -> None:
        """Applies parts of the season that is under way: at least one."""
        while self.season:
            self._outcomes.append(next_part(self.registry, self.season))
            self.work += len(self._outcomes[-1].changes) * _LINE_WORK
            if self.season.next_slot is None:
                self.season = None
            if self.work > until_work:
                return
