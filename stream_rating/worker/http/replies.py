"""What the routes answer with. docs/http.md describes the fields, and the OpenAPI document is made from these types."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct, field

from stream_rating.contract.outcomes import Change, Outcome
from stream_rating.pool.seasons import ListedSeason
from stream_rating.pool.snapshot import Standing


class Error(Struct):
    error: str
    reason: str | None = None


class Outline(Struct):
    pool: str
    epoch: int
    seq: int
    time: datetime | None
    players: int
    matches: int


class Pools(Struct):
    total: int
    pools: list[Outline]


class Description(Outline):
    model: dict[str, Any]
    newcomer: dict[str, float | None]
    learnt: dict[str, float | None]
    convergence: dict[str, float | None]
    milestones: list[dict[str, float | None]]
    effects: list[dict[str, Any]]
    contexts: list[dict[str, Any]]
    performance: dict[str, float] | None
    season: str | None
    tiers: dict[str, int] | None


class Seasons(Struct):
    seasons: list[ListedSeason]


class Tags(Struct):
    tags: dict[str, list[str]]


class Player(Standing, omit_defaults=True):
    unseen: list[str] = field(default_factory=list)


class PlayerInPool(Player, kw_only=True):
    pool: str


class Everywhere(Struct):
    player: str
    pools: list[PlayerInPool]


class Players(Struct, omit_defaults=True):
    players: list[Standing]
    unknown: list[str]
    unseen: list[str] = field(default_factory=list)


class Placed(Standing):
    place: int


class FinalPlace(Struct):
    player: str
    rating: float
    sigma: float | None
    games: int
    provisional: bool
    rank: int
    place: int


class _Page(Struct):
    pool: str
    seq: int
    total: int
    offset: int


class Leaderboard(_Page, omit_defaults=True):
    players: list[Placed]
    ranked: int  # how many players `rank` is among
    season: str | None = None  # the one that closed this board
    unseen: list[str] = field(default_factory=list)


class FinalBoard(_Page):
    """One that only the database still has."""

    players: list[FinalPlace]
    season: str


class PastChange(Change, kw_only=True):
    type: str
    id: str | None
    seq: int
    time: datetime | None
    opponents: list[str]
    expected: float | None
    result: Literal["win", "draw", "loss"] | None
    place: int | None = None  # of their team, among
    teams: int | None = None  # so many
    context: dict[str, str] | None = None
    corrections: list[dict[str, Any]] = field(default_factory=list)  # the `type` and `seq` of those that stand
    matches: list[str] = field(default_factory=list)  # the ids of those that this corrects
    undone: dict[str, Any] | None = None  # on an `undo`: the `type` and `seq` of what it reversed


class History(Struct):
    player: str
    changes: list[PastChange]
    next: int | None
    partial: bool = False  # the database lacks the pool's earliest records


class PastMatch(Outcome, kw_only=True):
    corrections: list[Outcome]


class Repeat(Struct):
    v: int
    repeat: bool


class Refusal(Struct):
    v: int
    reason: str
    message: str
    source: dict[str, Any]
    record: str | None
    record_base64: str | None = None
    truncated: bool = False
