"""Arguments that several commands share, and the checks on their paths."""

import importlib
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from stream_rating.contract.errors import RatingError, quoted


class Formats(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


Format = Annotated[Formats, Option(case_sensitive=False, help="How to print the result.")]
Top = Annotated[int | None, Option(min=0, metavar="N", help="Rows for each pool: 25 in a table, else all. 0 is all.")]
Files = Annotated[
    list[str],
    Argument(
        metavar="FILE...", help="JSONL, JSON, CSV, TSV, xlsx, Parquet or PGN, perhaps compressed; - is standard input."
    ),
]
Config = Annotated[Path | None, Option(envvar="STREAM_RATING_CONFIG", metavar="FILE.toml", help="A file of settings.")]
Preset = Annotated[str | None, Option(metavar="NAME", help="forecast (the default), ladder or static.")]
Rule = Annotated[
    str | None,
    Option(metavar="NAME", help="semi-optimal (the default), optimal, elo, robbins-monro, glicko or thurstone."),
]
Ranks = Annotated[bool | None, Option("--ranks", help="Keep points and tiers beside the ratings.")]
Restriction = Annotated[str | None, Option(metavar="NAME", help="Who may move: participants, zero-sum or none.")]
Broker = Annotated[str | None, Option(metavar="HOST:PORT", help="Kafka's brokers, with commas between them.")]
AppId = Annotated[str | None, Option(metavar="NAME", help="Names the topics and the group (stream-rating).")]
Partitions = Annotated[int | None, Option(metavar="N", help="For new topics: the input's count, or else 4.")]
Transform = Annotated[
    str | None, Option(metavar="MODULE:FUNCTION", help="Your function from a record's bytes to a list of events.")
]
Envelope = Annotated[str | None, Option(metavar="NAME", help="The source's: cloudevents, debezium or connect.")]
SchemaRegistry = Annotated[
    str | None, Option(metavar="URL", help="Read Avro, Protobuf and JSON Schema records by this registry's schemas.")
]
DayFirst = Annotated[bool | None, Option("--day-first/--month-first", help="How to read dates such as 03/04/2024.")]
Column = Annotated[
    list[str] | None,
    Option(metavar="ROLE=NAME", help="What a table's column holds, such as context=surface. Repeatable."),
]
Pool = Annotated[str | None, Option(metavar="NAME", help="The pool of a table that has no column for it.")]
Context = Annotated[
    list[str] | None,
    Option(metavar="NAME:VALUE", help="Give the ratings in this context, such as surface:clay. Repeatable."),
]
KeepOrder = Annotated[bool | None, Option("--keep-order", help="Rate a table's rows as they stand, not by date.")]
Result = Annotated[
    list[str] | None,
    Option(metavar="WORD=first|second|draw|none", help="What a word in the result's column means. Repeatable."),
]
LowWins = Annotated[bool | None, Option("--low-wins/--high-wins", help="Whether the lower score wins, as in golf.")]
Mirrored = Annotated[bool | None, Option("--mirrored/--not-mirrored", help="Whether games are listed from both sides.")]
NonFinishers = Annotated[
    str | None, Option(metavar="last|out", help="What becomes of entrants marked DNF or DSQ (last).")
]
TeamSeparator = Annotated[str | None, Option(metavar="TEXT", help="Splits a cell such as 'ann & bob' into players.")]
EloScale = Annotated[bool, Option("--elo-scale", help="Show ratings on Elo's scale, where 400 points are ten to one.")]


def named_results(flags: list[str] | None) -> dict[str, str]:
    for each in flags or ():
        if "=" not in each:
            raise RatingError(f"Give --result as WORD=first, second, draw or none, not {quoted(each)}.")
    return {
        word.strip(): meaning.strip().lower() for word, _, meaning in (each.rpartition("=") for each in flags or ())
    }


def named_columns(flags: list[str] | None) -> dict[str, str]:
    for each in flags or ():
        if "=" not in each:
            raise RatingError(f"Give --column as ROLE=NAME, not {quoted(each)}.")
    columns: dict[str, str] = {}
    for role, name in (each.split("=", 1) for each in flags or ()):
        is_a_list = role in columns and role.endswith(("context", "features"))
        columns[role] = f"{columns[role]}+{name}" if is_a_list else name
    return columns


def check_picture(path: Path) -> None:
    """Checks a plot's name, and that it can be drawn, before any work is done."""
    if path.suffix.lower() not in (".png", ".svg", ".pdf", ".jpg", ".jpeg"):
        raise RatingError(f"Cannot draw {quoted(str(path), 200)}: give a name that ends in .png, .jpg, .svg or .pdf.")
    importlib.import_module("stream_rating.analysis.plots")


def check_paths(files: Sequence[str], outputs: Sequence[str | Path | None] = (), config: Path | None = None) -> None:
    """Raises `RatingError` for a missing input or an unusable output path. Call before any output is opened."""
    for file in files:
        if file != "-" and (not Path(file).exists() or Path(file).is_dir()):
            raise RatingError(f"There is no file {quoted(file, 200)}.")
    used = {Path(file).resolve() for file in (*files, config) if file}
    for output in (Path(each) for each in outputs if each):
        if output == Path("-"):
            raise RatingError("Only --events can be written to standard output: give the others a file's name.")
        if output.is_dir():
            raise RatingError(f"{quoted(str(output), 200)} is a folder: give a file's name.")
        if output.resolve() in used and not output.is_char_device():
            raise RatingError(f"Writing {quoted(str(output), 200)} would overwrite another of this command's files.")
        if not output.parent.is_dir():
            raise RatingError(f"There is no folder {quoted(str(output.parent), 200)} to write in.")
        used.add(output.resolve())
