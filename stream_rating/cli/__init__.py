"""The command line. Each command imports what it needs when it runs, so that `--help` is quick."""

import gc
import importlib
import os
import sys

import typer

from stream_rating.cli.terminal import say
from stream_rating.contract.errors import RatingError

_COMMANDS = (
    "demo rate worker send predict evaluate fit simulate experiment export import_ratings "
    "backup restore compare promote erase rejects topics"
)
_FOR_ANALYSTS = ("openpyxl", "polars", "scipy")
app = typer.Typer(
    help="Skill ratings for ladders, sports and model arenas: live from Kafka, or from files.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name in _COMMANDS.split():  # each is a function of the same name as its file
    command = getattr(importlib.import_module(f"stream_rating.cli.commands.{name}"), name)
    app.command(name.removesuffix("_ratings"), short_help=command.__doc__.splitlines()[0])(command)


def main() -> None:
    gc.set_threshold(100_000, 50, 100)  # a batch makes many objects, and next to no cycles
    # Python leaves None for a closed stream. In its place, output fails with an error to report, and messages are dropped.
    sys.stdout = sys.stdout or os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    sys.stderr = sys.stderr or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    try:
        app(prog_name="stream-rating")
    except RatingError as error:
        for line in (f"Error: {error}", *getattr(error, "__notes__", ())):
            say(line)
        sys.exit(2)
    except ModuleNotFoundError as error:
        if error.name not in _FOR_ANALYSTS:
            raise
        say(f"Error: this needs {error.name}, which the worker's image leaves out: pip install {error.name}.")
        sys.exit(2)
    except MemoryError:
        say("Error: the input does not fit in memory.")
        sys.exit(2)
    except OSError as error:
        say(f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
        sys.exit(2)
