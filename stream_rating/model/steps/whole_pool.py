"""Rates a match within its pool's whole-pool block, in place of the block of its own players.

The means of all the pool's players move, but only the match's own are published. The others keep a gap until they play.
A match that the block cannot take is rated as in any other pool, once its players and terms have left the block.
"""

from stream_rating.model import pool_block
from stream_rating.model.compiled.dual import LANES, constant, store
from stream_rating.model.compiled.jit import step
from stream_rating.model.pool_block import LEVEL, NO_VARIABLE, centred_variance, free_variable, place
from stream_rating.model.state import MAX_BLOCK, NOBODY, Record, State
from stream_rating.model.steps import forecast, terms
from stream_rating.model.steps.game import Game, require_finite
from stream_rating.model.steps.terms import Fields

_ANCHORED = 1e-9  # a player whose variance is less than this never moves
_LOOSE = 16.0  # the variance of the pool's level once it has an anchor, which the prior must not then pull against


@step
def _edit(fields: Fields, kind: int, first: float, second: float) -> None:
    pool_block.edit(fields.block, fields.block_scratch, kind, float(first), float(second))


@step
def is_given(fields: Fields) -> bool:
    return len(fields.block.gaps) > 0


@step
def takes(state: State, game: Game, fields: Fields) -> bool:
    if not is_given(fields) or game.match.performed or len(game.seats) > MAX_BLOCK:
        return False
    players = game.pool.players
    for seat in game.seats:
        players += seat.player != NOBODY and state.players[seat.player].block == 0
    quitters = 0  # if there are several, one may be denied a gain, which the block could not follow
    for team in game.teams:
        quitters += game.seats[team.low].forfeits
    return bool(players <= pool_block.MAX_PLAYERS and quitters < 2)


@step
def gather_players(state: State, game: Game, fields: Fields, is_whole: bool) -> None:
    """Adds each seat's gap to its θ. Then the movers join the block or, if it cannot take this match, leave it."""
    block = fields.block
    for i in range(len(game.seats)):
        if is_whole and _is_anchor(state, game, i) and block.phi[place(LEVEL, LEVEL)] == 0:
            _edit(fields, pool_block.LOOSEN, LEVEL, _LOOSE)
    for i in range(len(game.seats)):
        seat = game.seats[i]
        work = game.work[i]
        work.variable = NO_VARIABLE
        if forecast.is_known(state, seat.player):
            work.variable = state.players[seat.player].variable
        elif seat.stand_in != seat.stand_in:  # a newcomer or a guest
            work.variable = LEVEL
        if work.variable:
            work.theta[0] += block.gaps[work.variable]
            work.drift += block.gaps[work.variable]
        if not work.moves:
            continue
        if not is_whole:
            work.variable = _leave(fields, work.variable)
        elif not _is_anchor(state, game, i):
            _join(fields, work, work.phi[(i - work.low) * LANES])
        state.players[seat.player].variable = work.variable


@step
def _is_anchor(state: State, game: Game, i: int) -> bool:
    work = game.work[i]
    slot = game.seats[i].player
    is_outside = forecast.is_known(state, slot) and not state.players[slot].variable
    return bool(is_outside and work.phi[(i - work.low) * LANES] < _ANCHORED)


@step
def _join(fields: Fields, work: Record, variance: float) -> None:
    if work.variable > LEVEL:
        _close_gap(fields, work.variable)
        if work.widened > _ANCHORED:
            _edit(fields, pool_block.WIDEN, work.variable, work.widened)
    else:
        kind = pool_block.ADD_NEWCOMER if work.variable == LEVEL else pool_block.ADD_PLAYER
        work.variable = free_variable(fields.block)
        _edit(fields, kind, work.variable, variance)
        if kind == pool_block.ADD_PLAYER and fields.block.phi[place(LEVEL, LEVEL)] == 0:
            _edit(
                fields, pool_block.WIDEN, LEVEL, _ANCHORED
            )  # a given rating sets the level, so no anchor may loosen it


@step
def _leave(fields: Fields, variable: int) -> int:
    if variable > LEVEL:
        _edit(fields, pool_block.REMOVE, variable, 0)
    return NO_VARIABLE


@step
def _close_gap(fields: Fields, variable: int) -> float:
    gap = fields.block.gaps[variable]
    if gap:
        _edit(fields, pool_block.CLOSE_GAP, variable, gap)
    return float(gap)


