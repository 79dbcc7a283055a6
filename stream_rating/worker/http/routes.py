"""Each `/v1` route's parameters, body and reply. Requests are checked against this, and the OpenAPI document is made from it."""

from typing import Any, NamedTuple

from stream_rating.contract.events import Match
from stream_rating.contract.outcomes import Outcome
from stream_rating.pipeline.balance import Balance, BalanceQuestion
from stream_rating.pipeline.next_pairs import NextPairs
from stream_rating.pipeline.predict import Prediction
from stream_rating.worker.http.replies import (
    Description,
    Everywhere,
    FinalBoard,
    History,
    Leaderboard,
    PastMatch,
    Player,
    Players,
    Pools,
    Repeat,
    Seasons,
    Tags,
)
from stream_rating.worker.http.requests import (
    BoardPage,
    HistoryPage,
    InContext,
    Names,
    NoParameters,
    PairsQuestion,
    PoolsPage,
    Posting,
)


class Route(NamedTuple):
    summary: str
    replies: tuple[Any, ...]
    query: Any = NoParameters
    bodies: tuple[Any, ...] = ()  # with any, the method is POST


_POOL = "/v1/pools/{pool}"
ROUTES = {
    "/v1/pools": Route("List pools", (Pools,), PoolsPage),
    "/v1/players/{player}": Route("Find a player", (Everywhere,), InContext),
    _POOL: Route("Describe a pool", (Description,)),
    _POOL + "/players/{player}": Route("Get a player", (Player,), InContext),
    _POOL + "/players/{player}/history": Route("Get history", (History,), HistoryPage),
    _POOL + "/matches/{match}": Route("Get a match", (PastMatch,)),
    _POOL + "/players": Route("Get players", (Players,), InContext, (Names,)),
    _POOL + "/leaderboard": Route("Get a leaderboard", (Leaderboard, FinalBoard), BoardPage),
    _POOL + "/seasons": Route("List seasons", (Seasons,)),
    _POOL + "/tags": Route("List tags", (Tags,)),
    _POOL + "/next_pairs": Route("Choose pairs to compare", (NextPairs,), PairsQuestion),
    _POOL + "/predict": Route("Predict", (Prediction, list[Prediction]), InContext, (Match, list[Match])),
    _POOL + "/balance": Route("Balance teams", (Balance,), InContext, (BalanceQuestion,)),
    _POOL + "/events": Route("Send an event", (Outcome, Repeat), Posting, (Match, dict[str, Any])),
}
