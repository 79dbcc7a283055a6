"""The library and `rate`, beside openskill and riix."""

import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from openskill.models import PlackettLuce
from riix.models.elo import Elo
from riix.models.glicko2 import Glicko2
from riix.models.trueskill import TrueSkill

from benchmarks.common import START_S, as_records, best_rate, line_ups, report
from benchmarks.other import commands
from benchmarks.turns import in_turns, spread
from stream_rating import Rater
from stream_rating.contract.rules import RULES
from stream_rating.model import rules
from stream_rating.model.state import CHANGE, MATCH, SEAT
from stream_rating.pipeline.encode import to_json_lines
from stream_rating.pool.match_log import MATCH_LOG
from tests.support import COMMAND

PLAYERS = 100_000


def openskill_rate(ids: np.ndarray) -> float:
    model, size, rows = PlackettLuce(), ids.shape[1] // 2, ids.tolist()
    players = [model.rating() for _ in range(PLAYERS)]

    def loop():
        for row in rows:
            winners, losers = model.rate(
                [[players[each] for each in row[:size]], [players[each] for each in row[size:]]]
            )
            for each, rating in zip(row, winners + losers, strict=True):
                players[each] = rating

    return best_rate(len(rows), loop, 1)


def as_arrays(ids: np.ndarray) -> float:
    size = ids.shape[1] // 2
    times = START_S + np.arange(len(ids)) // 100
    return best_rate(len(ids), lambda: Rater().rate_arrays(ids[:, :size], ids[:, size:], time=times), 1)


def one_a_call(ids: np.ndarray) -> float:
    rater, size = Rater(), ids.shape[1] // 2
    rater.rate_arrays(*np.array([f"p{n}" for n in range(PLAYERS)]).reshape(2, -1))  # as openskill's exist already
    names = [[f"p{each}" for each in row] for row in ids.tolist()]
    sides = [row if size == 1 else (row[:size], row[size:]) for row in names]

    def loop():
        for winner, loser in sides:
            rater.rate(winner=winner, loser=loser)

    return best_rate(len(sides), loop, 1)


def write_file(path: Path, ids: np.ndarray, pools: int = 1) -> Path:
    with path.open("wb") as file:
        file.writelines(value + b"\n" for _, value in as_records(ids, pools, rich=1))
    return path


