"""Finds a table's `Layout`. Its headings suggest roles, and its cells check those and settle the ones that are still open."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace
from operator import eq

from stream_rating.contract.errors import quoted
from stream_rating.contract.settings import Hints
from stream_rating.files import advice, shapes
from stream_rating.files.cells import as_flag, is_flag, is_missing, is_number, share_of, squash
from stream_rating.files.dates import TIME_OF_DAY, find_date
from stream_rating.files.derived import MARKED, VERSUS
from stream_rating.files.layout import Layout
from stream_rating.files.results import Results, is_place, is_win_or_loss, own_lead
from stream_rating.files.roles import FIELD_ROLES, JOINED, assign, columns_named, side_words
from stream_rating.files.shapes import MOST
from stream_rating.files.sheet import SAMPLE, Sheet, Unclear
from stream_rating.files.tables import Table
from stream_rating.files.tallies import find_tallies, spread_tallies

_DURATION = re.compile(r"\d{1,3}(:\d\d|([.,]\d+)?$)")  # in a race, `time` is how long it took
_VENUE = "venue|(game|winner)?loc(ation)?|site|ground|where|homeaway|homeoraway|ha|han|(is|at|was)?home|(unnamed\\d*)?"
_VENUES = {"home", "away", "neutral", "h", "a", "n", "@", "vs", "vs.", "at", "road"}
_SIDE_ROLES = {"first", "second", "winner", "loser", "home", "away"}
_TEMPLATES = (
    "Give --column first=NAME --column second=NAME --column result=NAME, or --column winner=NAME --column loser=NAME. "
    "With a row for each player, give --column match=NAME --column player=NAME, and --column place=NAME or --column score=NAME. "
    "Join a team's columns, or those of several sets, with +."
)


def infer(table: Table, hints: Hints, needs_results: bool = True) -> Layout:
    """Raises `Unclear`."""
    if len(table.header) > 1 and share_of(table.header, is_number) > 0.5 and not hints.columns:
        raise Unclear("It has no header: add a first row that names the columns, such as team1,team2,score1,score2.")
    sheet = Sheet(table, assign(table.header, hints.columns), hints)
    _find_roles(sheet, needs_results)
    _check_whole(sheet, needs_results)
    if "time" not in sheet.roles.single and "time" not in hints.columns:
        find_date(sheet)
    if sheet.roles.sides:
        _warn_of_other_players(sheet)
    elif "place" in sheet.roles.single:
        _check_places(sheet)
    given = hints.model_dump(exclude_defaults=True)
    return Layout(table.header, sheet.steps, sheet.roles, given, sheet.notes, sheet.has_unnamed_date)


def _warn_of_other_players(sheet: Sheet) -> None:
    if not sheet.hints.columns.keys() & _SIDE_ROLES and (others := shapes.holding_others(sheet)):
        headings = quoted([sheet.table.header[at] for at in others], 200)
        sheet.notes.append(
            f"Warning: players also stand in {headings}, which was not used. "
            "If they are partners, give --column first=NAME+NAME --column second=NAME+NAME, or winner= and loser=."
        )


def _check_places(sheet: Sheet) -> None:
    sheet.roles.counts_from_zero = shapes.counts_from_zero(sheet)
    if "match" not in sheet.hints.columns and (splits := shapes.restarting_places(sheet)):
        cause = f"Places start again from 1 with {quoted(sheet.table.header[splits[0]])}, so it may tell races apart."
        raise Unclear(cause, advice.of_heats(sheet, splits), "Give --column match=NAME+NAME.")


def _find_roles(sheet: Sheet, needs_results: bool) -> None:
    hints = sheet.hints
    orders = [
        at
        for at, cells in enumerate(sheet.table.columns)
        if share_of(cells[:SAMPLE], lambda cell: " > " in cell) >= MOST
    ]
    if len(orders) == 1 and not sheet.roles.is_whole:
        sheet.derive("finishers", *orders)
        sheet.roles = assign(sheet.table.header, hints.columns)
    table = sheet.table
    barred: dict[int, str] = {}
    while unfit := {at: why for at, why in _unfit_columns(sheet).items() if at not in barred}:
        barred |= unfit
        sheet.roles = assign(table.header, hints.columns, barred)
    sheet.notes += [f"{quoted(table.header[at])} was passed over, since {why}." for at, why in barred.items()]
    if not sheet.roles.sides and not sheet.roles.is_whole:
        _find_both_names(sheet)
    if not sheet.roles.has_players and not sheet.hints.columns.keys() - {*FIELD_ROLES, "pool", "time"}:
        _find_players(sheet, barred)
    roles, single = sheet.roles, sheet.roles.single
    for role in JOINED:
        if len(columns := columns_named(role, hints.columns.get(role, ""), table.header)) > 1:
            (single[role],) = sheet.derive("joined", *columns)
    idle = ["match", "player", "team", "place"] if roles.sides else ["id", "weight", "count", "draw", "neutral"]
    if not roles.sides and "time" in single:  # an entrant's clock is their own
        idle.append("clock")
    for role in idle:
        single.pop(role, None)
    is_clock = TIME_OF_DAY if roles.sides else _DURATION
    if "clock" in single and "time" not in single and not any(map(is_clock.match, set(sheet.column("clock")))):
        single["time"] = single.pop("clock")
    if roles.has_players and roles.sides:
        _find_partners(sheet)
        _complete_sides(sheet)
        _find_results(sheet)
        _find_draws(sheet)
        _find_venue(sheet)
        if needs_results and not roles.is_whole and not single.keys() & {"first_wins", "second_wins"}:
            find_tallies(sheet)
        spread_tallies(sheet)
    elif (
        "player" in single
        and "match" not in hints.columns
        and ("match" not in single or shapes.repeats_a_player(sheet))
    ):
        _find_match(sheet)


def _find_players(sheet: Sheet, barred: Collection[int]) -> None:
    """By their cells alone, which is safe only where other cells bear it out: a winner's name, or places."""
    single = sheet.roles.single
    if "place" in single and "player" not in single:
        teams = [single["team"]] if "team" in single and shapes.keys_of_matches(sheet, single["team"]) else []
        if len(found := shapes.columns_of_entrants(sheet) or teams) == 1:
            single["player"] = found[0]
            sheet.roles.single = {role: at for role, at in single.items() if role == "player" or at != found[0]}
            return
    groups = shapes.columns_of_players(sheet)
    if len(groups) == 1 and len(groups[0]) == 2:
        first, second = (sheet.table.header[at] for at in groups[0])
        roles = assign(sheet.table.header, {**sheet.hints.columns, "first": first, "second": second}, barred)
        tried = Sheet(sheet.table, replace(roles, single={}), sheet.hints)
        if len(naming := shapes.naming_a_side(tried)) == 1 and roles.single.get("result", naming[0]) == naming[0]:
            sheet.roles = roles


