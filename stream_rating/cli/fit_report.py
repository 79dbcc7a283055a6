"""What `fit` prints and writes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stream_rating.analysis.fit import Fit, anchor_named, board_rows, fit, ranked
from stream_rating.analysis.history import History
from stream_rating.analysis.outside import clusters_of
from stream_rating.cli.leaderboards import effect_in_words, warn_of_unseen
from stream_rating.cli.listings import Listing, on_elo_scale, show_listings, with_names
from stream_rating.cli.options import Formats
from stream_rating.cli.terminal import say
from stream_rating.contract.errors import RatingError, first_few, quoted
from stream_rating.contract.events import MAX_SIGMA
from stream_rating.contract.settings import Models
from stream_rating.model.state import ELO_UNIT, Array
from stream_rating.pipeline.encode import to_json_lines

_NAMED = 5  # groups, and players of each
_DRAWN, _MOST_DRAWN, _DRAWN_POOLS = 40, 200, 6  # players by default and at most, and pools


class Wishes(NamedTuple):
    """The command's flags."""

    anchor: str | None
    pairs: int
    seeds: Path | None
    cluster: str | None
    plot: Path | None
    context: Mapping[str, str]
    top: int | None
    format: Formats
    elo_scale: bool


def report_fits(histories: Sequence[History], models: Models, names: Mapping[str, str], wishes: Wishes) -> None:
    fixed, is_table = (
        _parse_anchor(wishes.anchor, histories, names) if wishes.anchor else None,
        wishes.format == Formats.table,
    )
    listings, events, drawn = [], list[dict[str, Any]](), {}
    pairs = min(wishes.pairs, max(len(history.names) for history in histories))  # every pool has the same columns
    clusters = [clusters_of(history) for history in histories]
    if wishes.cluster and all(each is None for each in clusters):
        raise RatingError(f"No match has a value for --cluster {quoted(wishes.cluster)}: check the name.")
    for history, own_clusters in zip(histories, clusters, strict=True):
        warn_of_unseen(history.pool, history.terms, wishes.context)
        if own_clusters is not None and not own_clusters.any():
            say(f"Warning: pool {quoted(history.pool)} has one cluster, so its intervals do not allow for clusters.")
            own_clusters = None
        fitted = fit(history, models[history.pool], own_clusters, wishes.context)
        if fixed and fixed[0] in history.names:
            fitted = fitted.anchored(history.names.index(fixed[0]), fixed[1])
        _name_groups(history, fitted)
        order = ranked(history, fitted)
        rows = board_rows(history, fitted, pairs, grouped=not is_table or bool(fitted.group.any()))
        notes = list(_notes(history, fitted, own_clusters))
        for note in [] if is_table else notes:
            say(f"{history.pool}: {note.strip()}")
        listing = Listing(history.pool, len(order), with_names(rows, names), note="\n".join(notes))
        pivot, unit = fixed[1] if fixed else models[history.pool].initial, ELO_UNIT if wishes.elo_scale else 1
        listings.append(on_elo_scale(listing, pivot) if wishes.elo_scale else listing)
        events += _seeds(history, fitted, order) if wishes.seeds else []
        best = order[: min(_DRAWN if wishes.top is None else wishes.top or _MOST_DRAWN, _MOST_DRAWN)]
        shown = [names.get(history.names[row], history.names[row]) for row in best]
        drawn[history.pool] = (
            shown,
            pivot + (fitted.rating[best] - pivot) / unit,
            fitted.reach * fitted.sigma[best] / unit,
        )
    if wishes.seeds:
        wishes.seeds.write_bytes(to_json_lines(events))
    if wishes.plot:
        from stream_rating.analysis import plots

        plots.intervals(dict(list(drawn.items())[:_DRAWN_POOLS])).savefig(wishes.plot, dpi=150)
        cut = f", with the first {_DRAWN_POOLS} pools" if len(drawn) > _DRAWN_POOLS else ""
        say(f"Wrote {wishes.plot}{cut}.")
    show_listings(listings, wishes.format, wishes.top)


def _notes(history: History, fitted: Fit, clusters: Array | None) -> Iterator[str]:
    offsets = "" if fitted.context_sigma is None else f", and that on offsets {fitted.context_sigma:.0f}"
    yield f"The prior on ratings has a sigma of {fitted.prior_sigma:.0f} points{offsets}. Intervals are at 95%."
    if clusters is not None:
        yield f"They allow for {clusters.max() + 1:,} clusters of related matches."
    for term, points, sigma in fitted.effects:
        if term is None:
            yield f"Home advantage: {points:+.0f} ± {fitted.reach * sigma:.0f} points."
        else:
            yield effect_in_words(term.name, term.value, points, fitted.reach * sigma)
    if "performance" in history.fields:
        yield "The fit does not use `performance`."


def _parse_anchor(anchor: str, histories: Sequence[History], names: Mapping[str, str]) -> tuple[str, float]:
    player, _, text = anchor.rpartition("=")
    try:
        if not player or not math.isfinite(rating := float(text)):
            raise ValueError
    except ValueError:
        raise RatingError(f"Give --anchor as PLAYER=RATING, not {quoted(anchor)}.") from None
    return anchor_named(player, histories, names), rating


def _name_groups(history: History, fitted: Fit) -> None:
    if groups := int(fitted.group.max()):
        say(f"Pool {quoted(history.pool)} has {groups + 1:,} groups that never met. Compare ratings only within one.")
        for group in range(min(groups + 1, _NAMED)):
            rows = np.flatnonzero(fitted.group == group)
            names = first_few([history.names[row] for row in rows[: _NAMED + 1]], _NAMED)
            say(f"  Group {group + 1} has {len(rows):,} players: {names}")


def _seeds(history: History, fitted: Fit, order: Array) -> Iterator[dict[str, Any]]:
    times = history.matches["time"].repeat(history.matches["seats"])
    played, real = np.full(len(history.names), np.nan), history.seats["player"] >= 0
    np.fmax.at(played, history.seats["player"][real], times[real])
    for row in order.tolist():
        yield {
            "type": "seed",
            "pool": history.pool,
            "player": history.names[row],
            "rating": fitted.rating[row].item(),
            "sigma": min(fitted.sigma[row].item(), MAX_SIGMA),
            "games": fitted.games[row].item(),
            "time": played[row].item(),
        }
