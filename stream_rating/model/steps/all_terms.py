"""Lays out all of a match's working terms before it is predicted, and stores them once it is learnt."""

import math

from stream_rating.model import tape
from stream_rating.model.compiled.jit import step
from stream_rating.model.state import (
    LN_CONTEXT_VARIANCE,
    State,
)
from stream_rating.model.steps import contexts, effects, terms, tuning
from stream_rating.model.steps.game import Game
from stream_rating.model.steps.terms import Fields


@step
def mark(state: State, game: Game, fields: Fields) -> None:
    match = game.match
    game.pool.has_terms |= match.weight > 0 and (match.fields > 0 or match.performed)
    for field in fields.given[match.first_field :][: match.fields]:
        tape.keep(state.tape, state.ends, tape.TERM_TABLE, fields.terms, fields.term_segments, field.term)
        first = fields.terms[field.term].first
        tape.keep(state.tape, state.ends, tape.TERM_TABLE, fields.terms, fields.term_segments, first)


@step
def gather(state: State, game: Game, fields: Fields, are_followed: bool) -> None:
    match, features = game.match, terms.first_effect(game.match)
    new_variance = tuning.positive(game.pool, LN_CONTEXT_VARIANCE)
    given, next_field, uses = fields.given[match.first_field :][: match.fields], match.contexts, 0
    fields.design[0] = features
    contexts.begin(game, fields)
    for t in range(len(game.teams)):
        team = game.teams[t]
        team.first_use = team.last_use = uses
        contexts.gather(state, game, fields, team, new_variance)
        while next_field < len(given) and given[next_field].team == t:
            field, next_field = given[next_field], next_field + 1
            terms.use(fields, team, effects.gather(fields, features, field), field.value)
        uses = team.last_use
    for at in range(features, fields.design[0], 2):
        term = fields.terms[fields.work[at].row]
        effects.scale(game, fields.work[at], fields.work[at + 1], term)
        if are_followed:
            fields.work[at].lane = term.lane
    for use in fields.uses[:uses]:
        if use.work >= features:
            use.y /= math.sqrt(fields.work[use.work].usual)


@step
def scatter(state: State, game: Game, fields: Fields) -> None:
    contexts.scatter(state, game, fields)
    if game.match.weight == 0:
        return
    for at in range(terms.first_effect(game.match), fields.design[0], 2):
        effects.scatter(fields.terms[fields.work[at].row], fields.work[at], fields.work[at + 1])
