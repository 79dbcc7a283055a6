"""Murata's optimal rule: a dense Φ, kept by the rank-one recursion. Restricted, its step is his exact C_A.

A player's `at` is their index in the matrix, and their row is its lower triangle. Stand-ins take indices past the end.
"""

import math

import numpy as np

from stream_rating.contract.rules import RULES
from stream_rating.model.compiled.dual import LANES, constant, logistic, store, value
from stream_rating.model.compiled.jit import kernel, step
from stream_rating.model.state import HEAP_END, MAX_BLOCK, SCALE, Array, State
from stream_rating.model.steps import forecast, likelihood, restriction, tuning
from stream_rating.model.steps.game import Game, Scratch, foresee, line_up, make_room, publish, restate, result
from stream_rating.model.steps.tuning import Eta

MAX_PLAYERS = RULES["optimal"].largest_block
MAX_SEATS = MAX_BLOCK
HEAP_PER_MATCH = 2 * MAX_SEATS * MAX_PLAYERS
_ROOM = MAX_PLAYERS + MAX_SEATS
_GAIN, _DELTA, _GRADIENT = _ROOM, _ROOM + 1, _ROOM + 2  # vectors, in the rows below the matrix
MATRIX = np.zeros((_ROOM + 3, _ROOM))


@kernel
def rate(
    state: State, scratch: Scratch, matches: Array, seats: Array, changes: Array, members: Array, phi: Array
) -> int:
    """The matches are all of one pool, whose slots are `members`. Those must all have been marked as changed."""
    for n in range(len(matches)):
        if state.ends[HEAP_END] + HEAP_PER_MATCH > len(state.heap):
            return n
        game = line_up(state, scratch, matches[n], seats, changes)
        eta = tuning.read(game.pool)
        size = _gather(state, members, phi)
        stored, size = _drift(state, game, eta, phi, size)
        forecast.size_up(game, eta)
        _learn(game, phi, size)
        if game.match.weight > 0:
            _store(state, game, members, phi)
        _publish_others(state, game, members, phi, stored)
        if game.model.restricted and game.match.weight > 0:
            _restrict(game, phi, size)
        if game.match.weight > 0:
            restriction.restrict(game)
        for i in range(len(game.seats)):
            publish(state, game, i, game.changes[i].sigma)
    return len(matches)


@step
def _gather(state: State, members: Array, phi: Array) -> int:
    size = 0
    for slot in members:
        player = state.players[slot]
        for j in range(player.width):
            phi[player.at, j] = phi[j, player.at] = state.heap[player.start + j]
        size = max(size, player.width)
    return size


@step
def _drift(state: State, game: Game, eta: Eta, phi: Array, size: int) -> tuple[int, int]:
    """Gives each seat a row of Φ and applies drift. Returns Φ's size without the temporary rows, and with them."""
    stored = size
    for passing in (False, True):
        for i in range(len(game.seats)):
            slot, work = game.seats[i].player, game.work[i]
            if forecast.is_known(state, slot):
                work.at = state.players[slot].at
            elif work.moves != passing:
                work.at, size = size, size + 1
                stored += not passing
                for j in range(size):
                    phi[work.at, j] = phi[j, work.at] = 0
    for i in range(len(game.seats)):
        work = game.work[i]
        work.low, work.high = 0, len(game.seats)
        for j in range(len(game.seats)):
            store(work.phi, j * LANES, constant(phi[work.at, game.work[j].at]))
    for i in range(len(game.seats)):
        work = game.work[i]
        shrink = forecast.drift(state, game, eta, i)
        if work.share > 0:
            for j in range(size):
                phi[work.at, j] = phi[j, work.at] = phi[j, work.at] * shrink
        if work.share > 0 or work.at >= stored:
            phi[work.at, work.at] = work.phi[i * LANES]
    return stored, size


