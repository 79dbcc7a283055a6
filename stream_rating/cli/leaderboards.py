"""Leaderboards as listings."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import asdict

from stream_rating.cli.listings import Listing, with_names
from stream_rating.model import parameters
from stream_rating.pool.board import Board
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry

_PIECE = 1000


def leaderboards(registry: Registry, names: Mapping[str, str]) -> Iterator[Listing]:
    for pool in registry.pools.values():
        yield Listing(
            pool.name, len(pool.slots), with_names(_rows(Board(registry, pool)), names), note=_learnt(registry, pool)
        )


def _learnt(registry: Registry, pool: Pool) -> str:
    if not pool.model.is_tuned or not pool.matches:
        return ""
    learnt = parameters.learnt(registry.record(pool))
    return (
        f"Learnt, in points: home advantage {learnt['home_advantage']:+.0f}; "
        f"drift {learnt['drift_per_day']:.1f} a day and {learnt['drift_per_game']:.1f} a game; "
        f"newcomers start at {pool.model.initial + learnt['entrant']:.0f} ± {learnt['initial_sigma']:.0f}."
    )


def _rows(board: Board) -> Iterator[dict[str, Any]]:
    for start in range(0, len(board.order), _PIECE):
        yield from ({"rank": each.rank} | asdict(each) for each in board.standings(board.order[start : start + _PIECE]))
