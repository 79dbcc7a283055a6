"""The log that a shard's runner reads and commits to. It is Kafka in a worker, and memory in the crash simulation."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from msgspec import Struct

if TYPE_CHECKING:  # the history writer uses this module, and has no use for numba
    from stream_rating.store.schema import Cursor
    from stream_rating.store.shard import Shard

Headers = Sequence[tuple[str, bytes | None]]
Message = tuple[bytes | None, bytes | None] | tuple[bytes | None, bytes | None, Headers]  # key, value, perhaps headers
Partition = tuple[str, int]  # a topic, and a partition's number
Writes = Mapping[Partition, Sequence[Message]]
RECEIPT = "stream-rating-receipt"  # a header that asks for one. Its value is the receipt's key.
LIVE = "live"  # a shard in this mode has no backlog
KEYED = "keyed"  # its backlog has only its own pools
SORTING = "sorting"  # it is forwarding its backlog in time order
AHEAD = "ahead"  # the same, but it has forwarded as far past the horizon as it may


class Interrupted(Exception):
    """Raised when a transaction may or may not have committed. Only a new restore from the log can tell."""


class Fetched(Struct, gc=False):
    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Headers
    routed_offset: int = -1  # if it was forwarded. The other fields then say how it first arrived.


class Fetch(NamedTuple):
    records: dict[Partition, list[Fetched]]
    positions: dict[Partition, int]  # of every input, after those records
    ends: dict[Partition, int]  # as far as they are known
    held: set[Partition]  # those that have more behind an open transaction


class Note(NamedTuple):
    """What a shard tells the others with its group offsets."""

    commit: int = 0
    mode: str = LIVE
    frontier: int = 0  # the timestamp up to which it has dealt with its inputs
    left_out: int = 0  # a bit for each of its inputs that it has left out of the order

    def leaves_out(self, place: int) -> bool:
        return bool(self.left_out >> place & 1)


class Survey(NamedTuple):
    """All shards' notes and committed positions, and the inputs' ends as they were just afterwards.

    An input ends where an open transaction begins. The routed topic does not, since a commit's markers follow its note.
    """

    notes: dict[int, Note]
    positions: dict[Partition, int]
    ends: dict[Partition, int]


def now() -> float:
    """The event loop's monotonic clock, which a simulation can replace."""
    return asyncio.get_running_loop().time()


class Log(Protocol):
    """A shard's connection to its input and stored state. After any error it is closed, and a new one is opened."""

    async def fence(self) -> None:
        """Makes sure that the shard's last owner can commit no more."""

    async def restore(self, on_progress: Callable[[int], None]) -> "Shard":
        """Reads the stored state."""

    async def seek(self, cursor: "Cursor") -> list[Partition]:
        """Moves to the cursor's positions, and adds a position for each input that it lacks. Returns the inputs."""

    async def fetch(self, wait_s: float, full: set[Partition]) -> Fetch:
        """Returns the records that have arrived on the shard's inputs, leaving out the partitions that are `full`."""

    async def read(self, at: Partition, offset: int, end: int) -> list[Fetched]:
        """Returns some records of any partition from this offset on, or none if there are none before `end`."""

    async def survey(self) -> Survey: ...

    async def commit(self, writes: Writes, noted: "tuple[Cursor, Note] | None" = None) -> None:
        """Writes all or nothing. If `noted` is given, the cursor's positions and the note become the group's offsets."""

    async def tend(self, cursor: "Cursor") -> None:
        """Does the upkeep that is due between commits."""

    async def close(self) -> None: ...
