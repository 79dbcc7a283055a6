import gzip
import json
import os
import subprocess
from contextlib import suppress

import pytest

from stream_rating import Rater
from stream_rating.local.broker import free_port
from tests.support import COMMAND, cli, jsonl, until
from tests.support.feeds import match
from tests.support.published import as_published

EVENTS = [match(n) for n in range(300)]


@pytest.fixture
def file(tmp_path):
    (tmp_path / "matches.jsonl").write_bytes(jsonl(EVENTS))
    return tmp_path / "matches.jsonl"


def test_a_file_standard_input_and_the_library_give_the_same_bytes(file, tmp_path):
    expected = as_published(Rater().rate_many(EVENTS).outcomes)
    (packed := tmp_path / "windows.jsonl.gz").write_bytes(
        gzip.compress(b"\xef\xbb\xbf" + jsonl(EVENTS).replace(b"\n", b"\r\n\r\n"))
    )
    assert cli("rate", file, "--events", "-").stdout == expected
    assert cli("rate", packed, "--events", "-").stdout == expected
    assert cli("rate", "-", "--events", "-", stdin=packed.read_bytes()).stdout == expected


def test_refused_lines_are_listed_and_the_rest_is_rated(tmp_path):
    lines = jsonl([match(1), b"", b'{"winner":"' + b"x" * 2_000_000 + b'"}', {"winner": "a"}, match(2)])
    done = cli("rate", "-", "--rejects", tmp_path / "rejects", stdin=lines, status=1)
    assert "line 3: too-large" in done.stderr
    assert "Rated 2" in done.stderr
    rejects = [json.loads(line) for line in (tmp_path / "rejects").read_text().splitlines()]
    assert [(each["source"]["line"], "truncated" in each) for each in rejects] == [(3, True), (4, False)]
    cli("rate", "-", stdin=b'{"winner":"a"}\n', status=2)


def test_names_cannot_drive_the_terminal():
    shown = cli("rate", "-", stdin=jsonl([match(1, pool="\x1b[2J", winner="[bold]a\x1b[31m\n")])).stdout.decode()
    assert "\x1b" not in shown
    assert r"[bold]a\x1b[31m\n" in shown


