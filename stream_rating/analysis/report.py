"""Renders the results of `evaluate` as a self-contained HTML page."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

import numpy as np

from stream_rating.analysis import plots, verdict
from stream_rating.analysis.evaluate import OURS, Scores, for_people
from stream_rating.analysis.history import History
from stream_rating.contract.settings import Model
from stream_rating.model.state import Array
from stream_rating.pool.board import Board
from stream_rating.pool.snapshot import Standing

_LISTED, _TRACED, _POINTS = 25, 5, 500
_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Rating evaluation</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; max-width: 68rem; margin: auto; padding: 1rem; color: #1b1f24; background: #fff }
h2 { overflow-wrap: anywhere; border-top: 1px solid #ddd; padding-top: 1rem }
.wide { overflow-x: auto }
.wide:has(.best) table { min-width: 44rem }
.panels td:nth-child(2) { overflow-wrap: anywhere }
.panels { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(26rem, 100%), 1fr)); gap: 0 2rem }
.panels > * { min-width: 0 }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .6rem .25rem 0; border-bottom: 1px solid #eee; text-align: left; vertical-align: top }
th, p, dd { color: #555 }
p, li { overflow-wrap: anywhere }
.conclusion { font-size: 1.2rem; color: inherit }
.best { font-weight: bold; background: #e3f4e5 }
.tie { background: #f3f9f3 }
dt { font-weight: bold }
dd { margin: 0 0 .5rem }
svg { width: 100%; height: auto }
</style>
<h1>Rating evaluation</h1>
"""
_MEASURES = """<h3>How to read this</h3>
<p>Each rule predicts every match before it learns it, and the second half is scored. Tuned rules chose their settings
on the first half. In brackets is the gap to stream-rating, with its 95% interval.</p>
<dl><dt>Verdict<dd>The best row has the least log loss. A tie is a row whose gap to it is within chance.
<dt>Log loss<dd>How surprising the results were, given the predictions. Lower is better, and calling every match even
scores 0.6931. It is the main measure, since it rewards honest chances.
<dt>Brier<dd>The mean squared gap between the expected and the real score. Lower is better, and even calls score up to 0.25.
<dt>Accuracy<dd>How often the favourite won, with a draw as half. Higher is better.
<dt>Calibration<dd>How far chances are from coming true as often as they say, over ten bins. Lower is better.
<dt>3-way loss, RPS<dd>Where there are draws: the log loss and the ranked probability score of win, draw and loss.
Lower is better.
<dt>Winner's loss<dd>In races: the log loss of the winner alone. Lower is better.</dl>
"""


def page(conclusions: Mapping[str, str], told: Sequence[str], sections: Iterable[str]) -> str:
    """`conclusions` are by pool, and `told` is what the terminal was told."""
    opening = "".join(
        f"<p class=conclusion>In pool <bdi>{escape(pool)}</bdi>, {escape(text)}</p>"
        for pool, text in conclusions.items()
    )
    notes = "".join(f"<li><bdi>{escape(text)}</bdi></li>" for text in told)
    return f"{_HEAD}{opening}<h3>Notes and warnings</h3><ul id=told>{notes}</ul>{''.join(sections)}{_MEASURES}</html>\n"


def section(
    history: History,
    model: Model,
    scores: Mapping[str, Scores],
    rows: Sequence[Mapping[str, Any]],
    names: Mapping[str, str],
) -> str:
    registry, changes, _ = history.replay(model)
    pool = registry.pools[history.pool]
    registry.state.players["hidden"][[pool.slots[name] for name in history.hidden if name in pool.slots]] = True
    board = Board.of(registry, pool)
    leaders = [each for each in board.standings(board.order[: 2 * _LISTED]) if each.player in history.names][:_LISTED]
    best = {name: each for name, each in scores.items() if name == OURS or each.settings or each.outside}
    traces = {
        names.get(each.player, each.player): _trace(history, changes, history.names.index(each.player))
        for each in leaders[:_TRACED]
    }
    panels = {
        "Loss over time": plots.as_svg(plots.losses_over_time(best)),
        "Calibration": plots.as_svg(plots.calibration(best)),
        "Leaderboard": _table([_standing(each, names.get(each.player, each.player)) for each in leaders]),
        "The leaders' histories": plots.as_svg(plots.histories(traces)),
    }
    return (
        f"<h2><bdi>{escape(history.pool)}</bdi></h2><p>{len(history.matches):,} matches, {len(history.names):,} players. "
        + f"{escape(verdict.settings_in_words(model))} {escape(verdict.contributions(rows))}</p>"
        + _table([for_people(row) | {"tuned to": row["settings"]} for row in rows])
        + f"<div class=panels>{''.join(f'<section><h3>{title}</h3>{body}</section>' for title, body in panels.items())}</div>"
    )


def _standing(each: Standing, name: str) -> dict[str, str]:
    spread = 1.96 * (each.sigma or 0)
    interval = f"{each.rating - spread:.0f} to {each.rating + spread:.0f}" if spread else ""
    cells = {
        "rank": each.rank,
        "player": name,
        "rating": round(each.rating),
        "95% interval": interval,
        "games": each.games,
    }
    return {heading: str(cell) for heading, cell in cells.items()}


def _trace(history: History, changes: Array, player: int) -> tuple[Array, Array, Array]:
    seats = np.flatnonzero(history.seats["player"] == player)
    seats = seats[np.linspace(0, len(seats) - 1, min(len(seats), _POINTS)).astype(int)]
    matches, times = np.searchsorted(history.matches["first"], seats, "right") - 1, history.matches["time"]
    when = times[matches].astype("datetime64[s]") if np.ptp(times) > 0 else matches + 1
    return when, changes["after"][seats], changes["sigma"][seats]


def _table(rows: Sequence[Mapping[str, str]]) -> str:
    head = "".join(f"<th>{escape(name.replace('_', ' '))}</th>" for name in (rows[0] if rows else ()))
    body = "".join(
        f"<tr class='{escape(row.get('verdict', ''))}'>"
        + "".join(f"<td><bdi>{escape(cell)}</bdi></td>" for cell in row.values())
        + "</tr>"
        for row in rows
    )
    return f"<div class=wide tabindex=0><table><tr>{head}</tr>{body}</table></div>"
