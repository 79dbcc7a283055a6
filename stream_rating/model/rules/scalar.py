"""Rules whose learning rate Φ is one number per player: Elo's constant k, or Robbins and Monro's c / n^α.

A row holds that step, how far the iterate is ahead of the published average, and the last move, for momentum.
"""

import math

from stream_rating.model.compiled.dual import logistic
from stream_rating.model.compiled.jit import fixed_types, kernel, step
from stream_rating.model.state import SCALE, Array, Record, State
from stream_rating.model.steps import forecast, restriction, tuning
from stream_rating.model.steps.game import Game, Scratch, foresee, is_cramped, line_up, make_room, publish, result

WIDTH = 3
_AHEAD, _VELOCITY = 1, 2


@fixed_types
@kernel
def rate(state: State, scratch: Scratch, matches: Array, seats: Array, changes: Array) -> int:
    for n in range(len(matches)):
        if is_cramped(state, matches[n]):
            return n
        game = line_up(state, scratch, matches[n], seats, changes)
        forecast.stand_apart(state, game, tuning.read(game.pool))
        _compare(state, game)
        for i in range(len(game.seats)):
            if game.work[i].moves:
                _learn(state, game, i)
        restriction.restrict(game)
        for i in range(len(game.seats)):
            publish(state, game, i, math.nan)
    return len(matches)


@step
def _step_size(model: Record, games: int) -> float:
    """Returns the learning rate, in logits, for a player who has played `games` games."""
    k = model.k_professional if games >= model.professional_games else model.k
    return float(k / (games + 1.0) ** model.exponent / SCALE)


@step
def _compare(state: State, game: Game) -> None:
    """Predicts from the published ratings, and takes each team's gradient at the iterates."""
    for i in range(len(game.seats)):
        seat = game.seats[i]
        if forecast.is_known(state, seat.player):
            game.teams[seat.team].ahead += game.work[i].share * state.heap[state.players[seat.player].start + _AHEAD]
    weight = forecast.pair_weight(game)
    for t in range(len(game.teams)):
        for u in range(t + 1, len(game.teams)):
            ours, theirs = game.teams[t], game.teams[u]
            z = ours.strength[0] - theirs.strength[0]
            foresee(game, t, u, logistic(z), 1.0)
            p = logistic(z + ours.ahead - theirs.ahead)
            ours.pull[0] += weight * (result(game, t, u) - p)
            theirs.pull[0] -= weight * (result(game, t, u) - p)
            ours.precision[0] += weight * p * (1 - p)
            theirs.precision[0] += weight * p * (1 - p)


@step
def _learn(state: State, game: Game, i: int) -> None:
    model, work, team = game.model, game.work[i], game.teams[game.seats[i].team]
    player = state.players[game.seats[i].player]
    if not player.width:
        make_room(state, player, WIDTH)
    row = state.heap[player.start : player.start + WIDTH]
    row[0] = work.phi[0] = _step_size(model, player.games)
    row[_VELOCITY] = row[0] * work.share * team.pull[0] + model.momentum * row[_VELOCITY]
    row[_AHEAD] += row[_VELOCITY]
    # Polyak's average, with weights that grow as n, so that the first wild steps are soon forgotten.
    work.delta[0] = row[_AHEAD] * (2 / (player.games + 2) if model.averaging else 1.0)
    row[_AHEAD] -= work.delta[0]
    work.keeps *= 1 - row[0] * work.share**2 * team.precision[0]
