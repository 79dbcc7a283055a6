"""The examples in the docs run, and the lists in them are whole. Blocks marked `console` need a cluster or a container."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from stream_rating.config import Deployment, load
from stream_rating.contract.errors import REASONS
from stream_rating.contract.settings import Hints, Model
from stream_rating.files.roles import ROLES
from stream_rating.worker.metrics import Metrics
from tests.support import ROOT, cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.slow
def test_a_pages_examples_run_and_its_links_lead_somewhere(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    text, scope = page.read_text(), {}
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if language == "python":
            exec(code, scope)
        elif language == "sh":
            subprocess.run(
                ["bash", "-eo", "pipefail", "-c", code], check=True, env=environment, stdout=subprocess.DEVNULL
            )
        elif language == "jsonl":
            cli("rate", "-", stdin=code.encode())
        elif language == "toml":
            Path("settings.toml").write_text(code)
            load(Path("settings.toml"), {})
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists()
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_every_setting_reason_role_metric_and_page_is_listed():
    def missing(page, names):
        return [name for name in names if not re.search(f"`{name}(_total)?`", (ROOT / "docs" / page).read_text())]

    settings = [name.removesuffix("_file") for kind in (Model, Deployment, Hints) for name in kind.model_fields]
    metrics = [
        each.name.removeprefix("stream_rating_")
        for each in Metrics(1).registry.collect()
        if "_process_" not in each.name
    ]
    assert (
        missing("settings.md", settings)
        + missing("events.md", REASONS)
        + missing("files.md", ROLES)
        + missing("runbook.md", metrics)
        == []
    )
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []
