"""Another system's table of ratings, as seeds."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from stream_rating.contract.errors import RatingError, Refused, quoted
from stream_rating.contract.settings import Models
from stream_rating.files.cells import as_number, is_missing, squash
from stream_rating.files.dates import Calendar
from stream_rating.files.lines import Line, opened
from stream_rating.files.tables import decode, json_records, read_table
from stream_rating.model.state import ELO_UNIT, SCALE
from stream_rating.pipeline.check import read_event
from stream_rating.pipeline.decode import as_record

_PROBIT_TO_LOGIT = 1.702  # keeps the two curves within 0.01 of each other
_SMALL_UNITS = 5  # points. On a scale whose unit is more, as TrueSkill's is, no comma marks thousands.
_SMALL_START = 100  # Where newcomers start below this, a rating of 1.480 means what it says.
_SUMMARIES = {"total", "totals", "grandtotal", "sum", "average", "mean"}
# For each field, its columns' names, the likeliest first.
_COLUMNS = {
    "player": ("(player|user|account)id", "player|user(name)?|account", "(player|team|model)?name|team|model", "id"),
    "rating": ("mu", "rating|elo(rating)?|glicko2?(rating)?|mmr|skill|trueskill", "score|points"),
    "sigma": ("rd|phi|(rating)?deviation", "sigma|sd|uncertainty"),  # beside an RD, `sigma` is Glicko-2's volatility
    "games": ("(num)?(games|matches)(played)?|played",),
    "time": ("last(played|match|game|seen|active)(at|date)?", "date|time|updated(at)?"),
    "pool": ("pool",),
}


class Conversion(NamedTuple):
    start: float | None  # their newcomer's rating, which becomes ours; None if the scales are the same
    points_per_unit: float
    sigma: float
    pool: str | None  # overrules the table's own
    models: Models
    day_first: bool | None
    columns: Mapping[str, str]  # by field, where the user names them


def points_per_unit(scale: str, beta: float, team_size: int) -> float:
    if scale == "trueskill":
        return _PROBIT_TO_LOGIT * SCALE / (beta * math.sqrt(2 * team_size))
    return 1.0 if scale == "same" else ELO_UNIT


def _find_columns(header: Sequence[str], given: Mapping[str, str]) -> dict[str, int] | None:
    names, found = [squash(name) for name in header], dict[str, int]()
    for field, patterns in _COLUMNS.items():
        wanted = [re.escape(squash(given[field]))] if field in given else patterns
        if matching := [
            at for pattern in wanted for at, name in enumerate(names) if name and re.fullmatch(pattern, name)
        ]:
            found[field] = matching[0]
    return found if {"player", "rating", *filter(given.get, given)} <= found.keys() else None


def read_seeds(
    file: str, conversion: Conversion, tell: Callable[[str], None], on_refusal: Callable[[Line, Refused], None]
) -> Iterator[tuple[bytes, float]]:
    """Yields each seed, and by how much it moves its player's number."""
    if strange := conversion.columns.keys() - _COLUMNS.keys():
        raise RatingError(f"There is no role {quoted(min(strange))} for `import`: use one of {', '.join(_COLUMNS)}.")
    with opened(file) as source:
        table = read_table(
            data := source.read_all(), lambda header: _find_columns(header, conversion.columns) is not None
        )
    if (columns := _find_columns(table.header, conversion.columns)) is None:
        raise RatingError(
            f"{quoted(file, 200)} needs a column such as `player`, and one such as `rating`, `elo` or `mu`: name them "
            f"with --column player=NAME --column rating=NAME. Its columns are {quoted(table.header, 300)}."
        )
    if conversion.pool and columns.pop("pool", None) is not None:
        tell(f"All players go to pool {quoted(conversion.pool)}, as --pool says, and not to those that {file} names.")
    tell(
        f"Read {file} as {table.kind}: {', '.join(f'{field} from {table.header[at]}' for field, at in columns.items())}."
    )
    rows = [
        (line, {field: cells[at] for field, at in columns.items() if not is_missing(cells[at]) or field == "player"})
        for line, cells in table.rows
    ]
    if conversion.start is None and table.kind == "JSON":  # an export, whose ids are right to the last space
        records = dict(json_records(decode(data)[0], bool)[1])
        for line, row in rows:
            row |= {
                field: name
                for field in ("player", "pool")
                if field in columns and isinstance(name := records[line].get(table.header[columns[field]]), str)
            }
    calendar, seen = Calendar((row.get("time", "") for _, row in rows), conversion.day_first), set[tuple[str, str]]()
    for line, row in rows:
        try:
            if line == rows[-1][0] and squash(row["player"]) in _SUMMARIES:
                raise Refused(
                    "invalid-name", f"{quoted(row['player'])} looks like a sum: if it is a player, move it up."
                )
            if table.kind not in ("JSON", "Parquet"):
                row |= _in_thousands(row, conversion)
            value = as_record(seed := _seed(row, conversion, calendar))
            read_event(value)
            if (seed["pool"], seed["player"]) in seen:
                raise Refused("exists", f"{quoted(seed['player'])} is in an earlier row too: keep one.")
            seen.add((seed["pool"], seed["player"]))
            yield value, seed["rating"] - as_number(_with_points(row, conversion)["rating"], "rating")
        except Refused as refusal:
            on_refusal(Line(as_record(row), file, line), refusal)


def _in_thousands(row: dict[str, str], conversion: Conversion) -> dict[str, str]:
    """On Elo's scale, 1,480 and 1.480 are both a usual rating. Read as 1.48, it would sink its player."""
    model = conversion.models[conversion.pool or row.get("pool", "default")]
    start = model.initial if conversion.start is None else conversion.start
    roles = ("rating", "games") if start > _SMALL_START else ("games",)
    grouped = {role: re.fullmatch(r"([1-9])[.,](\d{3})", row.get(role, "")) for role in roles}
    return {role: found[1] + found[2] for role, found in grouped.items() if found}


def _with_points(row: dict[str, str], conversion: Conversion) -> dict[str, str]:
    if conversion.points_per_unit > _SMALL_UNITS:
        return row | {name: row[name].replace(",", ".") for name in ("rating", "sigma") if name in row}
    return row


def _seed(row: dict[str, str], conversion: Conversion, calendar: Calendar) -> dict[str, Any]:
    pool = conversion.pool or row.get("pool", "default")
    model = conversion.models[pool]
    row = _with_points(row, conversion)
    rating = as_number(row.get("rating", ""), "rating")
    if conversion.start is not None:
        rating = model.initial + (rating - conversion.start) * conversion.points_per_unit
    seed = {"type": "seed", "pool": pool, "player": row["player"], "rating": rating}
    seed["sigma"] = (
        as_number(row["sigma"], "sigma") * conversion.points_per_unit if "sigma" in row else conversion.sigma
    )
    seed["games"] = as_number(row["games"], "games") if "games" in row else model.provisional_games
    return seed | ({"time": calendar.read(row["time"])} if "time" in row else {})
