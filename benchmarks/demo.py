"""The time from a fresh clone to the demo's first ratings. OTHER_CHECKOUT may name another clone to compare with."""

import os
import signal
import subprocess
import tempfile
import time
from functools import partial

from benchmarks.common import report
from benchmarks.turns import in_turns, spread
from tests.support import ROOT


def _seconds_to_a_board(checkout) -> float:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "clone", "--quiet", checkout, folder], check=True)
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        began = time.perf_counter()
        with subprocess.Popen(["make", "demo"], cwd=folder, env=environment, process_group=0, **pipes) as make:
            shown = ""
            while "matches rated" not in shown:
                line = make.stdout.readline()
                assert line, shown
                shown += line
            seconds = time.perf_counter() - began
            os.killpg(make.pid, signal.SIGINT)
            make.communicate()
        assert "Kafka: " in shown, shown
        return seconds


def first_board() -> None:
    """The first turn fills the caches of downloads, so give it three or more."""
    checkouts = filter(None, [ROOT, os.environ.get("OTHER_CHECKOUT")])
    ours, *others = in_turns(*(partial(_seconds_to_a_board, each) for each in checkouts))
    report("seconds to a live board", spread(ours, ".0f"))
    for theirs in others:
        report("the other checkout", f"{spread(theirs, '.0f')}; ours takes {spread(ours / theirs)} of that")
