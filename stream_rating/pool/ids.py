"""The id window: hashes of each pool's most recent event ids, by which repeats are recognised."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest, xxh32_intdigest

from stream_rating.contract.errors import Refused, quoted
from stream_rating.model.columns import Column, Declaration, reference
from stream_rating.model.compiled.jit import fixed_types, kernel, long_kernel, step
from stream_rating.model.state import Array, Record
from stream_rating.pool.attempts import Attempts
from stream_rating.pool.table import Log

IDS = Declaration(
    "ids",
    "pool",
    pool=reference("pools"),
    key=Column("u8"),  # the hash of the id
    digest=Column("u8"),  # the hash of the event's content, which is odd; or a number that is kept with the id
    serial=Column("i8"),  # among all of the shard's ids. The match log refers to it.
    number=Column("i8"),  # among its pool's ids
    lasting=Column("?"),  # it never expires
)
VOIDED = 0  # the digest of a match whose void came first
DROP = 2  # the digest of every `drop`
ANY = 4  # no event's digest, so a search for it finds the newest entry
NOT_FOUND = -1
WITHDRAWN = 1 << 63  # flipped in the key of an amendment that was undone. The index does not go by that bit.
# Hashes are stored, so these kinds keep the salts that they were first given.
_FIRST_KINDS = (
    "match",
    "seed",
    "adjust",
    "void",
    "season",
    "forget",
    "configure",
    "drop",
    "refund",
    "amend",
    "merge",
    "profile",
)
_WEAKLY_SALTED = 8  # bytes. Up to this, XXH3 only XORs its seed in, so a void of `m50` would hash as the match `m5x`.


def salt_of(kind: str) -> int:
    """Each type of event has a salt of its own, so that events of different types can share an id."""
    return _FIRST_KINDS.index(kind) if kind in _FIRST_KINDS else xxh32_intdigest(kind.encode())


def key_of(event_id: str, salt: int = 0) -> int:
    if salt and len(event_id.encode()) <= _WEAKLY_SALTED:
        return xxh3_64_intdigest(f"{salt}\0{event_id}".encode())
    return format_1_key_of(event_id, salt)


def format_1_key_of(event_id: str, salt: int) -> int:
    """As format 1 hashed every id, which its states still hold."""
    return xxh3_64_intdigest(event_id.encode(), salt)


def as_digest(number: float) -> int:
    """A number as it is kept with an id."""
    return int(np.float64(number).view(np.uint64))


def clash(event_id: str, voided: bool) -> Refused:
    """The refusal of an event whose id is remembered with other content."""
    if voided:
        return Refused("voided", f"`id` {quoted(event_id)} was voided before it came: to rate it, use a new id.")
    return Refused("conflict", f"`id` {quoted(event_id)} was used for other content: give each event its own.")


class Seen(NamedTuple):
    """What a pool remembers of an id."""

    digest: int
    serial: int
    is_dropped: bool  # it came before the pool was dropped, so it may be used again for other content
    is_inherited: bool  # an earlier release made its digest

    @property
    def number(self) -> float:
        """What `as_digest` kept."""
        return float(np.uint64(self.digest).view(np.float64))


class IdWindow(Log):
    """The ids of all of a shard's pools, oldest first, with an open-addressing hash index.

    It finds exactly a pool's last `id_window` ids, whatever older ones are still in memory, so a restart changes nothing.
    """

    def __init__(self, pools: Array, models: Array, attempts: Attempts) -> None:
        self._pools = pools
        self._models = models
        self.index = np.zeros(0, np.uint32)  # positions in `rows`, counted from 1
        self.next_serial = 0
        self.are_lasting = False
        super().__init__(IDS, attempts)

    @contextmanager
    def lasting(self) -> Iterator[None]:
        """The ids that are added meanwhile never expire. A file that is longer than the window can then be rated again."""
        self.are_lasting = True
        try:
            yield
        finally:
            self.are_lasting = False

    def find(self, pool: int, key: int, digest: int = ANY) -> Seen | None:
        """The entry with this key and digest, or else the newest with this key."""
        found = _find(self.rows, self.index, self._pools, self._models, pool, np.uint64(key), np.uint64(digest))
        return Seen(*found[1:]) if found[0] else None

    def add(self, pool: int, key: int, digest: int) -> int:
        """Returns the entry's serial. The pool's row must have been marked as changed."""
        self.make_room(1)
        serial = self.next_serial
        _add(
            self.rows,
            self.index,
            self.count,
            self._pools,
            pool,
            np.uint64(key),
            np.uint64(digest),
            serial,
            self.are_lasting,
        )
        self.extend_to(self.count + 1)
        return serial

    def take_serial(self) -> int:
        """A serial for rows of another log that belong to no id."""
        self.next_serial += 1
        self.attempts.reversals.append((setattr, self, "next_serial", self.next_serial - 1))
        return self.next_serial - 1

    def withdraw(self, serial: int, is_an_amendment: bool) -> None:
        """Frees the key of an amendment, or of a match that was voided before it came."""
        for row in self.with_serial(serial).tolist():
            if is_an_amendment or self.rows["digest"][row] == VOIDED:
                self.write(row, key=self.rows["key"][row] ^ np.uint64(WITHDRAWN))

    def extend_to(self, count: int) -> None:
        """The rows up to there must be filled in and indexed already."""
        added = count - self.count
        super().extend_to(count)
        self.next_serial += added
        self.attempts.reversals.append((self._unindex, added))

    def _unindex(self, count: int) -> None:
        _unindex(self.rows, self.index, self.count - count, self.count)
        self.next_serial -= count

    def make_room(self, more: int) -> None:
        super().make_room(more)
        if 3 * (self.count + more) > 2 * len(self.index):
            self.reindex(more)

    def reindex(self, more: int = 0) -> None:
        room = self.count + self.count // 4 + more + 256
        self.index = np.zeros(1 << (3 * room // 2).bit_length(), np.uint32)
        _fill_index(self.rows[: self.count], self.index)

    def drop_expired(self) -> None:
        before = self.count
        super().drop_expired()
        if self.count < before:
            self.reindex()

    def in_use(self, rows: Array | slice) -> Array:
        first = np.maximum(self._pools["ids"] - self._models["id_window"], self._pools["ids_expired"])
        return np.asarray(self.rows["lasting"][rows] | (self.rows["number"][rows] >= first[self.rows["pool"][rows]]))


@step
def first_place(index: Array, pool: int, key: Record) -> int:
    return int(np.int64(key & np.uint64(2**40 - 1)) + np.int64(pool) * 2654435761) & (len(index) - 1)


@step
def find(rows: Array, index: Array, pools: Array, models: Array, pool: int, key: Record, digest: Record) -> int:
    """The position in `rows` of what `IdWindow.find` returns, or NOT_FOUND."""
    first = max(pools[pool].ids - models[pool].id_window, pools[pool].ids_expired)
    place = first_place(index, pool, key)
    found = NOT_FOUND
    while index[place]:
        row = rows[index[place] - 1]
        if row.key == key and row.pool == pool and (row.lasting or row.number >= first):
            found = int(np.int64(index[place])) - 1
            if row.digest == digest:
                break
        place = (place + 1) & (len(index) - 1)
    return found


@step
def add(
    rows: Array, index: Array, at: int, pools: Array, pool: int, key: Record, digest: Record, serial: int, lasting: bool
) -> None:
    """Fills in and indexes the row at `at`, and counts it in its pool."""
    row = rows[at]
    row.pool = pool
    row.key = key
    row.digest = digest
    row.serial = serial
    row.number = pools[pool].ids
    row.lasting = lasting or digest == DROP  # a repeat of a drop must never drop the pool again
    pools[pool].ids += 1
    _insert(index, row, at)


_add = fixed_types(kernel(add))


@step
def _insert(index: Array, row: Record, at: int) -> None:
    place = first_place(index, row.pool, row.key)
    while index[place]:
        place = (place + 1) & (len(index) - 1)
    index[place] = at + 1


@fixed_types
@kernel
def _find(
    rows: Array, index: Array, pools: Array, models: Array, pool: int, key: Record, digest: Record
) -> tuple[bool, int, int, bool, bool]:
    """Whether it was found, and then the fields of `Seen`."""
    at = find(rows, index, pools, models, pool, key, digest)
    row = rows[max(at, 0)]
    record = pools[pool]
    return at != NOT_FOUND, row.digest, row.serial, row.number < record.ids_dropped, row.number < record.ids_inherited


@long_kernel
def _fill_index(rows: Array, index: Array) -> None:
    for at in range(len(rows)):
        _insert(index, rows[at], at)


@kernel
def _unindex(rows: Array, index: Array, start: int, end: int) -> None:
    """Newest first, so that no search for an older row passes over a place that is emptied."""
    for at in range(end - 1, start - 1, -1):
        place = first_place(index, rows[at].pool, rows[at].key)
        while index[place] != at + 1:
            place = (place + 1) & (len(index) - 1)
        index[place] = 0