def _unfit_columns(sheet: Sheet) -> dict[int, str]:
    """What the user named is believed."""
    roles, given, unfit = sheet.roles, sheet.hints.columns.keys(), dict[int, str]()
    if roles.has_players and roles.sides and not given & _SIDE_ROLES:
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
    if "both" in sheet.hints.columns:
        fitting = [roles.single["both"]] if "both" in roles.single else []
    if not fitting:
        return
    at = max(fitting, key=lambda at: len(set(sheet.sample(at))))
    first, second, between = sheet.derive("both names", at)
    words = Counter(cell.casefold().rstrip(".") for cell in sheet.table.columns[between] if cell)
    roles.family = "winner" if max(words, key=words.__getitem__, default="") in ("def", "beat") else "number"
    roles.sides = [[first], [second]]
    if {"@", "at"} & words.keys():
        roles.single["venue"] = between
    roles.single, roles.shown = roles.single | {"both": at}, {}


def _names_two(cell: str) -> bool:
    return bool((found := VERSUS.fullmatch(cell)) and not found[1][0].isdigit() | found[3][0].isdigit())


def _find_partners(sheet: Sheet) -> None:
    """A partner is on the side that their heading names, or else on that of the last player to their left.

    Only a log by player and opponent may name more partners for one side than for the other.
    """
    roles = sheet.roles
    is_a_log = roles.family == "opponent"
    if not is_a_log and (roles.shown or sheet.hints.columns.keys() & _SIDE_ROLES):
        return
    sides = [side.copy() for side in roles.sides]
    for at in sheet.unused():
        heading = re.fullmatch(r"(.*)(?:partner|teammate)(?:name|id)?(.*)", squash(sheet.table.header[at]))
        if not heading:
            continue
        rest = heading[1].removesuffix("s") + heading[2]
        named = [side for side in (0, 1) if re.fullmatch(side_words(roles.family, side), rest)]
        if named:
            sides[named[0]].append(at)
        elif not rest or rest.isdigit():
            to_the_left = max(sides, key=lambda side: (side[0] < at, side[0]))
            (sides[0] if is_a_log else to_the_left).append(at)
    if is_a_log or len(sides[0]) == len(sides[1]):
        roles.sides = sides


def _complete_sides(sheet: Sheet) -> None:
    """Finds the `@` before an opponent's name, and what a table of winners and losers says besides."""
    roles, unused = sheet.roles, {squash(sheet.table.header[at]): at for at in sheet.unused()}
    if roles.family == "opponent":
        opponent = roles.sides[1][0]
        if share_of(sheet.sample(opponent), MARKED.match) > 0.2 and "venue" not in roles.single:
            roles.sides[1][0], roles.single["venue"] = sheet.derive("marked names", opponent)
    elif roles.family == "winner":
        counts = [unused[name] for name in ("n", "wins", "votes", "times") if name in unused and len(unused) == 1]
        methods = [unused[name] for name in ("method", "decision", "how") if name in unused]
        for role, found in (("count", counts), ("result", methods)):
            if found and role not in roles.single and role not in sheet.hints.columns:
                roles.single[role] = found[0]
    if {"result1", "result2"} <= {*roles.names} and not roles.scores and "result" not in sheet.hints.columns:
        both = [roles.names.index(name) for name in ("result1", "result2")]
        if not all(is_win_or_loss(cell) or is_missing(cell) for at in both for cell in set(sheet.sample(at))):
            roles.scores = both  # and not the first side's 1, 0.5 or 0
            roles.single.pop("result", None)


