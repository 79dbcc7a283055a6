"""`stream-rating restore`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from stream_rating.cli import options
from stream_rating.cli.terminal import say


def restore(
    file: Annotated[Path, Argument(metavar="FILE", help="A backup, or a file that `rate --state` wrote.")],
    partitions: Annotated[int | None, Option(metavar="N", help="How many shards: the backup's, or else 4.")] = None,
    resume_at: Annotated[
        str | None, Option(metavar="TIME", help="Read the inputs from this time, where their offsets differ.")
    ] = None,
    epoch: Annotated[int | None, Option(metavar="N", help="By default, the next that is free.")] = None,
    broker: options.Broker = None,
    app_id: options.AppId = None,
    config: options.Config = None,
) -> None:
    """Start a new app from a state file, under a new epoch. Run its workers afterwards."""
    import asyncio

    from stream_rating.config import load, moment_of
    from stream_rating.worker import diagnostics
    from stream_rating.worker.lifecycle import restore

    settings = load(config, {"broker": broker, "app_id": app_id, "partitions": partitions, "epoch": epoch})
    diagnostics.configure(settings.deployment)
    moment = None if resume_at is None else moment_of(resume_at, "--resume-at")
    asyncio.run(restore.restore(settings.deployment, file, settings.given_models, moment, say))
