"""Compares rating rules on a history. Each predicts every match before learning it, and the second half is scored."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from stream_rating.analysis import outcomes
from stream_rating.analysis.history import History, Pairs, pairs_of
from stream_rating.contract.context import FIELDS
from stream_rating.contract.settings import Model
from stream_rating.model.state import BINS, Array

OURS = "stream-rating"
_BLOCKS, _RESAMPLES = 100, 1000
_HIGHEST = 2000  # of any tuned setting, so that what is reported is a valid one
VARIANTS = ("margins", *FIELDS)  # what is left out in turn
METRICS = ("log_loss", "brier", "accuracy", "calibration")
_SHORT_NAMES = {
    "three_way_log_loss": "3-way loss",
    "ranked_probability_score": "RPS",
    "winner_log_loss": "winner's loss",
}


class Rival(NamedTuple):
    """A rule to compare with. `predict` takes settings as keywords, and returns each pair's expected score."""

    name: str
    predict: Callable[..., Array]
    starts: Mapping[str, float]  # the settings to tune, and where the search begins
    given: Mapping[str, float] = {}  # what else the tuned one is told
    variants: Sequence[Mapping[str, str | float]] = ({},)  # of which the best is kept. Their numbers are tuned too.


class Forecast(NamedTuple):
    """Someone else's predictions: by match, the first team's expected score, or NaN."""

    name: str
    expected: Array
    draws: Array  # its chance of one, or NaN


class Scores(NamedTuple):
    log_loss: Array  # by match, over the whole history
    sums: Array  # by block of the second half: matches, then the sums of log loss, Brier score and accuracy
    bins: Array  # by block: each bin's weight, and its sums of expected and of real scores
    settings: Mapping[str, str | float]
    outside: bool = False
    others: Mapping[str, float] = {}  # the measures of outcomes.py that apply

    def metrics(self, counts: Array) -> Array:
        """Computes METRICS with each block of matches weighted by `counts`, which may have a leading axis."""
        sums, bins = counts @ self.sums, np.tensordot(counts, self.bins, 1)
        miss = abs(bins[..., 1, :] - bins[..., 2, :]).sum(axis=-1, keepdims=True)
        return np.asarray(np.concatenate([sums[..., 1:], miss], axis=-1) / sums[..., :1])


