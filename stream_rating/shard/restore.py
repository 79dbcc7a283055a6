"""Stored rows back to pools, with proof that none is missing."""

import logging
import struct
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from stream_rating.contract.errors import RatingError, quoted
from stream_rating.contract.settings import Models, changed_settings
from stream_rating.model import edits, parameters
from stream_rating.model.state import PLAYER, POOL, Array, grow
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry
from stream_rating.shard import rows
from stream_rating.shard.rows import PHI_END, THETA_BYTES, Cursor, Row

log = logging.getLogger(__name__)
TABLES = THETA, PHI = "theta", "phi"


class Damaged(RatingError):
    """The stored state is not whole. Whoever knows where it is kept adds the remedy."""


class _Version(msgspec.Struct):
    format: int


class Restore:
    """Takes each table's rows oldest first, in any pieces. A later row replaces an earlier one with its key."""

    def __init__(self, tables: Sequence[str] = TABLES) -> None:
        """With θ alone, the pools can be listed, but not rated."""
        self._tables = tables
        self._registry = Registry(Models())
        self._cursors: dict[str, bytes] = {}
        self._other: dict[bytes, bytes] = {}
        self._unreadable = False

    def load(self, table: str, loaded: Iterable[Row]) -> None:
        players: dict[bytes, bytes | None] = {}
        for key, value in loaded:
            if key[:1] == rows.PLAYER_ROW:
                players[key] = value
            elif value is None:
                self._other.pop(key, None)
            elif key == rows.CURSOR:
                self._cursors[table] = value
            else:
                self._other[key] = value
        try:
            if players:
                self._load_players(table, players)
        except ValueError:  # told at the end, where the cursor may show that a later release wrote it
            self._unreadable = True

    def _load_players(self, table: str, players: dict[bytes, bytes | None]) -> None:
        registry = self._registry
        slots = np.frombuffer(b"".join(players), rows.NUMBERED)["number"].astype(np.intp)
        self._reserve(int(slots.max()) + 1)
        raw = registry.state.players.view(np.uint8).reshape(-1, PLAYER.itemsize)
        low, high = (0, THETA_BYTES) if table == THETA else (THETA_BYTES, PHI_END)
        size = high - low
        values = [value or bytes(size) for value in players.values()]
        raw[slots, low:high] = np.frombuffer(b"".join([value[:size] for value in values]), np.uint8).reshape(-1, size)
        if table == THETA:
            for slot, value in zip(slots.tolist(), values, strict=True):
                registry.names[slot] = value[size:].decode() or None
        else:
            floats = np.frombuffer(bytearray().join([value[size:] for value in values]))
            widths = registry.state.players["width"][slots]
            if widths.min() < 0 or widths.sum() != len(floats):
                raise ValueError
            grow(registry.state.heap, int(registry.state.used[0]) + 2 * len(floats))
            edits.write_rows(registry.state, slots, widths, floats)

    def _reserve(self, slots: int) -> None:
        self._registry.reserve(slots)
        self._registry.names += [None] * (slots - len(self._registry.names))

    def finish(self, models: Models | None) -> tuple[Registry, Cursor | None]:
        """The pools under these settings, or under the stored ones. The cursor is None if nothing was ever stored."""
        registry = self._registry
        if not self._cursors and not registry.names and rows.SETTINGS not in self._other:
            return Registry(models or Models()), None
        try:
            cursor = self._cursor()
            stored = Models(**msgspec.json.decode(self._other[rows.SETTINGS]))
            registry.models = models or stored
            self._reserve(cursor.slots)
            self._restore_pools(cursor)
        except KeyError:
            raise Damaged("some of its rows are missing") from None
        except (ValueError, struct.error, msgspec.DecodeError):
            raise Damaged("some of its rows cannot be read") from None
        self._restore_members()
        self._apply_settings(stored)
        return registry, cursor

    def _cursor(self) -> Cursor:
        for value in self._cursors.values():
            if (version := msgspec.json.decode(value, type=_Version).format) != rows.FORMAT:
                raise RatingError(f"The state has format {version}, and this release reads {rows.FORMAT}: upgrade it.")
        if self._unreadable:
            raise ValueError
        if len(self._cursors) < len(self._tables) or len(set(self._cursors.values())) > 1:
            raise Damaged("theta and phi do not end at the same commit")
        return msgspec.json.decode(self._cursors[THETA], type=Cursor)

    def _restore_pools(self, cursor: Cursor) -> None:
        pages: dict[tuple[bytes, int], dict[int, bytes]] = defaultdict(dict)
        for key, value in self._other.items():
            if key[:1] in (rows.IDS, rows.REFUNDS):
                kind, number, page = rows.PAGE_KEY.unpack(key)
                pages[kind, number][page] = value
        for number in range(cursor.pools):
            value = self._other[rows.POOL_ROW + number.to_bytes(4)]
            seq, matches, latest, leapt_from, strikes, *ranges = rows.POOL_HEAD.unpack_from(value)
            pool = self._registry.draft(value[rows.POOL_HEAD.size + POOL.itemsize :].decode())
            self._registry.add(pool)
            self._registry.state.pools[number] = np.frombuffer(value, POOL, 1, rows.POOL_HEAD.size)[0]
            pool.seq, pool.matches, pool.clock = seq, matches, (latest, leapt_from, strikes)
            pool.ids.journal.restore(ranges[0], ranges[1], pages[rows.IDS, number])
            pool.refunds.restore(ranges[2], ranges[3], pages[rows.REFUNDS, number])

    def _restore_members(self) -> None:
        registry = self._registry
        players = registry.state.players[: len(registry.names)]
        present = np.fromiter((name is not None for name in registry.names), bool, len(players))
        if PHI in self._tables and (present != (players["block"] != 0)).any():
            raise Damaged("some players are in one table only")
        slots = np.flatnonzero(present).astype(np.int32)
        owners = players["pool"][slots]
        counts = np.bincount(owners, minlength=len(registry.pools))
        if not np.array_equal(counts, registry.state.pools["players"][: len(registry.pools)]):
            raise Damaged("some players are missing")
        by_pool = np.split(slots[np.argsort(owners, kind="stable")], counts.cumsum())
        for pool, members in zip(registry.pools.values(), by_pool, strict=False):
            self._index(pool, members)

    def _index(self, pool: Pool, members: Array) -> None:
        pool.members = array("i", members.tobytes())
        pool.slots = {self._registry.names[slot] or "": slot for slot in pool.members}

    def _apply_settings(self, stored: Models) -> None:
        told = set()
        for pool in self._registry.pools.values():
            if changes := ", ".join(changed_settings(stored[pool.name], pool.model, pool.name)):
                old, new = parameters.compile_model(stored[pool.name]), parameters.compile_model(pool.model)
                parameters.repin(self._registry.record(pool), old, new)
                self._registry.changed.add(pool)
                if changes not in told:
                    told.add(changes)
                    log.warning("From here on, pool %s and any like it change %s.", quoted(pool.name), changes)
            pool.ids.reindex()
