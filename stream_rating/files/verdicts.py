"""Who won each row of a two-sided table, from its result and its scores, which must agree."""

import re
import shlex
from collections import Counter
from operator import eq
from typing import Any

from stream_rating.contract.errors import Refused, quoted
from stream_rating.files import advice
from stream_rating.files.cells import as_flag, as_number, is_missing, is_number, share_of, squash
from stream_rating.files.games import NO_RESULT, Result, result_of
from stream_rating.files.results import FIRST, SECOND, TIE, TIES, Results, UnknownWord, Verdict, by_scores, score_in
from stream_rating.files.sheet import Sheet, Unclear, Unplayed, Upcoming, converted, sifted
from stream_rating.files.statuses import check_played

RANKS = {1: [1, 2], 0: [1, 1], -1: [2, 1]}
_FEW = 0.1  # of the rows. So many may be slips, and more are a misreading.
_MEND = "mend one, or give --column first_score= to go by the result alone."
_SUSPICIOUS = 20  # wins in a row for one column


def read_results(sheet: Sheet) -> tuple[list[Result], bool]:
    """Each row's ranks and scores, and whether the second side moves first, as Black does in go."""
    roles, single, faults = sheet.roles, sheet.roles.single, sheet.result_faults
    if roles.family != "winner" and "result" not in single and not roles.scores and "score" in single:
        _check_tells_of_both(sheet)
        single["result"] = single.pop("score")
    if "score" in single:
        sifted(converted(check_played, sheet.column("score")), faults)
    scored, is_go = _scores(sheet), False
    if roles.family == "winner":
        _check_names_the_winner(sheet)
        told = sifted(converted(_winner_or_draw, scored, *map(sheet.column, ("result", "score", "draw"))), faults)
    elif "result" in single:
        results = Results(sheet, sheet.heading("result"), set(sheet.column("result")))
        told, is_go = _told(sheet, results), results.is_go
        for cell in sorted(set(sheet.column("result"))):
            if "bothbad" in squash(cell) and not results.is_given(cell):
                flag = shlex.join(["--result", f"{cell}=none"])
                sheet.notes.append(f"{quoted(cell)} was read as a draw. To leave such votes out, give {flag}.")
        if results.meaning and not roles.scores:
            sheet.notes.append(f"{quoted(sheet.heading('result'))} was read as {results.meaning}.")
    else:
        told = [Upcoming("without a result")] * len(scored)
    if roles.scores and (roles.family == "winner" or "result" in single):
        told, scored = _reconciled(sheet, told, scored)
    if "result" in single and roles.family != "winner":
        _check_both_sides_win(sheet, told, scored)
    turn = -1 if sheet.hints.low_wins else 1
    found = converted(lambda own, score: _result(own, score, turn), told, scored)
    return sifted(found, faults, NO_RESULT), is_go


def _check_names_the_winner(sheet: Sheet) -> None:
    if "result" in sheet.roles.single:
        losers = sheet.table.columns[sheet.roles.sides[1][0]]
        is_of_losers = squash(sheet.heading("result")).startswith("loser")
        against = [
            row for row, cell in enumerate(sheet.column("result")) if cell == losers[row] and not is_missing(cell)
        ]
        if against and not is_of_losers:
            line = sheet.table.lines[against[0]]
            raise Unclear(
                f"{quoted(sheet.heading('result'))} names the loser in {len(against):,} rows, as on line {line}.",
                otherwise="If it names the winner, give the two sides as --column first=NAME --column second=NAME.",
            )


def _check_tells_of_both(sheet: Sheet) -> None:
    """A column of scores can stand in for the result only if it tells of both sides, as 3:1 or Elo's 1, 0.5 and 0 do."""
    for cell in set(sheet.column("score")):
        if re.fullmatch(r"-?\d+([.,]\d+)?", cell) and float(cell.replace(",", ".")) not in (0, 0.5, 1):
            raise Unclear(
                f"{quoted(sheet.heading('score'))} holds {quoted(cell)}, which is one side's score.",
                advice.of_results(sheet),
                "Give --column first_score=NAME --column second_score=NAME, or --column result=NAME.",
            )


