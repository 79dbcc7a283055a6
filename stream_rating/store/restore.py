"""Rebuilds a shard from stored rows of any format, with proof that none is missing or altered."""

import logging
import struct
from collections.abc import Iterable, Sequence

import cramjam
import msgspec

from stream_rating.contract.errors import RatingError
from stream_rating.contract.ids_and_times import as_time
from stream_rating.contract.settings import GivenModels, StoredModels, as_models
from stream_rating.pipeline.controls import JOBS
from stream_rating.pool.registry import Registry
from stream_rating.pool.table import CHANGED, Columns, Log, Table
from stream_rating.store import format1, format2, schema
from stream_rating.store.loading import check_whole, finish_loading, load_segment
from stream_rating.store.mending import mend
from stream_rating.store.save import Saver, Segments, changelogs_of
from stream_rating.store.schema import CHANGELOGS, FORMAT, PHI, THETA, Cursor, Damaged, Envelope, Row
from stream_rating.store.shard import Shard

log = logging.getLogger(__name__)


class Restore:
    """Takes each changelog's rows oldest first, in any pieces. A later row replaces an earlier one with its key."""

    def __init__(self, changelogs: Sequence[str] = CHANGELOGS) -> None:
        """With θ alone, the pools can be listed, but not rated."""
        self._rows: dict[str, dict[bytes, bytes]] = {changelog: {} for changelog in changelogs}

    def load(self, changelog: str, rows: Iterable[Row]) -> None:
        latest = self._rows[changelog]
        for key, value in rows:
            if value is None:
                latest.pop(key, None)
            elif key != schema.BARRIER:
                latest[key] = value

    def finish(self, given: GivenModels | None = None) -> Shard:
        """Builds the shard from the rows read, with any settings that are given over those stored. Raises `Damaged`."""
        given = given or GivenModels()
        if not any(self._rows.values()):
            return Shard.empty(given.over(None))
        try:
            shard = self._read()
        except KeyError:
            raise Damaged("some of its rows are missing") from None
        except (ValueError, TypeError, IndexError, struct.error, msgspec.DecodeError, cramjam.DecompressionError):
            raise Damaged("some of its rows cannot be read") from None
        if given.settings:
            shard.adopt(given.over(shard.registry.models))
        return shard

    def _read(self) -> Shard:
        cursors = [rows.pop(schema.CURSOR) for rows in self._rows.values()]
        envelopes = [msgspec.json.decode(each, type=Envelope) for each in cursors]
        found = max(each.format for each in envelopes)
        if found > FORMAT:
            raise RatingError(
                f"The state has format {found}, and this release reads up to {FORMAT}: upgrade, unless the state is damaged."
            )
        if len(set(cursors)) > 1:
            raise Damaged("theta and phi do not end at the same commit")
        if found == FORMAT:
            registry, cursor, saver = self._read_tables(envelopes[0])
            check_whole(registry, PHI in self._rows)
        else:
            registry, cursor = self._migrate(cursors[0], envelopes[0])
            saver = Saver.afresh(registry)
        saver.leftovers |= {changelog: list(rows) for changelog, rows in self._rows.items()}
        if job := cursor.job:
            job.event = msgspec.convert(job.event, JOBS[job.event["type"]])
            job.event.time = job.event.time and as_time(job.event.time)
            job.event.own_time = None
        return Shard(registry, cursor, saver)

    def _migrate(self, cursor_row: bytes, envelope: Envelope) -> tuple[Registry, Cursor]:
        if envelope.format == 1:
            registry, cursor = format1.read(cursor_row, self._rows)
        else:
            registry, cursor = format2.read(envelope, self._rows)
        check_whole(registry, PHI in self._rows)
        log.warning(
            "The state has format %d. Once it is saved as format %d, earlier releases cannot open it.",
            envelope.format,
            FORMAT,
        )
        mend(registry)
        cursor.unlisted_from = 0  # the ratings topic's records have gained fields
        return registry, cursor

    def _read_tables(self, envelope: Envelope) -> tuple[Registry, Cursor, Saver]:
        cursor = schema.decode_cursor(envelope)
        settings = schema.unsealed(schema.SETTINGS, self._rows[THETA].pop(schema.SETTINGS))
        registry = Registry(as_models(msgspec.msgpack.decode(settings, type=StoredModels)))
        saver = Saver(registry)
        saver.models = registry.models
        for table in registry.tables:
            if table.name not in cursor.segments:
                continue
            if not isinstance(table, Log):
                table.resize(cursor.counts[table.name])
                table.segments[:] = CHANGED
            first, end = cursor.segments[table.name]
            sizes = [
                load_segment(registry, table, self._take(table, segment), segment - first + 1)
                for segment in reversed(range(first, end))
            ]
            saver.tables[table.name] = Segments(table, first, reversed(sizes))
        finish_loading(registry)
        return registry, cursor, saver

    def _take(self, table: Table, segment: int) -> Columns:
        key = schema.segment_key(table.name, segment)
        columns: Columns = {}
        for changelog in changelogs_of(table):
            if changelog in self._rows:
                columns |= schema.decode_segment(key, self._rows[changelog].pop(key))
        return columns
