"""Matches kept as columns, to be fitted or replayed. They pass the same checks as those that are rated."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from msgspec.structs import replace

from stream_rating.contract.context import FIELDS
from stream_rating.contract.errors import RatingError, quoted
from stream_rating.contract.outcomes import Outcome
from stream_rating.contract.settings import Model, Models
from stream_rating.model.state import FIELD, MATCH, NOBODY, SEAT, Array
from stream_rating.model.steps.game import SCRATCH
from stream_rating.pipeline.batch import MatchBatch, digest, from_events
from stream_rating.pipeline.controls.amend import Amend
from stream_rating.pipeline.controls.base import Control, Effect, Job
from stream_rating.pipeline.controls.drop import Drop
from stream_rating.pipeline.controls.forget import Forget
from stream_rating.pipeline.controls.merge import Merge
from stream_rating.pipeline.controls.profile import Profile as ProfileEvent
from stream_rating.pipeline.controls.void import Void
from stream_rating.pipeline.core import Pipeline
from stream_rating.pipeline.rate import rate
from stream_rating.pipeline.resolve import resolve
from stream_rating.pool.ids import key_of
from stream_rating.pool.players import spans
from stream_rating.pool.pool import Pool, Term
from stream_rating.pool.profiles import Profile
from stream_rating.pool.registry import Registry

MAX_PAIRS = 50_000_000


class History(NamedTuple):
    """One pool's MATCH and SEAT rows. A seat's `player` is an index into `names`."""

    pool: str
    names: list[str]
    matches: Array
    seats: Array
    given: Array | None = None  # FIELD rows
    terms: Sequence[Term] = ()  # for the term numbers from 1 on
    carried: Sequence[Any] = ()  # by match, its `meta`, if that was kept
    hidden: Collection[str] = ()

    @property
    def fields(self) -> list[str]:
        """Which of `context`, `features` and `performance` it has."""
        matches = self.matches
        counts = matches["contexts"], matches["fields"] - matches["contexts"], matches["performed"]
        return [name for name, count in zip(FIELDS, counts, strict=True) if count.any()]

    def without(self, *fields: str) -> "History":
        matches = self.matches.copy()
        if "features" in fields:
            matches["fields"] = matches["contexts"]
        if "context" in fields:
            matches["first_field"] += matches["contexts"]
            matches["fields"] -= matches["contexts"]
            matches["contexts"] = 0
        matches["performed"] &= "performance" not in fields
        return self._replace(matches=matches)

    def first(self, count: int) -> "History":
        return self._replace(matches=self.matches[:count], seats=self.seats[: self.matches["seats"][:count].sum()])

    def replay(self, model: Model) -> tuple[Registry, Array, Array]:
        """Rates the history afresh. Returns the final registry, a CHANGE row per seat, and each pair's prediction."""
        registry = Registry(Models.of(model))
        scratch = SCRATCH._replace(pairs=np.zeros(1 + pair_count(self)))
        with registry.attempts:
            pool = registry.pool_for(self.pool)
            pool.check_size(int(self.matches["seats"].max(initial=0)), len(self.names))
            registry.list_pool(pool)
            registry.join([pool] * len(self.names), [name or f"\0{at}" for at, name in enumerate(self.names)])
            for term in self.terms:
                registry.terms.add(pool, term)
            matches = self.matches.copy()
            matches["digest"] = 0  # so that none is logged
            batch = MatchBatch([pool], matches, self.seats, self.seats["player"], [], [], [], fields=self.given)
            changes = rate(registry, batch, scratch).changes
        return registry, changes, scratch.pairs[1:]


class Pairs(NamedTuple):
    """Every two teams that met in a match. Teams are numbered through the whole history."""

    team_of_seat: Array
    first_seat: Array  # by team, as is the next
    match_of_team: Array
    first: Array  # by pair, as are the rest
    second: Array
    result: Array  # the first team's
    teams_in_match: Array


