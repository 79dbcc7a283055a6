"""The output records, `Outcome` and `Change`. These structs encode directly to the documented JSON."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, cast

from msgspec import UNSET, Struct


class StandingChange(Struct, frozen=True, gc=False, omit_defaults=True):
    """A player's points after an event. Unless it `placed` them, `gained` is the difference from their last points."""

    points: int
    gained: int
    tier: str
    division: int | None  # the highest tier has none
    moved: Literal["up", "down"] | None = None
    placed: bool = False


STANDING_FIELDS = StandingChange.__struct_fields__[:4]  # those that every one has


class Why(Struct, gc=False):
    """The two parts of a `delta`."""

    result: float
    performance: float


class Change(Struct, gc=False, omit_defaults=True):
    """One line of a player's ledger: `before + drift + delta == after`."""

    player: str
    team: int | None
    before: float
    drift: float
    delta: float
    after: float
    sigma: float | None
    games: int
    provisional: bool
    hidden: bool = False
    standing: StandingChange | None = None
    offsets: Mapping[str, float] | None = None  # by the name of each of the match's context values
    surprise: float | None = None
    why: Why | None = None


class RankedChange(Change):
    """A line in a pool that has ranks, whose `standing` is written even while it is null."""

    standing: StandingChange | None = cast(Any, UNSET)


LINE_FIELDS = Change.__struct_fields__[: Change.__struct_fields__.index("hidden")]  # those that every line has


class Undone(Struct, gc=False):
    type: str
    seq: int


class Outcome(Struct, gc=False, omit_defaults=True):
    """What one accepted event did."""

    v: int
    type: str
    id: str | None
    pool: str
    epoch: int
    seq: int
    time: datetime | None
    ranks: Sequence[float] | None = None
    scores: Sequence[float] | None = None
    expected: Sequence[float] | None = None
    changes: Sequence[Change] = ()
    meta: Any = None
    player: str | None = None
    more: bool = False
    players: Sequence[str] | None = None
    settings: Mapping[str, Any] | None = None
    found: bool = True
    into: str | None = None
    profile: Mapping[str, Any] | None = None
    cheater: str | None = None
    refunded: Sequence[int] | None = None
    context: Mapping[str, str] | None = None
    unreached: int = 0
    forfeits: Sequence[int] | None = None
    newcomers: Sequence[str] | None = None
    undone: Undone | None = None
    restored: Sequence[str] | None = None
    continues: int | None = None
    profiles: Sequence[Mapping[str, Any]] | None = None

    @property
    def removed(self) -> Sequence[str]:
        """The players whom a `forget`, a `merge`, a `drop` or an `undo` took out of the pool."""
        return self.players or (() if self.player is None else [self.player])
