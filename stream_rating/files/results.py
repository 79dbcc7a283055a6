"""What a cell says of who won."""

import re
from collections.abc import Collection
from contextlib import suppress
from statistics import median
from typing import NamedTuple

from stream_rating.contract.errors import Refused, quoted
from stream_rating.files.cells import LISTED, as_number, is_missing, is_number, squash
from stream_rating.files.roles import SIDES, side_words
from stream_rating.files.sheet import Sheet, Unplayed, Upcoming
from stream_rating.files.statuses import check_played

TIES = {"draw", "drawn", "tie", "tied", "tiebothbad", "bothbad", "bothgood", "d", "t", "x", "remis", "jigo", "equal"}
TIES |= {"stalemate", "agreed", "repetition", "insufficient", "timevsinsufficient", "50move"}
WINS = {"w", "win", "won", "winner", "victory", "true", "yes", "otw"}
LOSSES = {
    "l",
    "loss",
    "lost",
    "lose",
    "loser",
    "defeat",
    "false",
    "no",
    "otl",
    "sol",
    "resigned",
    "checkmated",
    "timeout",
}
NOT_PLACED = {"dnf", "dns", "dsq", "dq", "dnq", "nc", "ret", "r", "wd", "retired", "disqualified", "cut", "mc"}
_NUMBER = r"(\d+(?:[.,]\d+)?½?|½)"
_AFTERWARDS = r"(?: ?\(.*\)| ?\*| ?(?i:a\.?e\.?t\.?|\d?ot|so|et|pens?\.?|n\.? ?[ve]\.?)(?: ?\(.*\))?)?"
_SCORE = re.compile(rf"{_NUMBER} ?[-–—:] ?{_NUMBER}(?::00)?{_AFTERWARDS}")  # a spreadsheet turns 3:1 into 03:01:00
_SET = r"[(\[]?(\d\d?)[-–:](\d\d?)[)\]]?(?:\(\d+(?:-\d+)?\))?"
_KICK_OFF = re.compile(r"(1\d|2[0-3]):[0-5][05]")
_GO = re.compile(r"([bw])\+(r|resign|t|time|[\d.,]*)", re.IGNORECASE)
_FILLER = re.compile("^(the|team|player|side|model)|(team|player|side|corner)?(wins?|won|victory|better)?$")


class Verdict(NamedTuple):
    lead: int  # 1 if the first side won, -1 if the second did, and 0 for a draw
    scores: tuple[float, float] | None = None


FIRST, TIE, SECOND = Verdict(1), Verdict(0), Verdict(-1)
_SAID = {"first": FIRST, "draw": TIE, "second": SECOND}


class UnknownWord(Refused):
    def __init__(self, cell: str) -> None:
        fault = f"The result {quoted(cell)} names neither side"
        super().__init__("no-result", f"{fault}: say what it means with --result WORD=first, second, draw or none.")


def by_scores(first: float, second: float) -> Verdict:
    return Verdict((first > second) - (first < second), (first, second))


def score_in(cell: str) -> Verdict | None:
    text = cell[1:].replace(LISTED, "-") if cell.startswith(LISTED) else cell.replace("1/2", "½")
    return (
        by_scores(*(as_number(each, "result") for each in found.groups()))
        if (found := _SCORE.fullmatch(text))
        else None
    )


def place_in(cell: str) -> str:
    return re.sub(r"(?i)^[t=]|(?<=\d)[^\d\s½]{1,2}$", "", cell)


def is_place(cell: str) -> bool:
    return is_number(place_in(cell)) or squash(cell) in NOT_PLACED


def own_lead(word: str) -> int | None:
    """One side's own result."""
    if is_number(word):
        return {1: 1, 0.5: 0, 0: -1, -1: -1}.get(as_number(word, "result"))
    word = {"y": "yes", "n": "no"}.get(word := squash(word), word)
    return 1 if word in WINS else 0 if word in TIES else -1 if word in LOSSES else None


