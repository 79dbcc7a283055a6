"""Bounds how far the matches of any one account can move what a pool learns about itself.

Each player keeps the net move that their matches have made in each η, as a share of their allowance. A move that would
take one of a match's players past that allowance is cut short. The tuner's steps shrink as a pool matures, so the bound
then holds back only an account whose results keep pushing one way.
"""

import math

import numpy as np

from stream_rating.model.compiled.dual import DERIVATIVES, Dual, load, store
from stream_rating.model.compiled.jit import step
from stream_rating.model.compiled.lanes import least, load_lanes, most, product, quotient, store_lanes
from stream_rating.model.state import ENTRANT, GROWTH, LN_VARIANCE, Array, Record, State
from stream_rating.model.steps.game import Game

# A player's allowance, in standard deviations of η's prior. The players of a small pool get more, or it could not learn.
_ALLOWANCE, _SHARED_ALLOWANCE = 0.08, 80.0
_WHOLE = 32_000.0  # an allowance, in the 16 bits that hold a share of it
_REFILL = 0.35  # of an allowance, while the pool plays as many matches as it has players
_ARRIVALS = 50  # until so many newcomers have played, each has less of a say in where newcomers start
_VETERAN = 2.0  # how many times less than a newcomer a veteran may be charged
_ALL = np.ones(DERIVATIVES)
_ENTRANT = 1.0 * (np.arange(DERIVATIVES) == ENTRANT + 1)
# What a match says about these comes from its least experienced players, so they are charged the most.
_ABOUT_NEWCOMERS = 1.0 * np.isin(np.arange(DERIVATIVES) - 1, (LN_VARIANCE, ENTRANT, GROWTH))


@step
def _allowance(pool: Record) -> float:
    return float(max(_ALLOWANCE, _SHARED_ALLOWANCE / max(pool.players, 2)))


@step
def keep_in_range(pool: Record, model: Record, moves: Array) -> None:
    """Cuts the `moves` that η's own bounds would undo, so that nobody is charged for those.

    A cheater also steers through their victims' later games. So a newcomer's sigma and rating go no further from their
    start than the allowances of all the newcomers so far.
    """
    # While the pool is unsure of a newcomer's sigma, honest moves in it would be cut too, and the upward ones more often.
    doubt = pool.eta_covariance[LN_VARIANCE * DERIVATIVES + LN_VARIANCE + 1]
    moves[LN_VARIANCE] *= min(1.0, 2 * _allowance(pool) * model.prior[LN_VARIANCE] / max(doubt, 1e-30))
    for k in range(len(moves)):
        low, high = model.low[k], model.high[k]
        if k in (LN_VARIANCE, ENTRANT):
            reach = pool.arrivals * _allowance(pool) * model.prior_sd[k + 1]
            if k == ENTRANT:
                reach *= min(pool.arrivals / _ARRIVALS, 1.0)
            low = max(low, min(model.start[k] - reach, pool.eta[k]))
            high = min(high, max(model.start[k] + reach, pool.eta[k]))
        if not low <= pool.eta[k] + moves[k] <= high:
            moves[k] = min(max(pool.eta[k] + moves[k], low), high) - pool.eta[k]


@step
def prepare(state: State, game: Game) -> None:
    """Gives the players back a little of their allowance, and works out what a move in η will charge each of them."""
    pool, fewest, by_player = game.pool, math.inf, 1 / max(game.pool.players, 2)
    for i in range(len(game.seats)):
        if game.work[i].moves:
            player = state.players[game.seats[i].player]
            fewest, pool.arrivals = min(fewest, player.games), pool.arrivals + (player.block == 0)
            # An account that keeps pushing one way stays at its limit, where it gets nothing back.
            used = load_lanes(player.influence, 0)
            slack = load_lanes(_ALL, 0) - product(used, used) * _WHOLE**-2
            refill = min(_REFILL * by_player * (1 + pool.blocks - player.block), 0.5)
            store_lanes(player.influence, 0, used - product(used, slack) * refill)
    unit = load_lanes(game.model.prior_sd, 0) * (_allowance(pool) / _WHOLE)
    unit = product(unit, load_lanes(_ALL, 0) - load_lanes(_ENTRANT, 0) * max(1 - (pool.arrivals + 1) / _ARRIVALS, 0))
    for i in range(len(game.seats)):
        if game.work[i].moves:
            team = game.teams[game.seats[i].team]
            parts, inexperience = team.high - team.low, (state.players[game.seats[i].player].games + 10) / (fewest + 10)
            inexperience = min(inexperience, _VETERAN)
            divisor = load_lanes(_ALL, 0) * parts + load_lanes(_ABOUT_NEWCOMERS, 0) * (inexperience - parts)
            store(game.work[i].worth, 0, product(unit, divisor))


@step
def bound(state: State, game: Game, t: int, u: int, moves: Dual) -> Dual:
    """Cuts the vector of `moves` in η that teams t and u ask for, and charges what is left to their players."""
    whole = load_lanes(_ALL, 0) * _WHOLE
    for team in (game.teams[t], game.teams[u]):
        for i in range(team.low, team.high):
            if game.work[i].moves:
                used, worth = load_lanes(state.players[game.seats[i].player].influence, 0), load(game.work[i].worth, 0)
                moves = most(least(moves, product(whole - used, worth)), product(whole + used, worth) * -1.0)
    for team in (game.teams[t], game.teams[u]):
        for i in range(team.low, team.high):
            if game.work[i].moves:
                influence = state.players[game.seats[i].player].influence
                store_lanes(influence, 0, load_lanes(influence, 0) + quotient(moves, load(game.work[i].worth, 0)))
    return moves
