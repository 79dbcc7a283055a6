"""`stream-rating evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from stream_rating.cli import options
from stream_rating.cli.terminal import say

_NOTE = "In brackets: the gap to stream-rating, with its 95% interval. Lower is better, except for accuracy."
_FEW = 500
_REPORTED = 20  # pools


def evaluate(
    files: options.Files,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Also write a page, with plots.")] = None,
    peers: Annotated[bool, Option(help="Include Glicko-2, TrueSkill and OpenSkill, which are slow to tune.")] = True,
    format: options.Format = options.Formats.table,
    column: options.Column = None,
    pool: options.Pool = None,
    day_first: options.DayFirst = None,
    keep_order: options.KeepOrder = None,
    config: options.Config = None,
    preset: options.Preset = None,
    rule: options.Rule = None,
    restriction: options.Restriction = None,
) -> None:
    """Compare rules on your matches: each predicts every match before it learns it, and the second half is scored."""
    from stream_rating.analysis.evaluate import compare, contest, elo, for_people
    from stream_rating.cli.inputs import Inputs, record, settings_of
    from stream_rating.cli.listings import Listing, show_listings

    if report:
        from stream_rating.analysis.report import page, section
    if peers:
        try:
            from stream_rating.analysis.peers import rivals
        except ImportError:
            say("Glicko-2, TrueSkill and OpenSkill are left out: install the extra, as in pip install '.[peers]'.")
            peers = False

    options.check_paths(files, [report], config)
    settings = settings_of(locals())
    histories, status = record(inputs := Inputs(files, settings), settings.models)
    listings, sections = [], list[str]()
    for history in sorted(histories, key=lambda history: -len(history.matches)):
        model = settings.models[history.pool]
        if len(history.matches) < _FEW:
            say(f"Pool {history.pool} has under {_FEW} matches, so the differences below are mostly chance.")
        against = [elo(model), *(rivals(history) if peers else [])]
        scores = contest(history, model, against, say)
        rows = map(for_people, compare(scores)) if format == options.Formats.table else compare(scores)
        listings.append(Listing(history.pool, len(scores), rows, f"rules on {len(history.matches):,} matches", _NOTE))
        if report and len(sections) < _REPORTED:
            sections.append(section(history, model, scores, inputs.names))
    show_listings(listings, format, 0)
    if report:
        report.write_text(page(sections), "utf-8")
        say(f"Wrote {report}" + (f", with the {_REPORTED} largest pools." if len(histories) > _REPORTED else "."))
    raise Exit(status)