def pair_count(history: History) -> int:
    teams = history.seats["team"][history.matches["first"] + history.matches["seats"] - 1].astype(np.int64) + 1
    if (count := int((teams * (teams - 1) // 2).sum())) > MAX_PAIRS:
        raise RatingError(f"Pool {quoted(history.pool)} has over {MAX_PAIRS:,} pairs of teams: give a part of it.")
    return count


def team_pairs(sizes: Array) -> tuple[Array, Array]:
    """Every two teams of each match, for matches of so many teams. Teams are numbered through all the matches."""
    teams = np.arange(sizes.sum())
    later = sizes.cumsum().repeat(sizes) - 1 - teams
    return teams.repeat(later), spans(teams + 1, later)


def pairs_of(history: History) -> Pairs:
    pair_count(history)  # which refuses too many
    seats, starts = history.seats, history.matches["first"]
    opens = np.diff(seats["team"], prepend=-1) != 0
    first_seat, team_of_seat = np.flatnonzero(opens), opens.cumsum() - 1
    sizes = np.diff(team_of_seat[starts], append=len(first_seat))
    match_of_team = np.repeat(np.arange(len(starts)), sizes)
    first, second = team_pairs(sizes)
    rank = seats["rank"][first_seat]
    result = (1 + np.sign(rank[second] - rank[first])) / 2
    return Pairs(team_of_seat, first_seat, match_of_team, first, second, result, sizes[match_of_team[first]])


class Recorder(Pipeline):
    """Admits matches without rating them. It honours the control events that say who played what, and counts the rest."""

    def __init__(self, models: Models, keeps_meta: bool = False) -> None:
        def admission_of(model: Model) -> Model:  # a rule's own limits do not hold for a fit
            return Model(max_gap=model.max_gap, id_window=model.id_window, max_terms=model.max_terms)

        named = {name: admission_of(model) for name, model in models.named.items()}
        super().__init__(Registry(Models.of(admission_of(models.default), named, models.allowed)))
        self.ignored = 0
        self._metas = list[Any]() if keeps_meta else None
        self._matches = bytearray()
        self._seats = bytearray()
        self._given = bytearray()
        self._dropped: dict[Pool, int] = {}  # the number of the last match that was dropped
        self._amended: dict[Pool, list[int]] = defaultdict(list)
        self._hidden: dict[Pool, dict[str, bool]] = defaultdict(dict)
        self._merged: list[tuple[int, int]] = []
        self._voided: dict[Pool, list[int]] = defaultdict(list)

    def _rate_admitted(self, batch: MatchBatch, needs_outcomes: bool = False) -> list[Outcome]:
        resolve(self.registry, batch)
        matches = batch.matches
        if batch.fields is not None:
            matches["first_field"] += len(self._given) // FIELD.itemsize
            self._given += batch.fields.data
        self._matches += matches.data
        self._seats += batch.seats.take(spans(matches["first"], matches["seats"])).data
        if self._metas is not None:
            self._metas += [match.meta for match in batch.events]
        return []

    def start(self, event: Control) -> list[Outcome]:
        """A control event may come before its pool's first match, since seeds are passed over."""
        with self.registry.attempts:
            pool = self.registry.pool_for(event.pool)
            if not event.is_repeat(self.registry, pool):
                self.registry.list_pool(pool)
            return super().start(event)

    def _effect_of(self, job: Job, pool: Pool) -> Effect:
        event = job.event
        if isinstance(event, Void):
            self._voided[pool].append(key_of(event.id))
        elif isinstance(event, Amend):
            self._amend(pool, event)
        elif isinstance(event, Merge):
            self._merge(pool, event)
        elif isinstance(event, ProfileEvent) and event.hidden is not None:
            self._hidden[pool][event.player] = event.hidden
        elif isinstance(event, Drop):
            self._dropped[pool] = pool.record["matches"]
            self._voided.pop(pool, None)
            return super()._effect_of(job, pool)
        elif not isinstance(event, Forget):
            self.ignored += 1
        elif pool.slot_of(event.player) is not None:
            return super()._effect_of(job, pool)
        return Effect()

    def _amend(self, pool: Pool, event: Amend) -> None:
        """Records the right content under the match's key. It will take the first content's place and time."""
        versions = event.versions_in(self.registry, pool)
        match = replace(event.as_match(), meta=event.meta)
        self.registry.ids.add(pool.number, versions.next_key, digest(match))
        event.check_nobody_is_forgotten(self.registry, pool, versions)
        batch = from_events([match], [pool])
        batch.matches["number"] = pool.record["matches"]
        self._rate_admitted(batch)
        self._amended[pool].append(key_of(event.id))

    def _merge(self, pool: Pool, event: Merge) -> None:
        slot = event.slot_in(pool)
        target = pool.slot_of(event.into)
        event.check_rename(pool, slot, target)
        if target is None or target == slot:
            event.apply(self.registry, pool, 0)
            return
        profiles = self.registry.profiles
        aliases = (*profiles.of(target).aliases, *profiles.of(slot).aliases, self.registry.names[slot] or "")
        self.registry.erase(pool, slot)
        profiles.set(pool, target, Profile(aliases=aliases))
        self._merged.append((slot, target))

    def histories(self) -> Iterator[History]:
        """Yields each pool's History, less voided matches. A forgotten player's matches count, under an empty name."""
        matches, seats = np.frombuffer(self._matches, MATCH), np.frombuffer(self._seats, SEAT)
        account = np.append(np.arange(len(self.registry.names)), NOBODY)
        for slot, target in reversed(self._merged):
            account[slot] = account[target]
        seats["player"] = account[seats["player"]]
        starts = matches["seats"].cumsum() - matches["seats"]
        by_pool = np.split(np.argsort(matches["pool"], kind="stable"), np.bincount(matches["pool"]).cumsum())
        for pool, rows in zip(self.registry.numbered, by_pool, strict=False):
            kept = rows[~np.isin(matches["key"][rows], np.array(self._voided[pool], "u8"))]
            kept = kept[matches["number"][kept] > self._dropped.get(pool, 0)]
            for key in set(self._amended[pool]):
                if len(versions := np.flatnonzero(matches["key"][kept] == np.uint64(key))) > 1:
                    matches["time"][kept[versions[-1]]], kept[versions[0]] = (
                        matches["time"][kept[versions[0]]],
                        kept[versions[-1]],
                    )
                    kept = np.delete(kept, versions[1:])
            own = matches[kept]
            own["pool"], own["first"] = 0, own["seats"].cumsum() - own["seats"]
            own_seats = seats[spans(starts[kept], own["seats"])]
            real = own_seats["player"] != NOBODY
            slots, own_seats["player"][real] = np.unique(own_seats["player"][real], return_inverse=True)
            if len(slots):
                names = [self.registry.names[slot] or "" for slot in slots.tolist()]
                carried = [self._metas[at] for at in kept.tolist()] if self._metas else []
                hidden = [name for name, is_hidden in self._hidden[pool].items() if is_hidden]
                yield self._with_fields(History(pool.name, names, own, own_seats, carried=carried, hidden=hidden))

    def _with_fields(self, history: History) -> History:
        if not history.fields:
            return history
        matches = history.matches
        given = np.frombuffer(self._given, FIELD)[spans(matches["first_field"], matches["fields"])]
        matches["first_field"] = matches["fields"].cumsum() - matches["fields"]
        rows, numbers = np.unique(given["term"], return_inverse=True)
        given["term"] = numbers + 1
        return history._replace(
            given=given, terms=[cast(Term, self.registry.terms.keys.get(row)) for row in rows.tolist()]
        )
