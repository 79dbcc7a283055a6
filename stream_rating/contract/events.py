"""The shape of a match and the limits on all events. msgspec enforces these types and ranges as it decodes."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, cast

from msgspec import Meta, Struct, field

MAX_RECORD_BYTES = 256 * 1024
MAX_OUTCOME_BYTES = 1_000_000  # so that an output record fits in a topic with Kafka's default limit
MAX_DEPTH = 64
MAX_NAME_BYTES = 256
MAX_META_BYTES = 4096
MAX_PLAYERS = 2000
MAX_TEAMS = 1000
MAX_CONTEXT = 4
MAX_FEATURES = 64  # of one team
MAX_FEATURES_IN_MATCH = 8000
MAX_POINTS = 1e6
MAX_SIGMA = 5000.0
_MAX_NUMBER = 10**15  # every whole number up to it is exact as a float

Number = Annotated[int, Meta(ge=-_MAX_NUMBER, le=_MAX_NUMBER)] | Annotated[float, Meta(ge=-1e15, le=1e15)]
Share = Annotated[float, Meta(ge=0, le=1)]
Points = Annotated[float, Meta(ge=-MAX_POINTS, le=MAX_POINTS)]
Sigma = Annotated[float, Meta(ge=0, le=MAX_SIGMA)]
Name = str | int
_Key = Annotated[str, Meta(min_length=1, max_length=256)]
_Text = Annotated[str, Meta(max_length=256)]
_Float = Annotated[float, Meta(ge=-1e15, le=1e15)]
Context = Annotated[dict[_Key, _Text | int | bool | None], Meta(max_length=MAX_CONTEXT)]
_Features = Annotated[dict[_Key, _Float | _Text | bool | None], Meta(max_length=MAX_FEATURES)]


class StandIn(Struct, frozen=True, forbid_unknown_fields=True):
    """A bot or a guest: a sure rating, or else an unknown newcomer."""

    rating: Points | None = None


if TYPE_CHECKING:
    Teams = list[list[Name | StandIn]]
    GivenContext = Any
    GivenFeatures = Any
    GivenPerformance = Any
else:  # these may hold nulls as they are sent, which the check stage replaces or refuses
    Teams = list[list[Name | StandIn]] | None
    GivenContext = Context | None
    GivenFeatures = list[_Features | None] | None
    GivenPerformance = list[list[_Float | None] | None] | None


class Header(Struct, gc=False):
    v: int | None = None
    type: str | None = None


class Event(Header):
    """The fields that all events share, as sent. The check stage makes `id` and `pool` text, and `time` a UTC datetime."""

    id: Any = None
    pool: Any = None
    time: Any = None
    meta: Any = None


FOREIGN = "<foreign>"  # a name that no sender would use


class Foreign(Struct, gc=False, omit_defaults=True):
    """What an envelope adds to a match: see pipeline/foreign.py."""

    row: Literal["created", "read", "updated"] | None = None  # if it is a database's
    former_id: str | None = None
    changed_ms: float | None = None  # when the database made this change to the row


class Match(Event):
    """A match event as sent. The check stage fills in `teams` and `ranks`, whichever way the result was given."""

    teams: Teams = cast(Any, None)
    ranks: list[Number] | None = None
    scores: list[Number] | None = None
    winner: Name | StandIn | list[Name | StandIn] | None = None
    loser: Name | StandIn | list[Name | StandIn] | None = None
    draw: bool | None = None
    home: int | None = None
    weight: Share | None = None
    weights: list[list[Share]] | None = None
    context: GivenContext = None
    features: GivenFeatures = None
    performance: GivenPerformance = None
    forfeits: list[int] | None = None
    foreign: Foreign | None = field(default=None, name=FOREIGN)

    hints: ClassVar[Mapping[str, str]] = {  # what to tell a sender who gets a field wrong
        "teams": 'give two or more lists of player ids or stand-ins, such as [["ann"],["bob",{"rating":1200}]]',
        "ranks": "give one number for each team, within ±1e15",
        "scores": "give one number for each team, within ±1e15",
        "winner": "give a player id or a list of them",
        "loser": "give a player id or a list of them",
        "draw": "give true or false",
        "home": "give the index of a team, counting from 0",
        "forfeits": "give the indexes of the teams that quit, counting from 0",
        "weight": "give a number from 0 to 1",
        "weights": "give a number from 0 to 1 for each player, shaped as `teams`",
        "context": f'give up to {MAX_CONTEXT} names with a text each, such as {{"mode":"control"}}',
        "features": f"give an object for each team, with up to {MAX_FEATURES} names and a number or a text for each",
        "performance": "give a number or null for each player, shaped as `teams`",
    }
