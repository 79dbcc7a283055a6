"""`stream-rating evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from stream_rating.cli import options
from stream_rating.cli.terminal import transcript
from stream_rating.contract.errors import RatingError


def evaluate(
    files: options.Files,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Also write a page, with plots.")] = None,
    peers: Annotated[
        bool, Option(help="Include the other rating packages that are installed, which are slow to tune.")
    ] = True,
    odds: Annotated[
        str | None, Option(metavar="FIRST+[DRAW+]SECOND", help="Also score the bookmaker's odds in these columns.")
    ] = None,
    probability: Annotated[
        str | None, Option(metavar="COLUMN", help="Also score this column of the first side's chances.")
    ] = None,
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
    preset: options.Preset = None,
    rule: options.Rule = None,
    restriction: options.Restriction = None,
) -> None:
    """Compare rules on your matches: each predicts every match before it learns it, and the second half is scored."""
    from stream_rating.cli.evaluation import Evaluation
    from stream_rating.cli.inputs import Inputs, record, settings_of

    if odds and probability:
        raise RatingError("Give --odds or --probability, not both.")
    options.check_paths(files, [report], config)
    settings = settings_of(locals())
    with transcript() as told:
        evaluation = Evaluation(peers, report, odds, probability)
        histories, status = record(inputs := Inputs(files, settings, carried=odds or probability), settings.models)
        evaluation.run(histories, settings.models, inputs.names)
    evaluation.show(format, told)
    raise Exit(status)
