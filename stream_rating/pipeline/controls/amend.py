"""`amend`: voids a match and rates its right content, in one record."""

from collections.abc import Mapping
from itertools import chain
from typing import Any, ClassVar

import numpy as np
from msgspec import defstruct, field
from msgspec.structs import fields

from stream_rating.contract.context import check_fields
from stream_rating.contract.errors import Refused, quoted
from stream_rating.contract.events import Event, Match, Number
from stream_rating.contract.ids_and_times import from_seconds
from stream_rating.contract.line_up import check_line_up, check_result
from stream_rating.contract.outcomes import Change
from stream_rating.model.state import NOBODY, Array, Record
from stream_rating.pipeline.admit import admit_amendment
from stream_rating.pipeline.batch import digest, from_events
from stream_rating.pipeline.controls.base import Effect, MatchControl
from stream_rating.pipeline.outcomes import as_outcomes
from stream_rating.pipeline.rate import rate
from stream_rating.pipeline.resolve import resolve
from stream_rating.pool import forgotten, ids, ledger, take_back
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry

_CONTENT = [each for each in fields(Match) if each.name not in (*Event.__struct_fields__, "foreign")]
_WithContent: Any = defstruct("WithContent", [(each.name, each.type, None) for each in _CONTENT], bases=(MatchControl,))
_REVISION = ids.salt_of("revision")
ROW = ids.salt_of("row")
ROW_CHANGED = ids.salt_of("row changed")


class Amend(_WithContent):  # type: ignore[misc]
    revision: Number | None = None
    is_a_rows: bool = field(default=False, name="<row>")  # see pipeline/foreign.py
    changed_ms: float | None = field(default=None, name="<row changed>")

    hints: ClassVar[Mapping[str, str]] = {**Match.hints, "revision": "give a number within ±1e15"}

    def check(self) -> None:
        super().check()
        self.as_match()

    def as_match(self) -> Match:
        content = {each.name: getattr(self, each.name) for each in _CONTENT}
        match = Match(id=self.id, pool=self.pool, time=self.own_time, **content)
        check_line_up(match)
        check_result(match)
        check_fields(match)
        return match

    def is_repeat(self, registry: Registry, pool: Pool) -> bool:
        """Whether its revision is no higher than the last or, without one, it repeats the latest, even an undone one."""
        versions = take_back.versions_of(registry, pool, self.id)
        if versions is None:
            return False
        last = registry.ids.find(pool.number, ids.key_of(self.id, _REVISION))
        if self.revision is not None:
            return last is not None and last.serial > versions.first.serial and self.revision <= last.number
        content = digest(self.as_match())
        if take_back.was_undone(registry, pool, self.id, versions, content):
            return True
        if versions.latest == versions.first or versions.latest.digest != content:
            return False
        times = registry.match_log.rows["time"][registry.match_log.with_serial(versions.latest.serial)]
        return self.own_time is None or bool((times == self.own_time.timestamp()).all())

    def remember(self, registry: Registry, pool: Pool) -> None:
        if self.is_a_rows:
            registry.ids.add(pool.number, ids.key_of(self.id, ROW), digest(self.as_match()))
        if self.changed_ms is not None:
            registry.ids.add(pool.number, ids.key_of(self.id, ROW_CHANGED), ids.as_digest(self.changed_ms))
        if self.revision is not None:
            registry.ids.add(pool.number, ids.key_of(self.id, _REVISION), ids.as_digest(self.revision))

    def versions_in(self, registry: Registry, pool: Pool) -> take_back.Versions:
        versions = take_back.versions_of(registry, pool, self.id)
        if versions is None:
            raise take_back.unknown_match(self.id, pool)
        return versions

    def check_nobody_is_forgotten(self, registry: Registry, pool: Pool, versions: take_back.Versions) -> None:
        """The match log has only the players whom the match moved, so this looks up the amendment's own names."""
        for name in chain.from_iterable(self.as_match().teams):
            if type(name) is str and forgotten.is_forgotten_since(registry, pool, name, versions.first.serial):
                raise _would_come_back()

    def apply(self, registry: Registry, pool: Pool, resume_at: int) -> Effect:
        take_back.check_supported(pool, "amend")
        versions = self.versions_in(registry, pool)
        places = take_back.seats_of(registry, pool, self.id, versions)
        old = registry.match_log.rows[places]
        match = self.as_match()
        if old["undone"].all():
            raise Refused(
                "voided", f"`id` {quoted(self.id)} was voided: send its right content as a match with a new id."
            )
        if any(slot != NOBODY and registry.names[slot] is None for slot in old["player"].tolist()):
            raise _would_come_back()
        self.check_nobody_is_forgotten(registry, pool, versions)
        match.time = match.time or from_seconds(old["time"][0])
        batch = from_events([match], [pool], [self.stamp_ms])
        # The match's own id keeps its first digest, so a late copy of it is still a repeat.
        serial = registry.ids.add(pool.number, versions.next_key, digest(match))
        scored = registry.point_log.rows[registry.point_log.in_season(pool, versions.latest.serial)]
        paid = [seat["player"] for seat in scored if registry.point_log.stands(seat)]
        undone = take_back.whole_match(registry, pool, places)
        registry.standings.settle(pool, np.array([pool.slots[line.player] for line in undone], np.intp))
        # Only now, since one more match may put the old one out of reach.
        admit_amendment(registry, batch, serial, int(old["seq"][0]), self._predates_season(pool, old[0], len(scored)))
        known = len(registry.names)
        resolve(registry, batch)
        batch.seats["unscored"] = np.isin(batch.seats["player"], np.setdiff1d(old["player"], paid))
        (rated,) = as_outcomes(registry, rate(registry, batch))
        refunded = _refund_again(registry, pool, old, serial)
        victims = {line.player for line in refunded}
        earlier = [*undone, *(line for line in rated.changes if line.player in victims), *refunded]
        lines = ledger.summed(earlier, [line for line in rated.changes if line.player not in victims])
        results = {
            name: getattr(rated, name) for name in ("time", "ranks", "scores", "expected", "context", "forfeits")
        }
        return Effect(lines, fields=results | {"newcomers": registry.names[known:] or None})

    def _predates_season(self, pool: Pool, old: Record, logged_seats: int) -> bool:
        """A match that was rated before the season began stays out of it, whatever its new date."""
        if old["match"] <= pool.record["season_matches"]:
            return True
        if self.own_time:
            return bool(self.own_time.timestamp() < pool.record["season_start"])
        return bool(pool.record["season"] and not logged_seats)


def _would_come_back() -> Refused:
    return Refused("unknown-player", "One of this match's players was forgotten, and would come back: void it instead.")


def _refund_again(registry: Registry, pool: Pool, old: Array, serial: int) -> list[Change]:
    """A refund stands: whoever the amended match makes lose to a refunded cheater gets those points back at once."""
    cheaters = old["player"][old["cheated"]].tolist()
    places = registry.match_log.with_serial(serial)
    lines = []
    for place in places.tolist():
        if registry.match_log.rows["player"][place] in cheaters:
            lines += take_back.from_victims(registry, pool, places, place)
    return lines
