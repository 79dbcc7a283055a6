"""What is expected of a match that is yet to be played, and what is at stake in it. Nothing here changes the state."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from stream_rating.contract.context import as_context
from stream_rating.contract.errors import Refused
from stream_rating.contract.events import Match, StandIn
from stream_rating.model.state import MARGIN, SPREAD, Array
from stream_rating.model.steps import races
from stream_rating.pipeline.admit import admit_prediction
from stream_rating.pipeline.batch import from_events
from stream_rating.pipeline.rate import ChangeBatch, rate
from stream_rating.pipeline.resolve import resolve
from stream_rating.pool.pool import Pool, Term
from stream_rating.pool.registry import Registry
from stream_rating.pool.standings import UNPLACED
from stream_rating.pool.terms import terms_of, unseen

_GUEST = StandIn()


class PointsAtStake(Struct):
    win: int
    draw: int
    loss: int


class Stake(Struct):
    """The delta that each result would give one player, and the points, if they are placed."""

    player: str
    win: float
    draw: float
    loss: float
    points: PointsAtStake | None
    leaves_out: list[str]  # the fields that would change the delta in this pool. The points never depend on them.


class Prediction(Struct):
    """The lists of numbers are by team. docs/http.md describes the fields."""

    expected: list[float]
    win: list[float]
    draw: list[float]
    loss: list[float]
    quality: float
    unknown: list[str]
    first: list[float]
    stakes: list[Stake] | None  # for two teams
    unseen: list[str]


def predict(registry: Registry, match: Match, context: Mapping[str, str] = {}, with_stakes: bool = True) -> Prediction:
    """Unknown players count as newcomers, and an unknown pool as a new one. The match's own context overrules `context`."""
    count = len(match.teams)
    match = replace(match, id=None, scores=None, performance=None, forfeits=None, ranks=[0] * count)
    if context:
        match.context = as_context({**context, **(match.context or {})})
    with registry.attempts.trial():
        pool = registry.pool_for(match.pool)
        never_seen = unseen(pool, _terms_in(match))
        unknown = [name for team in match.teams for name in team if type(name) is str and pool.slot_of(name) is None]
        stakes = _stakes(registry, pool, match) if count == 2 and with_stakes else None
        # As guests, newcomers need no room in the pool.
        strangers = set(unknown)
        teams = [[_GUEST if name in strangers else name for name in team] for team in match.teams]
        rated = _rate(registry, pool, replace(match, teams=teams, weight=0))
        power = races.power(pool.record, count)
    by_team = rated.changes[np.diff(rated.batch.seats["team"], prepend=-1) > 0]
    expected = by_team["expected"]
    drawn = by_team["drawn"]
    return Prediction(
        expected=expected.tolist(),
        win=(expected - drawn / 2).clip(0).tolist(),
        draw=drawn.tolist(),
        loss=(1 - expected - drawn / 2).clip(0).tolist(),
        quality=float(by_team["quality"].mean()),
        unknown=unknown,
        first=_first(by_team["against"], power),
        stakes=stakes,
        unseen=never_seen,
    )


def _terms_in(match: Match) -> Iterator[Term]:
    yield from terms_of(match.context or {})
    for features in match.features or ():
        for name, value in features.items():
            yield Term(False, name, value if type(value) is str else None)


def _rate(registry: Registry, pool: Pool, match: Match) -> ChangeBatch:
    batch = from_events([match], [pool])
    admit_prediction(registry, batch)
    resolve(registry, batch)
    return rate(registry, batch)


def _stakes(registry: Registry, pool: Pool, match: Match) -> list[Stake] | None:
    """Rates each of the three results, and takes it back. None if the match would be refused."""
    if pool.model.has_pool_block and pool.record["measured"][SPREAD]:  # such a match is predicted outside the block
        match = replace(match, performance=[[math.nan] * len(team) for team in match.teams])
    results = []
    try:
        for ranks in ([0, 1], [0, 0], [1, 0]):
            with registry.attempts.trial():
                results.append(_rate(registry, pool, replace(match, ranks=ranks)))
    except Refused:
        return None
    batch = results[0].batch
    deltas = [rated.changes["delta"].tolist() for rated in results]
    moves = [rated.point_changes for rated in results if rated.point_changes is not None]
    left_out = [name for name, kind in (("performance", SPREAD), ("scores", MARGIN)) if pool.record["measured"][kind]]
    stakes = []
    for at, (name, team) in enumerate(zip(batch.names, batch.seats["team"].tolist())):
        if type(name) is not str:
            continue
        own_first = -1 if team else 1
        win, draw, loss = [each[at] for each in deltas[::own_first]]
        points = None
        if pool.tiers and moves[0]["points"][at] != UNPLACED and not moves[0]["placed"][at]:
            points = PointsAtStake(*(int(each["gained"][at]) for each in moves[::own_first]))
        stakes.append(Stake(name, win, draw, loss, points, left_out))
    return stakes


def _first(against: Array, power: float) -> list[float]:
    chances = ((1 + against.min()) / (1 + against)) ** power
    return list((chances / chances.sum()).tolist())
