"""The flags that an unclear table's cells support. Where they leave too much open there are none, and a template is shown."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from stream_rating.contract.errors import RatingError
from stream_rating.contract.settings import Hints
from stream_rating.files import shapes
from stream_rating.files.sheet import Fix, Sheet, Unclear

_DEEPEST = 3  # fixes in one suggestion
_CHOICES = 4  # past which a list of commands would be guesswork
_SWITCHES = {
    "day_first": ("--month-first", "--day-first"),
    "low_wins": ("--high-wins", "--low-wins"),
    "mirrored": ("--not-mirrored", "--mirrored"),
}


def _named(sheet: Sheet, **roles: Sequence[int]) -> Fix:
    return {"columns": {role: "+".join(sheet.table.header[at] for at in own) for role, own in roles.items()}}


def of_players(sheet: Sheet) -> Iterator[Fix]:
    """No cell says whether the first side is at home, so each answer is offered."""
    if "player" in sheet.roles.single and (keys := shapes.keys_of_matches(sheet, sheet.roles.single["player"])):
        yield from _either_way(sheet, [_named(sheet, match=key) for key in keys])
        return
    groups = shapes.columns_of_players(sheet)
    for first, second in filter(None, (shapes.sides_among(sheet, group) for group in groups)):
        yield _named(sheet, first=first, second=second)
        if len(first) == 1:
            yield _named(sheet, home=first, away=second)
    if not groups and "player" not in sheet.roles.single:
        yield from _either_way(sheet, [_named(sheet, player=[at]) for at in shapes.columns_of_entrants(sheet)])


def _either_way(sheet: Sheet, fixes: list[Fix]) -> list[Fix]:
    """No cell says whether an entrant's high score is good."""
    if sheet.roles.single.keys() & {"place", "result", "score"} != {"score"} or sheet.hints.low_wins is not None:
        return fixes
    return [{**fix, "low_wins": low_wins} for fix in fixes for low_wins in (True, False)]


def of_heats(sheet: Sheet, splits: list[int]) -> list[Fix]:
    """The rows that share a place may as well be a team."""
    key = [sheet.roles.single["match"], *sheet.roles.match_also]
    return [_named(sheet, match=[*key, at]) for at in splits] + [_named(sheet, match=key)]


def of_results(sheet: Sheet) -> Iterator[Fix]:
    if not sheet.roles.sides:
        places = list(shapes.holding_places(sheet))
        if len(places) == 1:  # of two, one may be the grid
            yield _named(sheet, place=places)
        for at in () if places else shapes.holding_totals(sheet):
            yield from ({**_named(sheet, score=[at]), "low_wins": low_wins} for low_wins in (True, False))
        return
    header = sheet.table.header
    cells = shapes.holding_scores(sheet)
    if cells[1:] and all(
        shapes.differ_in_a_word(header[cells[0]], header[at]) and header[at][-1].isdigit() for at in cells[1:]
    ):
        yield _named(sheet, result=cells)
        return
    naming = [*shapes.naming_a_side(sheet), *sheet.like_results]
    yield from (_named(sheet, result=[at]) for at in dict.fromkeys(naming))
    pairs = shapes.pairs_of_scores(sheet)
    if len(pairs) == 1 and not naming:  # of several, the others count corners or cards
        yield _named(sheet, first_score=pairs[0][:1], second_score=pairs[0][1:])


def of_words(words: Sequence[str], winning_side: int | None) -> Iterator[Fix]:
    """For unknown words for a result. `winning_side` is the only one that a known word names."""
    if any(word[:1].isdigit() and word not in ("0", "1", "2") for word in words):
        return
    if winning_side is not None and len(words) == 1:
        yield from ({"results": {words[0]: meaning}} for meaning in (("second", "first")[winning_side], "draw"))
    elif winning_side is None and len(words) == 2:
        for sides in (("first", "second"), ("second", "first")):
            yield {"results": dict(zip(words, sides, strict=True))}


def working(hints: Hints, fixes: Iterable[Fix], try_out: Callable[[Hints], list[str]]) -> list[tuple[Fix, list[str]]]:
    """Each fix that reads the table, with some rows in words. `try_out` may raise `Unclear`, whose fixes are added."""

    def search(so_far: Fix, fixes: Iterable[Fix], depth: int) -> Iterator[tuple[Fix, list[str]]]:
        for fix in islice(fixes, _CHOICES + 1):
            both = _joined(so_far, fix)
            try:
                if both != so_far and (examples := try_out(Hints(**_joined(dict(hints), both)))):
                    yield both, examples
            except Unclear as error:
                yield from search(both, error.fixes, depth - 1) if depth > 1 else ()
            except RatingError:
                pass

    found = list(islice(search({}, fixes, _DEEPEST), _CHOICES + 1))
    return found if len(found) <= _CHOICES else []


def _joined(fix: Fix, more: Fix) -> Fix:
    return {**fix, **{name: fix.get(name, {}) | own if isinstance(own, dict) else own for name, own in more.items()}}


def as_flags(fix: Fix) -> list[str]:
    flags = []
    for name, own in fix.items():
        if name in _SWITCHES:
            flags.append(_SWITCHES[name][own])
        else:
            flags += [part for key, value in own.items() for part in (f"--{name[:-1]}", f"{key}={value}")]
    return flags


def as_keywords(fix: Fix) -> str:
    return ", ".join(f"{name}={own!r}" for name, own in fix.items())
