"""Leaderboards as listings."""

from collections.abc import Iterator, Mapping
from typing import Any

from stream_rating.cli.listings import Listing, with_names
from stream_rating.pool.board import Board
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry

_PIECE = 1000
_COLUMNS = ("rank", "player", "rating", "sigma", "games", "provisional")


def leaderboards(registry: Registry, names: Mapping[str, str], with_hidden: bool = False) -> Iterator[Listing]:
    for pool in registry.pools.values():
        board, shown = Board(registry, pool, with_hidden), dict(names)
        if profiles := registry.profiles.by_slot:
            shown |= {
                player: own.name for player, slot in pool.slots.items() if (own := profiles.get(slot)) and own.name
            }
        yield Listing(pool.name, len(board.slots), with_names(_rows(board), shown), note=_learnt(pool))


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
        for each in board.standings(board.order[start : start + _PIECE]):
            yield {name: getattr(each, name) for name in _COLUMNS}
