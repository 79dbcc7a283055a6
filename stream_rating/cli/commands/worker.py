"""`stream-rating worker`."""

from typing import Annotated

from typer import Exit, Option

from stream_rating.cli import options
from stream_rating.contract.errors import RatingError


def worker(
    broker: options.Broker = None,
    app_id: options.AppId = None,
    partitions: options.Partitions = None,
    http_host: Annotated[str | None, Option(metavar="HOST", help="Where to listen (127.0.0.1).")] = None,
    http_port: Annotated[int | None, Option(metavar="N", help="For metrics and queries (6066, if free).")] = None,
    session_timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="Silence after which others take the shards over (10).")
    ] = None,
    source: Annotated[str | None, Option(metavar="TOPIC", help="Also read this topic, which we never alter.")] = None,
    transform: options.Transform = None,
    envelope: options.Envelope = None,
    schema_registry: options.SchemaRegistry = None,
    output_format: Annotated[
        str | None, Option(metavar="json|avro", help="For NAME.changes and NAME.ratings (json).")
    ] = None,
    start_at: Annotated[str | None, Option(metavar="TIME", help="Where to begin in a source not read before.")] = None,
    ratings_topic: Annotated[
        bool | None, Option("--ratings-topic", help="Also keep current ratings in NAME.ratings.")
    ] = None,
    matches_topic: Annotated[str | None, Option(metavar="TOPIC", help="The input, if not NAME.matches.")] = None,
    follow: Annotated[
        str | None,
        Option(metavar="APP", help="Replay that app's journal and keep following it, until `promote`."),
    ] = None,
    rebuild_from: Annotated[
        str | None,
        Option(metavar="APP", help="Replay that app's journal under these settings, then take over its inputs."),
    ] = None,
    database: Annotated[
        str | None,
        Option(metavar="URL", help="Keep and serve history there: sqlite:///PATH or postgresql://HOST/NAME."),
    ] = None,
    epoch: Annotated[int | None, Option(metavar="N", help="For a new app: by default, the next that is free.")] = None,
    log_format: Annotated[str | None, Option(metavar="text|json", help="How to write the log (text).")] = None,
    accept_lost_input: Annotated[
        bool | None, Option("--accept-lost-input", help="Go on past input that retention deleted unread.")
    ] = None,
    config: options.Config = None,
    preset: options.Preset = None,
    ranks: options.Ranks = None,
    rule: options.Rule = None,
    restriction: options.Restriction = None,
) -> None:
    """Rate matches live from Kafka, each exactly once.

    Every flag is also a STREAM_RATING_* variable and a key in the --config file.
    """
    flags = {name: value for name, value in locals().items() if name != "config"}
    import asyncio
    import logging

    from stream_rating.config import load
    from stream_rating.worker import diagnostics
    from stream_rating.worker.main import run_worker

    settings = load(config, flags)
    diagnostics.configure(settings.deployment)
    try:
        asyncio.run(run_worker(settings.deployment, settings.given_models))
    except RatingError as error:
        logging.getLogger("stream_rating").error("%s", error)
        raise Exit(2) from None
