"""Reads a table by its `Layout`, into matches in time order.

Columns are converted one distinct cell at a time, and no row becomes JSON.
"""

from collections import defaultdict
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import chain, compress, starmap
from operator import eq

from stream_rating.contract.context import typed_fields
from stream_rating.contract.errors import RatingError, Refused, quoted
from stream_rating.contract.events import Match
from stream_rating.contract.ids_and_times import are_names, as_name
from stream_rating.contract.settings import Hints
from stream_rating.files.carried import shortened
from stream_rating.files.cells import as_number, is_missing
from stream_rating.files.dates import TIME_OF_DAY, Calendar
from stream_rating.files.details import leave_out_details
from stream_rating.files.entrants import Teams, read_entrants
from stream_rating.files.field_columns import FieldColumns
from stream_rating.files.games import Games, picked
from stream_rating.files.layout import Layout
from stream_rating.files.lines import Line
from stream_rating.files.mirrors import leave_out_mirrors
from stream_rating.files.ordering import Options, identified_and_ordered, without_faults
from stream_rating.files.roles import FIELD_ROLES, columns_named
from stream_rating.files.sentences import in_a_sentence, roles_in_words
from stream_rating.files.sheet import Sheet, Upcoming, converted, sifted
from stream_rating.files.statuses import leave_out_unplayed
from stream_rating.files.tables import Table
from stream_rating.files.two_sided import read_two_sided
from stream_rating.pipeline.check import check
from stream_rating.pipeline.decode import as_record

_NARROW = 12  # columns. Publishers' wider tables have ragged rows, whose extra cells shift nothing.


