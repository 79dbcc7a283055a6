"""`stream-rating backup`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from stream_rating.cli import options
from stream_rating.cli.terminal import say


def backup(
    file: Annotated[Path, Argument(metavar="FILE", help="The state file to write.")],
    trim_journal: Annotated[
        bool, Option("--trim-journal", help="Then delete the journal's events that it covers.")
    ] = False,
    broker: options.Broker = None,
    app_id: options.AppId = None,
    config: options.Config = None,
) -> None:
    """Write all of an app's state to one file, whether its workers are running or not."""
    import asyncio

    from stream_rating.config import load
    from stream_rating.worker import diagnostics
    from stream_rating.worker.lifecycle.backup import back_up

    options.check_paths([], [file], config)
    diagnostics.configure(deployment := load(config, {"broker": broker, "app_id": app_id}).deployment)
    registry, origin = asyncio.run(back_up(deployment, file, trim_journal))
    players = sum(len(pool.slots) for pool in registry.pools.values())
    say(f"Wrote {len(registry.pools):,} pools and {players:,} players of {origin.app} to {file}.")
    if origin.in_flight:
        say(
            f"It also holds {len(origin.in_flight):,} events that were being forwarded. A restored app rates them first."
        )
