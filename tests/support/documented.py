"""Runs the commands under a heading of a doc page, on real deployments."""

import re
import shlex
from itertools import pairwise

from tests.support import ROOT, cli


def run_documented(page, heading, apps, folder, **words):
    """`apps` maps the page's app ids, with any broker, to deployments. Returns each command's result or worker."""
    text = (ROOT / "docs" / page).read_text()
    block = re.search(rf"^#+ {heading}\n.*?^```console\n(.*?)^```", text, re.MULTILINE | re.DOTALL)[1]
    results = []
    for line in re.findall(r"^\$ (.*)", block, re.MULTILINE):
        piped = re.match(r"echo '(.*)' \| (.*)", line)
        line, stdin = (piped[2], piped[1].encode()) if piped else (line, b"")
        target = re.search(r" --app-id (\S+( --broker \S+)?)", line)
        app = apps[target[1] if target else "ladder"]
        names = {name: each.name for name, each in apps.items()} | words
        _, command, *flags = shlex.split(line.replace(target[0], "") if target else line)
        flags = [word if before == "--preset" else names.get(word, word) for before, word in pairwise(["", *flags])]
        where = app.flags if target else ["--broker", app.cluster.address]
        results.append(
            app.start(*flags) if command == "worker" else cli(command, *flags, *where, stdin=stdin, cwd=folder)
        )
    return results
