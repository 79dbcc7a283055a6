"""`stream-rating import`."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Exit, Option

from stream_rating.cli import options
from stream_rating.cli.terminal import Refusals, say, write


class Scale(StrEnum):
    elo = "elo"
    glicko = "glicko"
    trueskill = "trueskill"
    same = "same"


def import_ratings(
    file: Annotated[str, Argument(metavar="FILE", help="A table with a player and a rating in each row.")],
    scale: Annotated[Scale, Option(case_sensitive=False, help="What its ratings are; `same` is ours.")],
    pool: Annotated[str | None, Option(metavar="NAME", help="Where the table names none.")] = None,
    start: Annotated[float | None, Option(help="Where its newcomers start: 1500, or 25 for TrueSkill.")] = None,
    beta: Annotated[float, Option(min=1e-6, help="TrueSkill's beta.", show_default="25/6")] = 25 / 6,
    team_size: Annotated[int, Option(min=1, metavar="N", help="For TrueSkill: the usual size of a team.")] = 1,
    sigma: Annotated[float, Option(min=0, help="In our points, where the table has none.")] = 50,
    day_first: options.DayFirst = None,
    config: options.Config = None,
) -> None:
    """Turn another system's ratings into seed events.

    They keep its win probabilities, and are written as JSONL for `rate` or `send`.
    """
    from stream_rating.config import load
    from stream_rating.files.ratings import Conversion, points_per_unit, read_seeds

    options.check_paths([file])
    models = load(config, {}).models
    if start is None and scale != Scale.same:
        start = 25 if scale == Scale.trueskill else 1500
    conversion = Conversion(start, points_per_unit(scale, beta, team_size), sigma, pool or "default", models, day_first)
    refusals = Refusals()
    seeds = list(read_seeds(file, conversion, say, refusals.add))
    write(b"".join(seed + b"\n" for seed in seeds))
    say(f"Wrote {len(seeds):,} seeds, and refused {refusals.count:,} rows.")
    raise Exit(2 if not seeds else int(refusals.count > 0))
