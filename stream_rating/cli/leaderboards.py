"""Leaderboards as listings."""

import math
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from stream_rating.cli.listings import Listing, with_names
from stream_rating.cli.terminal import say
from stream_rating.contract.errors import quoted
from stream_rating.model.state import DAY_S, Array
from stream_rating.pool.board import Board, View, blanked
from stream_rating.pool.intervals import REACH
from stream_rating.pool.pool import Pool, Term
from stream_rating.pool.registry import Registry
from stream_rating.pool.terms import terms_of

_PIECE = 1000
_EFFECTS = 12  # the surest, for people


def leaderboards(
    registry: Registry,
    names: Mapping[str, str],
    with_hidden: bool = False,
    context: Mapping[str, str] = {},
    active_days: float | None = None,
) -> Iterator[Listing]:
    for pool in registry.pools.values():
        warn_of_unseen(pool.name, pool.terms, context)
        board = Board(registry, pool, with_hidden, context)
        shown = dict(names)
        if registry.profiles.count:
            for player, slot in pool.slots.items():
                if name := registry.profiles.of(slot).name:
                    shown[player] = name
        rows = board.select(View(active_days=active_days))
        notes = _learnt(registry, pool)
        if idle := len(board.slots) - len(rows):
            notes.insert(0, f"Left out {idle:,} who did not play within {active_days:g} days of the last match.")
        yield Listing(
            pool.name, len(rows), with_names(_rows(registry, pool, board, rows), shown), note="\n".join(notes)
        )


def warn_of_unseen(pool: str, terms: Collection[Term], context: Mapping[str, str]) -> None:
    """`terms` are those that the pool has seen."""
    for term in terms_of(context):
        if term not in terms:
            known = sorted(f"{each.name}:{each.value}" for each in terms if each.is_context)
            seen = f"It has {quoted(known, 300)}" if known else "It has none"
            asked = quoted(f"{term.name}:{term.value}")
            say(f"Warning: pool {quoted(pool)} has no context {asked}, so it adds no points. {seen}.")


def effect_in_words(feature: str, value: str | None, points: float, spread: float) -> str:
    name = quoted(feature) if value is None else quoted(f"{feature} = {value}")
    digits = 1 if spread >= 1 or spread == 0 else 1 - math.floor(math.log10(spread))
    unit = "points a unit" if value is None else "points"
    return f"  {name} is worth {points:+.{digits}f} ± {spread:.{digits}f} {unit}."


def _learnt(registry: Registry, pool: Pool) -> list[str]:
    """Lines that say what the pool has learnt about itself, and about its features."""
    lines = [_tuned(pool)] if pool.model.is_tuned and pool.matches else []
    effects = sorted(registry.terms.effects(pool), key=lambda each: -abs(each["points"]) / each["sigma"])
    for each in effects[:_EFFECTS]:
        lines.append(effect_in_words(each["feature"], each["value"], each["points"], REACH * each["sigma"]))
    return lines


def _tuned(pool: Pool) -> str:
    about = pool.describe()
    learnt = about["learnt"]
    newcomer = about["newcomer"]
    parts = [
        f"home advantage {learnt['home_advantage']:+.0f}",
        f"drift {learnt['drift_per_day']:.1f} a day and {learnt['drift_per_game']:.1f} a game",
        f"newcomers start at {newcomer['rating']:.0f} ± {newcomer['sigma']:.0f}",
    ]
    if pool.has_contexts:
        parts.append(f"ratings differ by {learnt['context_sigma']:.0f} from one context to another")
    return f"Learnt, in points: {'; '.join(parts)}."


def _rows(registry: Registry, pool: Pool, board: Board, rows: Array) -> Iterator[dict[str, Any]]:
    """Ranks are among these rows, and a hidden player has none."""
    descending, sigmas_now = -board.rating[rows[~board.careers["hidden"][rows]]], board.sigmas_now(pool)
    for start in range(0, len(rows), _PIECE):
        some = rows[start : start + _PIECE]
        careers = {name: column[some] for name, column in board.careers.items()}
        ranks = descending.searchsorted(-board.rating[some]) + 1
        days = np.where(careers["last_played"] == 0, np.nan, careers["last_played"] // DAY_S).astype("M8[D]")
        columns = {
            "rank": blanked(ranks, careers["hidden"]),
            "player": np.array([registry.names[slot] for slot in board.slots[some].tolist()], object),
            "rating": board.rating[some],
            "sigma": blanked(board.sigma[some], np.isnan(board.sigma[some])),
            "games": board.games[some],
            "provisional": board.is_provisional(some),
            **dict(zip(("wins", "draws", "losses"), careers["results"].T, strict=True)),
            "last_played": blanked(days.astype(str), np.isnat(days)),
            "sigma_now": blanked(sigmas_now[some], np.isnan(sigmas_now[some])),
        }
        for name in ("low", "high"):
            columns[name] = blanked(getattr(board, name)[some], np.isnan(board.sigma[some]))
        if registry.has_pool_blocks:  # then every pool has these, since a CSV's pools share its columns
            for name, column in board.rank_ranges(board.low[some], board.high[some]).items():
                columns[name] = blanked(column, careers["hidden"])
        for cells in zip(*(column.tolist() for column in columns.values()), strict=True):
            yield dict(zip(columns, cells, strict=True))
