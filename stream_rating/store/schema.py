"""Stored format 3: each table in segments of named, typed columns, with a checksum on every record, and a cursor.

A later format must keep the cursor's envelope, so that this release can say what it found.
"""

import math
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import cramjam
import msgspec
import numpy as np
from xxhash import xxh3_64_digest

from stream_rating.contract.errors import RatingError
from stream_rating.model.columns import CHANGELOGS as CHANGELOGS
from stream_rating.model.columns import PHI as PHI
from stream_rating.model.columns import THETA as THETA
from stream_rating.model.columns import Array
from stream_rating.pipeline.controls.base import Job
from stream_rating.pool.table import Columns

FORMAT = 3
BARRIER, CURSOR, SETTINGS = b"B", b"C", b"settings"
ROW = "row"  # the stored column that holds each row's number, in a table whose rows never move
SEGMENT = struct.Struct(">Q")
_LEVEL = -1  # of zstd: as quick as LZ4, and nearly as small as its slower levels

Row = tuple[bytes, bytes | None]  # a key and its value. None deletes.


class Damaged(RatingError):
    """Raised when stored state is incomplete or corrupt. The caller, which knows the store, adds the remedy."""


class StoredRows(NamedTuple):
    theta: list[Row]
    phi: list[Row]


class _Numbers(msgspec.Struct):
    """A stored column of numbers. A column of text is stored as a plain list."""

    kind: str  # numpy's name for their type, such as "<f8"
    shape: tuple[int, ...]  # of one row's
    planes: bytes


def segment_key(table: str, segment: int) -> bytes:
    """It names the format, so that a migration overwrites nothing before its cursor is committed."""
    return f"/{FORMAT}/{table}/".encode() + SEGMENT.pack(segment)


def encode_segment(key: bytes, columns: Columns) -> Row:
    packed = {
        name: own if isinstance(own, list) else _Numbers(own.dtype.str, own.shape[1:], _as_planes(own))
        for name, own in columns.items()
    }
    return sealed(key, bytes(cramjam.zstd.compress(msgspec.msgpack.encode(packed), level=_LEVEL)))


def decode_segment(key: bytes, value: bytes) -> Columns:
    packed = msgspec.msgpack.decode(unpacked(key, value), type=dict[str, _Numbers | list[Any]])
    return {
        name: own if isinstance(own, list) else from_planes(own.planes, own.kind, own.shape)
        for name, own in packed.items()
    }


def unpacked(key: bytes, value: bytes) -> memoryview:
    return memoryview(cramjam.zstd.decompress(unsealed(key, value)))


def _as_planes(column: Array) -> bytes:
    """Every row's first byte, then every row's second, and so on. Like bytes lie together, and so compress well."""
    row_bytes = column.itemsize * math.prod(column.shape[1:])
    return np.ascontiguousarray(column).view(np.uint8).reshape(-1, row_bytes).T.tobytes()


def from_planes(planes: bytes, kind: str, shape: tuple[int, ...]) -> Array:
    row_bytes = np.dtype(kind).itemsize * math.prod(shape)
    by_row = np.frombuffer(planes, np.uint8).reshape(row_bytes, -1).T.tobytes()
    return np.frombuffer(by_row, kind).reshape(-1, *shape)


def sealed(key: bytes, content: bytes) -> Row:
    return key, xxh3_64_digest(key + content) + content


def unsealed(key: bytes, value: bytes) -> bytes:
    content = value[8:]
    if xxh3_64_digest(key + content) != value[:8]:
        raise Damaged("a row does not match its checksum")
    return content


Positions = dict[str, dict[int, int]]  # the next offset, by topic and partition


# An input record's topic, partition, offset and timestamp, by which that topic is told from a new one of the same name.
Landmark = tuple[str, int, int, int]


class Progress(msgspec.Struct, omit_defaults=True):
    """How far a shard has read. The journal holds a copy for each commit."""

    positions: Positions = {}
    last_taken: dict[str, dict[int, tuple[int, int]]] = {}  # by input and partition: that record's offset and timestamp
    # By the topic and partition that they came from: the offset after the last forwarded record that was rated,
    # in the routed topic and in that input. Forwarded records are rated in time order, and so not in the routed topic's.
    forwarded: dict[str, dict[int, tuple[int, int]]] = {}
    journalled: int = 0  # the number of the journal's next event. It starts above 0 if the shard began with some state.
    replaying: bool = False  # until a follower has taken over the inputs
    replayed: dict[int, tuple[int, int]] = {}  # by partition of the journal that is replayed: the next offset and event

    def has_rated(self, topic: str, partition: int, routed_offset: int) -> bool:
        """Whether the forwarded record from that input, at this offset of the routed topic, was rated."""
        return topic in self.forwarded and routed_offset < self.forwarded[topic].get(partition, (0, 0))[0]


class Forwarded(msgspec.Struct, array_like=True):
    """A record on its way to its pool's shard, and where it first arrived."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    value: bytes
    headers: Sequence[tuple[str, bytes | None]] = ()


class Origin(msgspec.Struct):
    """Where an app stood at one moment, which another app can go on from."""

    app: str
    journalled: list[int]  # by shard
    positions: Positions
    in_flight: list[Forwarded]  # read before those positions, and not yet rated
    inputs: list[str]  # the topics that can be read without a transform
    transformed: str | None  # the source, if it needs one
    landmarks: list[Landmark] = []
    ancestors: list[str] = []  # the apps that it went on from, oldest first


class Cursor(Progress, omit_defaults=False):
    """The last record of a commit in both changelogs: how far the input was read, and what a complete state holds."""

    commit: int = 0
    partitions: int = 1
    counts: dict[str, int] = {}  # by table: how many rows it has
    segments: dict[str, tuple[int, int]] = {}  # by table: the first that is in use, and the next to be written
    job: Job | None = None
    unlisted_from: int | None = 0  # the first slot that the ratings topic may lack
    archives: dict[int, int] = {}  # for those of `replayed` whose offset is an archive's: where that copy starts
    origin: Origin | None = None  # in a backup
    tables: dict[str, Any] = {}  # in a state file: see files/remembered.py


class Envelope(msgspec.Struct):
    """The cursor's row is JSON in every format, so that any release can tell which format it has found."""

    format: int
    checksum: str = ""
    cursor: msgspec.Raw = msgspec.Raw()


def encode_cursor(cursor: Cursor) -> Row:
    content = msgspec.json.encode(cursor)
    return CURSOR, msgspec.json.encode(Envelope(FORMAT, xxh3_64_digest(content).hex(), msgspec.Raw(content)))


def decode_cursor(envelope: Envelope) -> Cursor:
    if xxh3_64_digest(bytes(envelope.cursor)).hex() != envelope.checksum:
        raise Damaged("its cursor does not match its checksum")
    return msgspec.json.decode(envelope.cursor, type=Cursor)
