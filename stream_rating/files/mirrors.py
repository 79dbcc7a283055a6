"""Finds the games that a table lists twice, once from each side."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from stream_rating.contract.errors import Refused, quoted
from stream_rating.files.cells import squash
from stream_rating.files.games import Games
from stream_rating.files.sheet import Sheet, Unclear, Unplayed

_GLANCE = 200  # rows that are looked up before all are paired
_BEYOND_CHANCE = 5  # pairs
_NEARLY_ALL = 0.9
_CROWD = 100  # games of one day with one result, past which no spelling is inferred
_WEEKS = ("season", "year", "week", "round", "matchday", "gameweek")  # which stand in for a date
_FIXES = ({"mirrored": True}, {"mirrored": False})


class _Game(NamedTuple):
    where: tuple[Any, ...]  # its pool, its time, and any id that its two rows share
    first: tuple[Any, ...]
    second: tuple[Any, ...]
    result: tuple[float, ...]
    times_played: str  # rows that stand for different numbers of games are not the same games

    def turned(self) -> "_Game":
        return _Game(self.where, self.second, self.first, self.result[::-1], self.times_played)


def leave_out_mirrors(sheet: Sheet, table: Games, rows: Sequence[int]) -> None:
    """A log by team and opponent may hold both sides of any game. Any other table has both for every game, or for none."""
    said, heading = sheet.hints.mirrored, squash(sheet.table.header[sheet.roles.sides[1][0]])
    says_where = "venue" in sheet.roles.single and sheet.roles.family not in ("home", "winner")
    is_log = bool(
        said or says_where or sheet.roles.family == "opponent" or re.search("^opp|opponent|against|^vs", heading)
    )
    if said is False or not rows or not (is_log or _may_be_mirrored(sheet, rows)):
        return
    ids = sheet.column("id")
    shares_ids = len({ids[row] for row in rows}) < len(rows) and any(ids)
    weeks = [sheet.table.columns[at] for at, name in enumerate(map(squash, sheet.table.header)) if name in _WEEKS]
    if weeks and is_log and not shares_ids and "time" not in sheet.roles.single:
        ids, shares_ids = list(map("/".join, zip(*weeks, strict=True))), True
    counts = sheet.column("count")
    games = {row: _as_game(table, row, ids[row] * shares_ids, counts[row]) for row in rows}
    seconds, alone = _paired(games)
    if is_log and alone:
        seconds, alone = _with_one_spelling(sheet, table, games) or (seconds, alone)
    is_placed = shares_ids or "time" in sheet.roles.single  # or like games are too easily alike by chance
    if is_log and (is_placed or said):
        _check_halves_agree(sheet, {row: games[row] for row in alone}, len(games))
    elif not _is_wholly_mirrored(sheet, games, len(seconds), is_log or shares_ids):
        return
    sheet.other_faults |= dict.fromkeys(seconds, Unplayed("that repeat a game from the other side"))


def _as_game(table: Games, row: int, name: str, count: str) -> _Game:
    (first, second), result = map(tuple, table.teams[row]), table.results[row]
    return _Game((table.pools[row], table.times[row], name), first, second, tuple(result.scores or result.ranks), count)


def _may_be_mirrored(sheet: Sheet, rows: Sequence[int]) -> bool:
    first, second = (sheet.table.columns[side[0]] for side in sheet.roles.sides)
    times, some = sheet.column("time"), rows[:: len(rows) // _GLANCE + 1]
    turned = {(second[row], first[row], times[row]) for row in some}
    return len(turned.intersection(zip(first, second, times, strict=True))) > len(turned) / 2


def _paired(games: dict[int, _Game]) -> tuple[list[int], list[int]]:
    """The rows that repeat an earlier one from the other side, and the rows that have no such twin."""
    waiting, seconds = defaultdict[_Game, list[int]](list), []
    for row, game in games.items():
        if waiting.get(turned := game.turned()):
            waiting[turned].pop()
            seconds.append(row)
        else:
            waiting[game].append(row)
    return seconds, sorted(row for rows in waiting.values() for row in rows)


def _is_wholly_mirrored(sheet: Sheet, games: dict[int, _Game], pairs: int, is_likely: bool) -> bool:
    has_sides_of_its_own = sheet.roles.family in ("home", "white")  # where a return game is a game
    if 2 * pairs == len(games) and (is_likely or (pairs >= _BEYOND_CHANCE and not has_sides_of_its_own)):
        return True
    are_distinct = len(set(games.values())) >= _NEARLY_ALL * len(games)
    if (
        2 * pairs >= (0.5 if is_likely else _NEARLY_ALL) * len(games)
        and are_distinct
        and pairs >= (2 * _BEYOND_CHANCE if has_sides_of_its_own else 2)
    ):
        cause = (
            f"{pairs:,} of its {len(games):,} rows repeat another with the sides swapped, and may be the same games."
        )
        raise Unclear(cause, _FIXES)
    return False


def _check_halves_agree(sheet: Sheet, alone: dict[int, _Game], total: int) -> None:
    """Two rows of one game that differ in their result, or by a day, would count as two games."""
    by_teams, clashes = defaultdict[Any, list[int]](list), list[int]()
    for row, game in alone.items():
        pool, time, name = game.where
        for other in by_teams[pool, name, game.second, game.first][-3:]:
            if name or not time or not alone[other].where[1] or abs(time - alone[other].where[1]).days < 2:
                clashes += [other, row]
        by_teams[pool, name, game.first, game.second].append(row)
    # A team's own log may hold a game a day against one opponent, so some rows must have paired for a day's gap to tell.
    if not clashes or (
        len(alone) == total
        and all(alone[a].where != alone[b].where for a, b in zip(clashes[::2], clashes[1::2], strict=True))
    ):
        return
    if len(set(clashes)) > (1 - _NEARLY_ALL) * total and not sheet.hints.mirrored:
        lines = " and ".join(str(sheet.table.lines[row]) for row in clashes[:2])
        raise Unclear(f"Its games are listed from both sides, but some, as on lines {lines}, do not agree.", _FIXES)
    fault = Refused("conflict", "Another row has this game from the other side, with another result or date: mend one.")
    sheet.other_faults |= dict.fromkeys(clashes, fault)


def _with_one_spelling(sheet: Sheet, table: Games, games: dict[int, _Game]) -> tuple[list[int], list[int]] | None:
    """The opponent's column may abbreviate. If one renaming pairs nearly all rows up, it is made, and they are paired."""
    renamed = _spellings(list(games.values()))
    games = {row: game._replace(second=renamed.get(game.second, game.second)) for row, game in games.items()}
    seconds, alone = _paired(games)
    if not renamed or len(alone) > (1 - _NEARLY_ALL) * len(games):
        return None
    for row, game in games.items():
        table.teams[row] = list(game.first), list(game.second)
    told = "; ".join(f"{quoted(old[0])} is {quoted(new[0])}" for old, new in list(renamed.items())[:10])
    sheet.notes.append(f"Its games show that {len(renamed)} opponents are teams under another spelling: {told}.")
    return seconds, alone


def _spellings(games: Sequence[_Game]) -> dict[Any, Any]:
    """For each opponent who is never the team, the one team that has the other half of nearly all their games."""
    teams, opponents = {game.first for game in games}, {game.second for game in games}
    halves, votes = defaultdict[Any, list[_Game]](list), defaultdict[Any, Counter[Any]](Counter)
    for game in games:
        if game.first not in opponents and any(game.where[1:]):
            halves[game.where, game.result[::-1]].append(game)
    for game in games:
        for other in halves[game.where, game.result][:_CROWD] if game.second not in teams else ():
            if other.first != game.first and (other.second == game.first or other.second not in teams):
                votes[game.second][other.first] += 1
    played = Counter(game.second for game in games)
    sure = {
        old: [new for new, count in own.items() if count >= _NEARLY_ALL * played[old]] for old, own in votes.items()
    }
    return {old: found[0] for old, found in sure.items() if len(found) == 1}
