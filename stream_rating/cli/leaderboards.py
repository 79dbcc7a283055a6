"""Leaderboards as listings."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from stream_rating.cli.listings import Listing, with_names
from stream_rating.cli.terminal import say
from stream_rating.contract.errors import quoted
from stream_rating.model.state import DAY_S, Array
from stream_rating.pool.board import Board, View
from stream_rating.pool.intervals import REACH
from stream_rating.pool.pool import Pool, Term
from stream_rating.pool.registry import Registry
from stream_rating.pool.snapshot import Snapshot, blanked
from stream_rating.pool.standings import UNPLACED
from stream_rating.pool.terms import terms_of

_PIECE = 1000
_RESULTS = ("wins", "draws", "losses")
_EFFECTS = 12  # the surest, for people


class BoardWishes(NamedTuple):
    view: View = View()
    context: Mapping[str, str] = {}
    with_hidden: bool = False
    during: str | None = None  # a season's id


def leaderboards(
    pools: Sequence[tuple[Registry, Pool]], names: Mapping[str, str], wishes: BoardWishes
) -> Iterator[Listing]:
    extras = set()  # groups of columns. If one pool needs them, all get them, since a CSV's pools share its columns.
    for _, pool in pools:
        needs = {"ranks": pool.tiers, "ranges": pool.model.has_pool_block, "seasons": pool.record["season"]}
        extras |= {name for name, is_needed in needs.items() if is_needed}
    if wishes.with_hidden:
        extras.add("hidden")
    for registry, pool in pools:
        warn_of_unseen(pool.name, pool.terms, wishes.context)
        closing = registry.seasons.closing(pool, during=wishes.during)
        board = Board.of(registry, pool, closing, wishes.with_hidden, wishes.context)
        shown = dict(names)
        if registry.profiles.count:
            for player, slot in pool.slots.items():
                if name := registry.profiles.of(slot).name:
                    shown[player] = name
        rows = board.select(wishes.view)
        notes = _learnt(registry, pool)
        days = wishes.view.active_days
        if days is not None and (idle := len(board.order) - len(rows)):
            notes.insert(0, f"Left out {idle:,} who did not play within {days:g} days of the last match.")
        own = extras | {"ranks"} if board.players.tiers else extras
        yield Listing(pool.name, len(rows), with_names(_rows(pool, board, rows, own), shown), note="\n".join(notes))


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


def _rows(pool: Pool, board: Board, rows: Array, extras: Collection[str]) -> Iterator[dict[str, Any]]:
    """Ranks are among these rows. A hidden player has none, and nor has one who is unplaced."""
    players = board.players
    descending = np.sort(-players.score[rows[players.is_ranked[rows]]].astype(float))
    sigmas_now = board.sigmas_now(pool)
    for start in range(0, len(rows), _PIECE):
        some = rows[start : start + _PIECE]
        numbers = {name: column[some] for name, column in players.numbers.items()}
        is_unranked = ~players.is_ranked[some]
        has_no_sigma = np.isnan(players.sigma[some])
        days = np.where(numbers["last_played"] == 0, np.nan, numbers["last_played"] // DAY_S).astype("M8[D]")
        columns = {
            "rank": blanked(descending.searchsorted(-players.score[some].astype(float)) + 1, is_unranked),
            "player": np.array([players.names[slot] for slot in numbers["player"].tolist()], object),
        }
        if "ranks" in extras:
            columns |= _points(players, numbers["points"])
        columns |= {
            "rating": players.rating[some],
            "sigma": blanked(players.sigma[some], has_no_sigma),
            "games": players.games[some],
            "provisional": players.provisional[some],
            **dict(zip(_RESULTS, numbers["results"].T, strict=True)),
            "last_played": blanked(days.astype(str), np.isnat(days)),
            "sigma_now": blanked(sigmas_now[some], has_no_sigma),
            "low": blanked(players.low[some], has_no_sigma),
            "high": blanked(players.high[some], has_no_sigma),
        }
        if "ranges" in extras:
            for name, column in board.rank_ranges(players.low[some], players.high[some]).items():
                columns[name] = blanked(column, is_unranked)
        if "seasons" in extras:
            columns["season_games"] = numbers["season_results"].sum(axis=1)
            columns |= {f"season_{name}": own for name, own in zip(_RESULTS, numbers["season_results"].T, strict=True)}
        if "hidden" in extras:
            columns["hidden"] = players.hidden[some]
        for cells in zip(*(column.tolist() for column in columns.values()), strict=True):
            yield dict(zip(columns, cells, strict=True))


def _points(players: Snapshot, points: Array) -> dict[str, Array]:
    shown = blanked(points, points == UNPLACED)
    labels = np.array([players.tiers.label_of(each) if players.tiers else (None, None) for each in shown], object)
    return {"points": shown, "tier": labels[:, 0], "division": labels[:, 1]}
