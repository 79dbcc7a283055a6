"""`stream-rating export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from stream_rating.cli import options
from stream_rating.contract.errors import RatingError, quoted


def export(
    state: Annotated[Path | None, Option(metavar="PATH", help="A state file, in place of a deployment.")] = None,
    broker: options.Broker = None,
    app_id: options.AppId = None,
    pool: Annotated[str | None, Option(metavar="NAME", help="Only this pool.")] = None,
    context: options.Context = None,
    format: options.Format = options.Formats.csv,
    top: options.Top = None,
    config: options.Config = None,
) -> None:
    """Write every rating of a state file, or of a deployment, running or not."""
    from stream_rating.cli.leaderboards import leaderboards
    from stream_rating.cli.listings import Listing, show_listings
    from stream_rating.config import load
    from stream_rating.contract.context import as_context
    from stream_rating.store.state_file import open_state

    listings, asked = list[Listing](), as_context(context)
    if state and broker:
        raise RatingError("Give --state or --broker, not both.")
    if state:
        with open_state(state, write=False) as file:
            listings += leaderboards(file.restore().registry, {}, True, asked)
    else:
        import asyncio

        from stream_rating.worker.kafka.export import read_shards

        deployment = load(config, {"broker": broker, "app_id": app_id}).deployment
        if not deployment.broker:
            raise RatingError("Give --state PATH, or --broker HOST:PORT.")
        asyncio.run(read_shards(deployment, lambda registry: listings.extend(leaderboards(registry, {}, True, asked))))
    if pool is not None:
        known, listings = [each.pool for each in listings], [each for each in listings if each.pool == pool]
        if not listings:
            raise RatingError(f"There is no pool {quoted(pool)}. The pools are {quoted(sorted(known), 300)}.")
    show_listings(sorted(listings, key=lambda listing: listing.pool), format, top)
