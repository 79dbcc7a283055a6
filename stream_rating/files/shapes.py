"""What a table's cells say of its columns, in any language. Each function finds all that fit, and chooses none."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations, pairwise
from operator import eq
from statistics import fmean

from stream_rating.files.cells import is_flag, is_missing, share_of
from stream_rating.files.dates import LOOKS_LIKE_A_DATE
from stream_rating.files.results import place_in, score_in
from stream_rating.files.roles import SIDES
from stream_rating.files.sheet import Sheet

MOST = 0.9
_WIDEST = 80  # columns that are looked at
_KEYS = 12  # columns of which two may make a key
_HEAD = 2000  # rows
_COUNTING = "|".join([*SIDES["number"], *SIDES["letter"]]).split("|")


def _head(sheet: Sheet, at: int) -> list[str]:
    return sheet.table.columns[at][:_HEAD]


def _free(sheet: Sheet) -> list[int]:
    """The unused columns that a flag could name."""
    header = sheet.table.header
    return [at for at in sheet.unused()[:_WIDEST] if header[at] and header.index(header[at]) == at]


def holds_names(sheet: Sheet, at: int) -> bool:
    def is_a_name(cell: str) -> bool:
        is_yes_or_no = is_flag(cell) and len(cell) > 1
        return bool(re.search(r"[^\W\d_]", cell)) and not LOOKS_LIKE_A_DATE.match(cell) and not is_yes_or_no

    return share_of(_head(sheet, at), is_a_name) >= MOST


def columns_of_players(sheet: Sheet) -> list[list[int]]:
    """Each group of columns that share one set of names, and never have one twice in a row."""
    header = sheet.table.header
    columns = [at for at in range(len(header))[:_WIDEST] if header[at] and holds_names(sheet, at)]
    names = {at: {cell for cell in _head(sheet, at) if not is_missing(cell)} for at in columns}

    groups: list[list[int]] = []
    for pair in combinations(columns, 2):
        first, second = (names[at] for at in pair)
        if 5 * len(first & second) >= min(len(first), len(second)) and _are_apart(sheet, pair):
            for group in groups:
                if _belong_together(header, group, pair) and _are_apart(sheet, {*group, *pair}):
                    group[:] = sorted({*group, *pair})
                    break
            else:
                groups.append(list(pair))
    return groups


def _are_apart(sheet: Sheet, columns: Collection[int]) -> bool:
    rows = [
        [cell for cell in row if not is_missing(cell)]
        for row in zip(*(_head(sheet, at) for at in columns), strict=True)
    ]
    return sum(len(set(row)) < len(row) for row in rows) <= len(rows) / 100


def _belong_together(header: Sequence[str], group: list[int], pair: Sequence[int]) -> bool:
    """Partners who keep their seats share no name, but their headings count them."""
    theirs = _words(header[pair[0]])
    seats = ({*_words(header[at])} ^ {*theirs} for at in group if differ_in_a_word(header[at], header[pair[0]]))
    return bool({*group} & {*pair}) or any(all(word.isdecimal() or word in _COUNTING for word in own) for own in seats)


def _words(heading: str) -> list[str]:
    return [word.casefold() for word in re.findall(r"\d+|[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*", heading)]


def differ_in_a_word(one: str, other: str) -> bool:
    """As `gols_casa` and `gols_fora` do, or `HG` and `AG`."""
    first, second = _words(one), _words(other)
    if len(first) == len(second) == 1:
        first, second = list(one.casefold()), list(other.casefold())
    return len(first) == len(second) > 1 and sum(map(eq, first, second)) == len(first) - 1


def sides_among(sheet: Sheet, group: list[int]) -> list[list[int]] | None:
    """Two columns are two sides. More must fall into halves by the first word in which their headings differ."""
    if len(group) == 2:
        return [[at] for at in group]
    for words in zip(*(_words(sheet.table.header[at]) for at in group), strict=False):
        if len(set(words)) > 1:
            sides = [[at for at, own in zip(group, words, strict=True) if own == word] for word in dict.fromkeys(words)]
            return sides if len(sides) == 2 and len(sides[0]) == len(sides[1]) else None
    return None


def naming_a_side(sheet: Sheet) -> list[int]:
    """The columns that equal one side in nearly every row, and not always the same side."""
    found = []
    for at in _free(sheet):
        cells = _head(sheet, at)
        counts = [sum(map(eq, cells, _head(sheet, side[0]))) for side in sheet.roles.sides]
        if all(counts) and sum(counts) >= MOST * len(cells):
            found.append(at)
    return found


def holding_others(sheet: Sheet) -> list[int]:
    """The columns that name players who are on neither side of their row, as partners and referees are."""
    own = [at for side in sheet.roles.sides for at in side]
    players = {cell for at in own for cell in _head(sheet, at)}
    known = [at for at in _free(sheet) if share_of(_head(sheet, at), players.__contains__) > 0.5]
    return [at for at in known if holds_names(sheet, at) and _are_apart(sheet, [*own, at])]


def holding_scores(sheet: Sheet) -> list[int]:
    """The columns of cells such as 6-3."""
    return [
        at for at in _free(sheet) if share_of(_head(sheet, at), lambda cell: ":" not in cell and score_in(cell)) >= MOST
    ]


def _counts(sheet: Sheet, at: int) -> list[int | None] | None:
    """A column's numbers if they could be scores, and so are no ids, years, dates, odds or constants."""
    cells = _head(sheet, at)
    if share_of(cells, re.compile(r"\d{1,3}([.,]0+)?").fullmatch) < MOST or "id" in _words(sheet.table.header[at]):
        return None
    numbers = [int(found[0]) if (found := re.match(r"\d{1,3}", cell)) else None for cell in cells]
    return numbers if len(set(numbers) - {None}) > 1 else None


