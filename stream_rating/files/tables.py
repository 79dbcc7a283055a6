"""Every file format to the same thing: a header, and numbered rows of text."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, NamedTuple

import msgspec

from stream_rating.contract.errors import RatingError, quoted
from stream_rating.files import pgn
from stream_rating.files.cells import as_text
from stream_rating.files.lines import check_size

MAX_ROWS = 20_000_000
MAX_COLUMNS = 2000
_TITLE_ROWS = 50  # that may stand above the header
_SEPARATORS = "\t;|,"  # the comma last, as it is the likeliest to be part of a heading
# Left free to choose among all, or by how natural the text looks, the library garbles short files.
_ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}

NumberedRows = Iterable[tuple[int, Sequence[Any]]]
IsHeader = Callable[[Sequence[str]], bool]


class Table(NamedTuple):
    kind: str
    header: list[str]
    rows: Iterator[tuple[int, list[str]]]  # as long as the header or longer; empty rows are left out


@contextmanager
def _failures(kind: str) -> Iterator[None]:
    """Each format's library has its own errors, of many classes, for a broken file."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (RatingError, MemoryError, KeyboardInterrupt, GeneratorExit):
        raise
    except BaseException as error:  # a panic in a Rust library is no Exception
        raise RatingError(f"It is not valid {kind}: {quoted(str(error), 150)[1:-1]}.") from None


def decode(data: bytes) -> tuple[str, str]:
    """The text, and its encoding's name."""
    from charset_normalizer import from_bytes

    valid = from_bytes(data, cp_isolation=(order := list(_ENCODINGS)), threshold=100, preemptive_behaviour=False)
    if not valid:
        raise RatingError(
            "It is not text in UTF-8, UTF-16 or Windows-1252, nor Parquet or xlsx: save it as one of those."
        )
    found = min(valid, key=lambda each: order.index(each.encoding))
    return str(found).lstrip("\ufeff"), _ENCODINGS[found.encoding]


def read_table(data: bytes, is_header: IsHeader) -> Table:
    return from_binary(data, is_header) if is_binary(data) else from_text(decode(data)[0], is_header)


def is_binary(data: bytes) -> bool:
    return data.startswith((b"PAR1", b"PK\x03\x04"))


def is_json(text: str) -> bool:
    return bool(re.match(r'\s*+(\[\s*+[{\]]|\{\s*+")', text))


def from_binary(data: bytes, is_header: IsHeader) -> Table:
    return _parquet(data) if data.startswith(b"PAR1") else _xlsx(data, is_header)


def from_text(text: str, is_header: IsHeader) -> Table:
    if is_json(text):
        return from_records("JSON", json_records(text))
    if re.search(r'^\s*?\[\w+ +"', text[:4096], re.MULTILINE):
        return from_records("PGN", pgn.read_games(text))
    return _delimited(text, is_header)


def json_records(text: str) -> list[tuple[int, Any]]:
    """The items of one array, numbered from 1, or else one for each line."""
    with _failures("JSON"):
        if re.match(r"\s*\[", text):
            return list(enumerate(msgspec.json.decode(text, type=list[dict[str, Any]]), 1))
        lines = enumerate(io.StringIO(text, None), 1)
        return [(number, msgspec.json.decode(line, type=dict[str, Any])) for number, line in lines if line.strip()]


def from_records(kind: str, records: Iterable[tuple[int, Mapping[str, Any]]]) -> Table:
    records = list(records)
    header = list(dict.fromkeys(name for _, record in records for name in record))
    return from_rows(kind, header, ((line, [record.get(name) for name in header]) for line, record in records))


def from_rows(kind: str, header: Sequence[Any], rows: NumberedRows) -> Table:
    if len(header) > MAX_COLUMNS:
        raise RatingError(f"It has over {MAX_COLUMNS:,} columns: keep those that describe the matches.")
    names = [as_text(name) for name in header]

    def tidy() -> Iterator[tuple[int, list[str]]]:
        with _failures(kind):
            for count, (line, row) in enumerate(rows):
                if count >= MAX_ROWS:
                    raise RatingError(f"It has over {MAX_ROWS:,} rows: split it, or write it as JSONL events.")
                cells = list(map(as_text, row))
                if any(cells) and cells != names:  # files joined end to end repeat the header
                    yield line, cells + [""] * (len(names) - len(cells))

    return Table(kind, names, tidy())


def _under_header(kind: str, rows: NumberedRows, is_header: IsHeader) -> Table:
    """Skips any title. If no row will do for a header, the fullest stands in, for the error message."""
    rows = iter(rows)
    top = list(islice(rows, _TITLE_ROWS)) or [(1, [])]
    at = max(range(len(top)), key=lambda at: _header_merit(top[at][1], is_header))
    return from_rows(kind, top[at][1], chain(top[at + 1 :], rows))


def _header_merit(row: Sequence[Any], is_header: IsHeader) -> float:
    cells = [as_text(cell) for cell in row[:MAX_COLUMNS]]
    return float("inf") if is_header(cells) else sum(map(bool, cells))


def _separator(text: str, is_header: IsHeader) -> str:
    """Of the header alone, since titles and decimal commas mislead."""
    top = [line[:65536] for line in islice(io.StringIO(text[: 2**20], None), _TITLE_ROWS)] or [""]
    header = max(top, key=lambda line: _header_merit(re.split(f"[{_SEPARATORS}]", line.replace('"', "")), is_header))
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    unquoted = re.sub('"[^"]*"|[\'"\\n]', "", header)
    return sniffer.sniff(unquoted + ",", _SEPARATORS).delimiter  # a single column has no separator of its own


def _delimited(text: str, is_header: IsHeader) -> Table:
    with _failures("CSV"):
        separator = _separator(text, is_header)
        reader = csv.reader(io.StringIO(text, ""), delimiter=separator, skipinitialspace=True)

        def rows() -> NumberedRows:
            line = 1
            for row in reader:
                if any("\n" in cell and cell.count(separator) > len(row) for cell in row if reader.line_num > line):
                    raise RatingError(f"A quotation mark on line {line} is not closed, and swallows the rows after it.")
                yield line, row
                line = reader.line_num + 1

        return _under_header("TSV" if separator == "\t" else "CSV", rows(), is_header)


def _parquet(data: bytes) -> Table:
    import polars

    with _failures("Parquet"):
        if polars.scan_parquet(data).select(polars.len()).collect().item() > MAX_ROWS:
            raise RatingError(f"It has over {MAX_ROWS:,} rows: split it.")
        frame = polars.read_parquet(data)
    return from_rows("Parquet", frame.columns, enumerate(frame.iter_rows(), 1))


def _xlsx(data: bytes, is_header: IsHeader) -> Table:
    import openpyxl

    with _failures("xlsx"):
        check_size(sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()), len(data))
        tables = []
        for sheet in openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # what a file says of its own size is often wrong
            tables.append(_under_header(f"xlsx, sheet {quoted(sheet.title)}", enumerate(sheet.values, 1), is_header))
        fitting = [table for table in tables if is_header(table.header)]
        if len(fitting) > 1:
            raise RatingError(f"It has {len(fitting)} sheets that could be read: save each as a file of its own.")
        return (fitting or tables)[0]
