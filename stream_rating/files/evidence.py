"""Checks the roles that a table's headings suggest against its cells, and finds by their cells those that are still open."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from operator import eq

from stream_rating.contract.errors import quoted
from stream_rating.contract.settings import Layout
from stream_rating.files import guesses
from stream_rating.files.cells import as_flag, is_flag, is_missing, is_number, share_of, squash
from stream_rating.files.dates import TIME_OF_DAY, find_date
from stream_rating.files.games import picked
from stream_rating.files.results import Results, is_place, is_win_or_loss, own_lead, score_in
from stream_rating.files.roles import assign, side_words
from stream_rating.files.sheet import SAMPLE, Sheet, Unclear, converted
from stream_rating.files.tables import Table
from stream_rating.files.tallies import find_tallies, spread_tallies

MOST = 0.9
_VERSUS = re.compile(r"(.+?) (vs?\.?|versus|[-–—x]|@|at|def\.?|beat) (.+)", re.IGNORECASE)
_MARKED = re.compile(r"^(@|at(?= )|vs(?=\.? ))\.? ?")
_DURATION = re.compile(r"\d{1,3}(:\d\d|([.,]\d+)?$)")  # in a race, `time` is how long it took
_VENUE = "venue|(game|winner)?loc(ation)?|site|ground|where|homeaway|homeoraway|ha|han|(is|at|was)?home|(unnamed\\d*)?"
_VENUES = {"home", "away", "neutral", "h", "a", "n", "@", "vs", "vs.", "at", "road"}


def understand(table: Table, layout: Layout, needs_results: bool = True) -> Sheet:
    """Raises `Unclear`."""
    if len(table.header) > 1 and share_of(table.header, is_number) > 0.5 and not layout.columns:
        raise Unclear("It has no header: add a first row that names the columns, such as team1,team2,score1,score2.")
    if not assign(table.header, layout.columns).is_whole:
        table = _with_a_row_for_each_finisher(table)
    sheet, barred = Sheet(table, assign(table.header, layout.columns), layout), dict[int, str]()
    while unfit := {at: why for at, why in _unfit_columns(sheet).items() if at not in barred}:
        sheet.roles = assign(table.header, layout.columns, (barred := barred | unfit))
    sheet.notes += [f"{quoted(table.header[at])} was passed over, since {why}." for at, why in barred.items()]
    if not sheet.roles.sides and not sheet.roles.is_whole:
        _find_both_names(sheet)
    roles, single = sheet.roles, sheet.roles.single
    idle = ["match", "player", "team", "place"] if roles.sides else ["id", "weight", "count", "draw", "neutral"]
    if not roles.sides and "time" in single:  # an entrant's clock is their own
        idle.append("clock")
    for role in idle:
        single.pop(role, None)
    is_clock = TIME_OF_DAY if roles.sides else _DURATION
    if "clock" in single and "time" not in single and not any(map(is_clock.match, set(sheet.column("clock")))):
        single["time"] = single.pop("clock")
    if roles.has_players and roles.sides:
        _complete_sides(sheet)
        _find_results(sheet)
        _find_draws(sheet)
        _find_venue(sheet)
        if needs_results and not roles.is_whole and not single.keys() & {"first_wins", "second_wins"}:
            find_tallies(sheet)
        spread_tallies(sheet)
    elif roles.has_players and "match" not in single:
        _find_match(sheet)
    _check_whole(sheet, needs_results)
    if "time" not in single and "time" not in layout.columns:
        find_date(sheet)
    return sheet


def _with_a_row_for_each_finisher(table: Table) -> Table:
    """Spreads out a column such as `ann > bob = cy`, if there is one. The new columns go last, so the others stay put."""
    orders = [column for column in table.columns if share_of(column[:SAMPLE], lambda cell: " > " in cell) >= MOST]
    if len(orders) != 1:
        return table
    rows, names, places = zip(
        *(
            (row, name.strip(), str(place))
            for row, cell in enumerate(orders[0])
            for place, tied in enumerate(cell.split(">"), 1)
            for name in tied.split("=")
        ),
        strict=True,
    )
    lines, *columns = picked(rows, table.lines, *table.columns)
    added = {"match id": list(map(str, rows)), "player id": list(names), "position order": list(places)}
    return table._replace(header=[*table.header, *added], lines=lines, columns=[*columns, *added.values()])


def _unfit_columns(sheet: Sheet) -> dict[int, str]:
    """What the user named is believed."""
    roles, given, unfit = sheet.roles, sheet.layout.columns.keys(), dict[int, str]()
    if roles.has_players and roles.sides and not given & {"first", "second", "winner", "loser", "home", "away"}:
        first, second = (sheet.sample(side[0]) for side in roles.sides)
        cells, pair = first + second, [side[0] for side in roles.sides]
        level = sum(a == b and not is_missing(a) for a, b in zip(first, second, strict=True))
        if share_of(cells, lambda cell: is_flag(cell) and (len(cell) > 1 or cell.isdigit())) == 1:
            unfit |= dict.fromkeys(pair, "it holds only 0 and 1 or true and false, and no players")
        elif share_of(cells, is_number) == 1 and level > max(1, len(first) / 50):
            unfit |= dict.fromkeys(pair, "it holds numbers that are often level, and no players")
    tests: dict[str, tuple[Callable[[str], bool], str]] = (
        {"count": (is_number, "numbers")} if roles.sides else {"place": (is_place, "places")}
    )
    tests |= (
        {} if roles.sides or "both" in given or "player" not in roles.single else {"result": (is_win_or_loss, "wins")}
    )
    for role, (fits, what) in tests.items():
        cells = sheet.sample(roles.single[role]) if role in roles.single and role not in given else []
        if not all(map(is_missing, cells)) and share_of(cells, fits) < (MOST if role == "result" else 0.3):
            unfit[roles.single[role]] = f"it holds no {what}"
    return unfit


def _find_both_names(sheet: Sheet) -> None:
    """Splits a column such as `Ann vs. Bo`. An event's title may look the same, but is shared by several rows."""
    roles = sheet.roles
    fitting = [at for at in range(len(sheet.table.header)) if share_of(sheet.sample(at), _names_two) >= MOST]
    if "both" in sheet.layout.columns:
        fitting = [roles.single["both"]] if "both" in roles.single else []
    if not fitting:
        return
    at = max(fitting, key=lambda at: len(set(sheet.sample(at))))
    found, heading = list(map(_VERSUS.fullmatch, sheet.table.columns[at])), sheet.table.header[at]
    word = Counter(each[2].casefold().rstrip(".") for each in found if each).most_common(1) or [("vs", 0)]
    roles.family = "winner" if word[0][0] in ("def", "beat") else "number"
    roles.sides = [
        [sheet.add(f"the {part} name in {heading}", [each[group] if each else "" for each in found])]
        for part, group in (("first", 1), ("second", 3))
    ]
    if {"@", "at"} & set(joiners := [each[2].casefold() if each else "" for each in found]):
        roles.single["venue"] = sheet.add(f"the @ in {heading}", joiners)
    roles.single, roles.shown = roles.single | {"both": at}, {}


