"""Reads the values that were carried beside the matches: clusters for `fit`, and outside forecasts for `evaluate`."""

import math
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from stream_rating.analysis.history import History
from stream_rating.contract.errors import RatingError, Refused, quoted
from stream_rating.files.cells import as_number, as_text, is_missing
from stream_rating.model.state import Array


def _texts(carried: Any) -> list[str]:
    if isinstance(carried, list):
        return [text for each in carried for text in _texts(each)]
    return [msgspec.json.encode(carried).decode() if isinstance(carried, dict) else as_text(carried)]


def clusters_of(history: History) -> Array | None:
    """Numbers the matches by their values, and a match without any on its own. None if no match has one."""
    numbers: dict[object, int] = {}
    keys = [
        tuple(dict.fromkeys(own)) if not all(map(is_missing, own := _texts(each))) else at
        for at, each in enumerate(history.carried)
    ]
    if not any(isinstance(key, tuple) for key in keys):
        return None
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def forecasts_of(history: History, are_odds: bool) -> tuple[Array, Array]:
    """The first team's expected score and its chance of a draw, in each match of two, or NaN.

    A bookmaker's margin is taken out in proportion.
    """
    rows = [_texts(each) for each in history.carried]
    numbers = [[] if any(map(is_missing, row)) else [_number(text, are_odds) for text in row] for row in rows]
    usual = np.median(
        [abs(number) for row in numbers for number in row] or [0]
    )  # so that one stray cell decides nothing
    is_american, is_percent = bool(usual >= 100), usual > 1
    forecasts = np.full(len(rows), np.nan)
    draws = forecasts.copy()
    two_sided = history.seats["team"][history.matches["first"] + history.matches["seats"] - 1] == 1
    for at in np.flatnonzero(two_sided).tolist():
        if row := numbers[at]:
            chances = [_implied(each, is_american) if are_odds else each / (100 if is_percent else 1) for each in row]
            forecasts[at] = _expected_score(chances, are_odds, rows[at])
            if len(chances) == 3:
                draws[at] = chances[1] / sum(chances)
    return forecasts, draws


def _number(text: str, are_odds: bool) -> float:
    try:
        if are_odds and "/" in text:  # fractional odds
            gain, stake = (as_number(part, "odds") for part in text.split("/", 1))
            return 1 + gain / stake
        decimal = text.replace(",", ".")  # odds and chances have no thousands
        return as_number(decimal.removesuffix("%").strip(), "odds") / (100 if text.endswith("%") else 1)
    except (Refused, ZeroDivisionError):
        raise RatingError(f"The forecast {quoted(text)} is no number: mend it, or leave it empty.") from None


def _implied(odds: float, is_american: bool) -> float:
    if is_american:
        return (
            math.nan
            if odds == 0
            else math.inf
            if abs(odds) < 100
            else 100 / (100 + odds)
            if odds > 0
            else odds / (odds - 100)
        )
    return math.nan if odds == 0 else 1 / odds  # feeds write 0 for no price


def _expected_score(chances: Sequence[float], are_odds: bool, texts: Sequence[str]) -> float:
    if any(each < 0 or each > 1 for each in chances):
        wanted = (
            "odds of one kind, with decimal ones from 1 up; for chances use --probability"
            if are_odds
            else "chances from 0 to 1"
        )
        raise RatingError(f"A match has the forecast {quoted(texts)}: give {wanted}.")
    if len(chances) > 3 or (are_odds and len(chances) == 1):
        raise RatingError("Give a forecast for both sides as FIRST+SECOND, or with the draw as FIRST+DRAW+SECOND.")
    if len(chances) == 1:
        return chances[0]
    if not are_odds and abs(sum(chances) - 1) > 0.25:
        raise RatingError(f"The chances {quoted(texts)} do not add up to 1. For a bookmaker's odds use --odds.")
    return (chances[0] + (chances[1] / 2 if len(chances) == 3 else 0)) / sum(chances)
