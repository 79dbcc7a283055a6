"""A shard's two tables in an SQLite file. A commit is whole or absent, whatever kills the process."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from stream_rating.contract.errors import RatingError, quoted
from stream_rating.contract.settings import Models
from stream_rating.shard.restore import TABLES, Damaged, Restore
from stream_rating.shard.rows import Rows
from stream_rating.shard.shard import Shard

_APPLICATION_ID = int.from_bytes(b"SRat")


class StateFile:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def restore(self, models: Models | None) -> Shard:
        restore = Restore()
        for table in TABLES:
            found = self._database.execute(f"SELECT key, value FROM {table}")
            while some := found.fetchmany(20_000):
                restore.load(table, some)
        return Shard(*restore.finish(models))

    def commit(self, changes: Iterable[Rows], replace: bool = False) -> None:
        database = self._database
        with database:
            database.execute("BEGIN")
            for table in TABLES if replace else ():
                database.execute(f"DELETE FROM {table}")
            for some in changes:
                for table, rows in zip(TABLES, some, strict=True):
                    database.executemany(f"REPLACE INTO {table} VALUES (?, ?)", [row for row in rows if row[1]])
                    database.executemany(f"DELETE FROM {table} WHERE key = ?", [row[:1] for row in rows if not row[1]])


@contextmanager
def open_state(path: Path, write: bool) -> Iterator[StateFile]:
    """A writer creates the file if need be, and has it to itself until it is done."""
    shown = quoted(str(path), 200)
    if not write and not path.exists():
        raise RatingError(f"There is no state file {shown}.")
    try:
        database = sqlite3.connect(path, timeout=2, isolation_level=None)
        try:
            _prepare(database, write)
            yield StateFile(database)
        finally:
            database.close()
    except Damaged as error:
        raise RatingError(
            f"The state file {shown} is damaged: {error}. Rate the matches again into a new one."
        ) from None
    except sqlite3.Error as error:
        cause = "another process is using it" if "locked" in str(error) else error
        raise RatingError(f"Cannot use {shown} as a state file: {cause}.") from None


def _prepare(database: sqlite3.Connection, write: bool) -> None:
    if write:
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        database.execute("PRAGMA secure_delete = ON")  # a forgotten player must not linger in a free page
        database.execute("PRAGMA journal_size_limit = 0")
    database.execute("BEGIN EXCLUSIVE" if write else "BEGIN")
    if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        if not write or database.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise sqlite3.DatabaseError("stream-rating did not write it")
        database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        for table in TABLES:
            database.execute(f"CREATE TABLE {table} (key BLOB PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID")
    if write:
        database.execute("COMMIT")
