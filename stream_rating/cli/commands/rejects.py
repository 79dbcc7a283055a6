"""`stream-rating rejects`."""

from typing import Annotated

from typer import Exit, Option

from stream_rating.cli import options
from stream_rating.contract.errors import REASONS, RatingError, quoted


def rejects(
    reason: Annotated[str | None, Option(metavar="R", help="Only those refused for this reason.")] = None,
    resend: Annotated[bool, Option("--resend", help="Send them again. Doing so twice counts none twice.")] = False,
    transform: options.Transform = None,
    format: options.Format = options.Formats.table,
    top: options.Top = None,
    broker: options.Broker = None,
    app_id: options.AppId = None,
    config: options.Config = None,
) -> None:
    """List the events that an app refused, newest first, or send them again.

    With --resend, exits with 1 if some still cannot be rated.
    """
    import asyncio

    from stream_rating.cli.refusals import list_rejects, resend_rejects
    from stream_rating.config import load, load_function
    from stream_rating.worker import diagnostics

    if reason is not None and reason not in REASONS:
        raise RatingError(f"There is no reason {quoted(reason)}: use one of {', '.join(REASONS)}.")
    if transform and not resend:
        raise RatingError("--transform applies to --resend: give that too.")
    diagnostics.configure(
        deployment := load(config, {"broker": broker, "app_id": app_id, "transform": transform}).deployment
    )
    if resend:
        function = load_function(deployment.transform) if deployment.transform else None
        raise Exit(int(asyncio.run(resend_rejects(deployment, reason, function)) > 0))
    asyncio.run(list_rejects(deployment, reason, format, top))
