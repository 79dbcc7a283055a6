"""What one cell of a table says."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import date, time

from stream_rating.contract.errors import Refused, quoted

LISTED = "\x1f"  # begins each item of a cell that held a list. No text has it, as it counts as a space.
_MISSING = {"", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "-", "–", "—", "*", "?", "\\n", "tbd", "tba"}
SPREADSHEET_ERRORS = {"#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"}
_MISSING |= set(map(str.casefold, SPREADSHEET_ERRORS))
_YES, _NO = {"true", "t", "yes", "y", "1", "x", "wahr", "vrai"}, {"false", "f", "no", "n", "0", "falsch", "faux"}
# Thousands, marked as no decimal is: 1 710, 1'710, 1,710.5, 1.710,5 or 1.710.000.
_GROUPED = re.compile(r"(?!-?\d+\.\d{3}$)-?[1-9]\d{0,2}(?P<mark>[,. '’])\d{3}((?P=mark)\d{3})*((?!(?P=mark))[,.]\d+)?")


def as_text(value: object) -> str:
    """Any format's cell as the text that a CSV would hold, without stray spaces."""
    if isinstance(value, str):
        return " ".join((value if value.isascii() else unicodedata.normalize("NFC", value)).split())
    if isinstance(value, bytes):
        return as_text(value.decode(errors="backslashreplace"))
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, list | tuple) or getattr(value, "ndim", False):
        return "".join(LISTED + as_text(_called(each)).replace(LISTED, " ") for each in value)  # type: ignore[attr-defined]
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _called(item: object) -> object:
    """A player in a list may be an object."""
    names = ("id", "name", "username", "player")
    return next((item[name] for name in names if name in item), item) if isinstance(item, dict) else item


def squash(name: str) -> str:
    """A column's name or a label, whatever its case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def is_missing(text: str) -> bool:
    return text.casefold() in _MISSING


def as_number(text: str, role: str) -> float:
    """With a decimal point or a decimal comma. A whole number comes back as an int."""
    if "," in text and re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
        raise Refused(
            "invalid-field", f"`{role}` holds {text}, whose comma may mark thousands or decimals: write it without."
        )
    grouped = _GROUPED.fullmatch(text)
    digits = text.replace(grouped["mark"], "") if grouped else text
    try:
        if not abs(number := float(digits.replace(",", ".").replace("−", "-").replace("½", ".5"))) <= 1e15:
            raise ValueError
    except ValueError:
        raise Refused("invalid-field", f"`{role}` holds {quoted(text)}: give a number.") from None
    return int(number) if number.is_integer() else number


def as_flag(text: str, role: str) -> bool:
    if (word := re.sub(r"[.,]0+$", "", text.casefold())) in _YES:
        return True
    if word in _NO or word in _MISSING:
        return False
    raise Refused("invalid-field", f"`{role}` holds {quoted(text)}: give true or false.")


def is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[-+−]?(\d+([.,]\d+)?|[.,]\d+|\d*½)", text))


def is_flag(text: str) -> bool:
    word = re.sub(r"[.,]0+$", "", text.casefold())
    return word in _YES or word in _NO


def share_of(cells: Iterable[str], fits: Callable[[str], object]) -> float:
    """The share of the filled cells that fit, or 0 if none is filled."""
    counts = {cell: count for cell, count in Counter(cells).items() if not is_missing(cell)}
    return sum(count for cell, count in counts.items() if fits(cell)) / max(sum(counts.values()), 1)
