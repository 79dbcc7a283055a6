"""What `rate` does to its files and streams when a run is repeated or fails."""

import json
import subprocess

import pytest

from stream_rating import Rater
from tests.support import COMMAND, cli, jsonl
from tests.support.feeds import match
from tests.support.published import as_published

EVENTS = [match(n) for n in range(40)]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, events in {"half": EVENTS[:20], "all": EVENTS, "bad": [{"winner": "a"}]}.items():
        (tmp_path / f"{name}.jsonl").write_bytes(jsonl(events))
    (tmp_path / "cut.jsonl.gz").write_bytes(b"\x1f\x8b\x08")


def in_shell(line):
    done = subprocess.run(["bash", "-c", f'"$@" {line}', "-", *COMMAND], capture_output=True, text=True)
    assert "Traceback" not in done.stderr and "Exception" not in done.stderr
    return done


def test_events_are_added_to_those_of_the_state_and_a_failed_run_keeps_them(tmp_path):
    (events := tmp_path / "events").write_bytes(b"of another ladder\n")
    for files, status in (
        (["half.jsonl"], 0),
        (["half.jsonl"], 0),
        (["all.jsonl", "cut.jsonl.gz"], 2),
        (["all.jsonl"], 0),
    ):
        cli("rate", *files, "--state", "state", "--events", events, status=status)
    assert events.read_bytes() == (expected := as_published(Rater().rate_many(EVENTS).outcomes))
    for file in ("bad.jsonl", "cut.jsonl.gz"):
        cli("rate", file, "--events", events, status=2)
    assert events.read_bytes() == expected


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
def test_a_run_that_cannot_print_says_so_and_saves_nothing(redirection):
    done = in_shell(f"rate all.jsonl --state state {redirection}")
    assert (done.returncode, "Cannot write to standard output" in done.stderr) == (2, True)
    assert Rater.load("state").pools == []
    assert (
        "The first 40 events that were rated are saved"
        in in_shell(f"rate - --state state <all.jsonl {redirection}").stderr
    )


def test_closed_input_is_named_and_closed_messages_stay_out_of_the_output():
    assert "standard input: it is closed" in in_shell("rate - <&-").stderr
    assert len(json.loads(in_shell("rate all.jsonl --format json 2>&-").stdout)) == 12


def test_the_newcomer_is_the_one_that_describe_gives(tmp_path):
    (tmp_path / "growth.toml").write_text("growth = 200")
    shown = cli("rate", "all.jsonl", "--config", "growth.toml", "--state", "state").stdout.decode()
    rater = Rater.load("state")
    assert f"newcomers start at {rater.describe()['newcomer']['rating']:.0f} ±" in shown
    first = rater.rate(winner="new", loser="p1").changes[0]
    assert first.before + first.drift == pytest.approx(float(shown.split("start at ")[1].split()[0]), abs=0.5)
