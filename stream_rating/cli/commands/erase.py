"""`stream-rating erase`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from stream_rating.cli import options
from stream_rating.contract.errors import RatingError


def erase(
    players: Annotated[list[str], Argument(metavar="PLAYER...", help="Several take no longer than one.")],
    state: Annotated[Path | None, Option(metavar="PATH", help="A backup or a state file, in place of an app.")] = None,
    database: Annotated[str | None, Option(metavar="URL", help="The app's history database.")] = None,
    broker: options.Broker = None,
    app_id: options.AppId = None,
    config: options.Config = None,
) -> None:
    """Forget a player and their aliases in every pool, and report where the name is gone, or by when.

    Exits with 1 if it would stay somewhere for ever.
    """
    from stream_rating.cli import erasing
    from stream_rating.contract.ids_and_times import as_name

    if state and (broker or app_id):
        raise RatingError("Give --state or an app, not both.")
    players = [as_name(player, "PLAYER") for player in players]
    if state:
        erasing.from_file(state, players)
    else:
        raise Exit(erasing.from_app(config, {"broker": broker, "app_id": app_id, "database": database}, players))
