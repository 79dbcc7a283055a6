"""The matches of a table that has a row for each."""

import re
from collections import Counter
from functools import partial
from itertools import chain

from stream_rating.contract.errors import Refused, quoted
from stream_rating.contract.ids_and_times import as_name
from stream_rating.files.cells import LISTED, SPREADSHEET_ERRORS, as_flag, is_flag, squash
from stream_rating.files.games import Games
from stream_rating.files.sheet import Sheet, Unplayed, converted, sifted
from stream_rating.files.verdicts import read_results

UNKNOWN = {"?", "TBD"}
NOBODY = {"", "-", "NA", "N/A", "#N/A", "NULL", "null", "NaN", *UNKNOWN, *SPREADSHEET_ERRORS}
_WRITTEN_LIST = re.compile(r"""\[(?: ?(?:'[^']*'|"[^"]*"|\d+),?)+\]""")  # as pandas writes one to CSV
_JOINERS = ("&", "/", "+", " and ", ";", "|", ",")


def read_two_sided(sheet: Sheet) -> Games:
    (results, is_go), roles, columns = read_results(sheet), sheet.roles, sheet.table.columns
    read_team = partial(_team, sheet.hints.team_separator)
    sides = [
        sifted(converted(read_team, *(columns[at] for at in side)), sheet.other_faults, []) for side in roles.sides
    ]
    for at in chain(*roles.sides):
        for cell, name in dict(zip(columns[at], columns[roles.shown.get(at, at)], strict=True)).items():
            players = _players(sheet.hints.team_separator, cell)
            sheet.names |= (
                {players[0]: name or cell}
                if players == [as_player(cell)] and name != cell
                else {each: each for each in players}
            )
    if not sheet.hints.team_separator and len(roles.sides[0]) == 1:
        _warn_of_joined_names(sheet, {*sheet.sample(roles.sides[0][0]), *sheet.sample(roles.sides[1][0])})
    usual = int(is_go and roles.family == "white") if roles.has_home else None
    has_marks = "@" in set(sheet.column("venue"))
    homes = converted(partial(_home, usual, has_marks), sheet.column("neutral"), sheet.column("venue"))
    return Games(list(zip(*sides, strict=True)), results, sifted(homes, sheet.other_faults))


def _players(separator: str | None, cell: str) -> list[str]:
    if cell.startswith(LISTED):
        return cell.split(LISTED)[1:]
    if cell.startswith("[") and _WRITTEN_LIST.fullmatch(cell):
        return ["".join(each) for each in re.findall(r"""'([^']*)'|"([^"]*)"|(\d+)""", cell)]
    if separator:
        return [each.strip() for each in cell.split(separator)]
    return [as_player(cell)] if cell not in NOBODY or cell in UNKNOWN else []


def as_player(cell: str) -> str:
    """A spreadsheet may write the id 8 as 8.00."""
    return found[1] if cell.endswith("0") and (found := re.fullmatch(r"(\d+)[.,]00?", cell)) else cell


def _team(separator: str | None, *cells: str) -> list[str]:
    """A side's players, from its one or more cells."""
    listed = [player for cell in cells for player in _players(separator, cell)]
    if (
        not (players := [each for each in listed if each not in NOBODY])
        or UNKNOWN.intersection(listed)
        or {*cells} & SPREADSHEET_ERRORS
    ):
        raise Refused("empty-team", "The row lacks a player for one side: fill it in.")
    if any(len(player) < 6 and squash(player) == "bye" for player in players):
        raise Unplayed("walkovers")
    return [as_name(player, "teams") for player in players]


def _home(usual: int | None, has_marks: bool, neutral: str, venue: str) -> int | None:
    """`venue` is where the first side played. In a column that marks away games with `@`, an empty cell is home."""
    word = venue.casefold()
    if as_flag(neutral, "neutral") or word in ("n", "neutral"):
        return None
    if word in ("away", "a", "@", "at", "road"):
        return 1 if usual is None else usual
    if word in ("home", "h", "vs", "vs.") or (has_marks and not word):
        return 0
    return int(not as_flag(venue, "venue")) if is_flag(venue) else usual


def _warn_of_joined_names(sheet: Sheet, cells: set[str]) -> None:
    """Most cells hold a joiner, and some name stands both before and after it, or has two partners."""
    for joiner in _JOINERS:
        teams = [[each.strip() for each in cell.split(joiner)] for cell in cells if joiner in cell]
        swaps = {team[0] for team in teams} & {team[-1] for team in teams}
        recurs = joiner != "," and max(Counter(chain(*teams)).values(), default=0) > 1
        if len(teams) > len(cells) / 2 and (len(swaps) > len(teams) / 5 or recurs):
            sheet.notes.append(
                f"Warning: cells such as {quoted(min(cell for cell in cells if joiner in cell))} are rated as one player. "
                f"If they are teams, give --team-separator {joiner!r}."
            )
            return
