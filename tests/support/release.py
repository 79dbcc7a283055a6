"""The first release, taken from git, for the tests and benchmarks that run beside it."""

import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest

from tests.support import ROOT

COMMIT = "d6408eb"


@cache
def released_python():
    """A command for a Python that imports the release. Its folder is kept, so that its kernels are compiled once."""
    folder = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "stream-rating" / f"release-{COMMIT}"
    if not folder.exists():
        archive = subprocess.run(["git", "archive", COMMIT, "stream_rating"], cwd=ROOT, capture_output=True)
        if archive.returncode:
            pytest.skip(f"NOT TESTED: this needs a clone whose history has {COMMIT}")
        folder.parent.mkdir(parents=True, exist_ok=True)
        unpacked = tempfile.mkdtemp(dir=folder.parent)
        subprocess.run(["tar", "-x", "-C", unpacked], input=archive.stdout, check=True)
        if not folder.exists():  # another test process may have been quicker
            Path(unpacked).rename(folder)
    return "env", f"PYTHONPATH={folder}", sys.executable, "-P"


def released():
    """The release's command line."""
    return *released_python(), "-m", "stream_rating"
