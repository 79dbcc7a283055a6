"""Runs the commands under a heading of a doc page, on real deployments."""

import re
import shlex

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
        app, line = apps[target[1]], re.sub(r"(?<=--rebuild-from )\S+", lambda old: apps[old[0]].name, line)
        _, command, *flags = (words.get(word, word) for word in shlex.split(line.replace(target[0], "")))
        results.append(
            app.start(*flags) if command == "worker" else cli(command, *flags, *app.flags, stdin=stdin, cwd=folder)
        )
    return results