def is_win_or_loss(text: str) -> bool:
    with suppress(Refused):
        return own_lead(text) is not None
    return False


def _is_the_seconds(sheet: Sheet, heading: str) -> bool:
    """As `away_win` and `win2` are, and `Teal Won` beside `Gold Crew` and `Teal Crew`."""
    own = side_words(sheet.roles.family, 1)
    first, second = (re.split(r"[\W_]+", sheet.table.header[side[0]].casefold()) for side in sheet.roles.sides)
    if first[1:] == second[1:] and first[0] != second[0]:
        own = f"(?:{own}|{re.escape(second[0])})"
    return bool(re.match(f"{own}(win|won|result)|(wins?|won){own}$", squash(heading)))


def _kick_offs_among(sums: dict[str, float]) -> set[str]:
    """A fixture may have its time where its score will be. The real scores then have no colon, or are small."""
    times = set(filter(_KICK_OFF.fullmatch, sums))
    scores = {cell: total for cell, total in sums.items() if cell not in times}
    if scores and ":" not in "".join(scores):
        return times
    if scores and median(scores.values()) < 10:
        return {cell for cell in times if int(cell[-2:]) % 15 == 0}
    return set()


class Results:
    """Reads one column, whose other cells settle what `1-0`, `0` and `2` mean."""

    def __init__(self, sheet: Sheet, heading: str, cells: Collection[str]) -> None:
        family, name = sheet.roles.family, squash(heading)
        self._given = {word.casefold(): meaning for word, meaning in sheet.hints.results.items()}
        self.names_winner = name.startswith(("winner", "wonby", "winning", "loser"))
        self.names_loser = name.startswith("loser")
        # A score is written in the order of the columns, but in chess White's always comes first.
        self._is_turned = family in ("home", "colour") and sheet.roles.sides[0] > sheet.roles.sides[1]
        self.is_go = any(map(_GO.fullmatch, cells))
        sums = {cell: sum(score.scores or ()) for cell in cells if (score := self._score_if_any(cell))}
        self._kick_offs = _kick_offs_among(sums)
        totals = {total for cell, total in sums.items() if cell not in self._kick_offs}
        self._has_margins = bool(totals - {0, 1})
        self._is_chess = not self._has_margins and (
            family == "white" or any("½" in each or "/2" in each for each in cells)
        )
        is_seconds = "second_result" in sheet.roles.single or _is_the_seconds(sheet, heading)
        is_firsts = "first_result" in sheet.roles.single
        won, lost = (
            (SECOND, FIRST)
            if is_seconds or (self._is_turned and family == "colour" and not is_firsts)
            else (FIRST, SECOND)
        )
        self._labels = dict.fromkeys(TIES, TIE) | dict.fromkeys(WINS, won) | dict.fromkeys(LOSSES, lost)
        self._labels |= {"y": won, "n": lost} if {cell.casefold() for cell in cells} <= {"y", "n", ""} else {}
        initials = family in ("home", "white", "colour") or (family == "left" and not {*cells} & {"W", "w"})
        for words, side, verdict in zip(SIDES[family], sheet.roles.sides, (FIRST, SECOND), strict=True):
            labels = [*words.split("|"), *(squash(sheet.table.header[at]) for at in side)]
            self._labels |= dict.fromkeys([*labels, labels[0][0]] if initials else labels, verdict)
        numbers = {float(cell.replace(",", ".")) for cell in cells if re.fullmatch(r"[-+]?\d+([.,]\d+)?", cell)}
        self._numbers, self.meaning = self._read_numbers(numbers, family, won, lost)

    @staticmethod
    def _score_if_any(cell: str) -> Verdict | None:
        with suppress(Refused):
            return score_in(cell)
        return None

    def _read_numbers(
        self, numbers: set[float], family: str, won: Verdict, lost: Verdict
    ) -> tuple[dict[float, Verdict], str]:
        """What each number means, and a sentence that says so where it is not the usual."""
        if min(numbers, default=0) < 0 and max(map(abs, numbers)) > 1:
            return {each: won if each > 0 else lost if each else TIE for each in numbers}, "the first side's margin"
        if family == "opponent" and (top := max(numbers, default=0)) in (2, 3) and numbers <= {0, 1, top}:
            return {top: won, 1: TIE, 0: lost}, f"match points, {top:g} for a win"
        if len(numbers - {-1, 0, 0.5, 1, 2}) > 1:  # one stray number is a slip
            return {}, ""
        if 2 in numbers and self.names_winner:  # 0 may be a draw, or no result
            return {1: won, 2: lost, 0.5: TIE}, ""
        if 2 in numbers:
            return {1: won, 2: lost, 0: TIE, 0.5: TIE}, "1 or 2 for the side that won, and 0 for a draw"
        if -1 in numbers:
            return {1: won, -1: lost, 0: TIE, 0.5: TIE}, ""
        if self.names_winner:  # it might count the sides from 0
            return {0.5: TIE} | ({} if 0 in numbers else {1: won}), ""
        return {1: won, 0: TIE if self.is_go else lost, 0.5: TIE}, ""

    def knows(self, cell: str) -> bool:
        try:
            self.read(cell)
        except Unplayed:
            pass
        except Refused:
            return False
        return True

    def is_given(self, cell: str) -> bool:
        return cell.casefold() in self._given

    def read(self, cell: str) -> Verdict:
        if meaning := self._given.get(cell.casefold()):
            if meaning == "none":
                raise Unplayed("that --result marks as no match")
            return _SAID[meaning]
        if is_missing(cell) or cell == "/":
            raise Upcoming("without a result")
        if cell in self._kick_offs:
            raise Upcoming("that have a time of day in place of a score")
        check_played(cell)
        if score := score_in(cell):
            if self._is_chess and score.scores == (0, 0):
                raise Unplayed("walkovers")
            score = by_scores(*score.scores[::-1]) if self._is_turned and score.scores else score
            return score if self._has_margins else Verdict(score.lead)
        if is_number(cell := {"1/2": "½", "=": "½"}.get(cell, cell)):
            verdict = self._numbers.get(as_number(cell, "result"))
        else:
            verdict = self._by_word(cell) or self._by_parts(cell)
        if verdict is None:
            raise UnknownWord(cell)
        return verdict

    def _by_word(self, cell: str) -> Verdict | None:
        if go := _GO.fullmatch(cell):
            return self._labels.get("black" if go[1] in "bB" else "white")
        if (word := squash(cell)).isdigit() or "/" in cell:
            return None
        return self._labels.get(word) or self._labels.get(_FILLER.sub("", word))

    def _by_parts(self, cell: str) -> Verdict | None:
        """A result for each side, the scores of several sets, or a letter with a score."""
        if len(parts := cell.split("/")) == 2:
            first, second = map(own_lead, parts)
            if first == second == -1:
                raise Unplayed("that neither side won")
            if (first == 1) != (second == 1) and 0 not in (first, second):  # whatever the loser's word is
                return FIRST if first == 1 else SECOND
            return TIE if first == second == 0 else None
        if re.fullmatch(f"{_SET}([,; ]+{_SET})+", cell):
            *earlier, last = sets = [(int(a), int(b)) for a, b in re.findall(_SET, cell)]
            lead = sum((a > b) - (a < b) for a, b in sets) * (-1 if self._is_turned else 1)
            is_cut_short = max(last) < 0.6 * min(map(max, earlier)) and not cell.endswith(")")
            return None if is_cut_short or not lead else FIRST if lead > 0 else SECOND
        lettered = re.fullmatch(r"([WLDT]),? ?(\(?\d+ ?[-–:] ?\d+.*|\(?\d?(OT|SO)\)?|-wo)", cell)
        return Verdict(own_lead(lettered[1]) or 0) if lettered else None
