"""Whether the database is a true copy of an app's output. A fault is stored, so that every worker says so until it is mended."""

from typing import NamedTuple

import sqlalchemy as sql
from msgspec import Struct

from stream_rating.contract.errors import RatingError, quoted
from stream_rating.worker.history.tables import FORMAT, authors, continued, events, metadata, positions, undos

_ADDED_BY_FORMAT_2 = {authors.name, continued.name, undos.name}


class Wrong(Exception):
    """Its text completes "History is wrong, since"."""


class Source(NamedTuple):
    """An app's output topic."""

    topic: str
    name: str  # under which its positions are stored
    partitions: int
    author: str


class Status(Struct):
    positions: dict[int, int]  # each partition's next offset
    missed: int = 0
    fault: str | None = None


def prepare(engine: sql.Engine, source: Source) -> None:
    """Creates or migrates whatever is missing. Each step can be taken again, so a kill does no harm."""
    with engine.begin() as database:
        found = set(sql.inspect(database).get_table_names())
        formats = set(database.scalars(sql.select(positions.c.format))) if positions.name in found else set()
        if max(formats, default=0) > FORMAT:
            raise RatingError(f"The database has format {max(formats)}, and this release writes {FORMAT}: upgrade it.")
        dropped = metadata.tables.keys() - found - (set() if FORMAT in formats else _ADDED_BY_FORMAT_2)
        if formats and dropped:
            database.execute(positions.update().values(fault=f"the table {min(dropped)} was dropped"))
        metadata.create_all(database)
        if formats != {FORMAT}:
            _add_columns(database)
            database.execute(positions.update().values(format=FORMAT))
        stored = database.scalars(sql.select(positions.c.part).where(positions.c.topic == source.name))
        for part in set(range(source.partitions)) - set(stored):
            database.execute(positions.insert().values(topic=source.name, part=part, next_offset=0, format=FORMAT))


def _add_columns(database: sql.Connection) -> None:
    for table in metadata.tables.values():
        found = {column["name"] for column in sql.inspect(database).get_columns(table.name)}
        for column in table.columns:
            if column.name not in found:
                declared = sql.schema.CreateColumn(column).compile(database)
                database.exec_driver_sql(f"ALTER TABLE {table.name} ADD COLUMN {declared}")


def status_of(engine: sql.Engine, source: Source) -> Status:
    """Raises `Wrong`, or the database's own error if a table is gone."""
    with engine.connect() as database:
        for table in metadata.tables.values():
            database.execute(sql.select(table).limit(0))
        _check_no_fault(database, source)
        rows = database.execute(sql.select(positions).where(positions.c.topic == source.name)).all()
    return Status({row.part: row.next_offset for row in rows}, sum(row.missed or 0 for row in rows))


def check_position(engine: sql.Engine, source: Source, part: int, position: int, first: int, end: int) -> None:
    """Moves a position that the topic no longer has to the topic's start. Raises `Wrong` if stored rows may be stale."""
    if position > end:
        raise Wrong(f"it is ahead of {source.topic}, which must have been made anew")
    if position >= first:
        return
    ours = positions.c.topic == source.name, positions.c.part == part, positions.c.next_offset == position
    missed = sql.func.coalesce(positions.c.missed, 0) + first - position
    fault = f"{first - position:,} offsets of {source.topic} expired before they were copied" if position else None
    with engine.begin() as database:
        database.execute(positions.update().where(*ours).values(next_offset=first, missed=missed, fault=fault))


def note_fault(engine: sql.Engine, source: Source, fault: str) -> None:
    with engine.begin() as database:
        if not _fault_of(database, source):
            database.execute(positions.update().where(positions.c.topic == source.name).values(fault=fault))


def _fault_of(database: sql.Connection, source: Source) -> str | None:
    fault: str | None = database.scalar(
        sql.select(sql.func.max(positions.c.fault)).where(positions.c.topic == source.name)
    )
    return fault


def _check_no_fault(database: sql.Connection, source: Source) -> None:
    if fault := _fault_of(database, source):
        raise Wrong(fault)


def check(database: sql.Connection, source: Source, pool: str, epoch: int) -> None:
    """Raises `Wrong` unless this epoch of the pool may be served."""
    _check_no_fault(database, source)
    _is_claimed(database, source, pool, epoch)


def claim(database: sql.Connection, source: Source, pool: str, epoch: int) -> None:
    if not _is_claimed(database, source, pool, epoch):
        database.execute(authors.insert().values(pool=pool, epoch=epoch, author=source.author))


def _is_claimed(database: sql.Connection, source: Source, pool: str, epoch: int) -> bool:
    """Rows of format 1 have no author. They belong to an app that was upgraded, whose own is empty."""
    author = database.scalar(sql.select(authors.c.author).where(authors.c.pool == pool, authors.c.epoch == epoch))
    has_rows = sql.select(sql.exists().where(events.c.pool == pool, events.c.epoch == epoch))
    if (author or "") != source.author and (author is not None or database.scalar(has_rows)):
        raise Wrong(f"it has another app's rows for epoch {epoch} of pool {quoted(pool)}")
    return author is not None
