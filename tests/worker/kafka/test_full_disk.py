"""A disk that fills up under a backup, and under the history database."""

import shutil
from contextlib import ExitStack

import pytest
import sqlalchemy as sql

from stream_rating.worker.history.tables import connect
from tests.support import cli, until
from tests.support.feeds import match
from tests.support.postgres import Postgres


def on_the_disk(kind, folder, stack):
    """A database's URL."""
    if kind == "sqlite":
        return f"sqlite:///{folder}/history.db"
    server = stack.enter_context(Postgres())
    (space := folder / "tables").mkdir()
    shutil.chown(space, server.user)
    with connect(server.url).connect().execution_options(isolation_level="AUTOCOMMIT") as database:
        database.execute(sql.text(f"CREATE TABLESPACE small LOCATION '{space}'"))
        database.execute(sql.text("ALTER DATABASE postgres SET default_tablespace = small"))
    return server.url


@pytest.mark.parametrize("kind", ["sqlite", pytest.param("postgresql", marks=pytest.mark.long)])
def test_rating_goes_on_the_last_backup_stays_and_history_catches_up(small_disk, app, kind):
    with ExitStack() as stack:
        url, backup = on_the_disk(kind, small_disk.path, stack), small_disk.path / "backup"
        worker = app.start("--partitions", 1, "--database", url).ready()
        app.send([match(0)])
        until(lambda: worker.request("/v1/pools/default/matches/m0")[0] == 200)
        cli("backup", backup, *app.flags)
        before = backup.read_bytes(), set(small_disk.path.glob("backup*"))
        with small_disk.filled():
            app.send([match(n) for n in range(1, 2000)])
            app.outcomes(2000)
            until(lambda: "History is not being written" in worker.log.read_text())
            assert any(cause in worker.log.read_text() for cause in ("disk is full", "No space left on device"))
            assert "disk is full" in cli("backup", backup, *app.flags, status=2).stderr
            assert (backup.read_bytes(), set(small_disk.path.glob("backup*"))) == before
        until(lambda: worker.request("/v1/pools/default/matches/m1999")[0] == 200)
        with connect(url).connect() as database:
            assert database.scalar(sql.text("SELECT count(*) FROM rating_changes")) == 4000