@dataclass
class Matches:
    """What a table held."""

    how: str
    _sheet: Sheet
    _games: Games
    _rows: list[int]  # of the matches that were played, in their order
    ids: list[str]
    fixtures: list[tuple[int, Match]] = field(default_factory=list)  # each with its line
    skipped: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    refusals: list[tuple[int, bytes, Refused]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.notes = self._sheet.notes
        self.names = self._sheet.names  # every player's id, and what to call them
        self._pick()

    def _pick(self) -> None:
        games = self._games
        self.lines, self.pools, self.times = picked(self._rows, self._sheet.table.lines, games.pools, games.times)

    def played(self, part: slice) -> list[Match]:
        return self._games.matches(self._rows[part], self.ids[part])

    def examples(self) -> list[str]:
        """Its first three, each in a sentence."""
        firsts = sorted(set(self._rows[:1000]))[:3]
        matches = self._games.matches(firsts, [None] * len(firsts))
        said = (in_a_sentence(match, self.names, bool(self._sheet.hints.low_wins)) for match in matches)
        return [f"line {self._sheet.table.lines[row]}: {words}" for row, words in zip(firsts, said, strict=True)]

    @property
    def undated(self) -> list[int]:
        """Those that have neither a date nor an id of their own."""
        given = self._sheet.column("id")
        return [at for at, time in enumerate(self.times) if time is None and is_missing(given[self._rows[at]])]

    def salt(self, salt: str) -> None:
        for at in self.undated if salt else ():
            self.ids[at] += salt

    def leave_out(self, places: Sequence[int], why: str) -> None:
        if places:
            self.skipped[why] += [self.lines[at] for at in places]
            self._remove(places)

    def refuse(self, places: Sequence[int], refusal: Refused) -> None:
        self.refusals += [
            (self.lines[at], Line(self.played(slice(at, at + 1))[0], "", 0).record, refusal) for at in places
        ]
        self._remove(places)

    def _remove(self, places: Sequence[int]) -> None:
        self._rows, self.ids = picked(sorted(set(range(len(self.ids))) - set(places)), self._rows, self.ids)
        self._pick()


def read(table: Table, layout: Layout, options: Options) -> Matches:
    """Changes neither the table nor the layout. Raises `Unclear`."""
    hints = Hints(**layout.hints)
    sheet = Sheet(table, deepcopy(layout.roles), hints, list(layout.notes), has_unnamed_date=layout.has_unnamed_date)
    for step, columns in layout.steps:
        sheet.derive(step, *columns)
    fields, carried = (
        FieldColumns(table.header, sheet.roles, hints.columns),
        columns_named("", options.carried, table.header),
    )
    _refuse_overlong(sheet, table, sheet.roles.columns | fields.columns | set(carried))
    statuses = leave_out_unplayed(sheet)
    games, line_ups = (read_two_sided(sheet), {}) if sheet.roles.sides else read_entrants(sheet)
    _check_all_are_used(sheet)
    counts = _add_shared_columns(sheet, games)
    if fields.columns or carried:
        _add_fields(sheet, games, line_ups, fields, carried)
    _check(sheet, games)
    if sheet.roles.sides:
        leave_out_details(sheet, games, without_faults(sheet, games))
        leave_out_mirrors(sheet, games, without_faults(sheet, games))
    is_ordered = "time" in sheet.roles.single and not hints.keep_order
    rows, ids = identified_and_ordered(sheet, games, counts, options, is_ordered)
    how = ", ".join([*roles_in_words(sheet), *fields.describe(), *(f"status from {each}" for each in statuses)])
    found = Matches(f"{table.kind}: {how}; in {'time' if is_ordered else 'its own'} order", sheet, games, rows, ids)
    table, used = sheet.table, sorted(sheet.roles.columns | fields.columns)
    for row, fault in sorted((sheet.other_faults | sheet.result_faults).items()):
        if isinstance(fault, Refused):
            record = as_record({table.header[at]: table.columns[at][row] for at in used})
            found.refusals.append((table.lines[row], record, fault))
        else:
            found.skipped[str(fault)].append(table.lines[row])
        if isinstance(fault, Upcoming) and row not in sheet.other_faults and games.teams[row]:
            found.fixtures.append((table.lines[row], games.matches([row], [None])[0]))
    return found


def _check_all_are_used(sheet: Sheet) -> None:
    unused = set(sheet.unused())
    for role, name in sheet.hints.columns.items():
        if role not in FIELD_ROLES and unused.intersection(columns_named(role, name, sheet.table.header)):
            shape = "a row for each match" if sheet.roles.sides else "a row for each player"
            raise RatingError(f"With {shape} and these columns, {role}={name} would have no effect: leave it out.")


def _refuse_overlong(sheet: Sheet, table: Table, used: set[int]) -> None:
    """A stray separator may have shifted their cells."""
    header = table.header
    if table.overlong and header[-1] and (len(header) <= _NARROW or len(header) - 1 in used):
        why = "The row has more cells than the header: put quotes around one that holds the separator."
        rows = (row for row, line in enumerate(sheet.table.lines) if line in table.overlong)
        sheet.result_faults |= dict.fromkeys(rows, Refused("invalid-field", why))


def _add_shared_columns(sheet: Sheet, games: Games) -> list[int] | None:
    """Gives each match its pool, time and weight. Returns how many like matches each row stands for, if a column says."""
    calendar, faults, single = (
        Calendar(sheet.column("time"), sheet.hints.day_first),
        sheet.other_faults,
        sheet.roles.single,
    )

    def time_of(day: str, clock: str) -> datetime | None:
        if (time := calendar.read(day)) and TIME_OF_DAY.fullmatch(clock) and not (time.hour or time.minute):
            return calendar.read(f"{time.date()} {clock}")
        return time

    games.times = sifted(converted(time_of, sheet.column("time"), sheet.column("clock")), faults)
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    if max(filter(None, set(games.times)), default=tomorrow) > tomorrow:  # feeds give such a match a score of 0 to 0
        for row, (time, result) in enumerate(zip(games.times, games.results, strict=True)):
            if time and time > tomorrow and result.scores and not any(result.scores):
                sheet.result_faults.setdefault(row, Upcoming("that are scheduled or postponed"))
    games.weights = sifted(converted(_weight, sheet.column("weight")), faults)
    games.pools = converted(lambda cell: as_name(cell or sheet.hints.pool, "pool"), sheet.column("pool"))
    sifted(games.pools, faults)
    return sifted(converted(_count, sheet.column("count")), faults, 0) if "count" in single else None


def _weight(cell: str) -> float | None:
    if not is_missing(cell) and not 0 <= as_number(cell, "weight") <= 1:
        hint = "give a number from 0 to 1. For a number of like results, use --column count=NAME --column weight="
        raise Refused("invalid-field", f"`weight` holds {quoted(cell)}: {hint}.")
    return None if is_missing(cell) else float(as_number(cell, "weight"))


def _count(cell: str) -> int:
    if not isinstance(count := 1 if is_missing(cell) else as_number(cell, "count"), int) or count < 0:
        raise Refused("invalid-field", f"`count` holds {quoted(cell)}: give a whole number of matches.")
    return count


def _add_fields(
    sheet: Sheet, games: Games, line_ups: dict[int, Teams], fields: FieldColumns, carried: list[int]
) -> None:
    columns, used = sheet.table.columns, fields.columns
    cells = [{at: columns[at][row] for at in used} for row in range(len(games.teams))]
    fields.settle_kinds(cells)
    for row in compress(range(len(cells)), games.teams):
        teams = line_ups.get(row, [[row]])
        try:
            by_team = [[cells[at] for at in team] for team in teams]
            extras = typed_fields(fields.of_entrants(by_team) if line_ups else fields.of_sides(cells[row]))
        except Refused as refusal:
            sheet.other_faults.setdefault(row, refusal.with_traceback(None))
            continue
        firsts = [team[0] for team in teams[: 2 if len(teams) == 2 else 1]]  # a forecast has a value for each of two
        meta = [shortened(columns[at][first]) for first in firsts for at in carried]
        games.extras[row] = extras | ({"meta": meta} if carried else {})


def _check(sheet: Sheet, games: Games) -> None:
    """Makes the checks that span cells. A duel without fields has only one: that nobody plays themselves."""
    suspects, ids = set(games.extras), sheet.column("id")
    if sheet.roles.sides:
        are_duels = max(map(len, chain.from_iterable(games.teams)), default=0) <= 1
        suspects.update(compress(range(len(ids)), starmap(eq, games.teams) if are_duels else games.teams))
    else:
        suspects.update(compress(range(len(ids)), games.teams))
    if "id" in sheet.roles.single and not are_names(list(filter(None, ids)) or ["none"]):
        sifted(converted(lambda cell: cell and as_name(cell, "id"), ids), sheet.other_faults)
    rows = sorted(suspects - sheet.other_faults.keys())
    for row, match in zip(rows, games.matches(rows, [None] * len(rows)), strict=True):
        try:
            check(match, played=row not in sheet.result_faults)
        except Refused as refusal:
            sheet.other_faults[row] = refusal.with_traceback(None)
        if row in games.extras:  # which the check has tidied
            games.extras[row] = {name: getattr(match, name) for name in games.extras[row]}
