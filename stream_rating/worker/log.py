"""The log that a shard's runner reads and commits to. It is Kafka in a worker, and memory in the crash simulation."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from msgspec import Struct

from stream_rating.contract.settings import Models
from stream_rating.store.restore import Restored
from stream_rating.store.schema import Cursor

Headers = Sequence[tuple[str, bytes | None]]
Message = tuple[bytes | None, bytes | None] | tuple[bytes | None, bytes | None, Headers]  # key, value, perhaps headers
Partition = tuple[str, int]  # a topic, and a partition's number
Writes = Mapping[Partition, Sequence[Message]]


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


class Log(Protocol):
    """A shard's connection to its input and stored state. After any error it is closed, and a new one is opened."""

    async def restore(self, models: Models, on_progress: Callable[[int], None]) -> Restored:
        """Fences the shard's last owner, so that it can commit no more, and then reads the stored state."""

    async def seek(self, cursor: Cursor) -> None:
        """Moves to the cursor's positions, and adds a position for each input that it lacks."""

    async def fetch(self, wait_s: float) -> tuple[list[Fetched], dict[Partition, int]]:
        """The records that have arrived, and each input's position after them."""

    async def commit(self, writes: Writes, group_offsets: Cursor | None = None) -> None:
        """Writes all or nothing."""

    async def tend(self, cursor: Cursor) -> dict[Partition, int]:
        """Does the upkeep that is due between commits, and returns each input's lag."""

    async def close(self) -> None: ...
