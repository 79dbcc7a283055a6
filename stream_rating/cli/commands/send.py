"""`stream-rating send`."""

from typing import Annotated

from typer import Exit, Option

from stream_rating.cli import options
from stream_rating.cli.terminal import say


def send(
    files: options.Files,
    wait: Annotated[bool, Option("--wait", help="Print what each event did, once a worker has committed it.")] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the record that each event would give, and send none.")
    ] = False,
    all_pools: Annotated[
        bool, Option("--all-pools", help="Send each control event to every pool that it applies to.")
    ] = False,
    broker: options.Broker = None,
    app_id: options.AppId = None,
    partitions: options.Partitions = None,
    column: options.Column = None,
    pool: options.Pool = None,
    day_first: options.DayFirst = None,
    keep_order: options.KeepOrder = None,
    result: options.Result = None,
    low_wins: options.LowWins = None,
    mirrored: options.Mirrored = None,
    non_finishers: options.NonFinishers = None,
    team_separator: options.TeamSeparator = None,
    config: options.Config = None,
) -> None:
    """Publish the matches in files to the worker's input topic.

    Exits with 1 if some lines cannot be rated or, with --wait, if the worker refused any.
    """
    import asyncio

    from stream_rating.cli.inputs import Inputs, settings_of
    from stream_rating.cli.sending import preview_lines, send_lines
    from stream_rating.worker import diagnostics

    options.check_paths(files)
    settings = settings_of(locals())
    diagnostics.configure(settings.deployment)
    inputs = Inputs(files, settings)
    inputs.reader.refuses_a_misreading = True
    if dry_run:
        asyncio.run(preview_lines(settings.deployment, iter(inputs), inputs.refuse, all_pools))
    else:
        asyncio.run(send_lines(settings.deployment, iter(inputs), inputs.refuse, wait, all_pools))
    inputs.refusals.sum_up()
    if refused := inputs.refusals.count:
        say(f"{refused:,} lines cannot be rated.")
    raise Exit(int(refused > 0))