def _scores(sheet: Sheet) -> list[Verdict | None]:
    columns = [sheet.table.columns[at] for at in sheet.roles.scores]
    if not columns:
        return [None] * len(sheet.table.lines)
    negatives = {cell for column in columns for cell in set(column) if cell.startswith("-") and is_number(cell)}

    def read(first: str, second: str) -> Verdict | None:
        if is_missing(first) and is_missing(second):
            return None
        if first == second and negatives == {first}:  # a mark such as -1, where no real score is negative
            raise Upcoming("without a result")
        for cell in (first, second):
            check_played(cell)
        return by_scores(as_number(first, "scores"), as_number(second, "scores"))

    return sifted(converted(read, *columns), sheet.result_faults)


def _winner_or_draw(scored: Verdict | None, result: str, score: str, draw: str) -> Verdict:
    check_played(result)
    scored = scored or score_in(result) or (None if "(" in score else score_in(score))  # in brackets, a shoot-out
    return TIE if as_flag(draw, "draw") or squash(result) in TIES or (scored and not scored.lead) else FIRST


def _told(sheet: Sheet, results: Results) -> list[Any]:
    """A verdict or a fault for each row. A player's name overrules a word only in a column that is headed `winner`."""
    cells = sheet.column("result")
    told = converted(results.read, cells)
    if "draw" in sheet.roles.single:
        drawn = sifted(converted(lambda cell: as_flag(cell, "draw"), sheet.column("draw")), sheet.result_faults)
        told = [TIE if is_drawn else own for is_drawn, own in zip(drawn, told, strict=True)]
    open_cells = {
        cell
        for cell, own in dict(zip(cells, told, strict=True)).items()
        if (results.names_winner or isinstance(own, Exception)) and not is_missing(cell) and not results.is_given(cell)
    }
    if_first, if_second = (SECOND, FIRST) if results.names_loser else (FIRST, SECOND)
    for fold in (_as_a_name, str) if open_cells else ():  # the exact spelling last, so that it has the last word
        said = converted(lambda cell, fold=fold: fold(cell) if cell in open_cells else None, cells)
        named = [
            map(any, zip(*(map(eq, said, converted(fold, sheet.table.columns[at])) for at in columns), strict=True))
            for side in sheet.roles.sides
            for columns in [{*side, *(sheet.roles.shown.get(at, at) for at in side)}]
        ]
        told = [own if a == b else if_first if a else if_second for own, a, b in zip(told, *named, strict=True)]
    return told


def _as_a_name(cell: str) -> str:
    """Whatever the case, the order of partners, or a `won by 5 runs` after it."""
    name = re.sub(r" (won|wins?)( (by|on|in) .*)?$", "", cell.casefold())
    return "&".join(sorted(map(str.strip, re.split("[&/+]", name))))


