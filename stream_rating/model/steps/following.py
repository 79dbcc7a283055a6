"""Makes ratings follow the effects that they were learnt under.

If some players always have a feature, a larger effect means that they are weaker than was thought. So a player keeps the
slope of their θ by each effect, and moves along it as the effect does. An effect then learns only from the part of its
feature that the ratings have not already taken up, which keeps its sigma honest.
"""

from stream_rating.model.compiled.dual import LANES
from stream_rating.model.compiled.jit import step
from stream_rating.model.state import FOLLOWED, State
from stream_rating.model.steps import traits
from stream_rating.model.steps.game import Game
from stream_rating.model.steps.terms import Fields

_FOR_NUMBERS = 4  # lanes that text values may not take, since one name can have very many


@step
def catch_up(state: State, game: Game, fields: Fields) -> None:
    """Moves each θ by what the match's effects have done since their player last met them. The terms must be marked."""
    match = game.match
    lanes = 0  # a bit for each that has been seen
    for team in game.teams:
        team.effect_slopes[:] = 0
        team.effect_pulls[:] = 0
    for field in fields.given[match.first_field + match.contexts : match.first_field + match.fields]:
        term = fields.terms[field.term]
        room = FOLLOWED if term.numeric else FOLLOWED - _FOR_NUMBERS
        if term.lane == FOLLOWED and game.pool.lanes < room and game.match.weight > 0:
            term.lane = game.pool.lanes
            game.pool.lanes += 1
        if term.lane == FOLLOWED or lanes >> term.lane & 1:
            continue
        lanes |= 1 << term.lane
        for i in range(len(game.seats)):
            work = game.work[i]
            slot = game.seats[i].player
            own = fields.traits[traits.to_change(state, fields, slot) if work.moves else traits.to_read(state, slot)]
            moved = own.effect_slopes[term.lane] * (term.mean[0] - own.effects_then[term.lane])
            work.theta[0] += moved
            work.drift += moved
            game.teams[game.seats[i].team].effect_slopes[term.lane] += work.share * own.effect_slopes[term.lane]
            if work.moves:
                own.effects_then[term.lane] = term.mean[0]


@step
def learn_slopes(state: State, game: Game, fields: Fields) -> None:
    """The derivative of each delta by each effect, which is Φ times that of the results' pull."""
    if game.match.fields == game.match.contexts:
        return
    for i in range(len(game.seats)):
        work = game.work[i]
        slot = game.seats[i].player
        if not (work.moves and traits.to_read(state, slot)):
            continue
        own = fields.traits[traits.to_change(state, fields, slot)]
        for j in range(work.low, work.high):
            gain = work.phi[(j - work.low) * LANES] * game.work[j].share
            pulls = game.teams[game.seats[j].team].effect_pulls
            for lane in range(game.pool.lanes):
                own.effect_slopes[lane] += gain * pulls[lane]