def _find_results(sheet: Sheet) -> None:
    roles, single = sheet.roles, sheet.roles.single
    if roles.family == "winner" or sheet.hints.columns.keys() & {"result", "first_wins"}:
        return
    if "result" in single and (
        later := [at for at, name in enumerate(roles.names) if re.fullmatch("(score)?a?et", name)]
    ):
        (single["result"],) = sheet.derive("extra time", later[0], single["result"])
    by_cells = [] if roles.is_whole else [at for at in sheet.unused() if _holds_results(sheet, at)]
    sheet.like_results = [at for at in by_cells if at not in shapes.holding_scores(sheet)]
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
        if fitting and role not in sheet.hints.columns and "result" not in single and not roles.scores:
            single[role] = fitting[0]
    if {"first_result", "second_result"} <= single.keys():
        ties = [at for at, name in enumerate(roles.names) if re.fullmatch("(winner|result)(tie|draw)", name)]
        single |= {"draw": ties[0]} if ties else {}
        first, second = (single.pop(role) for role in ("first_result", "second_result"))
        (single["result"],) = sheet.derive("own results", first, second)
        roles.match_also += [first, second]
    elif sided := single.keys() & {"first_result", "second_result"}:
        single["result"] = single[min(sided)]
    elif len(by_cells) == 1:
        single["result"] = by_cells[0]
    elif not roles.is_whole and not by_cells:
        naming = shapes.naming_a_side(sheet)
        if len(naming) == 1 and not shapes.pairs_of_scores(sheet):  # beside scores, it may as well be who won the toss
            single["result"] = naming[0]
            heading = quoted(sheet.heading("result"))
            sheet.notes.append(f"{heading} names one side in every row, so it was taken for the winner.")


def _find_draws(sheet: Sheet) -> None:
    """Beside a flag for a win, a draw would pass for a loss. Its own flag is never set where a side won."""
    single = sheet.roles.single
    if "result" not in single or "draw" in {*single, *sheet.hints.columns} or sheet.roles.scores:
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
    for at in [] if {"venue", "neutral"} & {*sheet.roles.single, *sheet.hints.columns} else sheet.unused():
        name, cells = (sheet.roles.names[at:] or [""])[0] or squash(sheet.table.header[at]), sheet.sample(at)
        says_where = share_of(cells, lambda cell: cell.casefold() in _VENUES) > 0.7
        is_home_flag = name.endswith("home") and sheet.roles.family != "home" and share_of(cells, is_flag) == 1
        if re.fullmatch(_VENUE, name) and (says_where or is_home_flag):
            sheet.roles.single["venue"] = at
            return


def _find_match(sheet: Sheet) -> None:
    """Takes the key that alone splits the rows into races which each have a winner, and nobody twice."""
    single = sheet.roles.single
    keys = shapes.keys_of_matches(sheet, single["player"])
    if len(keys) == 1 and single.keys() & {"place", "match"}:
        single["match"], *sheet.roles.match_also = keys[0]


def _check_whole(sheet: Sheet, needs_results: bool) -> None:
    roles, listed = sheet.roles, f"Its columns are {quoted([name for name in sheet.table.header if name], 600)}."
    listed = " ".join([*sheet.notes, listed])
    has_players = roles.has_players or "player" in roles.single
    if not has_players or not (roles.sides or "match" in roles.single):
        what = "tells one match from another" if has_players else "names who played"
        raise Unclear(f"No column {what}. {listed}", advice.of_players(sheet), _TEMPLATES)
    if needs_results and not roles.is_whole:
        otherwise = "Give --column place=NAME, or --column score=NAME with --low-wins or --high-wins."
        if roles.sides:
            otherwise = "Give --column result=NAME, or --column first_score=NAME --column second_score=NAME."
        raise Unclear(f"No one column holds the result. {listed}", advice.of_results(sheet), otherwise)
    weights = sheet.column("weight")[:SAMPLE]
    if "weight" in roles.single and share_of(weights, re.compile(r"[2-9]|\d\d").match) > 0.5:
        heading = sheet.heading("weight")
        fixes = [{"columns": {"weight": ""}}, {"columns": {"count": heading, "weight": ""}}]
        raise Unclear(f"{quoted(heading)} is over 1. Is it a margin, or the number of like matches?", fixes)
