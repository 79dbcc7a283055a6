"""What all control events share."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import msgspec
from msgspec import Struct, field
from xxhash import xxh3_64_intdigest

from stream_rating.contract.errors import Refused, quoted
from stream_rating.contract.events import Event
from stream_rating.contract.fields import as_name, as_time
from stream_rating.contract.outcomes import Change
from stream_rating.pool.ids import key_of
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry


class Effect(NamedTuple):
    """What a control event did, which becomes one output record."""

    changes: Sequence[Change] = ()
    resume_at: int | None = (
        None  # if work is left: `apply` is then called again with this number above 0, perhaps after a restart
    )
    fields: Mapping[str, Any] = {}  # other fields of the Outcome


class Control(Event, forbid_unknown_fields=True):
    """An event other than a match. It cannot be undone, so a field with a misspelt name is refused."""

    # Set by `prepare`, under names that no sender would use.
    own_time: Any = field(default=None, name="<own time>")  # `time` as it was sent, before a missing one was filled in
    stamp_ms: int = field(default=0, name="<stamp>")  # its record's timestamp

    cost: ClassVar[int] = 1000  # of one part, besides its lines, in the units of pipeline/cost.py
    log_scans: ClassVar[int] = 0  # how often one part reads the whole match log
    needs_id: ClassVar[bool] = False
    needs_pool: ClassVar[bool] = True  # if False, `apply` may get an unregistered pool, and must `registry.add` it
    only_removes: ClassVar[bool] = False  # then it is accepted for a pool that `allowed_pools` no longer lists
    hints: ClassVar[Mapping[str, str]] = {}  # what to tell a sender who gets a field wrong

    @property
    def is_strict(self) -> bool:
        return self.v == 2

    def prepare(self, timestamp_ms: int) -> None:
        self.own_time, self.stamp_ms = None if self.time is None else as_time(self.time), timestamp_ms
        self.check()

    def identity(self) -> tuple[str | None, int]:
        """The id by which a repeat is known, and a digest of the event's own fields. They are stored, so must not change."""
        own = self.__struct_fields__[len(Control.__struct_fields__) :]
        given = {name: value for name in own if (value := getattr(self, name)) is not None}
        return self.id, xxh3_64_intdigest(msgspec.json.encode(given)) | 1

    def applies_to(self, registry: Registry, pool: Pool) -> bool:
        """Whether `send --all-pools` should send it to this pool."""
        return True

    def check(self) -> None:
        """Checks and tidies the event's own fields, beyond their types. Raises `Refused`."""
        if self.needs_id and self.id is None:
            raise Refused("missing-field", "`id` is missing: this type of event needs it.")

    def apply(self, registry: Registry, pool: Pool, resume_at: int) -> Effect:
        """Makes the change, or a bounded part of it. `resume_at` starts at 0. Raises `Refused` before any change."""
        raise NotImplementedError


class PlayerControl(Control, kw_only=True):
    """A control event about one player."""

    player: Any

    def check(self) -> None:
        self.player = as_name(self.player, "player")
        super().check()

    def applies_to(self, registry: Registry, pool: Pool) -> bool:
        return pool.slot_of(self.player) is not None

    def slot_in(self, pool: Pool) -> int:
        if (slot := pool.slot_of(self.player)) is None:
            raise Refused(
                "unknown-player", f"`player` {quoted(self.player)} is not in pool {quoted(pool.name)}: check both."
            )
        return slot


class MatchControl(Control):
    """A control event about the match with its `id`."""

    cost: ClassVar[int] = 8000
    needs_id: ClassVar[bool] = True

    def applies_to(self, registry: Registry, pool: Pool) -> bool:
        return registry.ids.find(pool.number, key_of(self.id)) is not None


def unknown_pool(pool: Pool) -> Refused:
    return Refused("unknown-pool", f"`pool` {quoted(pool.name)} does not exist: check its spelling.")


class Job(Struct):
    """The remaining work of a control event. It is stored in the cursor, so it spans commits and survives a crash."""

    event: Any
    resume_at: int = 0