def score(pairs: Pairs, p: Array, settings: Mapping[str, str | float], counted: Array | None = None) -> Scores:
    """Scores the predictions `p` on the second half's matches, or on those of them that are `counted`.

    A match of many teams counts once, as the mean over its pairs.
    """
    match, y, p = pairs.match_of_team[pairs.first], pairs.result, p.clip(1e-12, 1 - 1e-12)
    share, count = 2 / (pairs.teams_in_match * (pairs.teams_in_match - 1)), int(match[-1]) + 1
    loss = -(y * np.log(p) + (1 - y) * np.log(1 - p))
    counted = (np.arange(count) >= count // 2) & (True if counted is None else counted)
    scored, blocks = counted[match], min(_BLOCKS, counted.sum())
    block, weight = (counted.cumsum() - 1)[match[scored]] * blocks // counted.sum(), share[scored]
    right = (1 + np.sign(p - 0.5) * np.sign(y - 0.5)) / 2
    sums = [np.bincount(block, weight * each[scored]) for each in (np.ones(len(p)), loss, (y - p) ** 2, right)]
    bins = np.zeros((blocks, 3, BINS))
    for expected, real in ((p[scored], y[scored]), (1 - p[scored], 1 - y[scored])):  # both sides, as files favour one
        for row, each in enumerate((1, expected, real)):
            np.add.at(bins[:, row], (block, (expected * BINS).astype(int)), weight * each / 2)
    return Scores(np.bincount(match, share * loss), np.column_stack(sums), bins, settings)


def _with_outcomes(scores: Scores, pairs: Pairs, p: Array, counted: Array | None, draws: Array | None) -> Scores:
    p = np.nan_to_num(p, nan=0.5).clip(1e-12, 1 - 1e-12)
    others = {}
    for name, by_match in (outcomes.three_way(pairs, p, draws) | outcomes.of_the_winner(pairs, p)).items():
        is_scored = (np.arange(len(by_match)) >= len(by_match) // 2) & ~np.isnan(by_match)
        if counted is not None:
            is_scored &= counted
        if is_scored.any():
            others[name] = float(by_match[is_scored].mean())
    return scores._replace(others=others)


def _predict_with(model: Model, history: History, **settings: float) -> Array:
    return history.replay(model.model_copy(update=settings))[2]


def elo(model: Model) -> Rival:
    return Rival("Elo", partial(_predict_with, Model(rule="elo", team="mean", initial=model.initial)), {"k": 32})


def contest(
    history: History, model: Model, rivals: list[Rival], tuning: Callable[[str], None], forecast: Forecast | None = None
) -> dict[str, Scores]:
    """Scores `model`, itself with each input left out, each rival untuned and tuned, and any outside forecast.

    Calls `tuning` with a progress message before each search. With a forecast, only the matches that it has are scored.
    """
    pairs = pairs_of(history)
    counted = None if forecast is None else ~np.isnan(forecast.expected)

    def scored(p: Array, settings: Mapping[str, str | float], draws: Array | None = None) -> Scores:
        return _with_outcomes(score(pairs, p, settings, counted), pairs, p, counted, draws)

    scores = {OURS: scored(_predict_with(model, history), {})}
    for name, predictions in _variants(history, model):
        if not np.array_equal((plainer := scored(predictions, {})).sums, scores[OURS].sums):
            scores[f"{OURS}, {name}"] = plainer
    for rival in rivals:
        scores[rival.name] = scored(rival.predict(history), {})
        tuning(f"Tuning {rival.name} on {history.pool}…")
        best = _tune(rival, history.first(max(1, len(history.matches) // 2)))
        scores[f"{rival.name}, tuned"] = scored(rival.predict(history, **best), best)
    if forecast:
        scores[forecast.name] = scored(
            forecast.expected[pairs.match_of_team[pairs.first]], {}, forecast.draws
        )._replace(outside=True)
    return scores


def _variants(history: History, model: Model) -> Iterator[tuple[str, Array]]:
    fields = history.fields if model.spec.reads_fields else []
    has_margins = bool(model.margins) and not np.isnan(history.seats["score"]).all()
    if has_margins:
        yield "no margins", _predict_with(model, history, margins=False)
    for field in fields:
        yield f"no {field}", _predict_with(model, history.without(field))
    if len(fields) + has_margins > 1:
        yield "results alone", _predict_with(model, history.without(*fields), margins=False)


def _tune(rival: Rival, history: History) -> dict[str, str | float]:
    """Tunes the variant that starts best, and then any other that is better at the settings which that gives."""
    pairs = pairs_of(history)
    starts = dict(rival.starts) | ({"home_advantage": 50} if (history.matches["home"] >= 0).any() else {})

    @cache
    def loss_at(*settings: tuple[str, Any]) -> float:
        return float(score(pairs, rival.predict(history, **rival.given, **dict(settings)), {}).sums[:, 1].sum())

    def loss(settings: Mapping[str, Any]) -> float:
        return loss_at(*settings.items())

    tuned: dict[int, dict[str, Any]] = {}
    while True:
        settings = [tuned.get(at) or {**starts, **variant} for at, variant in enumerate(rival.variants)]
        best = min(range(len(settings)), key=lambda at: loss(settings[at]))
        if best in tuned:
            return tuned[best] | dict(rival.given)
        tuned[best] = _descend(loss, settings[best])
        starts = {name: tuned[best][name] for name in starts}


def _descend(loss_of: Callable[[Mapping[str, Any]], float], start: dict[str, Any]) -> dict[str, Any]:
    """Doubles or halves each number in turn while that helps, then refines it by a parabola through its neighbours."""
    best = dict(start)

    def moved(name: str, doublings: float) -> float:
        return float(min(best[name] * 2.0**doublings, _HIGHEST))

    for name in [name for name, value in best.items() if not isinstance(value, str)]:

        def loss(doublings: float, name: str = name) -> float:
            return loss_of(best | {name: moved(name, doublings)})

        at = 0
        while abs(at) < 7 and (step := 1 if loss(at + 1) < loss(at) else -1 if loss(at - 1) < loss(at) else 0):
            at += step
        bend = loss(at - 1) + loss(at + 1) - 2 * loss(at)
        vertex = np.clip((loss(at - 1) - loss(at + 1)) / (2 * bend), -0.5, 0.5) if bend > 0 else 0
        best[name] = moved(name, at + vertex)
    return best


def compare(scores: Mapping[str, Scores]) -> list[dict[str, Any]]:
    """Where the gap between ours and another row is beyond chance, the worse of the two has no tie, whatever the best."""
    ours, *others = rows = list(_rows(scores))
    for row in others:
        if row["log_loss_gap_low"] > 0:
            row["verdict"] = ""
        elif row["log_loss_gap_high"] < 0:
            ours["verdict"] = ""
    return rows


def _rows(scores: Mapping[str, Scores]) -> Iterator[dict[str, Any]]:
    """Each rule's metrics, and 95% intervals of its gaps to ours, by resampling the same runs of matches for both.

    The row with the least log loss has the `verdict` best, and a row whose gap to that is within chance has tie.
    """
    blocks = len(scores[OURS].sums)
    resampled = np.random.default_rng(0).multinomial(blocks, np.full(blocks, 1 / blocks), _RESAMPLES)
    best = min(scores.values(), key=lambda each: each.sums[:, 1].sum())
    for name, each in scores.items():
        values, ours = each.metrics(np.ones(blocks)), scores[OURS].metrics(np.ones(blocks))
        spreads = 1.96 * (each.metrics(resampled) - scores[OURS].metrics(resampled)).std(axis=0)
        row: dict[str, Any] = {"rule": name}
        for metric, value, gap, spread in zip(METRICS, values.tolist(), values - ours, spreads, strict=True):
            row |= {metric: value, f"{metric}_gap_low": float(gap - spread), f"{metric}_gap_high": float(gap + spread)}
        row["settings"] = ", ".join(
            f"{setting} {value}" if isinstance(value, str) else f"{setting} {value:.3g}"
            for setting, value in each.settings.items()
        )
        behind = values[0] - best.metrics(np.ones(blocks))[0]
        is_tie = blocks == 1 or behind <= 1.96 * (each.metrics(resampled) - best.metrics(resampled))[:, 0].std()
        yield row | {
            "verdict": "best" if each is best else "tie" if is_tie else "",
            "outside": each.outside,
            **each.others,
        }


def for_people(row: Mapping[str, Any]) -> dict[str, str]:
    """Formats a row of `compare` for display: each metric, followed by its gap to our rule."""
    cells = {"rule": row["rule"], "verdict": row["verdict"]}
    for metric in METRICS:
        low, high = row[f"{metric}_gap_low"], row[f"{metric}_gap_high"]
        cells[metric] = f"{row[metric]:.4f}" + (
            "" if row["rule"] == OURS else f" ({(low + high) / 2:+.4f} ±{(high - low) / 2:.4f})"
        )
    return cells | {short: f"{row[name]:.4f}" for name, short in _SHORT_NAMES.items() if name in row}
