"""The usual size of a margin, the noise in margins, and the spread of performances.

Modes score differently, so each is the pool's own figure times a factor for each of the match's context values.
"""

from stream_rating.model.compiled.dual import constant
from stream_rating.model.compiled.jit import step
from stream_rating.model.state import MARGIN, NOISE, SPREAD, Record
from stream_rating.model.steps.game import Game, require_finite
from stream_rating.model.steps.terms import LIMIT, Fields

LEAST_SQUARE = 1e-30  # differences whose mean square is smaller count as none
_LEAST_GAIN = 1e-3  # so a figure rests on about the last thousand matches
_FIRST_SPREADS = 20
_LEAST_NOISE = 0.05


@step
def usual(game: Game, fields: Fields | None, kind: int) -> float:
    size = game.pool.usual[kind]
    if fields is not None:
        for field in fields.given[game.match.first_field :][: game.match.contexts]:
            size *= fields.terms[field.term].usual[kind]
    return float(max(size, _LEAST_NOISE) if kind == NOISE else size)


@step
def observe(game: Game, fields: Fields | None, kind: int, size: float) -> None:
    """Each figure in turn moves towards what the others have left unexplained. The pool's first match sets its own."""
    ratio = size / usual(game, fields, kind)
    is_first = game.pool.measured[kind] == 0
    if is_first:
        ratio = _learn(game.pool, kind, ratio)
    if fields is not None:
        for field in fields.given[game.match.first_field :][: game.match.contexts]:
            ratio = _learn(fields.terms[field.term], kind, ratio)
    if not is_first:
        _learn(game.pool, kind, ratio)
    game.pool.usual[NOISE] = max(game.pool.usual[NOISE], _LEAST_NOISE)


@step
def factor(record: Record, kind: int, ratio: float) -> float:
    """What a usual size is multiplied by, after one more that is `ratio` times as large."""
    count = record.measured[kind] + 1
    gain = max(1 / (count + 10 if kind == NOISE else count), _LEAST_GAIN)
    # One wild value must not drown the next thousands. So a spread starts as a geometric mean, and later ones are capped.
    if kind == MARGIN or (kind == SPREAD and count <= _FIRST_SPREADS):
        return float(ratio**gain)
    if kind == SPREAD:
        ratio = min(ratio, LIMIT**2)
    return float(1 - gain + gain * ratio)


@step
def _learn(record: Record, kind: int, ratio: float) -> float:
    moved = factor(record, kind, ratio)
    record.usual[kind] *= moved
    require_finite(constant(record.usual[kind] + 1 / record.usual[kind]))
    record.measured[kind] += 1
    return ratio / moved
