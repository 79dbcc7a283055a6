"""The matches of a table that has a row for each player in each match."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

from stream_rating.contract.errors import Refused, quoted
from stream_rating.contract.line_up import ranks_by
from stream_rating.files.cells import as_number, is_missing, is_number, squash
from stream_rating.files.games import NO_RESULT, Games, Result, result_of
from stream_rating.files.results import NOT_PLACED, UnknownWord, is_win_or_loss, own_lead, place_in
from stream_rating.files.sheet import Sheet, Unplayed, Upcoming, converted, sifted
from stream_rating.files.two_sided import NOBODY, as_player

Teams = list[list[int]]  # of rows
_SUMMARIES = {"team", "total", "totals", "teamtotals"}
_NOT_STARTED = {"dns", "dnq"}
_LAST = math.inf
_MEANT = {"first": 1, "draw": 2, "second": 3}


def read_entrants(sheet: Sheet) -> tuple[Games, dict[int, Teams]]:
    """Each match stands at its first row, with which its teams are returned too. A match's rows need not be adjacent."""
    single, columns = sheet.roles.single, sheet.table.columns
    measure = next((role for role in ("place", "result", "score") if role in single), "place")
    if {"place", "result"} <= single.keys() and "place" not in sheet.hints.columns and _places_contradict(sheet):
        sheet.notes.append(f"{quoted(sheet.heading('place'))} was passed over, since it disagrees with who won.")
        measure = "result"
    for role in {"place", "result", "score"} - {measure}:
        single.pop(role, None)
    if measure == "score" and sheet.hints.low_wins is None:
        sheet.notes.append(f"The highest {quoted(sheet.heading('score'))} wins. If the lowest does, give --low-wins.")
    cells = _with_statuses(sheet, sheet.column(measure))
    marks = sifted(converted(_reader_of(sheet, measure), cells), sheet.result_faults)
    players, teams = converted(as_player, sheet.column("player")), sheet.column("team")
    played_by_first, upcoming = _gather(sheet)
    played = list(played_by_first.values())
    if words := sorted({cell for cell, mark in zip(cells, marks, strict=True) if mark == _LAST}):
        sheet.notes.append(f"Entrants marked {quoted(words)} finish last. To leave them out, give --non-finishers out.")
    sheet.names |= dict(zip(players, columns[sheet.roles.shown.get(single["player"], single["player"])], strict=True))
    sheet.names = {player: name or player for player, name in sheet.names.items() if player not in NOBODY}
    # In motor racing `team` is an employer, whose drivers finish apart and are rated apart.
    finishes = {(rows[0], teams[row], marks[row]) for rows in played for row in rows if teams[row]}
    if measure != "score" and len(finishes) > len({each[:2] for each in finishes}):
        teams = [""] * len(teams)
        del single["team"]
    if measure == "result" and "team" not in single and all(_is_even(marks, rows) for rows in played):
        sheet.notes.append("Each match has as many winners as losers, so they were taken for two teams.")
        teams = list(map(str, marks))
    games = Games([()] * len(players), [NO_RESULT] * len(players), [None] * len(players))
    line_ups = {first: _teams_of(rows, teams) for first, rows in (played_by_first | upcoming).items()}
    for first, line_up in line_ups.items():
        games.teams[first] = tuple([players[row] for row in team] for team in line_up)
        own = [[marks[row] for row in team] for team in line_up]
        if first in sheet.result_faults:
            continue
        if measure == "score":
            games.results[first] = _by_scores(own)
            continue
        ranks = [team[0] for team in own]
        last = max((rank for rank in ranks if rank != _LAST), default=0) + 1
        games.results[first] = result_of([min(rank, last) for rank in ranks], None)
        if len(ranks) > 1 and len(set(ranks)) == 1 and (ranks[0] == _LAST or (measure == "result" and ranks[0] != 2)):
            sheet.result_faults[first] = Unplayed("that everybody won or everybody lost")
    return games, line_ups


def _by_scores(teams: list[list[float]]) -> Result:
    shared = all(len(set(team)) == 1 for team in teams)  # the team's score in each row, or else each player's own
    scores = [team[0] if shared else sum(team) for team in teams]
    if _LAST not in scores:
        return result_of(None, scores)
    return result_of(ranks_by([-_LAST if score == _LAST else score for score in scores]), None)


