"""Exceptions for problems that the user can fix, such as bad settings and refused events."""

from collections.abc import Sequence

UNREAD = ("transform-failed", "unknown-schema", "invalid-record")  # the record never became an event
REASONS = (
    *("empty", "invalid-json", "too-large", "too-deep"),  # the record
    *UNREAD,
    *("unknown-version", "unknown-type", "unknown-field", "missing-field", "invalid-field"),  # its fields
    *(
        "invalid-name",
        "invalid-time",
        "too-few-teams",
        "empty-team",
        "duplicate-player",
        "too-many-players",
        "no-result",
    ),
    *(
        "too-far-ahead",
        "conflict",
        "voided",
        "exists",
        "unknown-pool",
        "unknown-player",
        "not-finite",
    ),  # given the state
    *(
        "unknown-match",
        "unknown-season",
        "out-of-reach",
        "unsupported",
        "too-many-pools",
        "shard-full",
        "pool-full",
    ),  # past a limit
)


class RatingError(Exception):
    """A problem that the user can mend. Its text names the cause."""


class Refused(RatingError):
    """An event that changed nothing. `reason` is a stable code, and the text says what to mend."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason
        self.message = message

    def __str__(self) -> str:
        return self.message


class TryAgain(RatingError):
    """Raise this from a transform when something that it needs is away. The shard waits, and offers the record again."""


def first_few(items: Sequence[object], limit: int, separator: str = ", ") -> str:
    """A list for a message, which ends with an ellipsis if it is cut short."""
    shown = list(map(str, items[:limit]))
    if len(items) > limit:
        shown.append("…")
    return separator.join(shown)


def quoted(text: object, limit: int = 60) -> str:
    """Someone's text, short and with its control characters escaped, for use in a message."""
    shown = repr(text)
    return shown if len(shown) <= limit else shown[:limit] + "…"
