import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
HISTORIES = ("football", "nfl", "atp", "atp-doubles", "llm-arena", "f1")
COMMAND = (sys.executable, "-m", "stream_rating")
_DATA = Path(os.environ.get("MATCH_DATA", ROOT.parent / "shared" / "data"))


def need(what):
    """A missing real part is never replaced by a mock, and never passes unseen in CI."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"NOT TESTED: this needs {what}")


def program(name):
    return shutil.which(name) or need(f"{name} on the PATH")


def data(name):
    if not (_DATA / name).exists():
        pytest.skip("the public match histories are not part of the project: point MATCH_DATA at them")
    return _DATA / name


def cli(*arguments, stdin=b"", status=0, command=COMMAND, **options):
    done = subprocess.run([*command, *map(str, arguments)], input=stdin, capture_output=True, timeout=300, **options)
    done.stderr = done.stderr.decode()
    assert "Traceback" not in done.stderr, done.stderr
    assert status is None or done.returncode == status, done.stderr
    return done


def as_bytes(event):
    return event if event is None or isinstance(event, bytes) else json.dumps(event).encode()


def jsonl(events):
    return b"".join(as_bytes(event) + b"\n" for event in events)


def until(condition, seconds=90):
    """Waits for a true result, and returns it."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.1)
    return result
