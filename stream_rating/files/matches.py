"""A table's rows as matches, in time order. Columns are converted one distinct cell at a time, and no row becomes JSON."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import chain, compress, starmap
from operator import eq

from stream_rating.contract.context import typed_fields
from stream_rating.contract.errors import Refused, quoted
from stream_rating.contract.events import Match
from stream_rating.contract.ids_and_times import are_names, as_name
from stream_rating.contract.settings import Layout
from stream_rating.files import guesses
from stream_rating.files.carried import shortened
from stream_rating.files.cells import as_number, is_missing
from stream_rating.files.dates import TIME_OF_DAY, Calendar
from stream_rating.files.details import leave_out_details
from stream_rating.files.entrants import Teams, read_entrants
from stream_rating.files.evidence import understand
from stream_rating.files.field_columns import FieldColumns
from stream_rating.files.games import Games, picked
from stream_rating.files.mirrors import leave_out_mirrors
from stream_rating.files.ordering import Options, identified_and_ordered, without_faults
from stream_rating.files.roles import columns_named
from stream_rating.files.sheet import Fix, Sheet, Upcoming, converted, sifted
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
    notes: list[str]
    names: dict[str, str]  # every player's id, and what to call them
    lines: list[int]  # of the matches that were played
    played: Callable[[slice], list[Match]]  # makes some of them
    fixtures: list[tuple[int, Match]]  # each with its line
    skipped: dict[str, list[int]]
    refusals: list[tuple[int, bytes, Refused]]
    fixes: Callable[[], Iterator[Fix]]  # for when most rows were refused


def read_matches(table: Table, layout: Layout, options: Options) -> Matches:
    """Raises `Unclear`."""
    sheet = understand(table, layout, needs_results=not options.for_fixtures)
    fields, carried = (
        FieldColumns(table.header, sheet.roles, layout.columns),
        columns_named("", options.carried, table.header),
    )
    _refuse_overlong(sheet, table, sheet.roles.columns | fields.columns | set(carried))
    statuses = leave_out_unplayed(sheet)
    games, line_ups = (read_two_sided(sheet), {}) if sheet.roles.sides else read_entrants(sheet)
    counts = _add_shared_columns(sheet, games)
    if fields.columns or carried:
        _add_fields(sheet, games, line_ups, fields, carried)
    _check(sheet, games)
    if sheet.roles.sides:
        leave_out_details(sheet, games, without_faults(sheet, games))
        leave_out_mirrors(sheet, games, without_faults(sheet, games))
    is_ordered = "time" in sheet.roles.single and not layout.keep_order
    rows, ids = identified_and_ordered(sheet, games, counts, options, is_ordered)
    found = Matches(
        _describe(sheet, [*fields.describe(), *(f"status from {each}" for each in statuses)], is_ordered),
        sheet.notes, sheet.names, picked(rows, sheet.table.lines)[0], lambda part: games.matches(rows[part], ids[part]),
        [], defaultdict(list), [], partial(guesses.of_refusals, sheet),
    )  # fmt: skip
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
        Calendar(sheet.column("time"), sheet.layout.day_first),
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
    games.pools = converted(lambda cell: as_name(cell or sheet.layout.pool, "pool"), sheet.column("pool"))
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


def _describe(sheet: Sheet, more: list[str], is_ordered: bool) -> str:
    order = "time" if is_ordered else "its own"
    return f"{sheet.table.kind}: {', '.join([*_roles_in_words(sheet), *more])}; in {order} order"


def _roles_in_words(sheet: Sheet) -> Iterator[str]:
    roles, header = sheet.roles, sheet.table.header
    if roles.sides:
        first, second = (" + ".join(header[at] for at in side) for side in roles.sides)
        verb = "beat" if roles.family == "winner" else "(at home) against" if roles.has_home else "against"
        yield f"{first} {verb} {second}"
    if roles.scores:
        best = "lower" if sheet.layout.low_wins else "higher"
        yield f"scores from {header[roles.scores[0]]} and {header[roles.scores[1]]} (the {best} wins)"
    idle = {"clock", "status", "both", "first_result", "second_result"}
    if roles.sides:
        idle.add("score")
    yield from (
        f"{role} from {header[at] or 'a column with no heading'}"
        for role, at in roles.single.items()
        if role not in idle
    )
