"""What each column of a table means, from its name."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from stream_rating.contract.errors import RatingError, quoted
from stream_rating.files.cells import squash

# The words for the two sides. Where a table has several such pairs, the earlier one names the players.
SIDES = {
    "winner": ("winner|winning|winners", "loser|losing|losers"),
    "home": ("home|host", "away|visitor|visitors|visiting|guest|road"),
    "white": ("white", "black"),
    "left": ("left", "right"),
    "number": ("1|one|first", "2|two|second"),
    "letter": ("a", "b"),
    "colour": ("blue", "red"),
    "opponent": ("player|team", "opponent|opp"),
}
_ENTITY = "(?:team|player|model|side|club|fighter|competitor|p)?"
_KINDS = {"id": "id|ids", "name": "name|names|", "score": "scores?|goals?|points|pts|runs"}
_SHORT = {"fthg": "homegoals", "ftag": "awaygoals", "hg": "homegoals", "ag": "awaygoals"}
_SHORT |= {"gf": "goalsfor", "ga": "goalsagainst"}

# Other spellings of the usual words.
_ALSO = {
    "^(players|teams)(?=home|away|white|black)|(?<=score)(fulltime|ft)(?=home|away)|(?<=goal)count": "",
    "^(home|visitor|away)neutral$": r"\1",
    "(user|bot|agent|engine|wrestler|boxer|school|country|nation|squad|candidate|system)(?=name|id|[12ab]?$)": "team",
    "(abbr|abbrev|abbreviation|code|short)$": "name",
    "^(match|game|fixture)(?=player|winner|loser|team|home|away)": "",
    "(?<=.)(offen[sc]e|defen[sc]e|attacker|defender|striker|goalie)$": "player",
    "^ptsw$": "ptswinner",
    "^ptsl$": "ptsloser",
    "^g$": "goals",
    "^fighter$": "player",
    "^t(?=[12])": "team",
    "^tm$": "team",
    "^(victor|champion)$": "winner",
    "^(defeated|vanquished|runnerup)$": "loser",
}
_INITIALS = {"wb": ("white", "black"), "wl": ("winner", "loser"), "br": ("blue", "red"), "ha": ("home", "away")}
_INITIALS |= {"hv": ("home", "visitor")}
_AFTER_AN_INITIAL = "(team|player|fighter|name|id|score|goals|pts|points|result|loc)"
_LIKE_A_RESULT = "ft|fulltime|(ft|fulltime)(score|result)|score(ft|fulltime)|wl|wdl"
_LIKE_A_RESULT += "|(is)?(win|won)|winning(team|side|player)|loser(name|id)?"

# Each role of one column, with its names, the likeliest first.
_SINGLE: dict[str, tuple[str, ...]] = {
    "result": ("winner(name|id)?|wonby", "(ft|match|game)?result1?|outcome|ftr|res", _LIKE_A_RESULT),
    "score": ("(final|ft)?scores?", "points|pts"),
    "draw": ("(is)?(draw|tie)",),
    "time": (
        "(match|game|utc|start)?(datetime|date)(utc)?|timestamp|tstamp|(played|ended|finished|created)(at|on)|datum|fecha",
        "(tourney|tournament|event|race|end)date|dateplayed|when",
    ),
    "clock": ("(utc|start|kickoff)?time(utc)?|kickoff",),
    "round": ("round(number|no)?",),
    "neutral": ("(is)?neutral(site|venue|ground)?",),
    "pool": ("pool",),
    "id": ("(match|game|battle)id", "id"),
    "weight": ("weight",),
    "match": ("(match|race|game|heat)(id|no|number|name)?", "(event|contest)(id|name)?"),
    "player": (
        "(player|driver|entrant|athlete|competitor|runner|rider|user)id",
        "(player|driver|entrant|athlete|competitor|runner|rider|user)?(name)?",
    ),
    "team": ("team(id|name)?|side",),
    "place": ("positionorder", "(finish|finishing|final)?(place|placing|placement|position|pos|rank)|finish"),
    "count": ("count|counts|freq|frequency|(n|num)(games|matches|votes|times)",),
    # Found by their cells as well as their names. See infer.py.
    **dict.fromkeys(("status", "venue", "both", "first_result", "second_result", "first_wins", "second_wins"), ()),
}
_SIDED = {"first": ("number", 0), "second": ("number", 1), "winner": ("winner", 0), "loser": ("winner", 1)}
_SIDED |= {"home": ("home", 0), "away": ("home", 1)}
JOINED = ("result", "time")  # whose several columns are read as one text
FIELD_ROLES = ("context", "features", "first_features", "second_features", "performance")  # see field_columns.py
ROLES = (*_SIDED, "first_score", "second_score", *_SINGLE, *FIELD_ROLES)


@dataclass
class Roles:
    """Columns by their index. Either `sides` has two lists, or the table has a row for each entrant."""

    single: dict[str, int] = field(default_factory=dict)
    family: str = ""  # a key of SIDES
    sides: list[list[int]] = field(default_factory=list)
    shown: dict[int, int] = field(default_factory=dict)  # for a column of ids, the column of names
    scores: list[int] = field(default_factory=list)
    names: list[str] = field(default_factory=list)  # each heading as it was understood
    match_also: list[int] = field(default_factory=list)  # further columns that tell one match from another
    counts_from_zero: bool = False  # whether the place 0 is a win

    @property
    def columns(self) -> set[int]:
        return set(chain(self.single.values(), self.shown.values(), self.scores, self.match_also, *self.sides))

    @property
    def has_players(self) -> bool:
        if self.sides:
            return all(self.sides)
        return "player" in self.single and bool(self.single.keys() & {"match", "place", "score", "result"})

    @property
    def is_whole(self) -> bool:
        single = self.single.keys()
        if self.sides:
            return self.has_players and bool(self.family == "winner" or self.scores or single & {"result", "score"})
        return {"match", "player"} <= single and bool(single & {"place", "score", "result"})

    @property
    def has_home(self) -> bool:
        return self.family in ("home", "white") or ("neutral" in self.single and self.family != "winner")


def assign(header: Sequence[str], given: Mapping[str, str], barred: Collection[int] = ()) -> Roles:
    """`given` maps roles to columns by name, and overrules the rest. An empty name says that there is no such column.

    The names of the `barred` columns are not believed.
    """
    names = ["" if at in barred else _SHORT.get(name := squash(each), name) for at, each in enumerate(header)]
    return _assign(header, _respelt(names), given)


def _respelt(names: list[str]) -> list[str]:
    for pattern, usual in _ALSO.items():
        # Beside `team1_name`, `team1_code` is no second name, which would be taken for a partner.
        names = [name if (new := re.sub(pattern, usual, name)) in names else new for name in names]
    if "losertie" in names:
        names = [re.sub("^(winner|loser)tie$", r"\1", name) for name in names]
    initials = {name[0] for name in names if re.match(f".{_AFTER_AN_INITIAL}", name) and "loc" not in name}
    for letters, words in _INITIALS.items():
        if set(letters) <= initials:
            for letter, word in zip(letters, words, strict=True):
                names = [re.sub(f"^{letter}(?={_AFTER_AN_INITIAL})", word, name) for name in names]
            break
    return names


def _assign(header: Sequence[str], names: list[str], given: Mapping[str, str]) -> Roles:
    roles, names = Roles(names=names), names.copy()
    chosen = {role: columns_named(role, value, header) for role, value in given.items() if role not in FIELD_ROLES}
    for role, columns in chosen.items():
        if len(columns) > 1 and role not in (*_SIDED, *JOINED, "match"):
            raise RatingError(f"The role {role} takes one column, and was given {len(columns)}.")
    for at in (at for role, columns in chosen.items() if role != "pool" for at in columns):
        names[at] = ""
    found = {family: [_side(names, words) for words in pair] for family, pair in SIDES.items()}
    for role, (family, side) in _SIDED.items():
        if chosen.get(role):
            roles.family, found[family][side] = family, found[family][side] | {"id": chosen[role], "name": []}
    playable = (family for family, sides in found.items() if all(side["id"] or side["name"] for side in sides))
    if not chosen.keys() & {"match", "place"} and (family := roles.family or next(playable, "")):
        _take_sides(roles, family, found, chosen)
        if not roles.scores and not chosen.keys() & {"first_score", "second_score"}:
            roles.scores = _twin_scores(names, roles.sides)
        for at in chain(roles.scores, *(columns for side in found[family] for columns in side.values())):
            names[at] = ""
    for role, patterns in _SINGLE.items():
        if columns := chosen.get(role, _first_named(names, patterns, header)):
            roles.single[role] = columns[0]
    roles.match_also = chosen.get("match", [])[1:]
    if not roles.sides and "player" not in roles.single and {"match", "team"} <= roles.single.keys():
        roles.single["player"] = roles.single.pop("team")  # a row for each team
    if not roles.sides and "player" in roles.single:
        player = roles.single["player"]
        roles.shown = {player: [*_first_named(names, _SINGLE["player"][1:], header), player][0]}
    if roles.family == "number" and any(re.fullmatch(f"{_ENTITY}3(name|id)?", name) for name in names):
        raise RatingError("It has over two players in a row: say who is together, as in --column first=A+B.")
    return roles


def side_words(family: str, side: int) -> str:
    """A pattern for the side's part of a heading, such as `hometeam` or `modela`."""
    return f"{_ENTITY}(?:{SIDES[family][side]}){_ENTITY}"


