"""pandas and polars frames, in and out. Neither library is imported until a frame of its kind is asked for."""

import importlib
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from stream_rating.contract.errors import RatingError
from stream_rating.files.tables import Table, from_rows

_KINDS = ("pandas", "polars")


def kind_of(frame: Any) -> str:
    for kind in _KINDS:
        if kind in sys.modules and isinstance(frame, sys.modules[kind].DataFrame):
            return kind
    raise RatingError(f"Give a pandas or polars DataFrame, not a {type(frame).__name__}.")


def as_table(frame: Any) -> Table:
    """Its rows are numbered from 0."""
    if kind_of(frame) == "polars":
        rows = frame.iter_rows()
    else:
        rows = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    return from_rows("a frame", list(frame.columns), enumerate(rows))


def as_frame(kind: str, columns: Mapping[str, Sequence[Any]]) -> Any:
    if kind not in _KINDS:
        raise RatingError("The kind of a frame is pandas or polars.")
    return importlib.import_module(kind).DataFrame(dict(columns))
