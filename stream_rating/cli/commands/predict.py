"""`stream-rating predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from stream_rating.cli import options
from stream_rating.cli.terminal import say
from stream_rating.contract.errors import quoted


def predict(
    teams: Annotated[list[str], Argument(metavar="TEAM...", help="Two or more. Join team-mates with +, as in ann+cy.")],
    state: Annotated[Path, Option(metavar="PATH", help="A file that `rate --state` wrote.")],
    pool: Annotated[str | None, Option(metavar="NAME", help="Needed if there are several.")] = None,
    home: Annotated[bool, Option("--home", help="The first team is at home.")] = False,
    format: options.Format = options.Formats.table,
) -> None:
    """Give each team's chances in a match that is yet to be played."""
    from stream_rating import Rater
    from stream_rating.cli.listings import Listing, show_listings

    rater = Rater.load(state)
    pool = rater.describe(pool)["pool"]
    known = rater._pool(pool).slots.keys() | rater._pool(pool).aliases
    sides = [[team] if team in known else team.split("+") for team in teams]
    for player in (player for side in sides for player in side if player not in known):
        say(f"Pool {quoted(pool)} has no player {quoted(player)}, who is taken for a newcomer.")
    made = rater.predict(pool=pool, teams=sides, home=0 if home else None)
    rows = [
        {"team": team, "expected": expected, "win": win, "draw": draw, "loss": loss, "quality": made.quality}
        for team, expected, win, draw, loss in zip(teams, made.expected, made.win, made.draw, made.loss, strict=True)
    ]
    show_listings([Listing(str(pool), len(rows), iter(rows), "teams")], format, 0)