def _reconciled(sheet: Sheet, told: list[Any], scored: list[Any]) -> tuple[list[Any], list[Any]]:
    """Compares the result with the scores. A level score with a winner is a shoot-out, and no disagreement."""
    turn, is_winner = -1 if sheet.hints.low_wins else 1, sheet.roles.family == "winner"
    heading = "the winner's column" if is_winner else quoted(sheet.heading("result"))
    if not is_winner and _is_the_margin(sheet, scored):
        sheet.notes.append(f"{heading} is the difference of the scores, so the scores were used.")
        return [Upcoming("without a result")] * len(told), scored
    compared = {
        pair: count for pair, count in Counter(zip(told, scored, strict=True)).items()
        if isinstance(pair[0], Verdict) and pair[1] and pair[1].lead
    }  # fmt: skip
    against = {pair for pair in compared if pair[0].lead != turn * pair[1].lead}
    count, total = sum(map(compared.__getitem__, against)), sum(compared.values())
    if count <= max(1, _FEW * total) and count < max(total, 1):
        fault = Refused("invalid-field", f"The result in {heading} disagrees with the scores: {_MEND}")
        told = [fault if pair in against and not is_winner else pair[0] for pair in zip(told, scored, strict=True)]
        return told, scored
    cause = f"In {count:,} of {total:,} rows, the result in {heading} disagrees with the scores."
    if is_winner:
        sheet.notes.append(f"{cause} The scores were left out.")
        return told, [None] * len(told)
    fixes: list[Any] = [{"columns": {"first_score": "", "second_score": ""}}, {"columns": {"result": ""}}]
    raise Unclear(cause, [{"low_wins": turn == 1}, *fixes], "Mend one of them.")


def _is_the_margin(sheet: Sheet, scored: list[Any]) -> bool:
    cells = sheet.column("result")
    if share_of(cells, is_number) < 0.8:
        return False
    pairs = {(cell, score) for cell, score in zip(cells, scored, strict=True) if score and is_number(cell)}
    gaps = [(as_number(cell, "result"), own.scores[0] - own.scores[1]) for cell, own in pairs]
    return any(abs(gap) > 1 for _, gap in gaps) and all(abs(number) == abs(gap) for number, gap in gaps)


def _check_both_sides_win(sheet: Sheet, told: list[Any], scored: list[Any]) -> None:
    """One side must not win every rated row because the other's word is unknown, or is an empty cell."""
    cells, heading = sheet.column("result"), quoted(sheet.heading("result"))
    if any(scored):
        return
    counts = Counter(zip(cells, told, strict=True)) - Counter((cells[row], told[row]) for row in sheet.result_faults)
    wins, unknown = Counter[int](), Counter[str]()
    for (cell, own), count in counts.items():
        if isinstance(own, Verdict) and own.lead:
            wins[own.lead] += count
        elif isinstance(own, UnknownWord):
            unknown[cell] += count
    side = None if not wins else 0 if 1 in wins else 1
    has_gaps = "" in cells and any(cells[cells.index("") :])  # fixtures would come last
    if len(wins) > 1:
        if (
            has_gaps
            and not sheet.hints.results
            and not any(own == TIE or getattr(own, "scores", 0) for _, own in counts)
        ):
            sheet.notes.append(f"{heading} has empty cells and no draws. If those are draws, give --result =draw.")
        return
    if unknown and unknown.total() >= wins.total() / 3:
        words = [word for word, _ in unknown.most_common()]
        effect = "Without them, one side would win every match." if wins else "No row could be rated as a win."
        raise Unclear(
            f"{heading} has words that name neither side: {quoted(words, 200)}. {effect}",
            advice.of_words(words, side),
            "Say what each means with --result WORD=first, second, draw or none.",
        )
    if wins and has_gaps and len(set(cells)) == 2 and not sheet.hints.results:
        fixes = [{"results": {"": "second" if side == 0 else "first"}}, {"results": {"": "none"}}]
        raise Unclear(f"{heading} is either empty or a win for one side, and an empty cell may be a loss.", fixes)
    if wins.total() >= _SUSPICIOUS:
        sheet.notes.append(f"Warning: by {heading}, the {('first', 'second')[side or 0]} side won every decided match.")


def _result(told: Any, scored: Verdict | None, turn: int) -> Result:
    if isinstance(told, Exception):
        is_silent = isinstance(told, UnknownWord) or (isinstance(told, Unplayed) and str(told) == "without a result")
        if not (scored and is_silent):
            raise told
        told = None
    scores = (scored and scored.scores) or (told and told.scores)
    scores = [turn * each for each in scores] if scores else None
    return result_of(RANKS[told.lead] if told and not told.scores else None, scores)