def test_a_state_survives_kill_9(file, tmp_path):
    command = [*COMMAND, "rate", "-", "--state", tmp_path / "state", "--events", tmp_path / "events"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        for end in (100, 200):
            process.stdin.write(jsonl(EVENTS[end - 100 : end]))
            process.stdin.flush()
            until(
                lambda end=end: (
                    (tmp_path / "events").exists() and (tmp_path / "events").read_bytes().count(b"\n") == end
                )
            )
        assert "another process is using it" in cli("rate", file, "--state", tmp_path / "state", status=2).stderr
        process.kill()
    rest = cli("rate", file, "--state", tmp_path / "state", "--events", "-").stdout
    assert (tmp_path / "events").read_bytes() + rest == cli("rate", file, "--events", "-").stdout


def test_flags_beat_variables_which_beat_the_file(file, tmp_path):
    (config := tmp_path / "c.toml").write_text(
        'app-id = "x"\ninitial = 1\nepoch = 2\npreset = "ladder"\n[pools.b]\nepoch = 3'
    )
    environment = os.environ | {"STREAM_RATING_INITIAL": "1000", "STREAM_RATING_PRESET": "forecast"}
    events = [match(1), match(1, "b")]
    done = cli(
        "rate", "-", "--config", config, "--preset", "static", "--events", "-", stdin=jsonl(events), env=environment
    )
    expected = Rater(initial=1000, epoch=2, preset="static", pools={"b": {"epoch": 3}}).rate_many(events).outcomes
    assert done.stdout == as_published(expected)
    assert [outcome.epoch for outcome in expected] == [2, 3]


@pytest.mark.slow
def test_each_mistake_gets_one_line(file, tmp_path):
    (tmp_path / "typo.toml").write_text('persets = "static"')
    (tmp_path / "cut.jsonl.gz").write_bytes(gzip.compress(jsonl(EVENTS))[:200])
    mistakes = {
        "There is no file": ("rate", tmp_path / "absent"),
        "Cannot read": ("rate", tmp_path / "cut.jsonl.gz"),
        "would overwrite": ("rate", file, "--events", file),
        "as a state file": ("rate", "-", "--state", file),
        "no such setting": ("rate", file, "--config", tmp_path / "typo.toml"),
        "'preset'": ("rate", file, "--preset", "best"),
        "Give a broker": ("worker",),
        "Cannot connect": ("send", file, "--broker", f"127.0.0.1:{free_port()}"),
    }
    for cause, arguments in mistakes.items():
        (line,) = cli(*arguments, status=2).stderr.splitlines()
        assert cause in line
    assert file.read_bytes() == jsonl(EVENTS)


def test_a_closed_pipe_is_no_error(file):
    with subprocess.Popen(
        [*COMMAND, "rate", file, "--events", "-"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
    assert process.returncode == 0


def test_matches_whose_events_nobody_read_are_not_saved(file, tmp_path):
    unread, pipe = os.pipe()
    os.close(unread)
    command = [*COMMAND, "rate", file, "--events", "-", "--state", tmp_path / "state"]
    done = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, text=True)
    os.close(pipe)
    assert (done.returncode, "not saved" in done.stderr) == (2, True)
    assert "dropped 0" in cli("rate", file, "--state", tmp_path / "state").stderr


def test_a_terminal_gets_a_progress_bar_and_none_of_the_escapes_in_a_name(tmp_path):
    (tmp_path / "m.jsonl").write_bytes(jsonl([{"winner": "\x1b]0;x\x07", "loser": "b"}] * 50_000))
    screen, terminal = os.openpty()
    command, shown = [*COMMAND, "rate", tmp_path / "m.jsonl", "--format", "csv"], b""
    with subprocess.Popen(command, stdout=terminal, stderr=terminal, env=os.environ | {"TERM": "xterm"}):
        os.close(terminal)
        with suppress(OSError):  # how a terminal ends
            while piece := os.read(screen, 2**16):
                shown += piece
    os.close(screen)
    assert b"100%" in shown
    assert rb"default,1,\x1b]0;x\x07," in shown


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        (["--player", "a", "--plot", "a.pgf"], ".png"),
        (["--rejects", "-"], "Only --events"),
        (["--events", "."], "folder"),
    ],
)
def test_an_output_that_cannot_be_written_is_refused_before_any_rating(file, tmp_path, flags, told):
    assert told in cli("rate", file, "--state", "state", *flags, status=2, cwd=tmp_path).stderr
    assert not (tmp_path / "state").exists()


def test_a_table_of_fixtures_alone_is_nothing_to_rate():
    assert "Rated 0" in cli("rate", "-", stdin=b"home,away,home_score,away_score\na,b,,", status=2).stderr


def test_a_long_file_of_many_pools_gives_the_events_of_the_library(tmp_path):
    events = [match(n, f"pool {n % 2000}") for n in range(16_000)]
    (file := tmp_path / "long.jsonl").write_bytes(jsonl(events))
    assert cli("rate", file, "--events", "-").stdout == as_published(Rater().rate_many(events).outcomes)


def test_a_named_pipe_is_rated_as_it_comes(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    out = tmp_path / "events.jsonl"
    with subprocess.Popen([*COMMAND, "rate", pipe, "--events", out]) as process, pipe.open("wb", 0) as writer:
        writer.write(jsonl(EVENTS[:10]))
        until(lambda: out.read_bytes().count(b"\n") == 10)
    assert process.returncode == 0


def test_an_empty_file_says_so():
    assert "The input has no match" in cli("rate", "-", status=2).stderr