@step
def gather_terms(game: Game, fields: Fields, is_whole: bool) -> None:
    """As `gather_players`, for the working terms of offsets and effects. A term's gap goes straight into its row."""
    match = game.match
    for at in range(match.seats * match.contexts):
        work = fields.work[at]
        _gather_term(fields, work, fields.offsets[work.row], is_whole and game.work[at // match.contexts].moves)
    for at in range(terms.first_effect(match), fields.design[0], 2):
        work = fields.work[at]
        _gather_term(fields, work, fields.terms[work.row], is_whole and match.weight > 0)
    if is_whole or match.weight == 0:
        return
    for at in range(fields.design[0]):
        work = fields.work[at]
        if work.variable:
            work.variable = _leave(fields, work.variable)
            if at < terms.first_effect(match):
                fields.offsets[work.row].variable = NO_VARIABLE
            else:
                fields.terms[work.row].variable = NO_VARIABLE


@step
def _gather_term(fields: Fields, work: Record, row: Record, joins: bool) -> None:
    block = fields.block
    work.variable = row.variable
    if work.variable:
        gap = _close_gap(fields, work.variable)
        work.mean[0] += gap
        row.mean[0] += gap
        work.variance[0] = block.phi[place(work.variable, work.variable)]
    elif joins and block.counts[pool_block.TERMS] < pool_block.MAX_TERMS:
        work.variable = free_variable(block)
        _edit(fields, pool_block.ADD_TERM, work.variable, work.variance[0])


@step
def variances(game: Game, fields: Fields, t: int, u: int) -> tuple[float, float]:
    """The variance of a pair's lead that is inside the block, and the rest. `terms.add_to_lead` must have been called."""
    count, outside = _lay_out(game, fields, t, u)
    return _variance_inside(fields, count), outside


@step
def _variance_inside(fields: Fields, count: int) -> float:
    """Of the design that `_lay_out` has left in the scratch space."""
    variables, factors, _ = fields.block_scratch
    inside = 0.0
    for a in range(count):
        for b in range(count):
            inside += factors[a] * factors[b] * fields.block.phi[place(variables[a], variables[b])]
    return max(inside, 0.0)


@step
def _lay_out(game: Game, fields: Fields, t: int, u: int) -> tuple[int, float]:
    """Puts a pair's design in the block's scratch space. Returns its length, and the variance of what is not in it."""
    variables, factors, _ = fields.block_scratch
    count = 0
    outside = 0.0
    for i in range(len(game.seats)):
        work = game.work[i]
        side = game.seats[i].team
        work.x = work.share * (1 if side == t else -1 if side == u else 0)
        if work.variable <= LEVEL:
            outside += work.x**2 * work.phi[(i - work.low) * LANES]
        if work.variable and work.x:
            variables[count] = work.variable
            factors[count] = work.x
            count += 1
    for at in fields.design[2 : 2 + fields.design[1]]:
        term = fields.work[at]
        if term.variable:
            variables[count] = term.variable
            factors[count] = term.y
            count += 1
        else:
            outside += term.y**2 * term.variance[0]
    return count, outside


@step
def learn(game: Game, fields: Fields) -> None:
    """Absorbs each pair's evidence in turn, and gives the seats and terms what the block then holds for them."""
    level = fields.block.gaps[LEVEL]
    for t in range(len(game.teams)):
        for u in range(t + 1, len(game.teams)):
            _absorb(game, fields, t, u, level)
    for i in range(len(game.seats)):
        work = game.work[i]
        own = work.phi[(i - work.low) * LANES]
        if work.moves and work.variable:
            work.delta[0] = _close_gap(fields, work.variable)
            own = centred_variance(fields.block, work.variable)
        work.phi[: len(game.seats) * LANES] = 0
        work.phi[i * LANES] = own
    for work in fields.work[: fields.design[0]]:
        if work.variable:  # as the evidence that would have had this effect on the term alone
            variance = fields.block.phi[place(work.variable, work.variable)]
            store(work.pull, 0, constant(_close_gap(fields, work.variable) / variance))
            store(work.precision, 0, constant(1 / variance - 1 / work.variance[0]))


@step
def _absorb(game: Game, fields: Fields, t: int, u: int, level: float) -> None:
    """`level` is the gap that LEVEL had before the match. The match's other variables had none."""
    terms.add_to_lead(game, fields, t, u, constant(0.0), constant(0.0))
    count, _ = _lay_out(game, fields, t, u)
    variance = _variance_inside(fields, count)
    variables, factors, gain = fields.block_scratch
    moved = 0.0
    for at in range(count):
        moved += factors[at] * (fields.block.gaps[variables[at]] - (level if variables[at] == LEVEL else 0.0))
        _edit(fields, pool_block.WEIGH, variables[at], factors[at])
    pull = game.teams[t].pull[u * LANES]
    precision = game.teams[t].precision[u * LANES]
    r = (pull - precision * moved) / (1 + precision * variance)
    w = precision / (1 + precision * variance)
    require_finite(constant(r + w))
    _edit(fields, pool_block.OBSERVE, r, w)
    is_plain = game.match.fields == 0
    for work in game.work:
        is_plain &= work.variable != LEVEL
    for i in range(len(game.seats)):
        work = game.work[i]
        if work.variable > LEVEL:
            work.keeps *= min(1 - w * work.x * gain[work.variable], 1.0)
            if is_plain:  # then the seats are all of the design, and a void can repeat it
                game.changes[i].pull += work.x * pull


@step
def follow_jumps(game: Game, fields: Fields) -> None:
    """Gives the block any variance that `jumps.follow` has added."""
    for i in range(len(game.seats)):
        work = game.work[i]
        if is_given(fields) and work.moves and work.variable and game.changes[i].surprise:
            added = work.phi[i * LANES] - centred_variance(fields.block, work.variable)
            _edit(fields, pool_block.WIDEN, work.variable, max(added, 0.0))
