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
    during: Annotated[
        str | None, Option(metavar="ID", help="The board of this season, final once it has ended.")
    ] = None,
    tier: Annotated[str | None, Option(metavar="NAME", help="Only this tier.")] = None,
    tag: Annotated[list[str] | None, Option(metavar="KEY:VALUE", help="Only those with this tag. Repeatable.")] = None,
    min_games: Annotated[int, Option(min=0, metavar="N", help="Only those with so many games in the season.")] = 0,
    context: options.Context = None,
    format: options.Format = options.Formats.csv,
    top: options.Top = None,
    config: options.Config = None,
) -> None:
    """Write every rating of a state file, or of a deployment, running or not.

    With --during or a filter it writes a leaderboard, which leaves out hidden players.
    """
    from stream_rating.cli.leaderboards import BoardWishes, leaderboards
    from stream_rating.cli.listings import show_listings
    from stream_rating.config import load
    from stream_rating.contract.context import as_context
    from stream_rating.pool.board import View, as_tags
    from stream_rating.pool.registry import Registry
    from stream_rating.store.state_file import open_state

    view = View(tags=as_tags(tag or ()), tier=tier, min_games=min_games)
    is_everyone = view == View() and during is None
    wishes = BoardWishes(view, as_context(context), with_hidden=is_everyone, during=during)
    registries: list[Registry] = []
    if state and broker:
        raise RatingError("Give --state or --broker, not both.")
    if state:
        with open_state(state, write=False) as file:
            registries.append(file.restore().registry)
    else:
        import asyncio

        from stream_rating.worker.kafka.export import read_shards

        deployment = load(config, {"broker": broker, "app_id": app_id}).deployment
        if not deployment.broker:
            raise RatingError("Give --state PATH, or --broker HOST:PORT.")
        asyncio.run(read_shards(deployment, registries.append))
    pools = {name: (registry, each) for registry in registries for name, each in registry.pools.items()}
    if pool is not None and pool not in pools:
        raise RatingError(f"There is no pool {quoted(pool)}. The pools are {quoted(sorted(pools), 300)}.")
    chosen = [pools[name] for name in sorted(pools) if pool in (None, name)]
    show_listings(list(leaderboards(chosen, {}, wishes)), format, top)
