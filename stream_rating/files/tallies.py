"""Tables whose rows sum up several games, as each side's number of wins."""

import re

from stream_rating.contract.errors import quoted
from stream_rating.files.cells import is_flag, is_number, share_of, squash
from stream_rating.files.roles import side_words
from stream_rating.files.sheet import Sheet, Unclear

_ROLES = ("first_wins", "second_wins")
_DRAWS = re.compile("(n|num)?(ties?|tied|draws?|drawn)")


def find_tallies(sheet: Sheet) -> None:
    """Beside other columns, a side's wins may as well be its record so far, and then only the user can tell."""
    roles, header, unused = sheet.roles, sheet.table.header, sheet.unused()
    found = []
    for own in (side_words(roles.family, side) for side in (0, 1)):
        named = [at for at, name in enumerate(roles.names) if re.fullmatch(f"{own}wins?|wins?{own}", name)]
        found += [at for at in named if at in unused and share_of(sheet.sample(at), is_number) == 1][:1]
    if len(found) < 2 or all(share_of(sheet.sample(at), is_flag) == 1 for at in found):
        return
    if "time" in roles.single or {*unused} - {*found, *_draws(sheet)}:
        first, second = (header[at] for at in found)
        raise Unclear(
            f"No one column holds the result. {quoted(first)} and {quoted(second)} may count games won, or be one match's "
            "score, or each side's record so far.",
            otherwise="Give --column first_wins=NAME --column second_wins=NAME, or --column first_score=NAME "
            "--column second_score=NAME, or --column result=NAME.",
        )
    roles.single |= dict(zip(_ROLES, found, strict=True))


def spread_tallies(sheet: Sheet) -> None:
    """Gives each outcome of a row a row of its own, with its count."""
    single = sheet.roles.single
    if not single.keys() >= {*_ROLES}:
        if single.keys() & {*_ROLES}:
            raise Unclear("One side's wins are not enough: give --column first_wins=NAME --column second_wins=NAME.")
        return
    draws = _draws(sheet)
    single["result"], single["count"] = sheet.derive("tallies", *map(single.pop, _ROLES), *draws)
    single.pop("draw", None)
    sheet.roles.scores = []
    sheet.notes.append(f"Each row stands for as many games as {sheet.heading('count')} count.")


def _draws(sheet: Sheet) -> list[int]:
    if "draw" in sheet.roles.single or "draw" in sheet.hints.columns:
        return [at for role, at in sheet.roles.single.items() if role == "draw"]
    return [at for at in sheet.unused() if _DRAWS.fullmatch(squash(sheet.table.header[at]))][:1]
