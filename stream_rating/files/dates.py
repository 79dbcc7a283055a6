"""When a table's matches were played: dates as people write them, and the order of a tournament's rounds."""

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from dateutil import parser

from stream_rating.contract.errors import Refused, quoted
from stream_rating.contract.ids_and_times import as_time
from stream_rating.files.cells import is_missing, share_of, squash
from stream_rating.files.sheet import Sheet, Unclear

TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d)?( ?[ap]m)?", re.IGNORECASE)
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?) ?([./-]) ?(\d\d?) ?\2 ?(?:\d{4}|\d\d)(?!\d)")
_SPREADSHEET_DAY = re.compile(r"\d{5}([.,]\d+)?")
_COMPACT = re.compile(r"((?:19|20)\d\d[01]\d[0-3]\d)([0-2]\d[0-5]\d(?:[0-5]\d)?)")  # or it would be Unix time
_OFFSET = re.compile(r"(?:UTC|GMT) ?([+-][\d:]+)(?: \(.*\))?")  # dateutil would turn its sign round, as POSIX does
_UNSET = datetime(1, 1, 1)
_LONGEST = 80
_STRAY_GAP_S = 20 * 365 * 86_400
LOOKS_LIKE_A_DATE = re.compile(r"\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2\d\d|[A-Za-z]{3}.*\b(1[89]|20)\d\d\b")
_FIGURES = re.compile(r"(19|20)\d{6}|1\d{9}(\d{3})?(\.\d+)?|1[.,]\d+[eE]\+?(09?|9|12)|[34]\d{4}")
_ABOUT_TIME = re.compile("date|day|time|start|end|played|created|epoch|^ts$|^dt$")
_ANOTHER_DATE = re.compile("birth|dob|born|updated|modified|scraped|fetched|debut|joined|rank|prev|next")
_EITHER_WAY = ({"day_first": True}, {"day_first": False})
# Qualifying, then numbered rounds, then early and round-robin ones, then minus the players who are left.
_UNNAMED, _QUALIFYING, _NUMBERED = -2000, -1100, -1000
_NAMED = {"er": -900, "rr": -500, "qf": -8, "quarterfinal": -8, "sf": -4, "semifinal": -4, "br": -3}
_NAMED |= {"f": -2, "final": -2, "gf": -1, "grandfinal": -1}


class _Years(parser.parserinfo):
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        """Results lie in the past, so '68 is 1968. Left to itself, dateutil looks 50 years ahead."""
        if year >= 100 or century_specified:
            return year
        return year + (2000 if year + 2000 <= datetime.now(UTC).year + 1 else 1900)


class Calendar:
    """Whether the day or the month comes first is settled once, by the whole column."""

    def __init__(self, column: Iterable[str], day_first: bool | None) -> None:
        self._read: dict[str, datetime | None] = {}
        self._parser = parser.parser(_Years())
        self._day_first = _is_day_first(column) if day_first is None else day_first

    def read(self, text: str) -> datetime | None:
        if text not in self._read:
            try:
                self._read[text] = self._parse(text)
            except (ValueError, ArithmeticError, Warning):
                raise Refused(
                    "invalid-time", f"`time` holds {quoted(text)}: give a date with its year, such as 2026-01-05."
                ) from None
        return self._read[text]

    def _parse(self, text: str) -> datetime | None:
        if is_missing(text) or text.startswith("????"):
            return None
        if compact := _COMPACT.fullmatch(text):
            text = "T".join(compact.groups())
        with suppress(Refused):
            return as_time(text)
        if _SPREADSHEET_DAY.fullmatch(text):
            return datetime(1899, 12, 30, tzinfo=UTC) + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
        if re.fullmatch(r"\d{8,15}[.,]\d+", text):
            return as_time(text.replace(",", ".").removesuffix(".0"))
        if re.fullmatch(r"\d[.,]\d+[eE]\+?(09?|9|1[012])", text):  # Unix time, as a spreadsheet shows it
            return as_time(float(text.replace(",", ".")))
        if len(text) > _LONGEST or re.fullmatch(r"\d{6}", text):  # 240105 can be read three ways
            raise ValueError
        text = _OFFSET.sub(r"\1", text).replace("??", "01")
        numeric = _YEAR_LAST.search(text)
        if numeric and int(numeric[3 if self._day_first else 1]) > 12:  # dateutil would quietly swap them
            raise ValueError
        with warnings.catch_warnings(action="error"):  # of a time zone that it does not know
            moment = self._parser.parse(text, _UNSET, dayfirst=bool(numeric) and self._day_first)
        if moment.year == _UNSET.year:
            raise ValueError
        return as_time(moment.isoformat())


