"""A real PostgreSQL server of the tests' own."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from stream_rating.local.broker import free_port
from tests.support import need


class Postgres:
    """The role `tests` needs no password, and any other does."""

    def __enter__(self):
        found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        self._programs, self._folder, self._port = (
            Path(found or need("PostgreSQL")).parent,
            tempfile.mkdtemp(),
            free_port(),
        )
        self.user = "nobody" if os.geteuid() == 0 else None  # it will not run as root
        if self.user:
            shutil.chown(self._folder, self.user)
        self.url = f"postgresql://tests@127.0.0.1:{self._port}/postgres"
        self._run("initdb", "--username=tests", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        rules = Path(self._folder, "data/pg_hba.conf")
        rules.write_text("host all tests 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n")
        self.start()
        return self

    def _run(self, program, *arguments, check=True):
        command = [self._programs / program, "-D", "data", *arguments]
        subprocess.run(command, user=self.user, cwd=self._folder, check=check, stdout=subprocess.DEVNULL)

    def start(self):
        self._run("pg_ctl", "start", "-l", "log", "-o", f"-p {self._port} -h 127.0.0.1 -k {self._folder}")

    @contextmanager
    def behind_pgbouncer(self):
        """Yields a URL on which all clients share one session, a transaction at a time."""
        port = free_port()
        Path(self._folder, "users").write_text('"tests" ""\n')
        Path(self._folder, "pgbouncer.ini").write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={self._port} pool_size=1\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users\npool_mode = transaction\n"
        )
        command = [
            shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin") or need("PgBouncer"),
            "-q",
            "pgbouncer.ini",
        ]
        with subprocess.Popen(command, user=self.user, cwd=self._folder) as process:
            try:
                yield f"postgresql://tests@127.0.0.1:{port}/postgres"
            finally:
                process.kill()

    def crash(self):
        self._run("pg_ctl", "stop", "-m", "immediate", check=False)

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self._folder)