def columns_named(role: str, value: str, header: Sequence[str]) -> list[int]:
    """The columns that `value` names, joined by +. Without a role, they are for a flag of their own."""
    if role and role not in ROLES:
        raise RatingError(f"There is no role {quoted(role)}: use one of {', '.join(ROLES)}.")
    names = [squash(each) or each for each in header]
    wanted = [value] if value.casefold() in map(str.casefold, header) else value.split("+")
    for each in filter(None, wanted):
        if (squash(each) or each) not in names:
            raise RatingError(
                f"It has no column {quoted(each)}{role and f' for the role {role}'}. Its columns are {quoted(list(header), 300)}."
            )
    return [names.index(squash(each) or each) for each in wanted if each]


def _side(names: Sequence[str], words: str) -> dict[str, list[int]]:
    """The columns of one side by kind, as in winner1_id, team_a, HomeTeam, team1_player2 or score_left."""
    found = {}
    for kind, endings in _KINDS.items():
        pattern = re.compile(rf"{_ENTITY}(?:{words}){_ENTITY}\d?(?:{endings})\d?|(?:{endings}){_ENTITY}(?:{words})")
        stems = {at: re.sub(r"\d", "", name) for at, name in enumerate(names) if pattern.fullmatch(name)}
        # Team-mates' columns differ only by a number. Beside `White`, `WhiteTeam` is their club.
        own = min(stems.values(), key=lambda stem: ("player" not in stem, len(stem)), default="")
        found[kind] = [at for at, stem in stems.items() if stem == own]
    return found


