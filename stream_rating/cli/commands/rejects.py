"""`stream-rating rejects`."""

from typing import Annotated

from typer import Exit, Option

from stream_rating.cli import options
from stream_rating.contract.errors import REASONS, RatingError, quoted


def rejects(
    reason: Annotated[str | None, Option(metavar="R", help="Only those refused for this reason.")] = None,
    resend: Annotated[
        bool, Option("--resend", help="Send the matches again. Doing so twice counts none twice.")
    ] = False,
    event: Annotated[
        list[str] | None,
        Option(metavar="ID|SOURCE", help="Resend only this event, which may be a control event. Repeatable."),
    ] = None,
    transform: options.Transform = None,
    envelope: options.Envelope = None,
    schema_registry: options.SchemaRegistry = None,
    format: options.Format = options.Formats.table,
    top: options.Top = None,
    broker: options.Broker = None,
    app_id: options.AppId = None,
    config: options.Config = None,
) -> None:
    """List the events that an app refused, newest first, or send the matches again.

    With --resend, exits with 1 if some still cannot be rated.
    """
    import asyncio

    from stream_rating.cli.refusals import list_rejects, resend_rejects
    from stream_rating.config import load
    from stream_rating.formats.transform import Transform
    from stream_rating.worker import diagnostics

    if reason is not None and reason not in REASONS:
        raise RatingError(f"There is no reason {quoted(reason)}: use one of {', '.join(REASONS)}.")
    reading = {"transform": transform, "envelope": envelope, "schema_registry": schema_registry}
    if not resend and (given := [name for name, value in (reading | {"event": event}).items() if value]):
        raise RatingError(f"--{given[0].replace('_', '-')} applies to --resend: give that too.")
    diagnostics.configure(deployment := load(config, {"broker": broker, "app_id": app_id} | reading).deployment)
    if resend:
        raise Exit(int(asyncio.run(resend_rejects(deployment, reason, event or [], Transform.of(deployment))) > 0))
    asyncio.run(list_rejects(deployment, reason, format, top))
