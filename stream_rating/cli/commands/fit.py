"""`stream-rating fit`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from stream_rating.cli import options


def fit(
    files: options.Files,
    anchor: Annotated[
        str | None, Option(metavar="PLAYER=RATING", help="Shift the board to put a player there.")
    ] = None,
    pairs: Annotated[int, Option(min=0, max=1000, metavar="N", help="Add the top N's chances against each other.")] = 0,
    seeds: Annotated[Path | None, Option(metavar="PATH", help="Write seed events, to start a live pool from.")] = None,
    cluster: Annotated[
        str | None, Option(metavar="COLUMN", help="Widen the intervals for matches that share this, such as a prompt.")
    ] = None,
    plot: Annotated[Path | None, Option(metavar="FILE.png", help="Also draw the intervals.")] = None,
    context: options.Context = None,
    elo_scale: options.EloScale = False,
    top: options.Top = None,
    format: options.Format = options.Formats.table,
    column: options.Column = None,
    pool: options.Pool = None,
    day_first: options.DayFirst = None,
    keep_order: options.KeepOrder = None,
    result: options.Result = None,
    low_wins: options.LowWins = None,
    mirrored: options.Mirrored = None,
    non_finishers: options.NonFinishers = None,
    team_separator: options.TeamSeparator = None,
    config: options.Config = None,
) -> None:
    """Fit ratings to all matches at once, with 95% intervals. Their order makes no difference."""
    from stream_rating.cli.fit_report import Wishes, report_fits
    from stream_rating.cli.inputs import Inputs, record, settings_of
    from stream_rating.contract.context import as_context

    if plot:
        options.check_picture(plot)
    options.check_paths(files, [seeds, plot], config)
    settings, wishes = (
        settings_of(locals()),
        Wishes(anchor, pairs, seeds, cluster, plot, as_context(context), top, format, elo_scale),
    )
    histories, status = record(inputs := Inputs(files, settings, carried=cluster), settings.models)
    report_fits(histories, settings.models, inputs.names, wishes)
    raise Exit(status)
