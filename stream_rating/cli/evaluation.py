"""What `evaluate` prints and writes."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from stream_rating.analysis import verdict
from stream_rating.analysis.evaluate import Forecast, Rival, compare, contest, elo, for_people
from stream_rating.analysis.history import History
from stream_rating.analysis.outside import forecasts_of
from stream_rating.cli.listings import Listing, show_listings
from stream_rating.cli.options import Formats
from stream_rating.cli.terminal import say, say_in_passing
from stream_rating.contract.errors import RatingError, quoted
from stream_rating.contract.settings import Model, Models

_NOTE = "In brackets: the gap to stream-rating, with its 95% interval. Lower is better, except for accuracy."
_FEW = 500
_REPORTED = 20  # pools


class Evaluation:
    def __init__(self, peers: bool, report: Path | None, odds: str | None, probability: str | None) -> None:
        self._report, self._are_odds, self._columns = report, bool(odds), odds or probability
        self._results: list[tuple[History, list[dict[str, object]], str]] = []
        self._sections: list[str] = []
        self._rivals: Callable[[History], list[Rival]] = lambda _: []
        if report:
            importlib.import_module("stream_rating.analysis.report")  # now, so that a missing extra is told at once
        if peers:
            try:
                self._rivals = importlib.import_module("stream_rating.analysis.peers").rivals
            except ImportError:
                say("Glicko-2 and OpenSkill are left out: install the extra, as in pip install '.[peers]'.")

    def run(self, histories: Sequence[History], models: Models, names: Mapping[str, str]) -> None:
        histories = sorted(histories, key=lambda history: -len(history.matches))
        forecasts = [self._forecast(history) for history in histories]
        if self._columns and not any(forecasts):
            raise RatingError(f"No match of two teams in the second half has {quoted(self._columns)}: check the name.")
        for history, forecast in zip(histories, forecasts, strict=True):
            self._evaluate(history, models[history.pool], forecast, names)

    def _forecast(self, history: History) -> Forecast | None:
        if not self._columns:
            return None
        expected, draws = forecasts_of(history, self._are_odds)
        scored = ~np.isnan(expected[len(expected) // 2 :])
        if not scored.any():
            say(f"Pool {quoted(history.pool)} has no forecasts in its second half.")
            return None
        if not scored.all():
            say(
                f"Pool {quoted(history.pool)} has forecasts for {scored.sum():,} of the {len(scored):,} matches in its "
                "second half. Every rule is scored on those alone."
            )
        return Forecast(f"{'odds' if self._are_odds else 'probabilities'} in {self._columns}", expected, draws)

    def _evaluate(self, history: History, model: Model, forecast: Forecast | None, names: Mapping[str, str]) -> None:
        if len(history.matches) < _FEW:
            say(f"Pool {history.pool} has under {_FEW} matches, so the differences below are mostly chance.")
        if history.fields and not model.spec.reads_fields:
            say(f"The rule {model.rule} ignores {' and '.join(history.fields)}. Only semi-optimal rates with them.")
        scores = contest(history, model, [elo(model), *self._rivals(history)], say_in_passing, forecast)
        rows = compare(scores)
        self._results.append((history, rows, verdict.conclusion(rows)))
        if self._report and len(self._sections) < _REPORTED:
            from stream_rating.analysis.report import section

            self._sections.append(section(history, model, scores, rows, names))

    def show(self, format: Formats, told: Sequence[str]) -> None:
        listings = [
            Listing(
                history.pool,
                len(rows),
                map(for_people, rows) if format == Formats.table else iter(rows),
                f"rules, scored on the second half of {len(history.matches):,} matches",
                "\n".join(filter(None, (_NOTE, verdict.contributions(rows), conclusion))),
            )
            for history, rows, conclusion in self._results
        ]
        show_listings(listings, format, 0)
        if self._report:
            from stream_rating.analysis.report import page

            conclusions = {history.pool: conclusion for history, _, conclusion in self._results[:_REPORTED]}
            self._report.write_text(page(conclusions, told, self._sections), "utf-8")
            cut = f", with the {_REPORTED} largest pools" if len(self._results) > _REPORTED else ""
            say(f"Wrote {self._report}{cut}.")
