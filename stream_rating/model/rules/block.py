"""The semi-optimal rule. Φ is block-diagonal, and a player's block is the line-up of their latest match.

Leaving a block only marginalises it, so Φ stays positive definite, and a player's state never grows with history.
"""

import math

from stream_rating.model.compiled.dual import LANES, Dual, constant, flushed, load, logistic, prefetch, store, value
from stream_rating.model.compiled.jit import kernel, step
from stream_rating.model.state import LN_SLOPE, MARGIN, MAX_BLOCK, NOBODY, NOISE, SCALE, Array, Record, State
from stream_rating.model.steps import (
    all_terms,
    catching_up,
    following,
    forecast,
    influence,
    jumps,
    likelihood,
    performance,
    races,
    restriction,
    scales,
    terms,
    tuning,
    whole_pool,
)
from stream_rating.model.steps.evidence import absorb
from stream_rating.model.steps.game import (
    Game,
    Scratch,
    foresee,
    is_cramped,
    line_up,
    make_room,
    publish,
    require_finite,
    result,
)
from stream_rating.model.steps.terms import Fields

_AHEAD = 8  # seats, at least


@kernel
def rate(state: State, scratch: Scratch, matches: Array, seats: Array, changes: Array, fields: Fields | None) -> int:
    """Where `fields` is None, numba leaves out the steps that need it."""
    for n in range(len(matches)):
        match = matches[n]
        if is_cramped(state, match):
            return n
        game = line_up(state, scratch, match, seats, changes)
        eta = tuning.read(game.pool)
        _gather(state, game)
        if game.model.tuned:
            catching_up.catch_up_phi(game)
        for i in range(match.seats):
            _look_ahead(state, seats, match, i, fields)
            forecast.drift(state, game, eta, i)
        is_whole = False if fields is None else _prepare_players(state, game, fields)
        forecast.size_up(game, eta)
        if fields is not None:
            all_terms.gather(state, game, fields, _follows(game, is_whole))
            if whole_pool.is_given(fields):
                whole_pool.gather_terms(game, fields, is_whole)
        if game.model.tuned:
            influence.prepare(state, game)
        _compare(state, game, fields, is_whole, scratch.vectors)
        if match.weight > 0:
            if len(game.teams) > 2:
                races.learn_sharpness(game)
            _learn(state, game, fields, is_whole)
            restriction.restrict(game)
            if game.model.follows_jumps:
                jumps.follow(state, game, value(eta.variance))
                if fields is not None:
                    whole_pool.follow_jumps(game, fields)
        _scatter(state, game)
        forecast.note_experience(game)
        if fields is not None:
            all_terms.scatter(state, game, fields)
    return len(matches)


@step
def _look_ahead(state: State, seats: Array, match: Record, i: int, fields: Fields | None) -> None:
    """Prefetches for later matches, since in a large pool waiting for memory takes longer than the arithmetic.

    It does a little with each seat, as the processor stalls on too many requests at once.
    """
    at = match.first + i
    ahead = max(match.seats, _AHEAD)
    if at + 2 * ahead >= len(seats):
        return
    prefetch(state.players, seats[at + 2 * ahead].player)
    prefetch(state.segments, seats[at + ahead].player)
    soon = state.players[max(seats[at + ahead].player, 0)]
    prefetch(state.heap, soon.start + soon.at)  # their variance
    prefetch(state.heap, soon.start + soon.at + LANES - 1)
    for place in range(soon.start, soon.start + min(soon.room, (i + 1) * LANES) + 7, 8):
        prefetch(state.heap, place)  # the row that they will leave with, if their match is like this one
    if fields is not None:
        prefetch(fields.offset_segments, soon.offsets)
        prefetch(fields.offsets, soon.offsets)
        prefetch(fields.offsets, fields.offsets[state.players[max(seats[at].player, 0)].offsets].next)


@step
def _is_joint(game: Game) -> bool:
    """True if the whole match fits in one block of Φ. In a larger match each team is one block, or several."""
    return len(game.seats) <= MAX_BLOCK


@step
def _gather(state: State, game: Game) -> None:
    """Copies the players' part of Φ. Players from different blocks are uncorrelated."""
    for i in range(len(game.seats)):
        seat, work = game.seats[i], game.work[i]
        if _is_joint(game):
            work.low, work.high = 0, len(game.seats)
        else:
            team = game.teams[seat.team]
            work.low = i - (i - team.low) % MAX_BLOCK
            work.high = min(work.low + MAX_BLOCK, team.high)
        work.block = NOBODY
        if forecast.is_known(state, seat.player):
            work.block, work.at = state.players[seat.player].block, state.players[seat.player].at
    for i in range(len(game.seats)):
        work = game.work[i]
        for j in range(work.low, i + 1):
            other, covariance = game.work[j], constant(0.0)
            if work.block != NOBODY and work.block == other.block:
                # A row ends at the diagonal, so the later one has their covariance.
                later = game.seats[i if work.at > other.at else j].player
                covariance = load(state.heap, state.players[later].start + min(work.at, other.at))
            store(work.phi, (j - work.low) * LANES, covariance)
            store(other.phi, (i - work.low) * LANES, covariance)


@step
def _prepare_players(state: State, game: Game, fields: Fields) -> bool:
    """Adds to each θ what its pool has learnt about it elsewhere. Returns whether the whole-pool block takes the match."""
    all_terms.mark(state, game, fields)
    is_whole = whole_pool.takes(state, game, fields)
    if whole_pool.is_given(fields):
        whole_pool.gather_players(state, game, fields, is_whole)
    if _follows(game, is_whole):
        following.catch_up(state, game, fields)
    return is_whole


