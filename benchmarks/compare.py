"""Each path beside another install."""

import resource
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from benchmarks import paths
from benchmarks.common import as_records, best_rate, line_ups, report
from benchmarks.other import other_python
from benchmarks.turns import in_turns, spread
from stream_rating import Rater
from stream_rating.pipeline.encode import encode_outcome, to_json


def report_turns(name: str, theirs: Callable[[], float], ours: Callable[[], float]) -> None:
    """Each function returns the CPU seconds that a match took. Its first call, which may compile, is not counted."""
    theirs()
    ours()
    other, own = in_turns(theirs, ours)
    report(name, f"{np.median(own) * 1e6:.2f} µs of CPU, {spread(own / other)} times the other's")


def library() -> None:
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        pythons = other_python(), sys.executable
        sides = [stack.enter_context(subprocess.Popen([each, "-P", paths.__file__], **pipes)) for each in pythons]
        for name in paths.PATHS:
            for size in (1, 5):
                report_turns(f"{size} v {size}, {name}", *(partial(_ask, side, f"{name} {size}") for side in sides))


def _ask(side: subprocess.Popen, question: str) -> float:
    print(question, file=side.stdin, flush=True)
    return float(side.stdout.readline())


def command() -> None:
    """`rate`, with JSONL as games send it in, and events out."""
    for size, count in ((1, 300_000), (5, 80_000)):
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "matches.jsonl")
            file.write_bytes(b"\n".join(value for _, value in as_records(line_ups(count, paths.PLAYERS, size), rich=1)))
            runs = (partial(_cpu_of_rate, python, file, count) for python in (other_python(), sys.executable))
            report_turns(f"{size} v {size}, rate", *runs)


def _cpu_of_rate(python: str, file: Path, count: int) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run([python, "-P", "-m", "stream_rating", "rate", file, "--events", "-"], check=True, **quiet)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) / count


def json_writers() -> None:
    rater = Rater()
    outcomes = rater.rate_many(msgspec.json.decode(value) for _, value in as_records(line_ups(50_000, 1000))).outcomes
    kinds = {
        "change records": outcomes,
        "ratings records": [msgspec.structs.asdict(each.changes[0]) for each in outcomes],
        "a pool's description": [rater.describe()] * 20_000,
        "a leaderboard page": [{"players": list(map(msgspec.structs.asdict, rater.leaderboard(limit=100)))}] * 2000,
    }
    for kind, values in kinds.items():
        for use, sink in (("kept", list), ("sent at once", deque(maxlen=0).extend)):
            ours, theirs = (best_rate(1, lambda: sink(map(write, values)), 9) for write in (encode_outcome, to_json))  # noqa: B023
            report(f"orjson on {kind}, {use}", f"{ours / theirs:.2f} times msgspec's time")
