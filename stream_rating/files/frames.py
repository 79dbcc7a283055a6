"""pandas and polars frames, in and out. Neither library is imported until a frame of its kind is asked for."""

import importlib
import math
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from stream_rating.contract.errors import RatingError
from stream_rating.contract.settings import Hints, validated
from stream_rating.files.advice import as_keywords
from stream_rating.files.matches import Matches
from stream_rating.files.read import Reader, notes, spelt_alike
from stream_rating.files.tables import Table, from_polars, from_rows
from stream_rating.pipeline.core import Emit, Pipeline, Sent
from stream_rating.pool.registry import Registry

_KINDS = ("pandas", "polars")


def kind_of(frame: Any) -> str:
    for kind in _KINDS:
        if kind in sys.modules and isinstance(frame, sys.modules[kind].DataFrame):
            return kind
    raise RatingError(f"Give a pandas or polars DataFrame, not a {type(frame).__name__}.")


def as_table(frame: Any) -> Table:
    """Its rows are numbered from 0."""
    if kind_of(frame) == "polars":
        return from_polars("a frame", frame, 0)
    if any(name and name not in frame.columns for name in frame.index.names) or frame.index.dtype.kind == "M":
        frame = frame.reset_index(allow_duplicates=True)  # such an index is a column in all but name
    rows = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    return from_rows("a frame", list(frame.columns), enumerate(rows))


def read_frame(
    frame: Any,
    hints: Mapping[str, Any],
    carried: str = "",
    for_fixtures: bool = False,
    registry: Registry | None = None,
) -> Matches:
    reader = Reader(validated(Hints, dict(hints)), print, lambda *_: None, carried, as_keywords)
    reader.for_fixtures = for_fixtures
    reader.state = (registry, {}) if registry else None
    return reader.read_table(as_table(frame), "the frame")


def run_frame(found: Matches, pipeline: Pipeline, emit: Emit) -> list[int]:
    """Returns the rows that were accepted, in order, and warns of the rest."""
    step = pipeline.run(map(Sent, played := found.played(slice(None))), emit, math.inf)
    found.refusals += [(found.lines[place], b"", refusal) for place, refusal in step.refusals]
    if step.repeats:
        why = "that repeat matches which were rated before"
        if any(played[place].time is None for place in step.repeats):
            why += " (if they are new matches, give them a date or an id)"
        found.skipped[why] = [found.lines[place] for place in step.repeats]
    found.notes += spelt_alike(pipeline.registry.pools, "pools")
    warn_of(found, 4)
    left_out = {*step.repeats, *dict(step.refusals)}
    return [row for place, row in enumerate(found.lines) if place not in left_out]


def warn_of(found: Matches, depth: int = 3) -> None:
    """`depth` is that of the user's own call."""
    for row, _, refused in found.refusals:
        found.skipped.setdefault(f"that were refused as {refused.reason}", []).append(row)
    for note in notes(found):
        warnings.warn(note, stacklevel=depth)


def as_frame(kind: str, columns: Mapping[str, Sequence[Any]]) -> Any:
    if kind not in _KINDS:
        raise RatingError("The kind of a frame is pandas or polars.")
    return importlib.import_module(kind).DataFrame(dict(columns))


def frame_of_rows(kind: str, rows: Iterable[Mapping[str, Any]]) -> Any:
    rows = list(rows)
    return as_frame(kind, {name: [row.get(name) for row in rows] for name in {n: 0 for row in rows for n in row}})
