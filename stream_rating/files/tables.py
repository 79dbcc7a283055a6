"""Every file format to the same thing: a header, and columns of text."""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, compress, islice, zip_longest
from typing import Any, NamedTuple

from stream_rating.contract.errors import RatingError, quoted
from stream_rating.files import pgn
from stream_rating.files.cells import as_text
from stream_rating.files.json_records import Record, flattened, is_json, records_in
from stream_rating.files.lines import MAX_TABLE_BYTES, check_size

MAX_ROWS = 20_000_000
MAX_COLUMNS = 2000
_CHUNK_ROWS = 2000
_TITLE_ROWS = 50  # that may stand above the header
_SEPARATORS = ",;\t|"
_FIGURE = re.compile(r"\d(?!\d?[a-z]{2}$)")  # but not a heading such as 1st
# Left free to choose among all, or by how natural the text looks, the library garbles short files.
_ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}

NumberedRows = Iterable[tuple[int, Sequence[Any]]]
IsHeader = Callable[[Sequence[str]], bool]


class Table(NamedTuple):
    kind: str
    header: list[str]
    lines: list[int]  # of each row. Empty rows are left out.
    columns: list[list[str]]
    overlong: set[int]  # the lines that have more cells than the header

    @property
    def rows(self) -> Iterator[tuple[int, Sequence[str]]]:
        return zip(self.lines, zip(*self.columns, strict=True), strict=True)

    def head(self, rows: int) -> "Table":
        return self._replace(lines=self.lines[:rows], columns=[column[:rows] for column in self.columns])

    def with_column(self, heading: str, cells: list[str]) -> "Table":
        return self._replace(header=[*self.header, heading], columns=[*self.columns, cells])


class _Texts(dict[str, str]):
    """Tidies each distinct text once, and lets equal cells share it."""

    def __missing__(self, cell: str) -> str:
        text = self[cell] = as_text(cell)
        return text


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


def from_binary(data: bytes, is_header: IsHeader) -> Table:
    return _parquet(data) if data.startswith(b"PAR1") else _xlsx(data, is_header)


def from_text(text: str, is_header: IsHeader) -> Table:
    if is_json(text):
        return from_records(*json_records(text, lambda record: is_header(list(flattened(record)))))
    if re.search(r'^\s*?\[\w+ +"', text[:4096], re.MULTILINE):
        return from_records("PGN", pgn.read_games(text))
    if re.match(r'(\s*+(```|//|/\*|#).*+\n)++\s*+(\[\s*+\{|\{\s*+")', text[:4096]):
        raise RatingError(
            "It is JSON under a comment or a Markdown fence, which JSON does not allow: remove those lines."
        )
    return _delimited(text, is_header)


def json_records(text: str, fits: Callable[[Record], int]) -> tuple[str, list[tuple[int, Record]]]:
    with _failures("JSON"):
        return records_in(text, fits)


def from_records(kind: str, records: Iterable[tuple[int, Mapping[str, Any]]]) -> Table:
    records = [(line, flattened(record)) for line, record in records]
    header = list(dict.fromkeys(name for _, record in records for name in record))
    return from_rows(kind, header, ((line, [record.get(name) for name in header]) for line, record in records))


def from_rows(kind: str, header: Sequence[Any], rows: NumberedRows) -> Table:
    if len(header) > MAX_COLUMNS:
        raise RatingError(f"It has over {MAX_COLUMNS:,} columns: keep those that describe the matches.")
    table = Table(kind, [as_text(name) for name in header], [], [[] for _ in header], set())
    rows, tidy, width = iter(rows), _Texts().__getitem__ if kind in ("CSV", "TSV") else as_text, len(header)
    with _failures(kind):
        while width and (chunk := list(islice(rows, _CHUNK_ROWS))):
            lines, given = zip(*chunk, strict=True)
            if max(map(len, given)) > width:
                table.overlong.update(line for line, row in chunk if any(map(as_text, row[width:])))
            columns = [list(map(tidy, column)) for column in islice(zip_longest(*given, fillvalue=""), width)]
            columns += [[""] * len(lines)] * (width - len(columns))
            kept = _real_rows(table.header, columns)
            table.lines.extend(compress(lines, kept))
            for whole, part in zip(table.columns, columns, strict=True):
                whole += compress(part, kept)
            if len(table.lines) > MAX_ROWS:
                raise RatingError(f"It has over {MAX_ROWS:,} rows: split it, or write it as JSONL events.")
    return table