def pairs_of_scores(sheet: Sheet) -> list[list[int]]:
    """Twin columns whose numbers are a match's, and not a player's, as an age or a ranking is."""
    header = sheet.table.header
    loose = [at for role, at in sheet.roles.single.items() if role == "score"]
    counts = {at: own for at in sorted([*loose, *_free(sheet)]) if (own := _counts(sheet, at))}
    found = []
    for pair in map(list, combinations(counts, 2)):
        if differ_in_a_word(*(header[at] for at in pair)):
            first_side = {*_words(header[sheet.roles.sides[0][0]])} - {*_words(header[sheet.roles.sides[1][0]])}
            if first_side & {*_words(header[pair[1]])}:
                pair.reverse()
            if _vary_by_match(sheet, [counts[at] for at in pair]):
                found.append(pair)
    return found


def _vary_by_match(sheet: Sheet, columns: list[list[int | None]]) -> bool:
    by_player = defaultdict(list)
    for row in range(len(columns[0])):
        for side, numbers in zip(sheet.roles.sides, columns, strict=True):
            if (number := numbers[row]) is not None:
                by_player[sheet.table.columns[side[0]][row]].append(number)
    own = [abs(a - b) for numbers in by_player.values() for a, b in pairwise(numbers)]
    between = [abs(a - b) for a, b in zip(*columns, strict=True) if a is not None and b is not None]
    return not own or not between or fmean(own) >= 0.4 * fmean(between)


def _groups(sheet: Sheet, key: Sequence[int]) -> list[list[int]]:
    also = [sheet.roles.single[role] for role in ("time", "round", "pool") if role in sheet.roles.single]
    groups = defaultdict(list)
    for row, cells in enumerate(zip(*(_head(sheet, at) for at in (*key, *also)), strict=True)):
        groups[cells].append(row)
    return list(groups.values())[: -1 if len(sheet.table.lines) > _HEAD else None]


def _runs_from_one(cells: list[str], groups: list[list[int]]) -> bool:
    def fits(rows: list[int]) -> bool:
        places = [
            float(text.replace(",", ".")) for row in rows if re.fullmatch(r"\d+([.,]0)?", text := place_in(cells[row]))
        ]
        return bool(places) and min(places) == 1 and len(places) > len(rows) / 2

    return sum(map(fits, groups)) >= MOST * len(groups)


