"""Validates and normalises the ids and times in events, in every form that the contract allows."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

from stream_rating.contract.errors import Refused, quoted
from stream_rating.contract.events import MAX_NAME_BYTES

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNIX = re.compile(r"-?\d{9,15}(\.\d{1,9})?|0", re.ASCII)  # eight digits are an ISO date
LAST_S = 253_402_300_799.0  # a float can round the end of year 9999 up, out of datetime's range
_MILLISECONDS_FROM = 1e11
# A date, and perhaps hours, minutes and seconds, run together. With hours alone it is also a Unix time of our own years.
_CALENDAR_DIGITS = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])([0-5]\d){1,2})?")
SHORT_NAME = MAX_NAME_BYTES // 4  # so many characters always fit
_from_iso = datetime.fromisoformat


def as_name(value: object, field: str) -> str:
    if type(value) is int:
        value = str(value)
    if (
        type(value) is str
        and value
        and (len(value) <= SHORT_NAME or len(value.encode()) <= MAX_NAME_BYTES)
        and "\0" not in value
    ):
        return value
    raise Refused(
        "invalid-name",
        f"`{field}` holds {quoted(value)}: give an integer, or text of 1 to {MAX_NAME_BYTES} bytes without U+0000.",
    )


def are_names(values: list[Any]) -> bool:
    """True if `as_name` is sure to return each of these as it is."""
    try:
        text = "".join(values)
    except TypeError:
        return False
    return (len(text) <= SHORT_NAME or max(map(len, values)) <= SHORT_NAME) and "\0" not in text and all(values)


def as_time(value: object) -> datetime | None:
    """The moment in UTC, or None for what languages write when it is unset: Unix 0 and year 1."""
    try:
        if type(value) is str:
            if "20" < value < "21" and value[-1] == "Z":  # the usual spelling, which needs nothing more
                return _from_iso(value)
            moment = _from_text(value)
        elif type(value) is int or type(value) is float:
            moment = _from_number(value)
        elif type(value) is datetime:  # from a table, whose dates have been through here
            return value
        else:
            raise ValueError
        if moment.year == 1:
            return None
        if moment.tzinfo is not UTC:
            moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise Refused(
            "invalid-time",
            f"`time` holds {quoted(value)}: give ISO 8601, such as 2026-01-05T12:00:00Z, or Unix seconds.",
        ) from None
    return None if moment == EPOCH else moment


def from_timestamp(timestamp_ms: int) -> datetime | None:
    """A Kafka record's timestamp, which a producer can set to anything."""
    return EPOCH + timedelta(0, 0, 0, timestamp_ms) if 0 < timestamp_ms < 253_402_300_800_000 else None


def from_seconds(time_s: float) -> datetime | None:
    """The moment for Unix seconds as the kernels hold them, with NaN for none."""
    return None if time_s != time_s else EPOCH + timedelta(seconds=min(time_s, LAST_S))


def _from_text(text: str) -> datetime:
    if text[4:5] != "-" and _UNIX.fullmatch(text):
        return _from_number(float(text))
    return datetime.fromisoformat(text.upper())


def _from_number(number: float) -> datetime:
    if not 1e8 < number < 1e11 and is_a_date_in_digits(number):
        raise Refused(
            "invalid-time",
            f"`time` holds {number:.0f}, which looks like a date run together, and is not one as Unix time: "
            "give ISO 8601, such as 2026-01-05T12:00:00Z.",
        )
    return from_unix(number)


def from_unix(number: float) -> datetime:
    """The moment for Unix seconds or, from 1e11 up, milliseconds."""
    if abs(number) >= _MILLISECONDS_FROM:
        return EPOCH + timedelta(0, 0, 0, number)
    return EPOCH + timedelta(0, number)


def is_a_date_in_digits(number: float) -> bool:
    """Whether a number such as 20260105 reads as a date. As Unix time it would be in the 1970s, or centuries ahead."""
    return number % 1 == 0 and bool(_CALENDAR_DIGITS.fullmatch(f"{number:.0f}"))
