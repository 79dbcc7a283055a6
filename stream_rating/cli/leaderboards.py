"""Leaderboards as listings."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import asdict

from stream_rating.cli.listings import Listing, with_names
from stream_rating.pool.board import Board
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry

_PIECE = 1000


def leaderboards(registry: Registry, names: Mapping[str, str]) -> Iterator[Listing]:
    for pool in registry.pools.values():
        yield Listing(pool.name, len(pool.slots), with_names(_rows(Board(registry, pool)), names), note=_learnt(pool))


def _learnt(pool: Pool) -> str:
    if not pool.model.is_tuned or not pool.matches:
        return ""
    learnt, newcomer = (about := pool.describe())["learnt"], about["newcomer"]
    return (
        f"Learnt, in points: home advantage {learnt['home_advantage']:+.0f}; "
        f"drift {learnt['drift_per_day']:.1f} a day and {learnt['drift_per_game']:.1f} a game; "
        f"newcomers start at {newcomer['rating']:.0f} ± {newcomer['sigma']:.0f}."
    )


def _rows(board: Board) -> Iterator[dict[str, Any]]:
    for start in range(0, len(board.order), _PIECE):
        yield from ({"rank": each.rank} | asdict(each) for each in board.standings(board.order[start : start + _PIECE]))
