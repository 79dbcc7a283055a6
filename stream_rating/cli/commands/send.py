"""`stream-rating send`."""

from typer import Exit

from stream_rating.cli import options
from stream_rating.cli.terminal import say


def send(
    files: options.Files,
    broker: options.Broker = None,
    app_id: options.AppId = None,
    partitions: options.Partitions = None,
    column: options.Column = None,
    pool: options.Pool = None,
    day_first: options.DayFirst = None,
    keep_order: options.KeepOrder = None,
    config: options.Config = None,
) -> None:
    """Publish the matches in files to the worker's input topic.

    Exits with 1 if some lines cannot be rated.
    """
    import asyncio

    from stream_rating.cli.inputs import Inputs, settings_of
    from stream_rating.worker import diagnostics
    from stream_rating.worker.kafka import send

    options.check_paths(files)
    settings = settings_of(locals())
    diagnostics.configure(settings.deployment)
    inputs = Inputs(files, settings)
    sent, topic, unattended = asyncio.run(send.send(settings.deployment, iter(inputs), inputs.refuse))
    refusals = inputs.refusals
    say(
        f"Sent {sent:,} events to {topic}" + (f"; {refusals.count:,} lines cannot be rated." if refusals.count else ".")
    )
    if unattended:
        say(
            f"Warning: no worker of {settings.deployment.app_id} is running, so they wait there. Check --app-id, or start one."
        )
    raise Exit(1 if refusals.count else 0)