def _real_rows(header: list[str], columns: list[list[str]]) -> list[bool]:
    """False for an empty row, and for the header again, as in files that were joined end to end."""
    suspect, unreal = ("", header[0]), (header, [""] * len(header))
    if not any(map(columns[0].__contains__, suspect)):
        return [True] * len(columns[0])
    return [cell not in suspect or [each[at] for each in columns] not in unreal for at, cell in enumerate(columns[0])]


def _under_header(kind: str, rows: NumberedRows, is_header: IsHeader) -> Table:
    """Skips any title."""
    rows = iter(rows)
    top = list(islice(rows, _TITLE_ROWS)) or [(1, [])]
    at = _header_among([row for _, row in top], is_header)
    return from_rows(kind, top[at][1], chain(top[at + 1 :], rows))


def _header_among(rows: Sequence[Sequence[Any]], is_header: IsHeader) -> int:
    """The first row that names the roles. Failing that, the first that is about as full as any, and mostly words."""
    texts = [[as_text(cell) for cell in row[:MAX_COLUMNS]] for row in rows]
    filled = [sum(map(bool, cells)) for cells in texts]
    named = (at for at, cells in enumerate(texts) if is_header(cells))
    likely = (
        at
        for at, cells in enumerate(texts)
        if filled[at] > max(filled) / 2 and sum(map(bool, map(_FIGURE.match, cells))) < filled[at] / 2
    )
    first, guess = next(named, None), next(likely, None)
    if first is None or guess is None:
        return next(at for at in (first, guess, filled.index(max(filled))) if at is not None)
    # A row of data can pass for a header, as `a,b,1` does. The real one may lack a heading for R's row numbers.
    is_data = guess < first and filled[guess] >= filled[first] - 1 and any(cell[:1].isdigit() for cell in texts[first])
    return guess if is_data else first


def _separator(text: str, is_header: IsHeader) -> str:
    """The one that gives a header, or else the most rows of one width."""

    def merit(separator: str) -> tuple[bool, int, int]:
        top = list(islice(csv.reader(io.StringIO(text[: 2**20], ""), delimiter=separator), _TITLE_ROWS))
        widths = Counter(len(row) for row in top if len(row) > 1)
        count, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
        return any(is_header(list(map(as_text, row[:MAX_COLUMNS]))) for row in top if len(row) > 1), count, width

    return max(_SEPARATORS, key=merit)


def _delimited(text: str, is_header: IsHeader) -> Table:
    csv.field_size_limit(MAX_TABLE_BYTES)
    with _failures("CSV"):
        separator = _separator(text, is_header)
        reader = csv.reader(io.StringIO(text, ""), delimiter=separator, skipinitialspace=True, strict=True)

        def rows() -> NumberedRows:
            line = 1
            try:
                for row in reader:
                    yield line, row
                    line = reader.line_num + 1
            except csv.Error:
                raise RatingError(f"A quotation mark on line {line} is not closed, or has text after it.") from None

        return _under_header("TSV" if separator == "\t" else "CSV", rows(), is_header)


def _parquet(data: bytes) -> Table:
    import polars

    with _failures("Parquet"):
        if polars.scan_parquet(data).select(polars.len()).collect().item() > MAX_ROWS:
            raise RatingError(f"It has over {MAX_ROWS:,} rows: split it.")
        frame = polars.read_parquet(data)
    return from_polars("Parquet", frame, 1)


def from_polars(kind: str, frame: Any, first_line: int) -> Table:
    if any(type(each).__name__ == "Struct" for each in frame.dtypes):
        return from_records(kind, enumerate(frame.iter_rows(named=True), first_line))
    return from_rows(kind, frame.columns, enumerate(frame.iter_rows(), first_line))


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