def _first_named(names: Sequence[str], patterns: Sequence[str], header: Sequence[str]) -> list[int]:
    for pattern in patterns:
        if found := [at for at, name in enumerate(names) if name and re.fullmatch(pattern, name)]:
            if len({names[at] for at in found}) < len(found):
                raise RatingError(f"It has two columns named {quoted(header[found[-1]])}: rename one.")
            return found
    return []


def _take_sides(
    roles: Roles, family: str, found: dict[str, list[dict[str, list[int]]]], chosen: Mapping[str, list[int]]
) -> None:
    sides = found[family]
    by_id = all(side["id"] for side in sides)
    roles.family, roles.sides = family, [side["id"] if by_id else side["name"] or side["id"] for side in sides]
    if by_id:
        roles.shown = {at: shown for side in sides for at, shown in zip(side["id"], side["name"], strict=False)}
    scored = next((found[each] for each in (family, "number") if all(side["score"] for side in found[each])), None)
    scores = [
        chosen.get(role, scored[side]["score"] if scored else [])
        for side, role in enumerate(("first_score", "second_score"))
    ]
    roles.scores = [columns[0] for columns in scores] if all(scores) else []


def _twin_scores(names: Sequence[str], sides: list[list[int]]) -> list[int]:
    """Where the first names no side: `score` and `opp_score`, `goals_for` and `goals_against`, or `Score` twice."""
    for first, name in enumerate(names):
        if own := re.fullmatch(f"({_KINDS['score']})(for)?", name):
            for second, other in enumerate(names):
                if re.fullmatch(f"(opponent|opp){own[1]}|{own[1]}(against|opponent|opp)", other):
                    return [first, second]
                if second > first and re.fullmatch(f"{name}[12]?", other):  # in the order of the sides' columns
                    return [first, second] if sides[0] < sides[1] else [second, first]
    return []
