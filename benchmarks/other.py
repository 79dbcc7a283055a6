"""Another install to compare with, such as an earlier release. OTHER_PYTHON names the Python that has it."""

import os
import sys


def other_python() -> str:
    return os.environ.get("OTHER_PYTHON") or sys.exit("Set OTHER_PYTHON to the Python of the install to compare with.")


def other_command() -> tuple[str, ...]:
    return other_python(), "-P", "-m", "stream_rating"


def commands() -> dict[str, tuple[str, ...]]:
    """Our command line and, if there is one to compare with, the other install's."""
    found = {"ours": (sys.executable, "-m", "stream_rating")}
    if os.environ.get("OTHER_PYTHON"):
        found["the other install"] = other_command()
    return found
