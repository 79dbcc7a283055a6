"""What all control events share."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple

import msgspec
from msgspec import Meta, Struct, field
from xxhash import xxh3_64_intdigest

from stream_rating.contract.errors import Refused, quoted
from stream_rating.contract.events import Event
from stream_rating.contract.ids_and_times import as_name, as_time
from stream_rating.contract.outcomes import Change
from stream_rating.pool import ids, take_back
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry

Hash = Annotated[str, Meta(pattern="^[0-9a-f]{1,16}$")]


class Effect(NamedTuple):
    """What a control event did, which becomes one output record."""

    changes: Sequence[Change] = ()
    resume_at: Any = None  # if work is left: any JSON, with which `apply` is called again, perhaps after a restart
    fields: Mapping[str, Any] = {}  # other fields of the Outcome
    merged: tuple[int, int] | None = None  # for the undo log: the slots of `player` and `into`


class Control(Event, forbid_unknown_fields=True):
    """An event other than a match. A field with a misspelt name is refused, since it could change what the event means."""

    # Set by `prepare`, under names that no sender would use.
    own_time: Any = field(default=None, name="<own time>")  # `time` as it was sent, before a missing one was filled in
    stamp_ms: int = field(default=0, name="<stamp>")  # its record's timestamp

    cost: ClassVar[int] = 1000  # of one part, besides its lines, in the units of pipeline/cost.py
    log_scans: ClassVar[int] = 0  # how often one part reads the whole match log
    needs_id: ClassVar[bool] = False
    only_removes: ClassVar[bool] = False  # then it is accepted for a pool that `allowed_pools` no longer lists
    hints: ClassVar[Mapping[str, str]] = {}  # what to tell a sender who gets a field wrong

    def prepare(self, timestamp_ms: int) -> None:
        self.own_time = None if self.time is None else as_time(self.time)
        self.stamp_ms = timestamp_ms
        self.check()

    def needs_pool(self) -> bool:
        """Whether its pool must exist. If not, `apply` calls `registry.list_pool` to make it exist."""
        return True

    def digest(self) -> int:
        """A hash of the event's own fields. It is stored, so must not change."""
        own = self.__struct_fields__[len(Control.__struct_fields__) :]
        given = {name: getattr(self, name) for name in own if getattr(self, name) is not None}
        return xxh3_64_intdigest(msgspec.json.encode(given)) | 1

    def seen_in(self, registry: Registry, pool: Pool, digest: int = ids.ANY) -> ids.Seen | None:
        """What the pool remembers of an event with this type and id."""
        salt = ids.salt_of(self.type or "")
        if seen := registry.ids.find(pool.number, ids.key_of(self.id, salt), digest):
            return seen
        # Under format 1's key, other content may be another event's, so only the same content counts.
        seen = registry.ids.find(pool.number, ids.format_1_key_of(self.id, salt), digest)
        return seen if seen and seen.digest == self.digest() else None

    def is_repeat(self, registry: Registry, pool: Pool) -> bool:
        """Raises `Refused` if its id was used for other content."""
        if self.id is None:
            return False
        digest = self.digest()
        seen = self.seen_in(registry, pool, digest)
        if seen and seen.digest != digest and not seen.is_dropped:
            raise ids.clash(self.id, voided=False)
        return seen is not None and seen.digest == digest

    def remember(self, registry: Registry, pool: Pool) -> None:
        """Called once it is accepted, so that `is_repeat` will know it."""
        if self.id is not None:
            registry.ids.add(pool.number, ids.key_of(self.id, ids.salt_of(self.type or "")), self.digest())

    def journal_fields(self) -> dict[str, Any]:
        """What a replay needs besides the record as it was sent. Called once it is accepted."""
        return {}

    def applies_to(self, registry: Registry, pool: Pool) -> bool:
        """Whether `send --all-pools` should send it to this pool."""
        return True

    def check(self) -> None:
        """Checks and tidies the event's own fields, beyond their types. Raises `Refused`."""
        if self.needs_id and self.id is None:
            raise Refused("missing-field", "`id` is missing: this type of event needs it.")

    def apply(self, registry: Registry, pool: Pool, resume_at: Any) -> Effect:
        """Makes the change, or a bounded part of it. `resume_at` starts at 0.

        The first part may raise `Refused` at any point, which takes back all that it has changed.
        """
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
        return take_back.versions_of(registry, pool, self.id) is not None


def unknown_pool(pool: Pool) -> Refused:
    return Refused("unknown-pool", f"`pool` {quoted(pool.name)} does not exist: check its spelling.")


class Job(Struct):
    """The remaining work of a control event. It is stored in the cursor, so it spans commits and survives a crash."""

    event: Any
    resume_at: Any = 0