def _names_two(cell: str) -> bool:
    return bool((found := _VERSUS.fullmatch(cell)) and not found[1][0].isdigit() | found[3][0].isdigit())


def _complete_sides(sheet: Sheet) -> None:
    """Finds a log's partner, the `@` before an opponent's name, and what a table of winners and losers says besides."""
    roles, unused = sheet.roles, {squash(sheet.table.header[at]): at for at in sheet.unused()}
    if roles.family == "opponent":
        roles.sides[0] += [at for name, at in unused.items() if re.fullmatch(r"(partner|teammate)(name|id)?\d?", name)]
        opponent = roles.sides[1][0]
        if share_of(sheet.sample(opponent), _MARKED.match) > 0.2 and "venue" not in roles.single:
            marks = [
                mark[1].casefold() if (mark := _MARKED.match(cell)) else "vs" for cell in sheet.table.columns[opponent]
            ]
            names = [_MARKED.sub("", cell) for cell in sheet.table.columns[opponent]]
            roles.sides[1][0] = sheet.add(heading := sheet.table.header[opponent], names)
            roles.single["venue"] = sheet.add(f"the @ in {heading}", marks)
    elif roles.family == "winner":
        counts = [unused[name] for name in ("n", "wins", "votes", "times") if name in unused and len(unused) == 1]
        methods = [unused[name] for name in ("method", "decision", "how") if name in unused]
        for role, found in (("count", counts), ("result", methods)):
            if found and role not in roles.single and role not in sheet.layout.columns:
                roles.single[role] = found[0]
    if {"result1", "result2"} <= {*roles.names} and not roles.scores and "result" not in sheet.layout.columns:
        both = [roles.names.index(name) for name in ("result1", "result2")]
        if not all(is_win_or_loss(cell) or is_missing(cell) for at in both for cell in set(sheet.sample(at))):
            roles.scores = both  # and not the first side's 1, 0.5 or 0
            roles.single.pop("result", None)


