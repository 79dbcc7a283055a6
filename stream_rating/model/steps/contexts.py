"""The terms of a match's `context`: each player's offset for each value, and the relevance of that value.

Relevance is a factor on all of a value's offsets, which one term for the value and one for its name learn together. It
falls towards 0 for a context that predicts nothing, although all contexts share one prior variance.
"""

import math

from stream_rating.model import tape
from stream_rating.model.compiled.dual import Dual, constant, load, store
from stream_rating.model.compiled.jit import step
from stream_rating.model.state import (
    DAY_S,
    LN_CONTEXT_VARIANCE,
    NOBODY,
    SCALE,
    Array,
    Record,
    State,
)
from stream_rating.model.steps import terms
from stream_rating.model.steps.game import Game, require_finite
from stream_rating.model.steps.terms import Fields

_FADE = 1.2e-4  # a day's pull of an offset towards a new one
_BY_VALUE, _BY_NAME = 2.0, 7.0  # what one unit of each term adds to a relevance, so that both have a prior sigma near ½
_LEAST_RELEVANCE, _MOST_RELEVANCE = 0.05, 4.0


@step
def find_offset(offsets: Array, player: Record, term: int) -> int:
    """The row of a player's offset for a context value, or 0 if they have none."""
    row = player["offsets"]
    while row and offsets[row]["term"] != term:
        row = offsets[row]["next"]
    return int(row)


@step
def relevance(rows: Array, row: int) -> float:
    by_name = _BY_NAME * rows[rows[row]["first"]]["second_mean"][0]
    by_value = _BY_VALUE * rows[row]["mean"][0]
    return float(min(max(1 + by_name + by_value, _LEAST_RELEVANCE), _MOST_RELEVANCE))


@step
def _learns_relevance(game: Game) -> bool:
    """Not where the offsets' spread is pinned, nor where only a player's own results may move their rating."""
    return bool(game.model.prior[LN_CONTEXT_VARIANCE] > 0 and not (game.model.ladder or game.model.zero_sum))


@step
def _rescale(work: Record, factor: float) -> None:
    store(work.mean, 0, load(work.mean, 0) * factor)
    store(work.variance, 0, load(work.variance, 0) * factor**2)
    store(work.pull, 0, load(work.pull, 0) * (1 / factor))
    store(work.precision, 0, load(work.precision, 0) * (1 / factor**2))


@step
def begin(game: Game, fields: Fields) -> None:
    """Starts the working terms of the relevances. Their means are in the offsets already."""
    match = game.match
    for c in range(match.contexts):
        field, at = fields.given[match.first_field + c], match.seats * match.contexts + 2 * c
        term = fields.terms[field.term]
        first = term.first
        terms.start(fields.work[at], field.term, constant(0.0), constant(term.variance[0] + terms.DRIFT))
        terms.start(fields.work[at + 1], first, constant(0.0), constant(fields.terms[first].second_variance[0]))
        fields.work[at].usual = relevance(fields.terms, field.term)


@step
def gather(state: State, game: Game, fields: Fields, team: Record, new_variance: Dual) -> None:
    """Brings a team's offsets up to date in the working terms, and lists them among its uses."""
    contexts = game.match.contexts
    for c in range(contexts):
        by_value, total = game.match.seats * contexts + 2 * c, 0.0
        for i in range(team.low, team.high):
            work, share = fields.work[i * contexts + c], game.work[i].share
            _gather_offset(state, game, fields, work, i, fields.work[by_value].row, new_variance)
            total += share * work.mean[0]
            _rescale(work, fields.work[by_value].usual)
            terms.use(fields, team, i * contexts + c, share)
        if _learns_relevance(game):
            terms.use(fields, team, by_value, total * _BY_VALUE)
            terms.use(fields, team, by_value + 1, total * _BY_NAME)


@step
def _gather_offset(state: State, game: Game, fields: Fields, work: Record, i: int, term: int, new: Dual) -> None:
    slot = game.seats[i].player
    row = 0 if slot == NOBODY else find_offset(fields.offsets, state.players[slot], term)
    if row:
        tape.keep(state.tape, state.ends, tape.OFFSET_TABLE, fields.offsets, fields.offset_segments, row)
    offset = fields.offsets[row]
    if offset.variance[0] == 0:  # it is new, or was reset
        terms.start(work, row, constant(0.0), new + terms.LEAST_VARIANCE)
        return
    idle = game.match.time > offset.played > game.pool.stray_until and not game.model.static
    keep = math.exp(-_FADE * (game.match.time - offset.played) / DAY_S) if idle else 1.0
    keeps = 1.0 if game.model.ladder or game.model.zero_sum else keep  # there, only results may move a rating
    terms.start(work, row, load(offset.mean, 0) * keeps, load(offset.variance, 0) * keep**2 + new * (1 - keep**2))
    work.keeps = keeps


@step
def scatter(state: State, game: Game, fields: Fields) -> None:
    """Stores what the offsets and relevances have learnt, and writes each seat's OFFSET_CHANGE rows."""
    match = game.match
    for c in range(match.contexts):
        first = match.seats * match.contexts + 2 * c
        by_value, by_name = fields.work[first], fields.work[first + 1]
        if match.weight > 0:
            _learn_relevance(game, fields, by_value, by_name)
        in_points = SCALE * relevance(fields.terms, by_value.row)
        for i in range(match.seats):
            at = i * match.contexts + c
            change = fields.changes[match.first_offset + at]
            change.term = by_value.row
            if game.work[i].moves:
                _rescale(fields.work[at], 1 / by_value.usual)
                sign = game.teams[game.seats[i].team].side if game.model.ladder else 0.0
                _scatter_offset(state.players[game.seats[i].player], game, fields, at, sign)
            change.after = fields.offsets[fields.work[at].row].mean[0] * in_points


@step
def _learn_relevance(game: Game, fields: Fields, by_value: Record, by_name: Record) -> None:
    term, first = fields.terms[by_value.row], fields.terms[by_name.row]
    term.matches += 1
    if not _learns_relevance(game) or by_value.usual == (_LEAST_RELEVANCE if by_value.pull[0] < 0 else _MOST_RELEVANCE):
        return
    term.variance[0] = by_value.variance[0] / (1 + by_value.variance[0] * by_value.precision[0])
    term.mean[0] += term.variance[0] * by_value.pull[0]
    first.second_variance[0] /= 1 + first.second_variance[0] * by_name.precision[0]
    first.second_mean[0] += first.second_variance[0] * by_name.pull[0]
    require_finite(constant(term.mean[0] + first.second_mean[0]))


@step
def _scatter_offset(player: Record, game: Game, fields: Fields, at: int, sign: float) -> None:
    match, work = game.match, fields.work[at]
    change = fields.changes[match.first_offset + at]
    if work.row == 0:
        work.row = fields.counts[0]
        fields.counts[0] += 1
        new = fields.offsets[work.row]
        new.player = game.seats[at // match.contexts].player
        new.term = change.term
        new.next, player.offsets = player.offsets, work.row
    offset = fields.offsets[work.row]
    offset.games += 1
    offset.variable = work.variable
    change.delta = terms.learn(work, offset.mean, offset.variance, sign) * SCALE
    change.kept_by_match = kept = math.log(max(work.keeps * offset.variance[0] / work.variance[0], 1e-3))
    change.kept = offset.kept = offset.kept + kept
    if not math.isnan(match.time):
        offset.played = min(offset.played, match.clock) if offset.played > match.time else match.time
