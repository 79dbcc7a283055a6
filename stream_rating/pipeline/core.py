"""Runs events through the stages in order. The results never depend on where batches and steps end.

Each batch of matches, and each part of a control event, is one attempt: it is applied whole, or it changes nothing.
"""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from stream_rating.contract.errors import Refused, TryAgain, quoted
from stream_rating.contract.events import Match
from stream_rating.contract.outcomes import Outcome
from stream_rating.pipeline import cost, foreign
from stream_rating.pipeline.admit import admit
from stream_rating.pipeline.batch import MatchBatch, from_events
from stream_rating.pipeline.check import read_event
from stream_rating.pipeline.controls import JOBS, decay, snapshot
from stream_rating.pipeline.controls.base import Control, Effect, Job, unknown_pool
from stream_rating.pipeline.decode import Decoder
from stream_rating.pipeline.outcomes import SURELY_SMALL, as_outcomes, in_pieces
from stream_rating.pipeline.rate import ChangeBatch, not_finite, rate
from stream_rating.pipeline.resolve import resolve
from stream_rating.pipeline.rounding import round_control, round_matches
from stream_rating.pool import ledger, undo_log
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry

log = logging.getLogger(__name__)

Emit = Callable[[list[Outcome]], object] | None  # with None, no match's outcome is made


class Record(Protocol):
    @property
    def value(self) -> bytes | Match | Control | None:
        """JSON, or an event that has been checked already, as those from tables and old journals are."""

    @property
    def timestamp(self) -> int:
        """The record's Unix time in milliseconds, or 0 if it has none."""


class Sent(msgspec.Struct, gc=False):
    """A minimal `Record`, for events that do not come from Kafka."""

    value: bytes | Match | Control | None
    timestamp: int = 0


@dataclass(slots=True)
class Step:
    """What a run of records did, besides its outcomes. Records are named by their place in the run."""

    taken: int = 0
    matches: int = 0  # outcomes of each kind
    controls: int = 0
    late: int = 0
    has_unnamed: bool = False  # whether a match had no id
    unmatched_voids: int = 0
    left_out: Counter[str] = field(default_factory=Counter)  # matches that were rated without some fields, by reason
    repeats: list[int] = field(default_factory=list)
    refusals: list[tuple[int, Refused]] = field(default_factory=list)
    forwards: list[tuple[int, str]] = field(default_factory=list)  # each with its pool, which another shard has
    journal_fields: dict[int, dict[str, Any]] = field(default_factory=dict)  # see `Control.journal_fields`
    waits_for: TryAgain | None = None  # why the next record could not be transformed yet

    def refuse(self, place: int, refusal: Refused) -> None:
        self.refusals.append((place, refusal.with_traceback(None)))


class _Waiting(msgspec.Struct, gc=False):
    """Matches that wait to be rated together, each with its record's timestamp and its place in the run."""

    matches: list[Match] = []
    stamps: list[int] = []
    places: list[int] = []
    ids: set[str] = set()  # of the first `listed` matches
    listed: int = 0

    def has(self, match_id: str) -> bool:
        self.ids.update(match.id for match in self.matches[self.listed :])
        self.listed = len(self.matches)
        return match_id in self.ids

    def part(self, which: slice) -> "_Waiting":
        return _Waiting(self.matches[which], self.stamps[which], self.places[which])


def _with_guests(match: Match, names: set[str]) -> dict[str, Any]:
    """The fields that keep forgotten players out of the journal, as they were kept out of the match."""
    teams: list[list[Any]] = [[{} if entry in names else entry for entry in team] for team in match.teams]
    return {"teams": teams, "ranks": match.ranks, "winner": None, "loser": None, "draw": None}


