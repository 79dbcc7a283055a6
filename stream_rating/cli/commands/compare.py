"""`stream-rating compare`."""

from typing import Annotated

from typer import Argument, Option

from stream_rating.cli import options
from stream_rating.cli.terminal import printable, write


def compare(
    old: Annotated[str, Argument(metavar="OLD")],
    new: Annotated[str, Argument(metavar="NEW", help="An app that follows OLD, or was rebuilt from it.")],
    json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    schema_registry: options.SchemaRegistry = None,
    broker: options.Broker = None,
    config: options.Config = None,
) -> None:
    """Say which of two apps predicts the same matches better, and what players would notice."""
    from stream_rating.cli.comparison import in_words
    from stream_rating.cli.on_kafka import on_kafka
    from stream_rating.pipeline.encode import to_json
    from stream_rating.worker.lifecycle.compare import compare

    flags = {"broker": broker, "app_id": old, "schema_registry": schema_registry}
    pools = on_kafka(config, flags, lambda topics: compare(topics, topics.of_app(new)))
    write(
        to_json(pools) + b"\n"
        if json
        else "".join(f"{printable(line)}\n" for line in in_words(old, new, pools)).encode()
    )
