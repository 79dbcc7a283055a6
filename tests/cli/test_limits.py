"""Each stated limit on events, under a cap on memory and on CPU time, and a disk that fills up."""

import json
import resource

import pytest

from tests.support import cli, jsonl
from tests.support.feeds import match

pytestmark = pytest.mark.slow


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
    resource.setrlimit(resource.RLIMIT_CPU, (100, 100))


def race(teams, size=1, **fields):
    line_up = [[f"r{team}-{seat}" for seat in range(size)] for team in range(teams)]
    return {"teams": line_up, "ranks": list(range(teams)), **fields}


def duel(**fields):
    return {"winner": "a", "loser": "b", **fields}


def nested(depth):
    return [nested(depth - 1)] if depth else 0


def features(teams, count):
    return race(teams, features=[{f"f{n}": n for n in range(count)}] * teams)


def tagged(count):
    return {"type": "profile", "player": "a", "tags": {f"t{n}": "x" for n in range(count)}}


# Something that is at a limit, something that is past it, and the reason that the latter gets.
LIMITS = [
    (duel(padding="x" * 262_000), duel(padding="x" * 50_000_000), "too-large"),
    (duel(meta="x" * 4094), duel(meta="x" * 4095), "too-large"),
    (duel(meta=nested(63)), duel(meta=nested(64)), "too-deep"),
    (duel(winner="x" * 256), duel(winner="x" * 257), "invalid-name"),
    (race(2, 1000), race(2, 1001), "too-many-players"),
    (race(1000), race(1001), "too-many-players"),
    (features(2, 64), features(2, 65), "invalid-field"),
    (features(125, 64), features(126, 64), "too-large"),
    (duel(context=dict.fromkeys("abcd", "x")), duel(context=dict.fromkeys("abcde", "x")), "invalid-field"),
    (duel(scores=[1e15, 0]), duel(scores=[2e15, 0]), "invalid-field"),
    (tagged(8), tagged(9), "invalid-field"),
]


def refusals_of(events, tmp_path, *flags):
    """The reasons by line, and how many records the other lines gave."""
    (file := tmp_path / "events.jsonl").write_bytes(jsonl(events))
    done = cli("rate", file, "--events", "-", "--rejects", tmp_path / "rejects", *flags, status=1, preexec_fn=capped)
    rejects = map(json.loads, (tmp_path / "rejects").read_text().splitlines())
    return {each["source"]["line"]: each["reason"] for each in rejects}, done.stdout.count(b"\n")


def test_an_event_at_a_limit_is_rated_and_one_past_it_is_refused(tmp_path):
    events = [event for at_it, past_it, _ in LIMITS for event in (at_it, past_it)]
    reasons = {2 * number: reason for number, (*_, reason) in enumerate(LIMITS, 1)}
    assert refusals_of(events, tmp_path) == (reasons, len(LIMITS))


def test_the_dense_rules_limits(tmp_path):
    seeds = [{"type": "seed", "player": n, "rating": 1500} for n in range(481)]
    events = [race(33), race(32), *seeds]
    assert refusals_of(events, tmp_path, "--rule", "optimal") == ({1: "too-many-players", 483: "pool-full"}, 481)


@pytest.mark.long
def test_a_shard_takes_100_000_pools(tmp_path):
    events = [duel(pool=n) for n in range(100_001)]
    assert refusals_of(events, tmp_path) == ({100_001: "too-many-pools"}, 100_000)


def test_a_fit_of_too_many_pairs_is_refused():
    assert "50,000,000 pairs" in cli("fit", "-", stdin=jsonl([race(1000)] * 101), status=2, preexec_fn=capped).stderr


@pytest.mark.parametrize(("on_it", "room"), [("state", 0), ("events", 0), ("events", 1.5)])
def test_a_full_disk_changes_neither_the_state_nor_its_events(tmp_path, small_disk, on_it, room):
    matches = [match(n, winner=f"w{n}") for n in range(3000)]
    files = [tmp_path / "some.jsonl", tmp_path / "all.jsonl"]
    for file, some in zip(files, (matches[:100], matches), strict=True):
        file.write_bytes(jsonl(some))
    state, events = ((small_disk.path if name == on_it else tmp_path) / name for name in ("state", "events"))
    cli("rate", files[0], "--state", state, "--events", events)
    before = events.read_bytes(), cli("export", "--state", state).stdout
    whole = cli("rate", files[1], "--events", "-").stdout
    with small_disk.filled(int(room * len(whole))):  # the events are written twice: beside their file, and then to it
        told = cli("rate", files[1], "--state", state, "--events", events, status=2).stderr
        assert "No space left on device" in told or "disk is full" in told
        assert str(small_disk.path / on_it) in told
        assert (events.read_bytes(), cli("export", "--state", state).stdout) == before
    cli("rate", files[1], "--state", state, "--events", events)
    assert events.read_bytes() == whole


def test_a_full_disk_leaves_the_file_that_was_to_be_replaced(small_disk):
    (events := small_disk.path / "events").write_bytes(b"of an earlier run\n")
    with small_disk.filled():
        told = cli("rate", "-", "--events", events, stdin=jsonl(map(match, range(300))), status=2).stderr
    assert f"No space left on device: {events}" in told
    assert (list(small_disk.path.iterdir()), events.read_bytes()) == ([events], b"of an earlier run\n")
