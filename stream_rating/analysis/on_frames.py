"""The library's `fit` and `evaluate`, which take a pandas or polars frame and return the same kind."""

import math
import warnings
from collections.abc import Mapping
from typing import Any

from stream_rating.analysis import fit as fitting
from stream_rating.analysis.evaluate import Forecast, compare, contest, elo
from stream_rating.analysis.history import History, Recorder
from stream_rating.analysis.outside import clusters_of, forecasts_of
from stream_rating.contract.context import as_context
from stream_rating.contract.errors import RatingError, quoted
from stream_rating.contract.settings import Hints, Models
from stream_rating.files.frames import frame_of_rows, kind_of, read_frame, run_frame


def fit(
    frame: Any,
    *,
    anchor: Mapping[str | int, float] | None = None,
    cluster: str | None = None,
    context: Mapping[str, str] | None = None,
    effects: bool = False,
    **settings: Any,
) -> Any:
    """Fits ratings to all matches at once, as `stream-rating fit` does. Returns the board, or else the `effects`.

    `anchor` gives one player a rating, such as {"ann": 1200}. The other keywords are settings, for tables or for the model.
    """
    (histories, models, names), rows = _record(frame, cluster, settings), list[dict[str, Any]]()
    player, rating = _anchor_of(anchor, histories, names) if anchor else (None, 0.0)
    for history in histories:
        clusters = clusters_of(history)
        if cluster and (clusters is None or not clusters.any()):
            raise RatingError(f"In pool {quoted(history.pool)}, {quoted(cluster)} makes fewer than two clusters.")
        fitted = fitting.fit(history, models[history.pool], clusters, as_context(context))
        if player is not None and player in history.names:
            fitted = fitted.anchored(history.names.index(player), rating)
        if effects:
            for term, points, sigma in fitted.effects:
                named = {"feature": term.name if term else "home advantage", "value": term and term.value}
                low, high = points - fitted.reach * sigma, points + fitted.reach * sigma
                rows.append({"pool": history.pool, **named, "points": points, "sigma": sigma, "low": low, "high": high})
        else:
            board = fitting.board_rows(history, fitted, 0, grouped=True)
            rows += [{"pool": history.pool, **row, "name": names.get(row["player"])} for row in board]
    return frame_of_rows(kind_of(frame), rows)


def _anchor_of(anchor: Any, histories: list[History], names: Mapping[str, str]) -> tuple[str, float]:
    try:
        ((given, rating),) = anchor.items()
        is_valid = math.isfinite(rating)
    except (AttributeError, TypeError, ValueError):
        is_valid = False
    if not is_valid:
        raise RatingError('Give `anchor` as one player with their rating, such as {"ann": 1200}.')
    return fitting.anchor_named(str(given), histories, names), float(rating)


def evaluate(
    frame: Any, *, peers: bool = True, odds: str | None = None, probability: str | None = None, **settings: Any
) -> Any:
    """Compares rules on the matches, as `stream-rating evaluate` does. Returns a row for each pool and rule."""
    if odds and probability:
        raise RatingError("Give odds or probability, not both.")
    (histories, models, _), rows = _record(frame, named := odds or probability, settings), list[dict[str, Any]]()
    for history in histories:
        model, forecast = models[history.pool], Forecast(named, *forecasts_of(history, bool(odds))) if named else None
        if forecast and not (forecast.expected[len(forecast.expected) // 2 :] >= 0).any():
            raise RatingError(f"No match in the second half of pool {quoted(history.pool)} has {quoted(named)}.")
        scores = contest(history, model, [elo(model), *(_peers(history) if peers else ())], lambda _: None, forecast)
        rows += [{"pool": history.pool} | row for row in compare(scores)]
    return frame_of_rows(kind_of(frame), rows)


def _peers(history: History) -> list[Any]:
    try:
        from stream_rating.analysis.peers import rivals
    except ImportError:
        warnings.warn("Glicko-2 and OpenSkill are left out: install the extra `peers`.", stacklevel=3)
        return []
    return rivals(history)


def _record(frame: Any, carried: str | None, settings: dict[str, Any]) -> tuple[list[History], Models, dict[str, str]]:
    layout = {name: settings.pop(name) for name in Hints.model_fields if name in settings}
    found, recorder = read_frame(frame, layout, carried or ""), Recorder(models := Models(**settings), bool(carried))
    run_frame(found, recorder, None)
    if not (histories := list(recorder.histories())):
        raise RatingError("The frame has no matches to work on.")
    return histories, models, found.names
