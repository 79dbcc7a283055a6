"""Rows that a status or a comment marks as no match."""

import re

from stream_rating.files.cells import as_flag, is_flag, is_missing, squash
from stream_rating.files.sheet import Sheet, Unplayed, Upcoming, converted, sifted

_HEADING = re.compile(".*status.*|(game|match|abstractgame|detailed)state|termination")
_FREE_TEXT = re.compile("comments?|notes?|remarks?")
_FEW = 30  # distinct cells, in a column whose heading does not say that it is a status
# A game that was lost on time, or in which a player retired, was played.
_WALKOVER = re.compile(
    r"(?<!\w)(w/o|w\.o\.|walk[ -]?over|(?<!time )(?<!no )forfeit(ed|s)?(?! on time)|by default|unplayed|no[ -]show)(?!\w)",
    re.IGNORECASE,
)
_WHOLE_WALKOVER = re.compile(
    r"wo|ff|bye|def|default|awarded|awd|[bw]\+f(orfeit)?|[+-] ?[:/-] ?[+-]|[01]f-[01]f", re.IGNORECASE
)
_CALLED_OFF = "cancell?ed|canc|abandoned|abd|void(ed)?|annulled|nocontest|nc|ncnc|noresult|aborted|nostart"
_TO_COME = "postponed|ppd|pp|pst|scheduled|sched|notstarted|ns|notplayed|upcoming|pending|fixture|timed|suspended|live"
_TO_COME += "|inplay|inprogress|ongoing|preview|pregame|pre|fut|delayed"
_PLAIN = re.compile("walkover|forfeit|postponed|cancell?ed|scheduled|abandoned|notplayed|unplayed|notstarted|nocontest")


def check_played(cell: str) -> None:
    if _WALKOVER.search(cell) or _WHOLE_WALKOVER.fullmatch(cell):
        raise Unplayed("walkovers")
    # `Postponed from May` was played, but `Postponed: snow` and `Postponed due to snow` were not.
    word = squash(re.split(r"(?i)[:;,(]| - | due | because | to ", cell)[0])
    word = re.sub("^(status|match|game)", "", word)
    if re.fullmatch(_CALLED_OFF, word):
        raise Unplayed("that were called off")
    if re.fullmatch(_TO_COME, word):
        raise Upcoming("that are scheduled or postponed")


def leave_out_unplayed(sheet: Sheet) -> list[str]:
    """Returns the headings of the columns that left some row out."""
    named, headings = "status" in sheet.hints.columns, []
    for at in [sheet.roles.single["status"]] if "status" in sheet.roles.single else [] if named else sheet.unused():
        name, cells, before = squash(sheet.table.header[at]), sheet.table.columns[at], len(sheet.result_faults)
        distinct = set(cells)
        if re.fullmatch("(is)?(forfeit(ed)?|walkover|cancell?ed|postponed|abandoned)", name):
            sifted(converted(_check_not_flagged, cells), sheet.result_faults)
        elif re.fullmatch("(is|status.*)?(finished|completed?|played)", name) and all(map(is_flag, distinct - {""})):
            sifted(converted(_check_finished, cells), sheet.result_faults)
        elif named or _HEADING.fullmatch(name):
            sifted(converted(_check_status, cells), sheet.result_faults)
        elif _FREE_TEXT.fullmatch(name):
            sifted(converted(_check_comment, cells), sheet.result_faults)
        elif len(distinct) <= _FEW and (plain := {cell for cell in distinct if _PLAIN.fullmatch(squash(cell))}):
            sifted(converted(check_played, [cell if cell in plain else "" for cell in cells]), sheet.result_faults)
        if len(sheet.result_faults) > before:
            headings.append(sheet.table.header[at])
    return headings


def _check_status(cell: str) -> None:
    check_played("scheduled" if cell.casefold() in ("tbd", "tba") else cell)


def _check_comment(cell: str) -> None:
    """A comment may mention a forfeit or a delay in a match that was played, so it must begin or end with the word."""
    found = _WALKOVER.search(text := cell.strip(" .()"))
    is_a_walkover = found and (found.start() == 0 or found.end() == len(text))
    if is_a_walkover or (_PLAIN.match(squash(text)) and not re.search("(?i)(?<!not )(?<!un)(re)?played", text)):
        check_played(text)


def _is_no(cell: str) -> bool:
    return is_missing(cell) or (is_flag(cell) and not as_flag(cell, "status"))


def _check_not_flagged(cell: str) -> None:
    if not _is_no(cell):
        raise Unplayed("that were forfeited or called off")


def _check_finished(cell: str) -> None:
    if cell and _is_no(cell):
        raise Upcoming("that are scheduled or postponed")
