"""The tags of chess games. Their moves are passed over."""

import re
from collections.abc import Iterator

_TOKEN = re.compile(
    r"""\[[ \t]*+(\w++)[ \t]++"((?:[^"\\\n]++|\\.|"(?![ \t]*+\]))*+)"?[ \t]*+\]?"""  # a tag
    r"|\{[^}]*+\}?|;[^\n]*+|^%[^\n]*+"  # comments, which may hold brackets
    r"|([^\s\[{;][^\[{;\n]*+)",  # moves
    re.MULTILINE,
)


def read_games(text: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Each game's first line and its tags."""
    tags: dict[str, str] = {}
    line, counted_to, moved = 1, 0, False
    for token in _TOKEN.finditer(text):
        name, value, moves = token.groups()
        if name:
            if tags and (moved or name in tags):
                yield line, _with_one_date(tags)
                tags = {}
            if not tags:
                line, counted_to, moved = line + text.count("\n", counted_to, token.start()), token.start(), False
            tags[name] = value.replace('\\"', '"').replace("\\\\", "\\")
        elif moves:
            moved = True
    if tags:
        yield line, _with_one_date(tags)


def _with_one_date(tags: dict[str, str]) -> dict[str, str]:
    """A collection may mix games that have UTC tags with games that do not."""
    for name in ("Date", "Time"):
        in_utc = tags.pop(f"UTC{name}", "?")
        if "?" not in in_utc:
            tags[name] = in_utc
    return tags