def _is_day_first(column: Iterable[str]) -> bool:
    found = [match for text in dict.fromkeys(column) if (match := _YEAR_LAST.search(text[:_LONGEST]))]
    days, months = ([each[0] for each in found if 12 < int(each[at]) <= 31] for at in (1, 3))
    if days and months:
        raise Unclear(
            f"Its dates mix {days[0]} with {months[0]}: give --day-first or --month-first, and mend the others."
        )
    # With dots, the day is first.
    unclear = [each[0] for each in found if int(each[1]) != int(each[3]) and each[2] != "."]
    if unclear and not days and not months:
        cause = (
            f"In its dates, such as {unclear[0]}, either number could be the day: give --day-first or --month-first."
        )
        raise Unclear(cause, _EITHER_WAY)
    return not months


def find_date(sheet: Sheet) -> None:
    """Takes the one unused column of dates for the matches' time, and warns where that cannot be told."""
    names = {squash(sheet.table.header[at]): at for at in sheet.unused()}
    found = [at for at in sheet.unused() if _holds_dates(sheet, at)]
    if not found and {"year", "month", "day"} <= names.keys():
        joined = sheet.derive("joined", *(names[part] for part in ("year", "month", "day")))
        found = [at for at in joined if _reads_as_dates(sheet, at)]
    headings, years = (
        [sheet.table.header[at] for at in found],
        [names[name] for name in ("year", "season") if name in names],
    )
    if len({tuple(cell[:10] for cell in sheet.sample(at)) for at in found}) > 1:
        sheet.notes.append(
            f"Warning: {quoted(headings, 200)} all hold dates, so none was used. Name one with --column time=NAME."
        )
    elif found:
        try:
            Calendar(sheet.table.columns[found[0]], sheet.hints.day_first)
            sheet.roles.single["time"], sheet.has_unnamed_date = found[0], True
        except Unclear as error:
            sheet.notes.append(f"Warning: the column {quoted(headings[0])} was not used. {error}")
    elif years and (seen := sheet.sample(years[0])) != sorted(seen) and not sheet.hints.keep_order:
        heading = quoted(sheet.table.header[years[0]])
        sheet.notes.append(
            f"Warning: the rows are rated as they stand, which is not in order of {heading}. Sort them first."
        )


def _holds_dates(sheet: Sheet, at: int) -> bool:
    name, cells = squash(sheet.table.header[at]), sheet.sample(at)
    in_figures = _ABOUT_TIME.search(name) and share_of(cells, _FIGURES.fullmatch) > 0.9
    if _ANOTHER_DATE.search(name) or not (
        in_figures or share_of(cells, lambda cell: LOOKS_LIKE_A_DATE.search(cell[:_LONGEST])) > 0.9
    ):
        return False
    matches = sheet.column("match")  # an entrant's own date would split their match
    is_shared = sheet.roles.sides or _is_shared(matches, sheet.table.columns[at], sheet.column("player"))
    return bool(is_shared) and _reads_as_dates(sheet, at)


def _is_shared(matches: list[str], dates: list[str], players: list[str]) -> bool:
    return len(set(zip(matches, dates, strict=True))) <= max(len(set(matches)), len(players) / 2)


def _reads_as_dates(sheet: Sheet, at: int) -> bool:
    calendars = Calendar((), True), Calendar((), False)

    def reads(cell: str) -> bool:
        for calendar in calendars:
            with suppress(Refused):
                return bool(calendar.read(cell))
        return False

    return share_of(sheet.sample(at)[::10], reads) > 0.9


def usual_span(seconds: Any) -> tuple[float, float]:
    """The first and last time, leaving out a few at either end that lie decades away from all the others."""
    if len(ordered := np.sort(seconds)) < 4:
        return -np.inf, np.inf
    few = max(1, len(ordered) // 100)
    first, last = ordered[few], ordered[-few - 1]
    reach = max(_STRAY_GAP_S, last - first)
    usual = ordered[(first - ordered <= reach) & (ordered - last <= reach)]
    return usual[0], usual[-1]


def round_order(text: str) -> tuple[float, ...]:
    """A key that sorts the rounds of one date."""
    if not text:
        return (_UNNAMED,)
    name = squash(text).removesuffix("s")
    if name in _NAMED:
        return (_NAMED[name],)
    if found := re.fullmatch(r"(?:r|roundof|last)(16|32|64|128|256)", name):
        return (-int(found[1]),)
    return (_QUALIFYING if re.fullmatch(r"q\d", name) else _NUMBERED, *map(int, re.findall(r"\d{1,9}", text)))
