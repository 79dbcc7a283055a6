"""The output records, `Outcome` and `Change`. These structs encode directly to the documented JSON."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct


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
    offsets: Mapping[str, float] | None = None  # by the name of each of the match's context values
    surprise: float | None = None


LINE_FIELDS = Change.__struct_fields__[:-2]  # those that every line has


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

    @property
    def removed(self) -> Sequence[str]:
        """The players whom a `forget`, a `merge` or a `drop` took out of the pool."""
        return self.players or (() if self.player is None else [self.player])