@step
def _follows(game: Game, is_whole: bool) -> bool:
    """Whether ratings follow the match's effects. A whole-pool block has their covariances instead."""
    return bool(game.match.fields > game.match.contexts and not is_whole)


@step
def _compare(state: State, game: Game, fields: Fields | None, is_whole: bool, vectors: Array) -> None:
    """Predicts every pair of teams from the state before the match, and notes what each result says."""
    count, weight = len(game.teams), forecast.pair_weight(game)
    for t in range(count):
        for u in range(t + 1, count):
            z, block_variance = forecast.lead(game, t, u)
            variance = block_variance
            if fields is not None:
                z, variance = terms.add_to_lead(game, fields, t, u, z, variance)
                if is_whole:
                    inside, outside = whole_pool.variances(game, fields, t, u)
                    block_variance = constant(inside)
                    variance = constant(inside + outside)
            g = likelihood.damping(variance)
            p, y = logistic(g * z), result(game, t, u)
            foresee(game, t, u, value(p), value(g))
            if weight == 0:
                continue
            margin = game.teams[t].score - game.teams[u].score
            agrees = margin > 0 if y == 1 else margin < 0 if y == 0 else margin == 0
            if game.model.margins and count == 2 and agrees and abs(value(z)) < likelihood.SURE_LEAD:
                r, w = _margin_step(game, fields, margin, z, variance)
            else:
                r, w = likelihood.matched_step(y, p, g, variance)
                if game.model.static:  # one step is better among close skills, and the other among wide ones
                    newton_r, newton_w = likelihood.plug_in_step(y, z, variance)
                    r, w = (r + newton_r) * 0.5, (w + newton_w) * 0.5
            _note(game, t, u, r, w, block_variance, weight)
            jumps.note(game, t, u, weight * value(r), weight * value(w))
            if fields is not None:
                precision = weight * value(w) / (1 - value(w) * value(block_variance))
                terms.note_pair(game, fields, t, u, r, w, weight, precision)
            if game.model.tuned:
                tuning.tune(state, game, t, u, vectors, g * z, value(p), weight)
    if game.model.tuned and weight > 0:
        tuning.settle(game.pool, game.model)


@step
def _margin_step(game: Game, fields: Fields | None, margin: float, z: Dual, v: Dual) -> tuple[Dual, Dual]:
    if margin:
        scales.observe(game, fields, MARGIN, max(abs(margin), 1e-9))
    size, noise = scales.usual(game, fields, MARGIN), scales.usual(game, fields, NOISE)
    r, w, miss = likelihood.margin_step(margin / size, noise, z, v, tuning.positive(game.pool, LN_SLOPE))
    scales.observe(game, fields, NOISE, miss * miss)
    return r, w


@step
def _note(game: Game, t: int, u: int, r: Dual, w: Dual, variance: Dual, weight: float) -> None:
    """Keeps a pair's evidence. In a large match each team adds up its own, with its opponents' doubt as noise."""
    if _is_joint(game):
        pull, precision = likelihood.as_evidence(r, w, variance, weight)
        store(game.teams[t].pull, u * LANES, pull)
        store(game.teams[t].precision, u * LANES, precision)
    else:
        for side in range(2):
            team = game.teams[u if side else t]
            pull, precision = likelihood.as_evidence(r, w, load(team.variance, 0), weight)
            store(team.pull, 0, load(team.pull, 0) + pull * (1.0 - 2 * side))
            store(team.precision, 0, load(team.precision, 0) + precision)


@step
def _learn(state: State, game: Game, fields: Fields | None, is_whole: bool) -> None:
    """Learns from the performances and then from the result, and notes the result's part in each delta."""
    if fields is not None:
        if is_whole:
            whole_pool.learn(game, fields)
            return
        if performance.learn(state, game, fields):
            for work in game.work:
                work.by_result = -work.delta[0]
    _learn_result(game)
    for work in game.work:
        work.by_result += work.delta[0]
    if fields is not None:
        following.learn_slopes(state, game, fields)


@step
def _learn_result(game: Game) -> None:
    """Absorbs the evidence piece by piece, which gives what solving for all of it at once would."""
    joint = _is_joint(game)
    for t in range(len(game.teams)):
        team = game.teams[t]
        low, high = (0, len(game.seats)) if joint else (team.low, team.high)
        for u in range(t + 1, len(game.teams)) if joint else range(1):
            for i in range(low, high):
                side = game.seats[i].team
                game.work[i].x = game.work[i].share * (1 if side == t else -1 if side == u else 0)
            absorb(game.work, low, high, load(team.pull, u * LANES), load(team.precision, u * LANES))


@step
def _scatter(state: State, game: Game) -> None:
    """Stores the line-up as the movers' new block."""
    for i in range(len(game.seats)):
        work = game.work[i]
        own = (i - work.low) * LANES
        publish(state, game, i, math.sqrt(work.phi[own]) * SCALE)
        if i == work.low and game.match.weight > 0:
            game.pool.blocks += 1
        if work.moves:
            player = state.players[game.seats[i].player]
            theta = load(work.theta, 0) + load(work.delta, 0)
            require_finite(theta + load(work.phi, own))  # a covariance is no larger than the variances
            store(player.rating, 0, flushed(theta))
            player.rating[0] = game.changes[i].after
            player.block, player.at = game.pool.blocks, own
            make_room(state, player, (work.high - work.low) * LANES)  # enough for any seat of such a block
            player.width = own + LANES
            for at in range(0, player.width, LANES):
                store(state.heap, player.start + at, flushed(load(work.phi, at)))
