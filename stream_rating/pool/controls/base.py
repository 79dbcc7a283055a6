"""What all control events share."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from msgspec import Struct

from stream_rating.contract.errors import Refused, quoted
from stream_rating.contract.events import Event
from stream_rating.contract.fields import as_name
from stream_rating.contract.outcomes import Change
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

    needs_id: ClassVar[bool] = False
    needs_pool: ClassVar[bool] = True  # if False, `apply` may get an unregistered pool, and must `registry.add` it
    only_removes: ClassVar[bool] = False  # then it is accepted for a pool that `allowed_pools` no longer lists
    hints: ClassVar[Mapping[str, str]] = {}  # what to tell a sender who gets a field wrong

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

    def slot_in(self, pool: Pool) -> int:
        if self.player not in pool.slots:
            raise Refused(
                "unknown-player", f"`player` {quoted(self.player)} is not in pool {quoted(pool.name)}: check both."
            )
        return pool.slots[self.player]


class Job(Struct):
    """The remaining work of a control event. It is stored in the cursor, so it spans commits and survives a crash."""

    event: Any
    resume_at: int = 0
