"""A shard's two changelogs as tables of an SQLite file. A commit is whole or absent, whatever kills the process."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from stream_rating.contract.errors import RatingError, quoted
from stream_rating.contract.settings import GivenModels
from stream_rating.store.restore import Restore
from stream_rating.store.schema import CHANGELOGS, Damaged, StoredRows
from stream_rating.store.shard import Shard

_APPLICATION_ID = int.from_bytes(b"SRat")
_NOT_OURS = " It is damaged, or stream-rating did not write it."
_NOT_THE_FILES_FAULT = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY)


class StateFile:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def restore(self, given: GivenModels | None = None) -> Shard:
        restore = Restore()
        for table in CHANGELOGS:
            found = self._database.execute(f"SELECT key, value FROM {table}")
            restore.load(table, found)
        return restore.finish(given)

    def commit(self, changes: Iterable[StoredRows], replace: bool = False) -> None:
        database = self._database
        with database:
            database.execute("BEGIN")
            for table in CHANGELOGS if replace else ():
                database.execute(f"DELETE FROM {table}")
            for some in changes:
                for table, rows in zip(CHANGELOGS, some, strict=True):
                    database.executemany(f"REPLACE INTO {table} VALUES (?, ?)", [row for row in rows if row[1]])
                    database.executemany(f"DELETE FROM {table} WHERE key = ?", [row[:1] for row in rows if not row[1]])


@contextmanager
def open_state(path: Path, write: bool, is_scratch: bool = False) -> Iterator[StateFile]:
    """A writer creates the file if need be, and has it to itself until it is done. A scratch file goes if that fails."""
    shown = quoted(str(path), 200)
    if not write and not path.exists():
        raise RatingError(f"There is no state file {shown}.")
    try:
        database = sqlite3.connect(path, timeout=2, isolation_level=None)
        database.text_factory = bytes  # so that a row whose type was altered reaches its checksum
        try:
            _prepare(database, write, shown)
            _check_whole(database, path)
            yield StateFile(database)
        finally:
            database.close()
    except Damaged as error:
        raise RatingError(
            f"The state file {shown} is damaged: {error}. Rate the matches again into a new one."
        ) from None
    except sqlite3.Error as error:
        if (code := getattr(error, "sqlite_errorcode", 0) & 255) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise RatingError(f"Cannot use {shown} as a state file: another process is using it.") from None
        if is_scratch:
            for suffix in ("", "-journal"):
                Path(f"{path}{suffix}").unlink(missing_ok=True)
        doubt = "" if code in _NOT_THE_FILES_FAULT else _NOT_OURS
        raise RatingError(f"Cannot use {shown} as a state file: {quoted(str(error), 200)[1:-1]}.{doubt}") from None
    except UnicodeDecodeError:  # in SQLite's own message
        raise RatingError(f"Cannot use {shown} as a state file.{_NOT_OURS}") from None


def _check_whole(database: sqlite3.Connection, path: Path) -> None:
    """Raises `Damaged` if the file is truncated or corrupt. SQLite alone would read a missing end as zeros."""
    (pages,), (page_bytes,) = (database.execute(f"PRAGMA {name}").fetchone() for name in ("page_count", "page_size"))
    if path.stat().st_size < pages * page_bytes:
        raise Damaged("it is cut short")
    if database.execute("PRAGMA integrity_check(1)").fetchone()[0] != b"ok":
        raise Damaged("SQLite finds faults in it")


def _prepare(database: sqlite3.Connection, write: bool, shown: str) -> None:
    if write:
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        database.execute("PRAGMA secure_delete = ON")  # a forgotten player must not linger in a free page
        database.execute("PRAGMA journal_size_limit = 0")
    database.execute("BEGIN EXCLUSIVE" if write else "BEGIN")
    if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        if not write or database.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise RatingError(f"Cannot use {shown} as a state file.{_NOT_OURS}")
        database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        for table in CHANGELOGS:
            database.execute(f"CREATE TABLE {table} (key BLOB PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID")
    if write:
        database.execute("COMMIT")
