"""Flags that might make an unclear table readable, the likeliest first. None is suggested before it has been tried."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import combinations

from stream_rating.files.cells import is_missing, is_number, share_of
from stream_rating.files.sheet import Fix, Sheet

_WIDEST = 80  # columns that are looked at
_FEW_WORDS = 6


def _nameable(sheet: Sheet, columns: Sequence[int]) -> list[int]:
    header = sheet.table.header
    return [at for at in columns[:_WIDEST] if header[at] and header.index(header[at]) == at]


def of_players(sheet: Sheet) -> Iterator[Fix]:
    """Two columns of players hold the same names, but never in the same row."""
    header, columns = sheet.table.header, _nameable(sheet, range(len(sheet.table.header)))
    if sheet.roles.has_players:
        unused = _nameable(sheet, sheet.unused())
        yield from ({"columns": {"match": header[at]}} for at in unused)
        yield from ({"columns": {"match": f"{header[a]}+{header[b]}"}} for a, b in combinations(unused[:6], 2))
        return
    cells, merits = {at: sheet.sample(at) for at in columns}, {}
    names = {at: {cell for cell in cells[at] if not is_missing(cell)} for at in columns}
    for a, b in combinations(columns, 2):
        level = sum(x == y and not is_missing(x) for x, y in zip(cells[a], cells[b], strict=True))
        if (shared := names[a] & names[b]) and level <= len(cells[a]) / 100:
            merits[a, b] = not all(map(is_number, shared)), len(shared) / len(names[a] | names[b])
    pairs = sorted(merits, key=merits.__getitem__, reverse=True)[:2]
    yield from ({"columns": {"first": header[a], "second": header[b]}} for a, b in pairs[:1])
    yield from ({"columns": {"winner": header[a], "loser": header[b]}} for a, b in pairs[:1] if len(columns) <= 4)
    if sheet.roles.single.keys() & {"place", "score", "result"}:
        texts = [at for at in _nameable(sheet, sheet.unused()) if share_of(cells[at], is_number) < 0.5]
        yield from ({"columns": {"player": header[at]}} for at in sorted(texts, key=lambda at: -len(names[at]))[:2])
    yield from ({"columns": {"first": header[a], "second": header[b]}} for a, b in pairs[1:])
    if not pairs:  # in a short table, nobody need have played on both sides
        texts = [at for at in columns if share_of(cells[at], is_number) < 0.5]
        twins = [(a, b) for a, b in _twins(header, columns) if a in texts and names[a] and not names[a] & names[b]]
        twins.sort(key=lambda pair: "name" not in header[pair[0]].casefold())
        yield from ({"columns": {"first": header[a], "second": header[b]}} for a, b in twins[:1])


def _twins(header: Sequence[str], columns: Sequence[int]) -> list[tuple[int, int]]:
    """Two sides have several headings that differ only in the side's word, as in `Gold Team` and `Teal Team`."""
    words, found = {at: re.split(r"[\W_]+", header[at].casefold()) for at in columns}, defaultdict(list)
    for a, b in combinations(columns, 2):
        if words[a][1:] and words[a][1:] == words[b][1:]:
            found[words[a][0], words[b][0]].append((a, b))
    return max((pairs for pairs in found.values() if pairs[1:]), key=len, default=[])


def of_results(sheet: Sheet) -> Iterator[Fix]:
    header, unused = sheet.table.header, _nameable(sheet, sheet.unused())
    numeric = [at for at in unused if share_of(sheet.sample(at), is_number) > 0.9]
    if not sheet.roles.sides:
        yield from ({"columns": {role: header[at]}} for at in numeric for role in ("place", "score"))
        return
    words = [at for at in unused if at not in numeric or len(set(sheet.sample(at))) <= 3]
    telling = [at for at in words if any(part in header[at].casefold() for part in ("win", "won", "res", "out"))]
    yield from ({"columns": {"result": header[at]}} for at in telling)
    yield from of_scores(
        sheet,
        [at for at in sheet.roles.single.values() if at in map(sheet.roles.single.get, ("score", "result"))] + numeric,
    )
    yield from ({"columns": {"result": header[at]}} for at in words if not telling)


def of_scores(sheet: Sheet, numeric: Sequence[int]) -> Iterator[Fix]:
    """The two sides' scores have like headings, and sizes."""
    header = sheet.table.header

    def likeness(pair: tuple[int, int]) -> tuple[bool, float]:
        first, second = (set(sheet.sample(at)) for at in pair)
        return bool(first & second), SequenceMatcher(None, header[pair[0]], header[pair[1]]).ratio()

    for first, second in sorted(combinations(sorted(numeric)[:30], 2), key=likeness, reverse=True)[:2]:
        no_result = {"result": ""} if sheet.roles.single.get("result") in (first, second) else {}
        yield {"columns": {"first_score": header[first], "second_score": header[second], **no_result}}


def of_words(words: Sequence[str], winning_side: int | None) -> Iterator[Fix]:
    """For unknown words for a result, the commonest first. `winning_side` is the only one that a known word names."""
    if len(words) <= _FEW_WORDS and all(word in ("0", "1", "2") for word in words if word[:1].isdigit()):
        orders = [["second"], ["first"]][winning_side : winning_side + 1] if winning_side is not None else []
        if not orders and len(words) > 1:
            orders = [["first", "second"], ["second", "first"]]
        for sides in orders:
            yield {"results": dict(zip(words, [*sides, "draw", *["none"] * _FEW_WORDS], strict=False))}


def of_refusals(sheet: Sheet) -> Iterator[Fix]:
    """For a table that was read, but with most of its rows refused."""
    single, faults = sheet.roles.single, sheet.other_faults | sheet.result_faults
    reasons = Counter(getattr(fault, "reason", "") for fault in faults.values())
    if reasons["no-result"]:
        cells = sheet.column("result")
        words = Counter(cells[row] for row, fault in faults.items() if getattr(fault, "reason", "") == "no-result")
        yield from of_words([word for word, _ in words.most_common()], None)
    if "weight" in single:
        yield {"columns": {"count": sheet.heading("weight"), "weight": ""}}
        yield {"columns": {"weight": ""}}
    if reasons["invalid-time"]:
        yield {"columns": {"time": ""}}
    else:
        yield from of_results(sheet)
