"""The terms of a match's `features`: one effect for each number, and one for each text value.

A number has a second term, whose y also grows with the doubt about the two teams. A number that stands in for skill, such
as an official ranking, says most about the players whom the pool knows least.
"""

from stream_rating.model.compiled.dual import load
from stream_rating.model.compiled.jit import step
from stream_rating.model.state import DOUBT, SPREAD, Record
from stream_rating.model.steps import scales, terms
from stream_rating.model.steps.game import Game
from stream_rating.model.steps.terms import Fields

EFFECT_VARIANCE = 0.05  # of a new feature, and the most that any has
SECOND_VARIANCE = 0.005  # of its second term


@step
def gather(fields: Fields, first: int, field: Record) -> int:
    """Finds or adds the working term of a feature, and counts one team's value in."""
    at = first
    while at < fields.design[0] and fields.work[at].row != field.term:
        at += 2
    work = fields.work[at]
    if at == fields.design[0]:
        fields.design[0] += 2
        term = fields.terms[field.term]
        terms.start(work, field.term, load(term.mean, 0), load(term.variance, 0))
        terms.start(fields.work[at + 1], field.term, load(term.second_mean, 0), load(term.second_variance, 0))
        work.usual = field.value  # for now, the origin of the sums, so that large values lose no precision
    work.total += field.value - work.usual
    work.squares += (field.value - work.usual) ** 2
    work.users += 1
    return at


@step
def scale(game: Game, work: Record, second: Record, term: Record) -> None:
    """Finds the mean square of the differences between the teams, for whom a missing value is 0, and its usual size."""
    count = len(game.teams)
    total, squares = work.total - (count - work.users) * work.usual, work.squares + (count - work.users) * work.usual**2
    work.squares, work.usual = 2 * (squares - total**2 / count) / (count - 1), 1.0
    if term.numeric:
        work.limit, work.usual = terms.LIMIT, term.usual[SPREAD]
        if work.squares > scales.LEAST_SQUARE:
            work.usual *= scales.factor(term, SPREAD, work.squares / work.usual)
        doubt = 0.0
        for team in game.teams:
            doubt += 2 * team.variance[0] / count
        second.usual = term.usual[DOUBT] * scales.factor(
            term, DOUBT, max(doubt, terms.LEAST_VARIANCE) / term.usual[DOUBT]
        )
    for each in (work, second):
        if each.variance[0] + terms.DRIFT < EFFECT_VARIANCE and not game.model.static:
            each.variance[0] += terms.DRIFT


@step
def scatter(term: Record, work: Record, second: Record) -> None:
    term.matches += 1
    term.variable = work.variable
    terms.learn(work, term.mean, term.variance, 0.0)
    if term.numeric and work.squares > scales.LEAST_SQUARE:
        terms.learn(second, term.second_mean, term.second_variance, 0.0)
        term.usual[SPREAD], term.usual[DOUBT] = work.usual, second.usual
        term.measured[SPREAD] = term.measured[DOUBT] = term.measured[SPREAD] + 1