def _find_results(sheet: Sheet) -> None:
    roles, single = sheet.roles, sheet.roles.single
    if roles.family == "winner" or sheet.layout.columns.keys() & {"result", "first_wins"}:
        return
    if "result" in single and (
        later := [at for at, name in enumerate(roles.names) if re.fullmatch("(score)?a?et", name)]
    ):
        full_time, extra_time = sheet.column("result"), sheet.table.columns[later[0]]
        cells = [after if score_in(after) else before for before, after in zip(full_time, extra_time, strict=True)]
        single["result"] = sheet.add(f"{sheet.table.header[later[0]]} or else {sheet.heading('result')}", cells)
    by_cells = [] if roles.is_whole else [at for at in sheet.unused() if _holds_results(sheet, at)]
    for side, role in enumerate(("first_result", "second_result")):
        own = side_words(roles.family, side)
        pattern = re.compile(f"{own}(result|outcome|wins?|won|winner)|(result|outcome|winner){own}")
        named = [at for at, name in enumerate(roles.names) if pattern.fullmatch(name)]
        if not roles.is_whole and len(by_cells) != 1:
            named += [at for at, name in enumerate(roles.names) if re.fullmatch(f"(wins?|won){own}", name)]
        # Such a column may also count the side's wins so far.
        fitting = [
            at for at in named if share_of(sheet.sample(at), lambda cell: is_flag(cell) or cell[0].isalpha()) == 1
        ]
        if fitting and role not in sheet.layout.columns and "result" not in single and not roles.scores:
            single[role] = fitting[0]
    if {"first_result", "second_result"} <= single.keys():
        ties = [at for at, name in enumerate(roles.names) if re.fullmatch("(winner|result)(tie|draw)", name)]
        single |= {"draw": ties[0]} if ties else {}
        first, second = (single.pop(role) for role in ("first_result", "second_result"))
        both = converted(_joined_results, sheet.table.columns[first], sheet.table.columns[second])
        single["result"] = sheet.add(f"{sheet.table.header[first]} and {sheet.table.header[second]}", both)
        roles.match_also += [first, second]
    elif sided := single.keys() & {"first_result", "second_result"}:
        single["result"] = single[min(sided)]
    elif len(by_cells) == 1:
        single["result"] = by_cells[0]


def _joined_results(first: str, second: str) -> str:
    return "/" if is_missing(first) and is_missing(second) else f"{first}/{second}"


def _find_draws(sheet: Sheet) -> None:
    """Beside a flag for a win, a draw would pass for a loss. Its own flag is never set where a side won."""
    single = sheet.roles.single
    if "result" not in single or "draw" in {*single, *sheet.layout.columns} or sheet.roles.scores:
        return
    for at in sheet.unused():
        if re.fullmatch("(is|was)?(tie[sd]?|draw[sn]?)", squash(sheet.table.header[at])):
            pairs = set(zip(sheet.table.columns[at], sheet.column("result"), strict=True))
            if all(is_flag(flag) or is_missing(flag) for flag, _ in pairs):
                words = {word for flag, cell in pairs if as_flag(flag, "draw") for word in cell.split("/")}
                if words and all(is_flag(word) and own_lead(word) == -1 for word in words):
                    single["draw"] = at
                    return


