"""Prints each pool's rows, as a table for people or as CSV or JSON for programs."""

import csv
import io
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from itertools import chain, islice
from typing import Any, NamedTuple

from stream_rating.cli.options import Formats
from stream_rating.cli.terminal import print_table, printable, write
from stream_rating.model.state import ELO_UNIT
from stream_rating.pipeline.encode import to_json_lines

_TOP = 25
_ACTED_ON = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")  # by a terminal that shows the file
_PIECE = 5000  # rows that are formatted at a time
_POINTS = {"rating", "sigma", "low", "high", "before", "after", "sigma_now"}
_SPREADS = {"sigma", "sigma_now", "drift", "delta"}  # which have no origin
_CHANGES = {"drift", "delta"}
_OF_RANKS = {"points", "gained", "tier", "division"}  # which a table leaves out if they are empty


class Listing(NamedTuple):
    pool: str
    total: int
    rows: Iterator[Mapping[str, Any]]
    noun: str = "players"
    note: str = ""  # for people only


def with_names(rows: Iterator[dict[str, Any]], names: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    """Puts each player's name after their id, where a file gave both."""
    if not names:
        return rows
    return ({"rank": row["rank"], "player": row["player"], "name": names.get(row["player"], "")} | row for row in rows)


def show_listings(listings: Iterable[Listing], format: Formats, top: int | None) -> None:
    """A table shows the first rows of each pool by default, and the other formats all."""
    if format == Formats.table:
        for number, listing in enumerate(listings):
            _print(listing, _TOP if top is None else top, "\n" if number else "")
        return
    rows = ({"pool": listing.pool, **row} for listing in listings for row in islice(listing.rows, top or None))
    pieces = _as_csv(rows) if format == Formats.csv else _as_json(rows)
    all(map(write, map(_harmless, pieces) if sys.stdout.isatty() else pieces))


def _harmless(piece: bytes) -> bytes:
    return "\n".join(map(printable, re.split("\r?\n", piece.decode()))).encode()


def _print(listing: Listing, top: int, gap: str) -> None:
    more = f" (the first {top}; --top 0 shows all)" if 0 < top < listing.total else ""
    write(f"{gap}{printable(listing.pool)}: {listing.total:,} {listing.noun}{more}\n".encode())
    if rows := list(islice(listing.rows, top or None)):
        names = sorted(rows[0], key=lambda name: name == "provisional")  # a mark that most rows lack goes last
        names = [name for name in names if name not in _OF_RANKS or any(row[name] is not None for row in rows)]
        columns = [[row[name] for row in rows] for name in names]
        left = [at for at, column in enumerate(columns) if str in set(map(type, column))]
        headings = ["" if name == "provisional" else name.replace("_", " ") for name in names]
        print_table(headings, map(_cells, names, columns), left)
    if listing.note:
        write("".join(f"{printable(line)}\n" for line in listing.note.split("\n")).encode())


def _cells(name: str, values: list[Any]) -> list[str]:
    style = "z.0f" if name in _POINTS else "+z.1f" if name in _CHANGES else "z.4f"  # z shows -0 as 0
    return [format(each, style) if type(each) is float else _cell(name, each) for each in values]


def _cell(name: str, value: Any) -> str:
    """A flag shows as its column's name, or not at all."""
    if value is None or value is False:
        return ""
    return name if value is True else str(value)


def on_elo_scale(listing: Listing, pivot: float) -> Listing:
    """The rating at `pivot` stays as it is."""

    def converted(name: str, value: Any) -> Any:
        if value is None or name not in _POINTS | _CHANGES:
            return value
        return value / ELO_UNIT if name in _SPREADS else pivot + (value - pivot) / ELO_UNIT

    note = f"The table is on Elo's scale. Divide any other figure in points by {ELO_UNIT:.3f} to put it there."
    rows = ({name: converted(name, value) for name, value in row.items()} for row in listing.rows)
    return listing._replace(rows=rows, note=f"{listing.note}\n{note}".strip())


def time_in_words(time: datetime | None) -> str | None:
    """In ISO 8601 and UTC, without the time of day at midnight."""
    return time.isoformat().removesuffix("+00:00").removesuffix("T00:00:00") if time else None


def _pieces(rows: Iterator[Mapping[str, Any]]) -> Iterator[list[Mapping[str, Any]]]:
    return iter(lambda: list(islice(rows, _PIECE)), [])


def _as_json(rows: Iterator[Mapping[str, Any]]) -> Iterator[bytes]:
    yield b"["
    for number, piece in enumerate(_pieces(rows)):
        yield b",\n" if number else b"\n"
        yield to_json_lines(piece)[:-1].replace(b"\n", b",\n")
    yield b"\n]\n"


def _as_csv(rows: Iterator[Mapping[str, Any]]) -> Iterator[bytes]:
    if (first := next(rows, None)) is None:
        return
    for piece in _pieces(chain([{name: name for name in first}, first], rows)):
        csv.writer(text := io.StringIO()).writerows([_inert(row.get(name)) for name in first] for row in piece)
        yield text.getvalue().encode()


def _inert(value: object) -> object:
    """Makes a value safe for CSV: text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(value, str):
        value = _ACTED_ON.sub(lambda found: printable(found[0]), value)
    if isinstance(value, bool):
        return str(value).lower()
    return (
        f"'{value}"
        if isinstance(value, str) and (value.lstrip()[:1] in tuple("=+-@") or value[:1] in ("\t", "\r"))
        else value
    )
