"""The ids that a pool remembers, as hashes: about 34 bytes each, where a set would take 150."""

import struct
from array import array
from collections.abc import Callable
from functools import cache

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest

from stream_rating.contract.errors import Refused, quoted
from stream_rating.events import Control, Match
from stream_rating.model import intake
from stream_rating.model.clock import UNSET, Clock
from stream_rating.model.compiled.jit import machine_code
from stream_rating.model.state import Array
from stream_rating.pool.journal import Journal

_ENTRY = struct.Struct("<QQ")  # the hash of the id, and of the content
_pack, _unpack = _ENTRY.pack, _ENTRY.unpack_from
_encode = msgspec.json.Encoder().encode
_SALTS = {"match": 0, "seed": 1, "adjust": 2, "void": 3, "season": 4, "forget": 5}
VOIDED = 0  # the content of a match whose void came first


def key_of(kind: str, event_id: str) -> int:
    return xxh3_64_intdigest(event_id.encode(), _SALTS[kind])


def match_digest(match: Match) -> int:
    """The same however the match is spelt: with `winner` or `teams`, with 1 or 1.0, with defaults or without."""
    content = _encode((match.teams, match.ranks, match.scores, match.home))
    if b"." in content:
        content = _encode((match.teams, _plainly(match.ranks), _plainly(match.scores), match.home))
    if match.weight is not None and match.weight != 1:
        content += _encode(match.weight)
    if match.weights and any(weight != 1 for team in match.weights for weight in team):
        content += _encode(match.weights)
    return xxh3_64_intdigest(content) | 1


def _plainly(numbers: list[float] | None) -> list[float] | None:
    return numbers and [int(number) if number == int(number) else number for number in numbers]


def control_digest(event: Control) -> int:
    own = event.__struct_fields__[len(Control.__struct_fields__) :]
    return xxh3_64_intdigest(_encode({name: value for name in own if (value := getattr(event, name)) is not None})) | 1


def clash(event_id: str, seen_digest: int) -> Refused:
    """For an event whose id was seen with another digest."""
    if seen_digest == VOIDED:
        return Refused("voided", f"`id` {quoted(event_id)} was voided before it came: to rate it, use a new id.")
    return Refused("conflict", f"`id` {quoted(event_id)} was used for other content: give each event its own.")


@cache
def _admit() -> Callable[..., tuple[int, int, int, Clock]]:
    nothing = np.zeros(0, intake.ARRIVAL), np.zeros(0, np.int64), np.zeros(1, np.uint32)
    return machine_code(intake.admit, *nothing, 0, 0, UNSET, 0.0)


class IdWindow:
    """Finds exactly the last `reach` ids, whatever older ones are still in memory, so a restart changes nothing."""

    __slots__ = ("_count", "_full_at", "_table", "journal", "reach")

    def __init__(self, reach: int) -> None:
        self.reach = reach
        self.journal = Journal(_ENTRY.size)
        self._table = array("I", (0,))
        self._count = self._full_at = 0

    def find(self, key: int) -> tuple[int, int] | None:
        """The id's number in the journal, and the digest of its content."""
        table = self._table
        mask = len(table) - 1
        at = key & mask
        while position := table[at]:
            found, digest = _unpack(self.journal.data, (position - 1) * 16)
            if found == key and position > self._count - self.reach:
                return self.journal.first + position - 1, digest
            at = (at + 1) & mask
        return None

    def add(self, key: int, digest: int) -> int:
        """Remembers an id, and returns its number."""
        if self._count >= self._full_at:
            self.reindex()
        table = self._table
        mask = len(table) - 1
        at = key & mask
        while table[at]:
            at = (at + 1) & mask
        table[at] = self._count = self._count + 1
        self.journal.data += _pack(key, digest)
        return self.journal.first + self._count - 1

    def admit(self, arrivals: Array, clock: Clock, max_gap_s: float) -> tuple[int, int, Clock]:
        """`intake.admit`, on this window."""
        if self._count + len(arrivals) > self._full_at:
            self.reindex(len(arrivals))
        data = self.journal.data
        data += bytes(_ENTRY.size * len(arrivals))
        table = np.frombuffer(self._table, np.uint32)
        self._count, accepted, late, clock = _admit()(
            arrivals, np.frombuffer(data, np.int64), table, self._count, self.reach, clock, max_gap_s
        )
        del data[_ENTRY.size * self._count :]
        return accepted, late, clock

    def reindex(self, room: int = 1) -> None:
        self.journal.forget_before(self.journal.end - self.reach)
        self._count = self.journal.end - self.journal.first
        size = 1 << (3 * self._count + 2 * room + 32).bit_length()
        self._full_at = min(size // 2, max(self._count, self.reach) + self.reach // 8 + room)
        self._table = array("I", (0,)) * size
        if self._count:
            intake.index(np.frombuffer(self.journal.data, np.int64)[::2].copy(), np.frombuffer(self._table, np.uint32))
