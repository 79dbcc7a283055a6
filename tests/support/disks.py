"""A small file system of the tests' own, which they can really fill."""

import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest


class SmallDisk:
    def __enter__(self):
        self.path = Path(tempfile.mkdtemp())
        if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", self.path]).returncode:
            self.path.rmdir()
            pytest.skip("NOT TESTED: this needs the right to mount a tmpfs")
        return self

    @contextmanager
    def filled(self, room=0):
        ballast = self.path / "ballast"
        ballast.write_bytes(bytes(shutil.disk_usage(self.path).free - room))
        yield
        ballast.unlink()

    def __exit__(self, *_):
        subprocess.run(["umount", "--lazy", self.path], check=True)
        self.path.rmdir()
