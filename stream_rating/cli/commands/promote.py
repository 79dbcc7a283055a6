"""`stream-rating promote`."""

from typing import Annotated

from typer import Argument

from stream_rating.cli import options
from stream_rating.cli.terminal import say


def promote(
    new: Annotated[str, Argument(metavar="NEW", help="An app whose workers were started with --follow.")],
    broker: options.Broker = None,
    config: options.Config = None,
) -> None:
    """Stop the app that NEW follows, and hand its inputs to NEW.

    Nothing is lost or counted twice. If it is interrupted, run it again.
    """
    from stream_rating.cli.on_kafka import on_kafka
    from stream_rating.worker.lifecycle.promote import promote

    on_kafka(config, {"broker": broker, "app_id": new}, lambda topics: promote(topics, say))