class Pipeline:
    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self.is_ours: Callable[[str], bool] = lambda pool: True  # a record of any other pool is to be forwarded
        self.job: Job | None = None  # an unfinished control event, which holds up all further records
        self.writes_snapshots = False  # only a worker's records have consumers who need them
        self.is_exact = False  # whether outcomes keep all their digits, as the library's do
        self.decode = Decoder(names_ignored_fields=True).decode

    def run(self, records: Iterable[Record], emit: Emit, budget: float | None = None) -> Step:
        """Takes records until they end or their cost passes the budget, and hands the outcomes to `emit` in batches.

        Call it again while any records are left, or there is a `job`.
        """
        step = Step()
        budget = cost.STEP if budget is None else budget
        known = self.registry.by_name
        blocks = self.registry.pool_blocks.blocks
        waiting = _Waiting()
        spent = self._work_on_job(step, emit, budget)
        batch_ends = spent + cost.BATCH

        def end_batch() -> None:
            nonlocal waiting
            if waiting.matches:
                full = waiting
                waiting = _Waiting()
                self._rate_or_halve(full, step, emit)

        try:
            for place, record in enumerate(records):
                if spent >= batch_ends or self.job:
                    end_batch()
                    if spent >= budget:
                        break
                    batch_ends = spent + cost.BATCH
                step.taken = place + 1
                event: Any = record.value
                try:
                    if type(event) is bytes or event is None:
                        spent += len(event or b"")
                        event = read_event(event, record.timestamp, self.decode)
                    else:
                        spent += cost.LINE
                    pool = known.get(event.pool)
                    if isinstance(event, Match) and event.foreign and (pool or self.is_ours(event.pool)):
                        event = self._as_it_applies(event, waiting, end_batch)
                        pool = known.get(event.pool) if event else None
                    if event is None:
                        step.repeats.append(place)
                    elif pool is None and not self.is_ours(event.pool):
                        step.forwards.append((place, event.pool))
                    elif isinstance(event, Match):
                        if pool is None or len(event.teams) > 2 or pool.rule.dense or pool.number in blocks:
                            spent += self._prepare_for(event, pool, end_batch)
                        begins_a_day = (pool is None or pool.decay) and self._begins_a_day(event, pool)
                        if begins_a_day:
                            end_batch()
                        waiting.matches.append(event)
                        waiting.stamps.append(record.timestamp)
                        waiting.places.append(place)
                        if begins_a_day:
                            end_batch()
                            spent += self._work_on_job(step, emit, budget - spent)
                    else:
                        end_batch()
                        outcomes = self.start(event)
                        if not outcomes:
                            step.repeats.append(place)
                        elif fields := event.journal_fields():
                            step.journal_fields[place] = fields
                        spent += self._emit_control(outcomes, step, emit)
                        spent += self._work_on_job(step, emit, budget - spent)
                except Refused as refusal:
                    step.refuse(place, refusal)
                    spent += cost.LINE
        finally:  # even if the caller's iterator fails, the matches that it gave count
            end_batch()
        step.left_out = +self.registry.terms.left_out
        self.registry.terms.left_out.clear()
        step.refusals.sort(key=lambda refused: refused[0])
        return step

    def _as_it_applies(self, match: Match, waiting: _Waiting, end_batch: Callable[[], None]) -> Match | Control | None:
        """The waiting matches are rated first, unless they can make no difference to that."""
        assert match.foreign
        pool = self.registry.by_name.get(match.pool)
        is_apart = match.foreign.row != "updated" and not waiting.has(match.id)
        if is_apart and (pool is None or foreign.as_it_applies(self.registry, pool, match) is match):
            return match
        end_batch()
        pool = self.registry.by_name.get(match.pool)
        return foreign.as_it_applies(self.registry, pool, match) if pool else match

    def _prepare_for(self, match: Match, pool: Pool | None, end_batch: Callable[[], None]) -> int:
        """For a match that is not a plain one of a known pool. Returns its cost, beyond its bytes."""
        if pool is None:
            self.registry.models.check_allowed(match.pool)
        rule = pool.rule if pool else self.registry.models[match.pool].spec
        if rule.dense:  # it must be alone, and its cost will end the next batch too
            end_batch()
        if pool is None:
            return cost.beyond_its_bytes(match, rule, 0)
        block = self.registry.pool_blocks.blocks.get(pool.number)
        return cost.beyond_its_bytes(match, rule, len(pool.slots), len(block.gaps) if block else 0)

    def _begins_a_day(self, match: Match, pool: Pool | None) -> bool:
        """Whether decay may be due after this match, which must then be alone in its batch."""
        if pool is None:
            ranks = self.registry.models[match.pool].ranks
            return bool(ranks and ranks.decay)
        return match.time is not None and bool(decay.begins_a_day(pool, match.time.timestamp()))

    def _rate_or_halve(self, waiting: _Waiting, step: Step, emit: Emit) -> None:
        """A refusal after admission takes back its whole batch, which is then halved until the cause stands alone."""
        registry = self.registry
        try:
            with registry.attempts:
                known = registry.by_name
                pools = [known.get(match.pool) or registry.pool_for(match.pool) for match in waiting.matches]
                batch = from_events(waiting.matches, pools, waiting.stamps)
                left_out, late = admit(registry, batch)
                outcomes = self._rate_admitted(batch, emit is not None) if batch.events else []
        except Refused as refusal:
            if len(waiting.matches) == 1:
                step.refuse(waiting.places[0], refusal)
            else:
                middle = len(waiting.matches) // 2
                self._rate_or_halve(waiting.part(slice(middle)), step, emit)
                self._rate_or_halve(waiting.part(slice(middle, None)), step, emit)
            return
        for at, why in left_out.items():
            if why is None:
                step.repeats.append(waiting.places[at])
            else:
                step.refuse(waiting.places[at], why)
        if batch.barred:
            places = [place for at, place in enumerate(waiting.places) if at not in left_out]
            for at, names in batch.barred.items():
                step.journal_fields[places[at]] = _with_guests(batch.events[at], names)
        step.matches += len(batch.events)
        step.late += late
        step.has_unnamed |= not batch.matches["digest"].all()
        if emit and outcomes:
            emit(outcomes)

    def _rate_admitted(self, batch: MatchBatch, needs_outcomes: bool) -> list[Outcome]:
        rated = self.rate_batch(batch)
        # Whether a match is refused must not depend on who reads the outcomes, so a large one's is made in any case.
        if needs_outcomes or batch.matches["seats"].max() > SURELY_SMALL:
            if not self.is_exact:
                round_matches(rated)
            return as_outcomes(self.registry, rated)
        return []

    def rate_batch(self, batch: MatchBatch) -> ChangeBatch:
        """Resolves and rates admitted matches. Afterwards there is a `job`, if they have made decay due."""
        registry = self.registry
        pool = batch.pools[0]
        resolve(registry, batch)
        due = decay.due_after(registry, batch) if pool.decay and len(batch.matches) == 1 else None
        rated = rate(registry, batch)
        if due and len(due.losses(registry, pool, 0)[0]):
            self._set_job(Job(due))
        return rated

    def _set_job(self, job: Job | None) -> None:
        self.registry.attempts.reversals.append((setattr, self, "job", self.job))
        self.job = job

    def rate_one(self, match: Match) -> Outcome | None:
        """A batch of one, without the bookkeeping of a step. Returns None for a repeat, and raises `Refused`."""
        registry = self.registry
        with registry.attempts:
            batch = from_events([match], [registry.pool_for(match.pool)])
            left_out, _ = admit(registry, batch)
            if not left_out:
                return self._rate_admitted(batch, True)[0]
            if refusal := left_out[0]:
                raise refusal
        return None

    def start(self, event: Control) -> list[Outcome]:
        """Applies a control event, or its first part. Returns no outcome for a repeat, and raises `Refused`."""
        registry = self.registry
        with registry.attempts:
            pool = registry.pool_for(event.pool)
            if event.is_repeat(registry, pool):
                return []
            if not (pool.is_listed and event.only_removes):
                registry.models.check_allowed(pool.name)
            if not pool.is_listed and event.needs_pool():
                raise unknown_pool(pool)
            event.time = event.time or pool.latest
            return self._apply_part(Job(event), pool)

    def resume(self) -> list[Outcome]:
        """Applies the next part of the job."""
        assert self.job
        job = self.job
        pool = self.registry.by_name[job.event.pool]
        try:
            with self.registry.attempts:
                return self._apply_part(job, pool)
        except Refused as refusal:  # no part should be refused but the first, and this one must not hold up the shard
            log.error("The %s in pool %s ended early: %s", job.event.type, quoted(pool.name), refusal)
            with self.registry.attempts:
                self.registry.pool_rows.write(pool.number)
                return self._outcomes_of(job.event, pool, Effect())

    def _apply_part(self, job: Job, pool: Pool) -> list[Outcome]:
        registry = self.registry
        event: Control = job.event
        standings = registry.standings.count
        counts = registry.undo_log.counts()
        registry.pool_rows.write(pool.number)
        effect = self._effect_of(job, pool)
        if registry.has_standings and effect.changes:
            effect = effect._replace(changes=ledger.with_standings(registry, pool, effect.changes, standings))
        outcomes = self._outcomes_of(event, pool, effect)
        if not job.resume_at:
            event.remember(registry, pool)
        if event.type in undo_log.KINDS:
            name = xxh3_64_intdigest(f"{event.type} {event.id}".encode())
            seqs = range(outcomes[0].seq, outcomes[-1].seq + 1)
            registry.undo_log.record(pool, counts, event.type, name, seqs, bool(job.resume_at), effect.merged)
        return outcomes

    def _effect_of(self, job: Job, pool: Pool) -> Effect:
        """A `History` overrides this, to correct the matches that it has gathered."""
        event: Control = job.event
        return event.apply(self.registry, pool, job.resume_at)

    def _outcomes_of(self, event: Control, pool: Pool, effect: Effect) -> list[Outcome]:
        if not all(math.isfinite(line.after + (line.sigma or 0)) for line in effect.changes):
            raise not_finite()
        self._set_job(None if effect.resume_at is None else Job(event, effect.resume_at))
        whole = Outcome(
            v=1,
            type=event.type or "",
            id=event.id,
            pool=pool.name,
            epoch=pool.model.epoch,
            seq=0,
            time=event.time,
            changes=list(effect.changes),
            meta=event.meta,
            more=bool(self.job),
        )
        whole = replace(whole, **effect.fields)
        if not self.is_exact:
            round_control(whole)
        outcomes = list(in_pieces(whole))
        record = pool.record
        for outcome in outcomes:
            record["seq"] += 1
            outcome.seq = int(record["seq"])
        return outcomes

    def _work_on_job(self, step: Step, emit: Emit, budget: float) -> int:
        """Returns the cost, which passes the budget if the job is still not done."""
        spent = 0
        while self.job and spent < budget:
            spent += self._emit_control(self.resume(), step, emit)
            if not self.job and self.writes_snapshots:
                self.job = snapshot.next_due(self.registry)
        return spent

    def _emit_control(self, outcomes: list[Outcome], step: Step, emit: Emit) -> int:
        """Returns what making them cost."""
        spent = 0
        for outcome in outcomes:
            step.controls += 1
            step.unmatched_voids += outcome.type == "void" and not outcome.found
            if emit:
                emit([outcome])
            kind = JOBS[outcome.type]
            scanned = kind.log_scans * self.registry.match_log.count
            spent += kind.cost + scanned // cost.ROWS_SCANNED + cost.LINE * len(outcome.changes)
        return spent