def _places_contradict(sheet: Sheet) -> bool:
    """Whether, in over a tenth of the matches, a loser is placed as well as a winner. It is then a position or a ranking."""
    best = defaultdict[tuple[str, int | None], float](lambda: math.inf)
    for match, place, result in zip(*map(sheet.column, ("match", "place", "result")), strict=True):
        if is_number(place_in(place)) and is_win_or_loss(result):
            best[match, own_lead(result)] = min(best[match, own_lead(result)], as_number(place_in(place), "place"))
    clashes = [best[match, -1] <= place for (match, lead), place in list(best.items()) if lead == 1]
    return sum(clashes) > len(clashes) / 10


def _with_statuses(sheet: Sheet, cells: list[str]) -> list[str]:
    """Where an entrant has no result, another column may say that they did not finish."""
    cells = cells.copy()
    others = [sheet.table.columns[at] for at in sheet.unused()]
    for row in compress(range(len(cells)), converted(is_missing, cells)):
        words = (column[row] for column in others if len(column[row]) > 2 and squash(column[row]) in NOT_PLACED)
        cells[row] = next(words, cells[row])
    return cells


def _numbers_for_no_place(sheet: Sheet) -> set[str]:
    if sheet.roles.counts_from_zero:
        sheet.notes.append("Places are counted from 0, so 0 is a win. If it marks a non-finisher, replace it with DNF.")
        return {"-1"}
    return set() if "-2" in sheet.column("place") else {"0", "-1"}


def _score(cell: str) -> float:
    """A number, golf's E for even, or a duration in seconds."""
    if duration := re.fullmatch(r"(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)", cell):
        return 3600 * int(duration[1] or 0) + 60 * int(duration[2]) + float(duration[3].replace(",", "."))
    return 0 if cell == "E" else as_number(cell, "score")


def _reader_of(sheet: Sheet, measure: str) -> Callable[[str], float]:
    no_place = _numbers_for_no_place(sheet) if measure == "place" else set()
    given, turn = (
        {word.casefold(): own for word, own in sheet.hints.results.items()},
        -1 if sheet.hints.low_wins else 1,
    )

    def read(cell: str) -> float:
        if is_missing(cell):
            raise Upcoming("entrants without a result")
        has_not_finished = (
            squash(cell) in NOT_PLACED or cell in no_place or (measure == "place" and squash(cell).isalpha())
        )
        is_out = squash(cell) in _NOT_STARTED or (has_not_finished and sheet.hints.non_finishers == "out")
        if is_out or given.get(cell.casefold()) == "none":
            raise Unplayed("entrants without a result")
        if has_not_finished:
            return _LAST
        if measure != "result":
            return as_number(place_in(cell), "place") if measure == "place" else turn * _score(cell)
        if (lead := own_lead(cell)) is None and cell.casefold() not in given:
            raise UnknownWord(cell)
        return _MEANT.get(given.get(cell.casefold(), "")) or 2 - (lead or 0)

    return read


def _gather(sheet: Sheet) -> tuple[dict[int, list[int]], dict[int, list[int]]]:
    """The rows of each match that was played, and of each that has no result at all, by the first of those."""
    keys = [
        *map(sheet.column, ("match", "pool", "time", "round")),
        *(sheet.table.columns[at] for at in sheet.roles.match_also),
    ]
    groups, players, faults = defaultdict[Any, list[int]](list), sheet.column("player"), sheet.result_faults
    for row, key in enumerate(zip(*keys, strict=True)):
        if key[0] and players[row] not in NOBODY:
            groups[key].append(row)
        elif any(squash(column[row]) in _SUMMARIES for column in sheet.table.columns):
            faults.setdefault(row, Unplayed("that sum up a team"))
        else:
            faults.setdefault(row, Refused("missing-field", "The row names no match or no player: fill it in."))
    for rows in groups.values():  # without one of its entrants, it would be another match
        if mistake := next((faults[row] for row in rows if isinstance(faults.get(row), Refused)), None):
            faults |= {row: mistake for row in rows if row not in faults}
    played = [own for rows in groups.values() if (own := [row for row in rows if row not in faults])]
    upcoming = [rows for rows in groups.values() if all(isinstance(faults.get(row), Upcoming) for row in rows)]
    return {rows[0]: rows for rows in played}, {rows[0]: rows for rows in upcoming}


def _is_even(marks: Sequence[float], rows: list[int]) -> bool:
    won = [marks[row] for row in rows].count(1)
    return len(rows) > 2 and 2 * won == len(rows)


def _teams_of(rows: list[int], names: Sequence[str]) -> Teams:
    teams = defaultdict[object, list[int]](list)
    for row in rows:
        teams[names[row] or row].append(row)
    return list(teams.values())
