"""Checks and tidies a match's `context`, `features` and `performance`."""

import math
from collections.abc import Mapping
from typing import Any

import msgspec

from stream_rating.contract.errors import Refused, quoted
from stream_rating.contract.events import MAX_FEATURES_IN_MATCH, Context, Match
from stream_rating.contract.line_up import invalid

FIELDS = ("context", "features", "performance")
_TYPES = {field.name: field.type for field in msgspec.structs.fields(Match) if field.name in FIELDS}


def has_fields(match: Match) -> bool:
    return match.context is not None or match.features is not None or match.performance is not None


def check_fields(match: Match) -> None:
    """Tidies the three fields in place. What is null or empty is left out, and a field with nothing left is None."""
    if match.context is not None:
        match.context = _tidy_context(match.context)
    if match.features is not None:
        match.features = _tidy_features(match, match.features)
    if match.performance is not None:
        match.performance = _tidy_performance(match, match.performance)


def typed_fields(given: Mapping[str, Any]) -> dict[str, Any]:
    """Checks the types of fields that did not come as JSON, as decoding would have."""
    return {name: _typed(name, value, _TYPES[name]) for name, value in given.items()}


def as_context(given: Any) -> dict[str, str]:
    """Checks the context of a query: a mapping, a text such as `mode:control`, or a list of those texts."""
    if not hasattr(given, "items"):
        texts = [given] if isinstance(given, str) else list(given or ())
        given = dict(str(text).partition(":")[::2] for text in texts)
        if len(given) < len(texts) or not all(given.values()):
            raise Refused("invalid-field", "Give each `context` once, as NAME:VALUE, such as mode:control.")
    return _tidy_context(_typed("context", dict(given), Context)) or {}


def _typed(field: str, value: Any, kind: Any) -> Any:
    try:
        return msgspec.convert(value, kind)
    except (msgspec.ValidationError, ValueError) as error:
        raise invalid(field, f"is wrong ({quoted(str(error), 120)[1:-1]})") from None


def _tidy_context(context: dict[str, Any]) -> dict[str, str] | None:
    if ":" in "".join(context):
        raise invalid("context", "has a colon in a name, which queries put between name and value")
    return {
        name: each if type(each) is str else str(each).lower()
        for name, each in sorted(context.items())
        if each or each == 0
    } or None


def _tidy_features(match: Match, teams: list[dict[str, Any] | None] | None) -> list[dict[str, Any]] | None:
    if not teams:
        return None
    if len(teams) != len(match.teams):
        raise invalid("features", f"has {len(teams)} entries for {len(match.teams)} teams")
    tidy = [
        {name: each if type(each) is str else each + 0.0 for name, each in team.items() if each or each == 0}
        if team
        else {}
        for team in teams
    ]
    if len(tidy) > 2 and sum(map(len, tidy)) > MAX_FEATURES_IN_MATCH:
        raise Refused("too-large", f"`features` may hold {MAX_FEATURES_IN_MATCH:,} values in one match at most.")
    return tidy if any(tidy) else None


def _tidy_performance(match: Match, teams: list[Any] | None) -> list[list[float]] | None:
    if not teams:
        return None
    if None in teams and len(teams) == len(match.teams):
        teams = [[None] * len(team) if own is None else own for own, team in zip(teams, match.teams, strict=True)]
    if None in teams or list(map(len, teams)) != list(map(len, match.teams)):
        raise invalid("performance", "does not match the teams")
    return [[math.nan if each is None else each for each in team] if None in team else team for team in teams]