def _holds_results(sheet: Sheet, at: int) -> bool:
    """Only what cannot be anything else counts: a score, a win or a loss. A column that names a side may be the toss."""
    heading, cells = sheet.table.header[at], sheet.table.columns[at][:SAMPLE]
    if re.search("^ht|half|time$", squash(heading)):
        return False
    if re.search("win|won|result|outcome|victor", squash(heading)):
        sides = [sheet.table.columns[side[0]][:SAMPLE] for side in sheet.roles.sides]
        named = {cell for side in sides for cell, is_named in zip(cells, map(eq, cells, side), strict=True) if is_named}
        results = Results(sheet, heading, set(cells))
        return share_of(cells, lambda cell: cell in named or (not is_number(cell) and results.knows(cell))) >= MOST
    return share_of(cells, re.compile(r"\d{1,3} ?[-–] ?\d{1,3}|(?i:w|l|d|win|loss|draw)").fullmatch) >= MOST


def _find_venue(sheet: Sheet) -> None:
    for at in [] if {"venue", "neutral"} & {*sheet.roles.single, *sheet.layout.columns} else sheet.unused():
        name, cells = (sheet.roles.names[at:] or [""])[0] or squash(sheet.table.header[at]), sheet.sample(at)
        says_where = share_of(cells, lambda cell: cell.casefold() in _VENUES) > 0.7
        is_home_flag = name.endswith("home") and sheet.roles.family != "home" and share_of(cells, is_flag) == 1
        if re.fullmatch(_VENUE, name) and (says_where or is_home_flag):
            sheet.roles.single["venue"] = at
            return


def _find_match(sheet: Sheet) -> None:
    """Takes a column for the match if it alone splits the rows into races that each have a winner, and nobody twice."""
    if "place" not in sheet.roles.single:
        return
    splits: dict[tuple[tuple[int, ...], ...], int] = {}
    for at in [
        *sheet.unused(),
        *(sheet.roles.single[role] for role in ("time", "round") if role in sheet.roles.single),
    ]:
        groups = defaultdict(list)
        for row, key in enumerate(
            zip(sheet.table.columns[at][:SAMPLE], sheet.column("time"), sheet.column("round"), strict=False)
        ):
            groups[key].append(row)
        if all(
            _is_a_race(sheet, rows) for rows in list(groups.values())[: -1 if len(sheet.table.lines) > SAMPLE else None]
        ):
            splits.setdefault(tuple(map(tuple, groups.values())), at)
    if len(splits) == 1:
        sheet.roles.single["match"] = min(splits.values())


def _is_a_race(sheet: Sheet, rows: Sequence[int]) -> bool:
    players, places = ([column[row] for row in rows] for column in map(sheet.column, ("player", "place")))
    return 1 < len(set(players)) == len(rows) and any(re.fullmatch(r"\D?0?1(st|\.0?|=)?", place) for place in places)


def _check_whole(sheet: Sheet, needs_results: bool) -> None:
    roles, listed = sheet.roles, f"Its columns are {quoted([name for name in sheet.table.header if name], 600)}."
    listed = " ".join([*sheet.notes, listed])
    if not roles.has_players or not (roles.sides or "match" in roles.single):
        what = "tells one match from another" if roles.has_players else "names who played"
        otherwise = "Give --column first=NAME --column second=NAME, or --column match=NAME for a row for each player."
        raise Unclear(f"No column {what}. {listed}", guesses.of_players(sheet), otherwise)
    if needs_results and not roles.is_whole:
        otherwise = f"Name it with --column {'result' if roles.sides else 'place'}=NAME."
        raise Unclear(f"No one column holds the result. {listed}", guesses.of_results(sheet), otherwise)
