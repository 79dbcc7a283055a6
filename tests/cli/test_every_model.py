"""Every command that takes a model, under every rule and preset. They run in this process, to be quick."""

import sys
from pathlib import Path
from typing import get_args

import pytest

from stream_rating.cli import main
from stream_rating.contract.settings import Preset, Rule
from tests.support import ROOT

CLUB = ROOT / "examples" / "club.csv"


@pytest.fixture
def run(monkeypatch, capfd, tmp_path):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["stream-rating", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        printed = capfd.readouterr()
        assert not stopped.value.code, printed.err
        return printed.out

    monkeypatch.chdir(tmp_path)
    return run


@pytest.mark.parametrize("preset", get_args(Preset))
@pytest.mark.parametrize("rule", get_args(Rule))
def test_each_command_names_the_players(run, rule, preset):
    model = ["--rule", rule, "--preset", preset, "--restriction", "participants"]
    first, second = (line.split(",")[2] for line in run("rate", CLUB, *model, "--format", "csv").splitlines()[1:3])
    for form in ("table", "json"):
        assert first in run("rate", CLUB, *model, "--format", form, "--state", "state")
    assert first in run("predict", first, second, "--state", "state")
    Path("settings.toml").write_text(f'rule = "{rule}"\npreset = "{preset}"\nrestriction = "participants"')
    assert first in run("fit", CLUB, "--config", "settings.toml")
    assert "log loss" in run("evaluate", CLUB, *model, "--no-peers").lower()
