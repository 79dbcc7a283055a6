"""Each path beside the first release, taking turns in one run. It also compares the two JSON writers."""

import subprocess
import sys
import tempfile
import time
from collections import deque
from pathlib import Path

import msgspec

from benchmarks.common import as_records, best_rate, line_ups, report
from stream_rating import Rater
from stream_rating.pipeline.encode import encode_outcome, to_json
from tests.support.release import released_python

PLAYERS, TURNS = 100_000, 5
# Only the public interface, which both versions have. It prints the seconds that the work took.
_LIBRARY = """
import sys, time, numpy as np, msgspec
from stream_rating import Rater
path, size, count = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
ids = (np.random.default_rng(0).integers(1, 9999, (count, 2 * size)).cumsum(axis=1) + np.arange(count)[:, None]) % 100_000
rater = Rater()
rater.rate_arrays(*np.arange(100_000).reshape(2, -1))
rater.rate(winner="0", loser="1")
sides = [] if path == "arrays" else [row if size == 1 else (row[:size], row[size:]) for row in ids.astype(str).tolist()]
began = time.perf_counter()
if path == "arrays":
    rater.rate_arrays(ids[:, :size], ids[:, size:], time=1e9 + np.arange(count))
elif path == "rate_many":
    rater.rate_many({"winner": winner, "loser": loser} for winner, loser in sides)
else:
    for winner, loser in sides:
        rater.rate(winner=winner, loser=loser)
print(time.perf_counter() - began)
"""


def _quickest(*commands, timed_inside=False):
    seconds = [[] for _ in commands]
    for _ in range(TURNS):
        for own, command in zip(seconds, commands, strict=True):
            began = time.perf_counter()
            output = subprocess.PIPE if timed_inside else subprocess.DEVNULL
            done = subprocess.run(list(map(str, command)), check=True, stdout=output, stderr=subprocess.DEVNULL)
            own.append(float(done.stdout) if timed_inside else time.perf_counter() - began)
    return [min(own) for own in seconds]


def compare() -> None:
    pythons = (released_python(), (sys.executable,))
    for size, count in ((1, 500_000), (5, 100_000)):
        with tempfile.TemporaryDirectory() as folder:
            files = {rich: Path(folder, f"{rich}.jsonl") for rich in (0, 0.02, 1)}
            for rich, file in files.items():
                file.write_bytes(
                    b"\n".join(value for _, value in as_records(line_ups(count, PLAYERS, size), rich=rich))
                )
            runs = [(pythons[0], files[0]), *((pythons[1], file) for file in files.values())]
            old, new, *with_meta = _quickest(
                *((*python, "-m", "stream_rating", "rate", file, "--events", "-") for python, file in runs)
            )
        report(f"{size} v {size}, rate", f"{new:.2f} s, {new / old:.2f} times the release's")
        for share, seconds in zip(("2%", "all"), with_meta, strict=True):
            report(f"{size} v {size}, rate, meta and unknown fields on {share}", f"{seconds / new:.2f} times bare")
        for path, many in (("arrays", 2 * count), ("rate_many", count // 5), ("one match a call", count // 10)):
            old, new = _quickest(
                *((*python, "-c", _LIBRARY, path, size, many) for python in pythons), timed_inside=True
            )
            report(f"{size} v {size}, {path}", f"{new / many * 1e6:.2f} µs, {new / old:.2f} times the release's")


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
