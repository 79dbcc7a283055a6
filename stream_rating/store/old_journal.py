"""Replays the events of a journal of format 1 with the meaning that they had when it was written.

They were all accepted then, so the checks that have come since are left out. Whatever changes an event's meaning again
must add to this file, and raise the journal's format.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, ClassVar

import msgspec

from stream_rating.contract.context import FIELDS
from stream_rating.contract.errors import Refused
from stream_rating.contract.events import Match
from stream_rating.contract.ids_and_times import from_unix, is_a_date_in_digits
from stream_rating.contract.settings import without_retired
from stream_rating.model import parameters
from stream_rating.pipeline.check import check
from stream_rating.pipeline.controls import CONTROLS
from stream_rating.pipeline.controls.amend import Amend
from stream_rating.pipeline.controls.base import Control, Effect
from stream_rating.pipeline.controls.configure import Configure
from stream_rating.pipeline.controls.drop import Drop
from stream_rating.pipeline.controls.forget import Forget
from stream_rating.pipeline.controls.merge import Merge
from stream_rating.pipeline.controls.profile import Profile
from stream_rating.pipeline.controls.refund import Refund
from stream_rating.pipeline.controls.season import Season
from stream_rating.pipeline.controls.seed import Seed
from stream_rating.pipeline.controls.void import Void
from stream_rating.pipeline.core import Emit, Pipeline, Record, Sent, Step
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry


class _Seed(Seed):
    """Without `"v":2`, an overwriting seed could add a player, and reset all that it left out."""

    def apply(self, registry: Registry, pool: Pool, resume_at: int) -> Effect:
        if self.v == 2 or not self.overwrite:
            return super().apply(registry, pool, resume_at)
        slot = pool.slot_of(self.player)
        if slot is None:
            return self.add(registry, pool)
        whole = msgspec.structs.replace(self, games=self.games or 0)
        if self.sigma is None:
            whole.sigma = parameters.learnt(pool.record)["initial_sigma"]
        effect = whole.replace(registry, pool, slot)
        self.set_last_played(registry, slot)
        return effect


class _Void(Void):
    def check(self) -> None:
        super().check()
        if self.v != 2:
            self.ahead = True


class _Season(Season):
    needs_id: ClassVar[bool] = False

    def check_has_begun(self, pool: Pool) -> None:
        """Any date would do."""


class _Forget(Forget):
    def bar_from_earlier_matches(self, registry: Registry, pool: Pool, names: list[str]) -> None:
        """Any later event could bring the player back, and the journal's may rely on that."""


class _Configure(Configure):
    def check_names(self) -> None:
        self.settings = without_retired(self.settings)


class _Drop(Drop):
    def apply(self, registry: Registry, pool: Pool, resume_at: int) -> Effect:
        pool.record["ids_expired"] = pool.record["ids"]  # so the same events could count again
        return super().apply(registry, pool, resume_at)


class _Refund(Refund):
    def check_reaches_some(self, pool: Pool, reached: int, unreached: int) -> None:
        """It was accepted even if it refunded nothing."""


class _Merge(Merge):
    def check_rename(self, pool: Pool, slot: int, target: int | None) -> None:
        """A merge into an unknown id was a rename."""


class _Profile(Profile):
    def tags_over(self, old: dict[str, str]) -> dict[str, str]:
        return self.tags or {}


class _Amend(Amend):
    def is_repeat(self, registry: Registry, pool: Pool) -> bool:
        return False


_KINDS: dict[str, Any] = {"match": Match} | CONTROLS
_KINDS |= {
    kind.__name__[1:].lower(): kind
    for kind in (_Seed, _Void, _Season, _Forget, _Configure, _Drop, _Refund, _Amend, _Merge, _Profile)
}


def replay(pipeline: Pipeline, records: Iterable[Record], emit: Emit, budget: float | None) -> Step:
    """As `Pipeline.run`, for a journal's records."""
    registry = pipeline.registry
    names = set()

    def as_sent(record: Any) -> Sent:
        try:
            event = _as_it_was_meant(record.value, record.timestamp)
        except (Refused, msgspec.DecodeError):
            return Sent(record.value, record.timestamp)  # to be refused with its reason
        names.add(event.pool)
        return Sent(event, record.timestamp)

    step = pipeline.run(map(as_sent, records), emit, budget)
    with registry.attempts:
        for name in names & registry.by_name.keys():
            record = registry.pool_rows.edit(registry.by_name[name].number)
            record["ids_inherited"] = record["ids"]
    return step


def _as_it_was_meant(value: bytes, timestamp_ms: int) -> Match | Control:
    fields: dict[str, Any] = msgspec.json.decode(value, type=dict[str, msgspec.Raw])
    kind = msgspec.json.decode(fields.get("type", b"null")) or "match"
    if msgspec.json.decode(fields.get("v", b"null")) != 2:  # they were ignored, and could hold anything
        fields = {name: own for name, own in fields.items() if name not in FIELDS}
    fields.pop("forfeits", None)
    for name in fields.keys() & {"time", "since"}:
        fields[name] = _as_unix_time(fields[name])
    event: Match | Control = msgspec.json.decode(msgspec.json.encode(fields), type=_KINDS[kind])
    check(event, timestamp_ms)
    return event


def _as_unix_time(raw: msgspec.Raw) -> Any:
    """A number such as 20260105 was taken for Unix time. As text, eight digits were a date, and still are."""
    with suppress(TypeError, ValueError, msgspec.DecodeError):
        given = msgspec.json.decode(raw)
        if is_a_date_in_digits(float(given)) and not (isinstance(given, str) and len(given) == 8):
            return from_unix(float(given))
    return raw
