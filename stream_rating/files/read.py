"""Any file of matches as events: the one reader that every command uses."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import filterfalse, islice, repeat
from typing import TYPE_CHECKING, Any
from unicodedata import combining, normalize

import msgspec

from stream_rating.contract.errors import RatingError, Refused, first_few, quoted
from stream_rating.contract.settings import Hints
from stream_rating.files.carried import carry
from stream_rating.files.json_records import flattened, is_json
from stream_rating.files.lines import Line, Source, numbered, opened
from stream_rating.pipeline.controls import CONTROLS
from stream_rating.pool.registry import Registry

if TYPE_CHECKING:
    from stream_rating.files.matches import Matches
    from stream_rating.files.remembered import Memory
    from stream_rating.files.sheet import Fix
    from stream_rating.files.tables import Table

_TRIED_ROWS = 30_000  # on which advice is tried
_BATCH = 1000  # lines, which are made at a time so that they stay in the processor's cache
_LISTED = 10
_OF_EVENTS = {"teams", "type", "loser", "pool", "v"}
_TYPES = ("match", *CONTROLS)
_EVENT_LOG = re.compile(r"\.(jsonl|ndjson)(\.\w+)?$", re.IGNORECASE)
_OBJECT = re.compile(rb"^(?:\xef\xbb\xbf)?[ \t]*(\{.*\})[ \t\r]*$", re.MULTILINE)
_ARRAY = re.compile(r"\s*\[\s*[{\]]")
# The first line of one JSON document: it is left open, or it is the only one and has a list of objects.
_DOCUMENT = re.compile(r'\s*\{(\s*\n\s*"|.*[\[{]\s*\n)|\s*\{[^\[\n]*:\s*\[\s*\{\s*"[^\n]*\s*$')


class Reader:
    """`tell` gets a line on how each file was read, and on whatever was left out or looks wrong."""

    def __init__(
        self,
        hints: Hints,
        tell: Callable[[str], None],
        on_refusal: Callable[[Line, Refused], None],
        carried: str = "",
        advise: Callable[["Fix"], str] = str,
    ) -> None:
        """`carried` names columns or fields, joined by +, whose values replace each event's `meta`. `advise` words a fix."""
        self._advise, self.for_fixtures = advise, False
        self.state: tuple[Registry, dict[str, Any]] | None = None  # that the rows go into, with its `Cursor.tables`
        self.refuses_a_misreading = False  # if so, a table whose rows are mostly refused gives none
        self._memory: Memory | None = None
        self.fixtures: list[Line] = []
        self.has_read_events = self.has_misread = False
        self._hints, self._tell, self._on_refusal, self._carried = hints, tell, on_refusal, carried
        self.names: dict[str, str] = {}  # of players whose table had both an id and a name
        self._undated, self._undated_before = Counter[str](), dict[str, Counter[str]]()
        self.share_read: float | None = None  # of the current file

    def read(self, file: str, raw: bool = False) -> Iterator[list[Line]]:
        """`raw` takes each line as it is, for a transform."""
        with opened(file) as source:
            if raw or self._is_event_log(source):
                if self._hints.pool != Hints().pool:
                    self._tell(f"Warning: {file} holds events, which name their own pools. --pool is for tables.")
                self.has_read_events = True
                for lines in source.lines():
                    self.share_read = source.share_read
                    yield self._carrying(lines)
                return
            count, lines_in = self._whole(source)
        for start in range(0, count, _BATCH):
            self.share_read = start / count
            yield lines_in(slice(start, start + _BATCH))

    def _carrying(self, lines: list[Line]) -> list[Line]:
        for line in lines if self._carried else ():
            line.value = carry(line.value, self._carried.split("+"))
        return lines

    def _is_event_log(self, source: Source) -> bool:
        """Such a file is read as it comes, and each line is judged as a Kafka record would be."""
        head = source.head[: 2**16]
        text = head.decode("utf-8-sig", "replace")
        if head[:2] in (b"\xff\xfe", b"\xfe\xff", b"{\0", b"\0{", b"PK", b"PA") or _ARRAY.match(text):
            return False
        if _DOCUMENT.match(text) and not _EVENT_LOG.search(source.name) and source.size + text.count("\n") > 1:
            return False
        records = []
        for found in islice(_OBJECT.finditer(head), _LISTED):
            with suppress(msgspec.DecodeError, ValueError, RecursionError):
                records.append(msgspec.json.decode(found[1], type=dict[str, object]))
        if records:  # A file in which nothing is like an event is a table, whose reader can give advice.
            is_foreign = source.size and all(len(each) > 2 and not each.keys() & _OF_EVENTS for each in records)
            return not (self._has_roles(records[0]) or is_foreign)
        return bool(_EVENT_LOG.search(source.name)) or head.strip()[:1] in (b"", b"{")

    def _is_event(self, record: dict[str, object]) -> bool:
        sides = [record.get(name) for name in ("winner", "loser")]
        is_nested = any(isinstance(each, dict) and each.keys() - {"rating"} for each in sides)
        short = {"winner", "loser"} <= record.keys() and not is_nested and ("date" not in record or "time" in record)
        is_ours = isinstance(record.get("teams", {}), list | None) or ("type" in record and not self._is_row(record))
        return not self._hints.columns and (is_ours or short or record.get("type") in _TYPES)

    def _is_row(self, record: dict[str, object]) -> bool:
        return self._is_header(list(flattened(record)))

    def _merit(self, record: dict[str, object]) -> int:
        """How well a list that begins with this object would do: 2 if it has results, and 1 with players alone."""
        from stream_rating.files.roles import assign

        if self._is_event(record):
            return 2
        return self._is_row(record) and 1 + assign(list(flattened(record)), self._hints.columns).is_whole

    def _has_roles(self, record: dict[str, object]) -> bool:
        """Whether a JSON object is a table's row, and not one of our events."""
        return not self._is_event(record) and (bool(self._hints.columns) or self._is_row(record))

    def _is_header(self, cells: Sequence[str]) -> bool:
        from stream_rating.files.roles import assign

        try:
            return assign(cells, self._hints.columns).has_players
        except RatingError:
            return False

    def _whole(self, source: Source) -> tuple[int, Callable[[slice], list[Line]]]:
        """How many lines there are, and a function that gives some of them."""
        from stream_rating.files import tables

        file, data = source.name, source.read_all()
        text, encoding = (None, "") if tables.is_binary(data) else tables.decode(data)
        if text is not None and is_json(text):
            kind, records = tables.json_records(text, self._merit)
            if not records or self._is_event(records[0][1]):
                self.has_read_events = True
                lines = (numbered([msgspec.json.encode(record)], file, number) for number, record in records)
                return len(events := self._carrying([line for some in lines for line in some])), events.__getitem__
            table = tables.from_records(kind, records)
        else:
            table = (
                tables.from_binary(data, self._is_header) if text is None else tables.from_text(text, self._is_header)
            )
        if encoding not in ("", "UTF-8"):
            table = table._replace(kind=f"{table.kind} in {encoding}")
        found = self.read_table(table, file, is_a_file=file != "-")
        self._tell(f"Read {file} as {found.how}.")
        for example in found.examples():
            self._tell(f"  {example}")
        for note in notes(found):
            self._tell(f"{file}: {note}")
        for line, record, refusal in found.refusals:
            self._on_refusal(Line(record, file, line), refusal)
        if self.has_misread and self.refuses_a_misreading:
            raise RatingError("Most of its rows were refused, so the rest would mislead. Mend the cause above.")
        self.fixtures += [Line(match, file, line) for line, match in found.fixtures]
        self.names |= {player: name for player, name in found.names.items() if name != player}
        return len(found.lines), lambda part: list(map(Line, found.played(part), repeat(file), found.lines[part]))

    def read_table(self, table: "Table", name: str, is_a_file: bool = False) -> "Matches":
        from stream_rating.files.infer import infer
        from stream_rating.files.matches import read
        from stream_rating.files.ordering import Options
        from stream_rating.files.remembered import Memory
        from stream_rating.files.sheet import Unclear

        if is_a_file and not table.lines:
            raise RatingError("It has a header, and no rows.")
        if self.state and not self._memory:
            self._memory = Memory(*self.state)
        memory = self._memory
        undated = self._undated_before.setdefault(name, self._undated.copy()).copy()  # the same file again repeats
        options = Options(
            self._carried, undated, self.state[0].has_rated if self.state and self.state[0].pools else None
        )
        try:
            if memory:
                file = name if is_a_file else None
                layout = memory.layout_for(table, self._hints, file, not self.for_fixtures)
                found = memory.read(table, layout, options, file)
            else:
                found = read(table, infer(table, self._hints, not self.for_fixtures), options)
        except Unclear as unclear:
            advice = self._advice(table, unclear.fixes)
            error = RatingError(f"{unclear} {'' if advice else unclear.otherwise}".strip())
            for line in advice:
                error.add_note(line)
            raise error from None
        self._undated |= undated
        self.has_misread |= len(found.refusals) > len(found.lines) + len(found.fixtures)
        return found

    def _advice(self, table: "Table", fixes: Iterable["Fix"]) -> list[str]:
        from stream_rating.files.advice import working
        from stream_rating.files.infer import infer
        from stream_rating.files.matches import read
        from stream_rating.files.ordering import Options

        head = table.head(_TRIED_ROWS)

        def try_out(hints: Hints) -> list[str]:
            found = read(head, infer(head, hints, not self.for_fixtures), Options())
            count = len(found.lines) + len(found.fixtures) * self.for_fixtures
            return (
                [*found.examples(), f"{count:,} matches in {len(head.lines):,} rows"]
                if count > 9 * len(found.refusals)
                else []
            )

        found = working(self._hints, fixes, try_out)
        lines = [
            line
            for fix, examples in found
            for line in (f"  {self._advise(fix)}", *(f"      {each}" for each in examples))
        ]
        opening = "Which of these says what you mean?" if found[1:] else "If this says what you mean, run it:"
        return [opening, *lines] if found else []


def notes(found: "Matches") -> Iterator[str]:
    for why, lines in found.skipped.items():
        yield f"Left out {len(lines):,} {why}, on lines {first_few(lines, _LISTED)}."
    yield from spelt_alike(found.names)
    yield from found.notes


def spelt_alike(names: Iterable[str], kind: str = "players") -> Iterator[str]:
    """A warning, if some names differ only in ways that are likely to be slips."""
    first, alike = dict[str, str](), defaultdict[str, list[str]](list)
    for name in names:
        plain = name if name.isascii() else "".join(filterfalse(combining, normalize("NFKD", name)))
        if (earlier := first.setdefault(" ".join(plain.casefold().rstrip(".").split()), name)) != name:
            alike[earlier].append(name)
    if groups := [
        " and ".join(map(quoted, [name, *others[:2]])) for name, others in islice(alike.items(), _LISTED + 1)
    ]:
        listed = first_few(groups, _LISTED, "; ")
        yield f"Warning: these differ only by case, accent or spacing, and are rated as different {kind}: {listed}."
