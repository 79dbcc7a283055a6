"""One set of mutually comparable players."""

from array import array
from collections.abc import Iterable
from datetime import datetime, timedelta

import numpy as np

from stream_rating.contract.errors import Refused
from stream_rating.contract.fields import EPOCH
from stream_rating.contract.settings import Model
from stream_rating.model import clock
from stream_rating.model.rules import dense
from stream_rating.model.state import DAY_S, Array
from stream_rating.pool.refunds import Refunds
from stream_rating.pool.window import IdWindow

_TRIM_EVERY = 1024  # matches
_YEAR_S = 365.25 * DAY_S
LAST_S = 253_402_300_799.0  # a float can round the end of year 9999 up, out of datetime's range


class Pool:
    """Its numbers are row `number` of the shard's arrays, and its players' are the rows in `slots`."""

    __slots__ = (
        "__weakref__",
        "clock",
        "ids",
        "is_dense",
        "matches",
        "max_gap_s",
        "members",
        "model",
        "name",
        "number",
        "refunds",
        "rule",
        "seq",
        "slots",
    )

    def __init__(self, name: str, model: Model) -> None:
        self.name = name
        self.model = model
        self.is_dense = model.rule == "optimal"
        self.rule = model.rule
        self.max_gap_s = model.max_gap * _YEAR_S
        self.number = -1  # until its first event is accepted
        self.slots: dict[str, int] = {}
        self.members = array("i")  # the slots, in the order of joining, which is ascending
        self.ids = IdWindow(model.id_window)
        self.refunds = Refunds()
        self.clock = clock.UNSET
        self.seq = 0
        self.matches = 0

    @property
    def latest(self) -> datetime | None:
        return as_moment(self.clock[0])

    def dense_members(self) -> Array:
        """The slots that one match can change besides its own."""
        return np.array(self.members if self.is_dense else (), np.intp)

    def check_size(self, seats: int, entries: Iterable[object] = ()) -> None:
        if not self.is_dense:
            return
        if seats > dense.MAX_SEATS:
            raise Refused("too-many-players", f"The rule optimal takes {dense.MAX_SEATS} players in `teams` at most.")
        if len(self.slots) + sum(type(each) is str and each not in self.slots for each in entries) > dense.MAX_PLAYERS:
            raise Refused(
                "pool-full",
                f"The rule optimal holds {dense.MAX_PLAYERS} players in a `pool`: use semi-optimal for more.",
            )

    def too_far_ahead(self) -> Refused:
        return Refused(
            "too-far-ahead",
            f"`time` is more than {self.model.max_gap:g} years after the pool's latest: mend the date, or raise max_gap.",
        )

    def count_in(self, matches: int) -> None:
        if (self.matches + matches) // _TRIM_EVERY > self.matches // _TRIM_EVERY:
            self.refunds.forget_up_to(self.matches - self.model.void_reach)
        self.matches += matches
        self.seq += matches


def as_moment(time_s: float) -> datetime | None:
    return None if time_s != time_s else EPOCH + timedelta(seconds=min(time_s, LAST_S))