def keys_of_matches(sheet: Sheet, player: int) -> list[list[int]]:
    """The smallest sets of columns that split the rows into matches with nobody twice. Like splits count once."""
    single = sheet.roles.single
    players = _head(sheet, player)
    named = [single[role] for role in ("match", "time", "round") if role in single]
    columns = [at for at in dict.fromkeys([*named, *_free(sheet)]) if at != player]
    for keys in ([[at] for at in columns], map(list, combinations(sorted(columns[:_KEYS]), 2))):
        splits: dict[str, list[int]] = {}
        for key in keys:
            groups = _groups(sheet, key)
            is_sound = groups and all(1 < len({players[row] for row in rows}) == len(rows) for rows in groups)
            is_sound = is_sound and single.get("match", key[0]) in key
            if is_sound and ("place" not in single or _runs_from_one(_head(sheet, single["place"]), groups)):
                splits.setdefault(str(groups), key)
        if splits:
            return list(splits.values())
    return []


def repeats_a_player(sheet: Sheet) -> bool:
    """Whether most matches have someone twice, as when a match's number starts again in each cup."""
    players = _head(sheet, sheet.roles.single["player"])
    groups = _matches(sheet)
    named = [[players[row] for row in rows if not is_missing(players[row])] for rows in groups]
    return 2 * sum(len(set(own)) < len(own) for own in named) >= len(groups) > 0


def _matches(sheet: Sheet, *also: int) -> list[list[int]]:
    return _groups(sheet, [sheet.roles.single["match"], *sheet.roles.match_also, *also])


def counts_from_zero(sheet: Sheet) -> bool:
    """Whether nearly every race that was run has a place 0. If only some have, it marks a non-finisher."""
    cells = _head(sheet, sheet.roles.single["place"])
    races = [{cells[row] for row in rows if cells[row].isdigit()} for rows in _matches(sheet)]
    return sum("0" in places for places in races) > MOST * sum(map(bool, races))


def restarting_places(sheet: Sheet) -> list[int]:
    """Where most matches have several winners: the columns that split them into parts with one each, as heats are."""
    places = list(map(place_in, _head(sheet, sheet.roles.single["place"])))
    teams = sheet.column("team")

    def share_with_one_winner(groups: list[list[int]]) -> float:
        winners = [{teams[row] or row for row in rows if places[row] == "1"} for rows in groups if len(rows) > 1]
        return sum(len(own) == 1 for own in winners) / max(len(groups), 1)

    if share_with_one_winner(_matches(sheet)) > 0.5 or "3" not in places:  # with two places, those are two teams
        return []
    return [at for at in _free(sheet) if share_with_one_winner(_matches(sheet, at)) >= MOST]


def columns_of_entrants(sheet: Sheet) -> list[int]:
    return [at for at in _free(sheet) if holds_names(sheet, at) and keys_of_matches(sheet, at)]


def holding_places(sheet: Sheet) -> Iterator[int]:
    groups = _matches(sheet)
    for at in _free(sheet):
        cells = _head(sheet, at)
        numbers = _counts(sheet, at) or [0] * len(cells)
        is_within = all((numbers[row] or 0) <= len(rows) for rows in groups for row in rows)
        if is_within and _runs_from_one(cells, groups):
            yield at


def holding_totals(sheet: Sheet) -> Iterator[int]:
    """A column that is the sum of two or more beside it."""
    counts = {at: own for at in _free(sheet) if (own := _counts(sheet, at))}
    for at, totals in counts.items():
        for others in ([each for each in counts if each < at], [each for each in counts if each > at]):
            sums = [sum(counts[each][row] or 0 for each in others) for row in range(len(totals))]
            if len(others) > 1 and sum(map(eq, sums, totals)) >= MOST * len(totals):
                yield at
