"""The journal's format: a shard's accepted events in rated order, packed and compressed."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby
from typing import Any

import cramjam
import msgspec
import numpy as np

from stream_rating.contract.errors import RatingError
from stream_rating.contract.outcomes import Outcome
from stream_rating.store.schema import Cursor, Damaged, Progress, sealed, unsealed

FORMAT = 2  # Format 1 has the same layout, but its events meant what old_journal.py says.
REDACTED = -1  # in place of a revision, for events that would no longer give the records that they gave
_HEAD = struct.Struct(">BQI")  # the format, the number of the first event, and how many there are
_PACK_BYTES = 200_000  # of events, before compression


class Pack(msgspec.Struct, array_like=True):
    """Each event is the record as it came and its timestamp, from which its time resolves as it did the first time."""

    pools: Sequence[str]
    timestamps: Sequence[int]
    values: Sequence[bytes]
    progress: Progress | None = None  # in the last pack of a commit
    # For a follower that must write the same records.
    revision: int = REDACTED  # the setup's
    marks: bytes = b""  # two bytes for each event

    def columns(self) -> tuple[Iterable[Any], ...]:
        marks = np.frombuffer(self.marks, "<u2").tolist() or [0] * len(self.values)
        return self.pools, self.timestamps, self.values, marks


def marks_of(outcomes: Iterable[Outcome]) -> list[int]:
    """A short hash of each record's number and its first rating. Python's hash of a float is the same everywhere."""
    return [
        (each.seq + hash(each.changes[0].after) % 65_521 if each.changes else each.seq) & 0xFFFF for each in outcomes
    ]


def packed(
    cursor: Cursor, pools: list[str], records: list[Any], marks: list[int], version: int, revision: int
) -> Iterator[bytes]:
    """One commit's packs, and a last one with only the shard's progress. Counts the events into the cursor."""
    values = [each.value for each in records]
    timestamps = [each.timestamp for each in records]
    runs = groupby(accumulate(map(len, values)), lambda size: size // _PACK_BYTES)
    counts = [*(len(list(run)) for _, run in runs), 0]
    for count, end in zip(counts, accumulate(counts), strict=True):
        part = slice(end - count, end)
        head = _HEAD.pack(version, cursor.journalled, count)
        cursor.journalled += count
        pack = Pack(pools[part], timestamps[part], values[part], None, revision, np.array(marks[part], "<u2").tobytes())
        if not count:  # apart from the events, so that all of those can be trimmed away
            pack.progress = Progress(**{name: getattr(cursor, name) for name in Progress.__struct_fields__})
        yield repacked(head, pack)


def repacked(value: bytes, pack: Pack) -> bytes:
    """A pack under the head that this value begins with."""
    head = value[: _HEAD.size]
    return head + (sealed(head, compressed(pack))[1] or b"")


def renumbered(pack: Pack, version: int, places: list[int], first: int) -> bytes:
    """Some of a pack's events, numbered from `first`, for another app's journal."""
    columns = ([column[at] for at in places] for column in (pack.pools, pack.timestamps, pack.values))
    return repacked(_HEAD.pack(version, first, len(places)), Pack(*columns))  # type: ignore[arg-type]


def padding(numbers: range) -> bytes:
    """A pack that uses up these numbers, and has no events."""
    return repacked(_HEAD.pack(FORMAT, numbers.start, len(numbers)), Pack([], [], []))


def span_of(value: bytes | None) -> range:
    """The numbers of a pack's events."""
    if value is None or len(value) < _HEAD.size:
        raise Damaged("one of its records is not ours")
    version, first, count = _HEAD.unpack_from(value)
    if not 1 <= version <= FORMAT:
        raise RatingError(
            f"The journal has format {version}, and this release reads up to {FORMAT}: upgrade, unless it is damaged."
        )
    return range(first, first + count)


def format_of(value: bytes) -> int:
    return value[0]


def unpacked(value: bytes) -> Pack:
    return msgspec.msgpack.decode(decompressed(unsealed(value[: _HEAD.size], value[_HEAD.size :])), type=Pack)


def compressed(content: object) -> bytes:
    return bytes(cramjam.zstd.compress(msgspec.msgpack.encode(content), level=1))


def decompressed(data: bytes) -> bytes:
    return bytes(cramjam.zstd.decompress(data))
