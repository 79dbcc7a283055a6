"""`stream-rating rate`."""

import gc
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from stream_rating.cli import options
from stream_rating.cli.terminal import say
from stream_rating.contract.errors import RatingError


def rate(
    files: options.Files,
    events: Annotated[
        str | None, Option(metavar="PATH|-", help="Write the rating changes, or add to those of a --state.")
    ] = None,
    rejects: Annotated[Path | None, Option(metavar="PATH", help="Write the refusals, as JSONL.")] = None,
    state: Annotated[Path | None, Option(metavar="PATH", help="Go on from this file, and save to it.")] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show what the files would do to --state, and save nothing.")
    ] = False,
    player: Annotated[
        list[str] | None, Option(metavar="NAME", help="Show this player's history, and not the board. Repeatable.")
    ] = None,
    plot: Annotated[Path | None, Option(metavar="FILE.png", help="Also draw that history.")] = None,
    active_days: Annotated[
        float | None,
        Option(min=0, metavar="N", help="Leave out those who have not played in the last N days of matches."),
    ] = None,
    elo_scale: options.EloScale = False,
    context: options.Context = None,
    top: options.Top = None,
    format: options.Format = options.Formats.table,
    transform: options.Transform = None,
    column: options.Column = None,
    pool: options.Pool = None,
    day_first: options.DayFirst = None,
    keep_order: options.KeepOrder = None,
    result: options.Result = None,
    repeats: Annotated[
        str | None, Option(metavar="same|new", help="What rows are that may have been rated into the state before.")
    ] = None,
    low_wins: options.LowWins = None,
    mirrored: options.Mirrored = None,
    non_finishers: options.NonFinishers = None,
    team_separator: options.TeamSeparator = None,
    config: options.Config = None,
    preset: options.Preset = None,
    ranks: options.Ranks = None,
    rule: options.Rule = None,
    restriction: options.Restriction = None,
) -> None:
    """Rate the matches in files, and print the leaderboard.

    Exits with 0 if all were rated, 1 if some were refused, and 2 if nothing could be done.
    """
    from stream_rating.cli.file_run import FileRun
    from stream_rating.cli.inputs import Inputs, settings_of
    from stream_rating.cli.leaderboards import BoardWishes, leaderboards
    from stream_rating.cli.listings import on_elo_scale, show_listings
    from stream_rating.cli.player_history import Follower, check_plot
    from stream_rating.config import load_function
    from stream_rating.contract.context import as_context
    from stream_rating.formats.transform import Transform
    from stream_rating.pool.board import View

    gc.freeze()  # or Python would search all of numba for cycles as it exits
    if context and player:
        raise RatingError("--context is for the board. A player's history shows their shared rating.")
    if dry_run and events not in (None, "-"):
        raise RatingError("A dry run's records are not part of the ledger: print them with --events -.")
    if plot:
        check_plot(plot, player)
    options.check_paths(files, [state, None if events == "-" else events, rejects, plot], config)
    settings, asked = settings_of(locals()), as_context(context)
    function = Transform(load_function(transform)) if transform else None
    inputs = Inputs(files, settings, raw=bool(function))
    follower = Follower(player, inputs.names) if player else None
    with FileRun(inputs, follower.watch if follower else None) as run:
        run.open(settings.given_models, state, events, rejects, dry_run)
        try:
            status = run.rate(function)
            if inputs.is_mostly_refused:
                is_a_table = inputs.reader.has_misread or not inputs.reader.has_read_events
                is_dropped = is_a_table and not run.saved  # a misread table must not reach the state
                say("Most of the input was refused, so there is no board.")
                if not is_dropped:
                    run.save()
                    raise Exit(status)
                if state:
                    say("Nothing was saved.")
                run.keep_rejects()
                raise Exit(2)
            registry = run.shard.registry
            pivots = {name: pool.model.initial for name, pool in registry.pools.items()} if elo_scale else None
            if follower:
                listings = list(follower.listings(registry))
            else:
                pools = [(registry, each) for each in registry.pools.values()]
                listings = leaderboards(pools, inputs.names, BoardWishes(View(active_days=active_days), asked))  # type: ignore[assignment]
            if follower and plot:
                follower.plot(plot, pivots)
            if events != "-":
                shown = (on_elo_scale(each, pivots[each.pool]) if pivots else each for each in listings)
                show_listings(shown, format, 0 if follower and top is None else top)
            run.save()  # last, so that a run which fails has changed nothing
        except (RatingError, OSError):
            if state and run.saved and not dry_run:
                say(f"The first {run.saved:,} events that were rated are saved in {state}, and the rest are not.")
            raise
    raise Exit(status)
