"""Sets a follower beside the app that it follows: how each predicts the same matches, and what players would notice."""

import math
from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from stream_rating.pool.board import Board
from stream_rating.pool.snapshot import Standing
from stream_rating.store.schema import THETA
from stream_rating.worker.history.records import reader_of_records
from stream_rating.worker.kafka.export import stored_shards
from stream_rating.worker.kafka.topics import Topics

RECORDS = 200_000  # the latest of each app's output that are read
_MOVERS = 5
_FEW = 30  # matches, below which no verdict is given


class Mover(Struct):
    player: str
    old: float
    new: float


class Comparison(Struct):
    """Each pair is the old app's figure and the new app's."""

    pool: str
    verdict: str  # better, worse, same, unclear or unknown: how the new app predicts
    matches: int
    log_loss: tuple[float, float] | None
    margin: float | None  # of the 95% interval on the difference
    step: tuple[float | None, float | None]  # the median size of a `delta`
    points_step: tuple[float | None, float | None]
    players: tuple[int, int]
    movers: list[Mover]
    tier_changes: dict[str, int]  # such as {"Gold to Silver": 12}


class _Scored(NamedTuple):
    loss: float
    deltas: list[float]
    gains: list[int]


async def compare(old: Topics, new: Topics) -> list[Comparison]:
    for app in (old, new):
        await app.find(app.changelogs[THETA])
    matches = [await _latest_matches(app) for app in (old, new)]
    boards = [await _boards(app) for app in (old, new)]
    pools = sorted({*boards[0], *boards[1]})
    return [
        _compared(pool, [each[pool] for each in matches], [each.get(pool, {}) for each in boards]) for pool in pools
    ]


async def _boards(app: Topics) -> dict[str, dict[str, Standing]]:
    boards = {}
    async for registry in stored_shards(app, range(app.shards)):
        for pool in registry.pools.values():
            board = Board.of(registry, pool)
            boards[pool.name] = {each.player: each for each in board.standings(board.order)}
    return boards


async def _latest_matches(app: Topics) -> dict[str, dict[object, _Scored]]:
    """By pool, and by what tells a match from the others in either app."""
    read = reader_of_records(app.deployment)
    found: dict[str, dict[object, _Scored]] = defaultdict(dict)
    async with app.scanning() as scanner:
        partitions = [(app.changes, shard) for shard in range(app.shards)]
        ranges = {at: range(await scanner.first(at), await scanner.end(at)) for at in partitions}
        share = RECORDS / max(sum(map(len, ranges.values())), RECORDS)
        for at, offsets in ranges.items():
            async for records in scanner.scan(at, offsets.stop - math.ceil(share * len(offsets)), offsets.stop):
                for record in filter(None, (read(each.value or b"") for each in records)):
                    if record["type"] == "match":
                        key = record["id"] or (record["time"], *(line["player"] for line in record["changes"]))
                        found[record["pool"]][key] = _scored(record)
    return found


def _scored(record: dict[str, Any]) -> _Scored:
    """A team's score is the share of its opponents that it beat, which is what `expected` predicts."""
    ranks = record["ranks"]
    loss = 0.0
    for rank, expected in zip(ranks, record["expected"], strict=True):
        score = (sum(other > rank for other in ranks) + (ranks.count(rank) - 1) / 2) / (len(ranks) - 1)
        loss -= score * math.log(max(expected, 1e-15)) + (1 - score) * math.log(max(1 - expected, 1e-15))
    lines = record["changes"]
    gains = [abs(own["gained"]) for line in lines if (own := line.get("standing")) and not own.get("placed")]
    return _Scored(loss / len(ranks), [abs(line["delta"]) for line in lines], gains)


def _median(values: list[Any]) -> float | None:
    return float(np.median(values)) if values else None


def _compared(pool: str, matches: list[dict[object, _Scored]], boards: list[dict[str, Standing]]) -> Comparison:
    shared = [key for key in matches[0] if key in matches[1]]
    old, new = ([own[key] for key in shared] for own in matches)
    losses = np.array([[each.loss for each in own] for own in (old, new)])
    gaps = losses[1] - losses[0]
    margin = 1.96 * float(gaps.std()) / len(shared) ** 0.5 if shared else None
    both = [(standing, boards[1][player]) for player, standing in boards[0].items() if player in boards[1]]
    both.sort(key=lambda pair: -abs(pair[1].rating - pair[0].rating))
    tiers = Counter(f"{was.tier or 'none'} to {now.tier or 'none'}" for was, now in both if was.tier != now.tier)
    return Comparison(
        pool=pool,
        verdict=_verdict(gaps, margin or 0.0),
        matches=len(shared),
        log_loss=(float(losses[0].mean()), float(losses[1].mean())) if shared else None,
        margin=margin,
        step=(_median([d for each in old for d in each.deltas]), _median([d for each in new for d in each.deltas])),
        points_step=(
            _median([g for each in old for g in each.gains]),
            _median([g for each in new for g in each.gains]),
        ),
        players=(len(boards[0]), len(boards[1])),
        movers=[Mover(was.player, was.rating, now.rating) for was, now in both[:_MOVERS] if was.rating != now.rating],
        tier_changes=dict(tiers.most_common()),
    )


def _verdict(gaps: Any, margin: float) -> str:
    if len(gaps) and not gaps.any():
        return "same"
    if len(gaps) < _FEW:
        return "unknown"
    if abs(gaps.mean()) <= margin:
        return "unclear"
    return "better" if gaps.mean() < 0 else "worse"
