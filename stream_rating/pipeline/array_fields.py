"""The `context`, `features` and `performance` of matches that come as arrays."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stream_rating.contract.context import as_context
from stream_rating.contract.errors import Refused, quoted
from stream_rating.contract.events import MAX_CONTEXT, MAX_FEATURES
from stream_rating.contract.ids_and_times import as_name
from stream_rating.model.state import CONTEXT, FIELD, NOBODY, Array
from stream_rating.pipeline.batch import GivenFields, MatchBatch
from stream_rating.pool.pool import Pool, Term


class _Column(NamedTuple):
    team: int
    terms: list[Term | None]  # the distinct ones, with None for a missing value
    codes: Array  # by match, an index into `terms`
    values: Array | float


class ArrayFields:
    """Checks the fields as it is made, and then gives a batch their rows chunk by chunk."""

    def __init__(
        self,
        shape: tuple[int, int],
        context: Mapping[str, ArrayLike] | None,
        features: Mapping[str, Sequence[ArrayLike]] | None,
        performance: ArrayLike | None,
    ) -> None:
        self._count = shape[0]
        context = {} if context is None else context
        features = {} if features is None else features
        if not hasattr(context, "keys") or len(context.keys()) > MAX_CONTEXT:
            raise Refused("invalid-field", f"`context` must map up to {MAX_CONTEXT} names to their values.")
        if (
            not isinstance(features, Mapping)
            or len(features) > MAX_FEATURES
            or not all(map(_is_pair, features.values()))
        ):
            raise Refused(
                "invalid-field",
                f"`features` must map up to {MAX_FEATURES} names to a pair of columns, one for each side.",
            )
        self._columns = [
            self._context(name, context[name]) for name in as_context(dict.fromkeys(context.keys(), "any"))
        ]
        self._columns += [
            self._feature(as_name(name, "features"), team, sides[team])
            for team in (0, 1)
            for name, sides in features.items()
        ]
        self._performance = None if performance is None else _numbers("performance", performance, shape)
        self._terms: list[Term] = []
        self._indexes = np.empty((self._count, len(self._columns)), np.int32)  # into those, or NOBODY
        for at, column in enumerate(self._columns):
            indexes = np.full(len(column.terms), NOBODY, np.int32)
            for code, term in enumerate(column.terms):
                if term:
                    indexes[code] = len(self._terms)
                    self._terms.append(term)
            self._indexes[:, at] = indexes[column.codes]

    def _distinct(self, field: str, values: ArrayLike) -> tuple[list[Any], Array]:
        given = _shaped(field, np.asarray(values, None if hasattr(values, "dtype") else object), self._count)
        if given.dtype != object:
            distinct, codes = np.unique(given, return_inverse=True)
            return list(map(_plain, distinct)), codes
        numbers: dict[Any, int] = {}
        try:
            codes = np.array([numbers.setdefault(each, len(numbers)) for each in given.tolist()], np.intp)
        except TypeError:
            raise Refused("invalid-field", f"`{field}` must hold one text or number for each match.") from None
        return list(map(_plain, numbers)), codes

    def _context(self, name: str, values: ArrayLike) -> _Column:
        distinct, codes = self._distinct("context", values)
        texts = [as_context({name: each}).get(name) for each in distinct]
        return _Column(CONTEXT, [None if text is None else Term(True, name, text) for text in texts], codes, 0.0)

    def _feature(self, name: str, team: int, values: ArrayLike) -> _Column:
        kind = np.asarray(values).dtype.kind
        if kind == "U" or (kind == "O" and any(isinstance(each, str) for each in np.ravel(np.asarray(values)))):
            distinct, codes = self._distinct("features", values)
            terms = [None if each is None else Term(False, name, as_name(each, "features")) for each in distinct]
            return _Column(team, terms, codes, 1.0)
        numbers = _numbers("features", values, self._count)
        return _Column(team, [Term(False, name, None), None], np.isnan(numbers).astype(np.intp), numbers)

    def given(self, pool: Pool) -> GivenFields | None:
        """The distinct terms, with no rows yet."""
        if not self._columns and self._performance is None:
            return None
        return GivenFields(np.zeros(0, FIELD), self._terms, [pool] * len(self._terms))

    def add_to(self, batch: MatchBatch, part: slice) -> None:
        if batch.given is None:
            return
        table = np.empty(self._indexes[part].shape, FIELD)
        table["term"] = self._indexes[part]
        table["team"] = [column.team for column in self._columns]
        for at, column in enumerate(self._columns):
            table["value"][:, at] = np.broadcast_to(column.values, self._count)[part]
        present = table["term"] != NOBODY
        batch.given.rows = table.view(f"V{FIELD.itemsize}")[present].view(
            FIELD
        )  # numpy copies opaque records far faster
        matches = batch.matches
        matches["fields"] = present.sum(axis=1)
        matches["first_field"] = matches["fields"].cumsum() - matches["fields"]
        if self._performance is not None:
            matches["performed"] = True
            batch.seats["performance"] = self._performance[part].ravel()


def _plain(value: Any) -> Any:
    """One of numpy's or pandas' values as Python's own, with None for a missing one."""
    value = value.item() if isinstance(value, np.generic) else value
    if type(value).__name__ == "NAType" or value != value or value == "":
        return None
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _is_pair(sides: Any) -> bool:
    return isinstance(sides, tuple | list) and len(sides) == 2


def _shaped(field: str, values: Array, shape: int | tuple[int, int]) -> Array:
    try:
        return np.broadcast_to(values, shape)
    except ValueError:
        raise Refused(
            "invalid-field", f"`{field}` has the shape {values.shape}, and the matches need {shape}."
        ) from None


def _numbers(field: str, values: ArrayLike, shape: int | tuple[int, int]) -> Array:
    try:
        given = np.asarray(values)
        numbers = np.asarray(np.frompyfunc(_plain, 1, 1)(given) if given.dtype == object else given, float)
    except (TypeError, ValueError) as error:
        raise Refused("invalid-field", f"`{field}` must hold numbers: {quoted(str(error), 120)[1:-1]}.") from None
    if (abs(numbers) > 1e15).any():
        raise Refused("invalid-field", f"`{field}` must hold numbers within ±1e15, or NaN where one is unknown.")
    return _shaped(field, numbers, shape)