@step
def _learn(game: Game, phi: Array, size: int) -> None:
    """Predicts each pair from the state before the match, and absorbs its result into θ and Φ."""
    gain, delta, gradient = phi[_GAIN], phi[_DELTA], phi[_GRADIENT]
    for j in range(size):
        delta[j] = gradient[j] = 0
    weight = forecast.pair_weight(game)
    for t in range(len(game.teams)):
        for u in range(t + 1, len(game.teams)):
            z, prior_variance = forecast.lead(game, t, u)
            g = likelihood.damping(value(prior_variance))
            foresee(game, t, u, logistic(g * value(z)), g)
            p, y = logistic(value(z)), result(game, t, u)
            pull, precision = weight * (y - p), weight * ((y - p) ** 2 if game.model.outer_product else p * (1 - p))
            variance = moved = 0.0
            for j in range(size):
                gain[j] = 0
            for i in range(len(game.seats)):
                work, side = game.work[i], game.seats[i].team
                work.x = work.share * (1 if side == t else -1 if side == u else 0)
                gradient[work.at] += work.x * pull
                for j in range(size if work.x else 0):
                    gain[j] += phi[work.at, j] * work.x
            for work in game.work:
                variance += gain[work.at] * work.x
                moved += delta[work.at] * work.x
            r, w = (pull - precision * moved) / (1 + precision * variance), precision / (1 + precision * variance)
            for i in range(size):
                own = gain[i]
                delta[i] += own * r
                for j in range(size):
                    phi[i, j] -= w * (own * gain[j])
    for work in game.work:
        work.delta[0] = delta[work.at]


@step
def _store(state: State, game: Game, members: Array, phi: Array) -> None:
    for i in range(len(game.seats)):
        if game.work[i].moves:
            player = state.players[game.seats[i].player]
            player.at = game.work[i].at
            make_room(state, player, player.at + 1)
    for slot in members:
        player = state.players[slot]
        for j in range(player.width):
            state.heap[player.start + j] = phi[player.at, j]


@step
def _publish_others(state: State, game: Game, members: Array, phi: Array, size: int) -> None:
    """Updates the players who did not play, and all sigmas. A sigma is measured from the pool's mean rating."""
    sigma, grand_mean = phi[_GAIN], 0.0
    for i in range(size):
        sigma[i] = 0
        for j in range(size):
            sigma[i] += phi[i, j] / size
        grand_mean += sigma[i] / size
    for i in range(size):
        sigma[i] = SCALE * math.sqrt(max(phi[i, i] + (grand_mean - 2 * sigma[i] if size > 1 else 0), 1e-18))
    for i in range(len(game.seats)):
        at = game.work[i].at
        game.changes[i].sigma = sigma[at] if at < size else SCALE * math.sqrt(phi[at, at])
        sigma[at] = math.nan  # a seat, and so none of the others
    for slot in members[: len(members) if game.match.weight > 0 else 0]:
        player = state.players[slot]
        if player.width and not math.isnan(sigma[player.at]):
            moved = 0.0 if game.model.restricted else phi[_DELTA, player.at] * SCALE
            restate(game.pool, player, player.rating[0] + moved, sigma[player.at])


@step
def _restrict(game: Game, phi: Array, size: int) -> None:
    """Conditions Φ on everyone who is not playing, which gives Murata's C_A = (AᵀHA)⁻¹ for the participants."""
    playing, column = phi[_DELTA], phi[_GAIN]
    for j in range(size):
        playing[j] = 0
    for work in game.work:
        playing[work.at] = work.share > 0
    for k in range(size - 1, -1, -1):
        if not playing[k]:
            for j in range(size):
                column[j] = phi[k, j] if j <= k else phi[j, k]
            for i in range(size):
                if i < k or playing[i]:
                    factor = column[i] / column[k]
                    for j in range(i + 1):
                        phi[i, j] -= factor * column[j]
    for work in game.work:
        work.delta[0] = 0
        for j in range(len(game.seats)):
            other = game.work[j]
            if work.share > 0 and other.share > 0:
                work.phi[j * LANES] = phi[max(work.at, other.at), min(work.at, other.at)]
                work.delta[0] += work.phi[j * LANES] * phi[_GRADIENT, other.at]


def detach(state: State, members: Array, slot: int) -> None:
    """Takes a player out of the matrix, which marginalises them."""
    players = state.players
    if players["width"][slot]:
        at = players["at"][slot]
        later = members[(players["width"][members] > 0) & (players["at"][members] > at)]
        for start, width in zip(players["start"][later], players["width"][later], strict=True):
            state.heap[start + at : start + width - 1] = state.heap[start + at + 1 : start + width]
        players["at"][later] -= 1
        players["width"][later] -= 1
        players["width"][slot] = 0
