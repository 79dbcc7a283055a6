"""The command line. Each command imports what it needs when it runs, so that `--help` is quick."""

import gc
import os
import sys

import typer

from stream_rating.cli.commands import (
    demo,
    evaluate,
    experiment,
    export,
    fit,
    import_ratings,
    predict,
    rate,
    send,
    simulate,
    worker,
)
from stream_rating.cli.terminal import say
from stream_rating.contract.errors import RatingError

app = typer.Typer(
    help="Skill ratings for ladders, sports and model arenas: live from Kafka, or from files.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo.demo,
    rate.rate,
    worker.worker,
    send.send,
    predict.predict,
    evaluate.evaluate,
    fit.fit,
    simulate.simulate,
    experiment.experiment,
    export.export,
):
    app.command(short_help=(command.__doc__ or "").splitlines()[0])(command)
app.command("import", short_help="Turn another system's ratings into seed events.")(import_ratings.import_ratings)


def main() -> None:
    gc.set_threshold(100_000, 50, 100)  # a batch makes many objects, and next to no cycles
    # Python leaves None for a closed stream. In its place, output fails with an error to report, and messages are dropped.
    sys.stdout = sys.stdout or os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    sys.stderr = sys.stderr or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    try:
        app(prog_name="stream-rating")
    except RatingError as error:
        say(f"Error: {error}")
        sys.exit(2)
    except MemoryError:
        say("Error: the input does not fit in memory.")
        sys.exit(2)
    except OSError as error:
        say(f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
        sys.exit(2)