def run(*arguments, command=COMMAND, **options) -> None:
    subprocess.run(
        [*command, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    )


def rate_file(folder: Path, ids: np.ndarray, pools: int = 1, repeats: int = 1) -> float:
    """The whole command, from its start to its exit."""
    file = write_file(folder / "matches.jsonl", ids, pools)
    return best_rate(len(ids), lambda: run("rate", file, "--events", "-"), repeats)


def speed() -> None:
    for size, matches in ((1, 2_000_000), (5, 300_000)):
        ids, shape = line_ups(matches, PLAYERS, size), f"{size} v {size}"
        with tempfile.TemporaryDirectory() as folder:
            file = write_file(Path(folder, "matches.jsonl"), ids[: matches // 4])
            paths = {
                "one match a call": partial(one_a_call, ids[:30_000]),
                "arrays": partial(as_arrays, ids),
                "rate, JSONL in and events out": partial(
                    best_rate, matches // 4, partial(run, "rate", file, "--events", "-"), 1
                ),
            }
            peer, *ours = in_turns(partial(openskill_rate, ids[:30_000]), *paths.values())
        report(f"{shape}, openskill's loop", f"{spread(peer, ',.0f')} a second")
        for name, rates in zip(paths, ours, strict=True):
            report(f"{shape}, {name}", f"{np.median(rates):,.0f} a second, {spread(rates / peer)} times openskill")


def beside_riix() -> None:
    ids = line_ups(1_000_000, PLAYERS)
    for model in (Elo, Glicko2, TrueSkill):
        update = model(list(range(PLAYERS)), update_method="iterative").update
        some = partial(update, ids[:20_000], np.ones(20_000), time_step=0, use_cache=False)
        ours, theirs = in_turns(partial(as_arrays, ids), partial(best_rate, 20_000, some, 1))
        report(f"arrays beside riix's {model.__name__}", f"{spread(ours / theirs, '.1f')} times as fast")


def scaling() -> None:
    """Time a match in `rate`. A smaller run is compared after taking off the command's start."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        start_s = 100 / rate_file(folder, line_ups(100, PLAYERS), repeats=2)
        shapes = [(300_000, PLAYERS, pools) for pools in (10, 10_000)]
        for matches, players, pools in shapes:
            seconds = matches / rate_file(folder, line_ups(matches, players // pools), pools, repeats=3) - start_s
            report(
                f"rate, {matches:,} matches, {players:,} players, {pools:,} pools",
                f"{seconds / matches * 1e6:.1f} µs a match",
            )


def start() -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = write_file(Path(folder, "small.jsonl"), line_ups(1000, 100))
        report("--help", f"{1 / best_rate(1, lambda: run('--help')):.2f} s")
        report("rate on 1,000 matches", f"{1 / best_rate(1, lambda: run('rate', file, '--events', '-')):.2f} s")
        for name, command in commands().items():
            began = time.perf_counter()
            run("rate", file, "--events", "-", env=os.environ | {"NUMBA_CACHE_DIR": folder}, command=command)
            report(f"the same, compiling first, {name}", f"{time.perf_counter() - began:.1f} s")


def fit() -> None:
    with tempfile.TemporaryDirectory() as folder:
        ids, rng = line_ups(5_000_000, PLAYERS), np.random.default_rng(0)
        skills = rng.normal(0, 1.1, PLAYERS)
        upsets = rng.logistic(size=len(ids)) > skills[ids[:, 0]] - skills[ids[:, 1]]
        file = write_file(Path(folder, "matches.jsonl"), np.where(upsets[:, None], ids[:, ::-1], ids))
        seconds, peak = measured("fit", file)
        report("fit, 5,000,000 matches of 100,000 players", f"{seconds:.0f} s, {peak / 2**30:.2f} GiB")


def measured(*arguments, command=COMMAND) -> tuple[float, int]:
    """A command's seconds, and its peak memory. A small launcher stands between, as a child inherits its parent's peak."""
    launcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=-3, stderr=-3);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)"
    )
    began = time.perf_counter()
    peak = subprocess.check_output([COMMAND[0], "-c", launcher, *command, *map(str, arguments)])
    return time.perf_counter() - began, int(peak)


def memory() -> None:
    """The peak of `rate` at one match a player, over that for a small file."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "matches.jsonl")

        def peak(players: int, line: bytes, pools: int = 1) -> int:
            with file.open("wb") as out:
                out.writelines(line % (n, n // 2 % pools, n, n + 1) for n in range(0, players, 2))
            return measured("rate", file, "--events", "-")[1]

        with_ids = b'{"id":%d,"pool":%d,"winner":"p%d","loser":"p%d"}\n'
        without = with_ids.replace(b'"id":%d', b'"time":1%09d')
        base = peak(200, with_ids)
        report("memory before any player", f"{base / 2**20:.0f} MiB")
        each = [(peak(1_000_000, line) - base) / 1e6 for line in (without, with_ids)]
        report("memory at a million players", f"{each[0]:.0f} bytes a player, or {each[1]:.0f} with ids")
        for name, shape in (("5 v 5", (-1, 2, 5)), ("races of 20", (-1, 20, 1))):
            teams = np.char.add("p", np.arange(500_000).astype(str)).reshape(shape).tolist()
            file.write_bytes(to_json_lines({"teams": each, "ranks": list(range(len(each)))} for each in teams))
            report(
                f"memory, {name}",
                f"{(measured('rate', file, '--events', '-')[1] - base) / 500_000:,.0f} bytes a player",
            )
        report("memory of the void window", f"{MATCH_LOG.dtype.itemsize} bytes a seat, and up to a quarter more")
        report(
            "memory of an idle pool",
            f"{(peak(100_000, with_ids, 50_000) - peak(100_000, with_ids)) / 50_000:,.0f} bytes",
        )


def tables() -> None:
    """A CSV, taking turns with any other install. Then the time that printing a long board adds."""
    with tempfile.TemporaryDirectory() as folder:
        file, days = Path(folder, "matches.csv"), np.datetime64("2000-01-01") + np.arange(300_000) * 7919 % 9000
        pairs = enumerate(line_ups(300_000, 1000).tolist())
        file.write_text("date,home,away,result\n" + "".join(f"{days[n]},p{a},p{b},3:{n % 5}\n" for n, (a, b) in pairs))
        runs = in_turns(*(partial(measured, "rate", file, command=command) for command in commands().values()))
        for name, own in zip(commands(), runs, strict=True):
            seconds, peaks = own.T
            report(f"a CSV of 300,000 rows, {name}", f"{spread(seconds)} s and {np.median(peaks) / 2**20:.0f} MiB")
        file.write_text("winner,loser\n" + "".join(f"p{n},q{n}\n" for n in range(50_000)))
        short, long = (1 / best_rate(1, partial(run, "rate", file, "--top", top)) for top in (25, 0))
        report("100,000 players", f"{short:.2f} s with a short board, {long:.2f} s with all of it")


def floor() -> None:
    """The kernel alone, on columns that are ready."""
    ids = line_ups(1_000_000, PLAYERS)
    (rater := Rater()).rate_arrays(ids[:, 0], ids[:, 1])
    matches, seats, changes = np.zeros(len(ids), MATCH), np.zeros(ids.size, SEAT), np.zeros(ids.size, CHANGE)
    matches["first"], matches["seats"], matches["home"], matches["weight"] = 2 * np.arange(len(ids)), 2, -1, 1
    seats["player"], seats["weight"], seats["score"] = ids.ravel(), 1, np.nan
    seats["team"] = seats["rank"] = np.arange(ids.size) % 2
    state = rater._shard.registry.state
    report(
        "the kernel alone",
        f"{best_rate(len(ids), lambda: rules.rate(RULES['semi-optimal'], state, matches, seats, changes)):,.0f}/s",
    )
