"""`stream-rating predict`."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from stream_rating.cli import options
from stream_rating.cli.terminal import say
from stream_rating.contract.errors import RatingError, quoted


def predict(
    teams: Annotated[
        list[str],
        Argument(
            metavar="TEAM... | FIXTURES",
            help="Two or more, with team-mates joined as in ann+cy. Or one file of fixtures.",
        ),
    ],
    state: Annotated[
        Path | None,
        Option(metavar="PATH", help="A file that `rate --state` wrote. Without it, the file's own results are rated."),
    ] = None,
    pool: Annotated[str | None, Option(metavar="NAME", help="Needed if there are several.")] = None,
    home: Annotated[bool, Option("--home", help="The first team is at home.")] = False,
    context: options.Context = None,
    features: Annotated[
        list[str] | None, Option("--feature", metavar="NAME=A,B", help="A feature's value for each team. Repeatable.")
    ] = None,
    format: options.Format = options.Formats.table,
    column: options.Column = None,
    day_first: options.DayFirst = None,
    result: options.Result = None,
    low_wins: options.LowWins = None,
    mirrored: options.Mirrored = None,
    non_finishers: options.NonFinishers = None,
    team_separator: options.TeamSeparator = None,
    config: options.Config = None,
) -> None:
    """Give each team's chances in a match that is yet to be played, or in each fixture of a file."""
    arguments = dict(locals())
    from stream_rating import Rater
    from stream_rating.cli.fixtures import predict_fixtures
    from stream_rating.cli.leaderboards import warn_of_unseen
    from stream_rating.cli.listings import Listing, show_listings
    from stream_rating.cli.player_history import did_you_mean
    from stream_rating.contract.context import as_context

    if len(teams) == 1:
        if home or features:
            raise RatingError("--home and --feature are for teams that you name. A file has columns for them.")
        options.check_paths(teams)
        raise Exit(predict_fixtures(teams[0], state, arguments, as_context(context), format))
    if state is None:
        raise RatingError("Give --state PATH, a file that `rate --state` wrote.")
    rater = Rater.load(state)
    found = rater._pool(pool)
    pool = found.name
    known = found.slots.keys() | found.aliases
    sides = [[team] if team in known else team.split("+") for team in teams]
    for player in (player for side in sides for player in side if player not in known):
        say(
            f"Pool {quoted(pool)} has no player {quoted(player)}, who is taken for a newcomer.{did_you_mean(player, known)}"
        )
    by_team = _by_team(features or [], len(teams), [term[1:] for term in found.terms if not term.is_context])
    made = rater.predict(
        pool=pool, teams=sides, home=0 if home else None, context=as_context(context), features=by_team
    )
    warn_of_unseen(found.name, found.terms, as_context(context))
    for each in made.unseen:
        if each.startswith("feature"):
            say(f"Warning: pool {quoted(pool)} has never seen the {each}, so it adds no points.")
    rows = [
        {"team": team, "expected": expected, "win": win, "draw": draw, "loss": loss, "quality": made.quality}
        for team, expected, win, draw, loss in zip(teams, made.expected, made.win, made.draw, made.loss, strict=True)
    ]
    if len(teams) > 2:
        rows = [row | {"first": first} for row, first in zip(rows, made.first, strict=True)]
    show_listings([Listing(str(pool), len(rows), iter(rows), "teams")], format, 0)


def _by_team(flags: list[str], teams: int, known: Collection[tuple[str, str | None]]) -> list[dict[str, object]]:
    from stream_rating.files.cells import as_number

    features: list[dict[str, object]] = [{} for _ in range(teams)]
    for name, _, values in (flag.partition("=") for flag in flags):
        if name not in (names := {name for name, _ in known}):
            raise RatingError(f"The pool has no feature {quoted(name)}. It has {quoted(sorted(names), 300)}.")
        if len(cells := values.split(",")) != teams:
            raise RatingError(f"Give --feature a value for each of the {teams} teams, with commas between them.")
        for team, cell in zip(features, map(str.strip, cells), strict=True):
            team[name] = as_number(cell, name) if cell and (name, None) in known else cell
    return features
