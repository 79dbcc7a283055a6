"""Computes each team's strength and variance at the time of a match. This is the first step of every rule."""

import math

from stream_rating.model.compiled.dual import LANES, Dual, constant, exp, inverse_root, load, store, value
from stream_rating.model.compiled.jit import step
from stream_rating.model.state import NOBODY, SCALE, Record, State
from stream_rating.model.steps.catching_up import theta_caught_up
from stream_rating.model.steps.game import Game, days_idle
from stream_rating.model.steps.tuning import Eta

GROWTH_GAMES = 1000
_LAUNCH_GAMES = 3
_YOUNG_POOL = 5000  # matches
_SURE = 1e-12  # the variance of a stand-in with a rating


@step
def is_known(state: State, slot: int) -> bool:
    """Whether this is a player with a row of Φ."""
    return bool(slot != NOBODY and state.players[slot].width > 0)


@step
def _widen(variance: Dual, days: float, eta: Eta) -> tuple[Dual, float]:
    """The variance after drift, and the factor on its row and column of Φ that holds it to its ceiling."""
    ceiling = max(1.0, value(eta.variance), value(variance))
    wider = variance + eta.per_day * days + eta.per_game
    return wider, 1.0 if value(wider) <= ceiling else inverse_root(value(wider) / ceiling)


@step
def _reversion(days: float, eta: Eta) -> Dual:
    """The share of a lead that outlasts this many days."""
    return exp(eta.reversion * -days)


@step
def practice(pool: Record, model: Record, games: int) -> float:
    """The share of `growth` that a player gains by one more game.

    A gain that all of a pool's players share would inflate it, so a learnt growth counts only beyond the usual gain. Only
    a young pool that newcomers keep joining counts all of it, which is how it first learns that they are weaker.
    """
    usual = max(1 / (pool["experience"] + 10) - pool["arriving"], 0.0) if model["relative_growth"] else 0.0
    return float(max(1 / (games + 10) - usual, 0.0)) if games < GROWTH_GAMES else 0.0


@step
def note_experience(game: Game) -> None:
    """Call it once the match's changes are written. The mean rests on about one game of each of the pool's players."""
    pool = game.pool
    games = movers = newcomers = 0
    for i in range(len(game.seats)):
        if game.work[i].moves:
            games += min(game.changes[i].games, GROWTH_GAMES)
            newcomers += game.changes[i].games == 1 and game.match.number < _YOUNG_POOL
            movers += 1
    gain = 1 / max(min(pool.players, 1000), movers, 1)
    pool.experience += (games - movers * pool.experience) * gain
    if pool.experience > _LAUNCH_GAMES:  # until then, newcomers are new to nobody
        pool.arriving += (newcomers - movers * pool.arriving) * gain


@step
def drift(state: State, game: Game, eta: Eta, i: int) -> float:
    """Brings a seat's θ and variance up to the match. Returns the factor by which its row and column of Φ shrank."""
    seat, work = game.seats[i], game.work[i]
    own, before, shrink = (i - work.low) * LANES, 0.0, 1.0
    if is_known(state, seat.player):
        player = state.players[seat.player]
        days = days_idle(player, game)
        before = (player.rating[0] - game.model.initial) * (1 / SCALE)
        theta = load(player.rating, 0) - player.rating[0] + (before + player.owed)
        if game.model.tuned:
            theta = theta_caught_up(game, i, theta)
        left = _reversion(days, eta)
        work.keeps = value(left)
        theta = theta * left + eta.growth * practice(game.pool, game.model, player.games)
        variance, shrink = _widen(load(work.phi, own), days, eta)
        work.widened = max(value(variance) * shrink**2 - work.phi[own], 0.0)
    elif math.isnan(seat.stand_in):
        theta, variance = eta.entrant + eta.growth * practice(game.pool, game.model, 0), eta.variance
    else:
        theta, variance = constant((seat.stand_in - game.model.initial) / SCALE), constant(_SURE)
    work.drift = value(theta) - before
    store(work.theta, 0, theta)
    store(work.delta, 0, constant(0.0))
    store(work.phi, own, variance)
    if shrink < 1:
        for j in range(work.low, work.high):
            column = (j - work.low) * LANES
            store(work.phi, column, load(work.phi, column) * shrink)
            store(game.work[j].phi, own, load(game.work[j].phi, own) * shrink)
    return shrink


@step
def covariance(game: Game, t: int, u: int) -> Dual:
    """The covariance of two teams' strengths."""
    total: Dual = constant(0.0)
    for i in range(game.teams[t].low, game.teams[t].high):
        work = game.work[i]
        for j in range(max(work.low, game.teams[u].low), min(work.high, game.teams[u].high)):
            total += load(work.phi, (j - work.low) * LANES) * (work.share * game.work[j].share)
    return total


@step
def size_up(game: Game, eta: Eta) -> None:
    """Each team's strength, and its variance."""
    for t in range(len(game.teams)):
        team = game.teams[t]
        strength = eta.home if t == game.match.home else constant(0.0)
        for i in range(team.low, team.high):
            strength += load(game.work[i].theta, 0) * game.work[i].share
        store(team.strength, 0, strength + game.model.extra_player * (team.size - game.teams[0].size))
        store(team.variance, 0, covariance(game, t, t))
        store(team.pull, 0, constant(0.0))
        store(team.precision, 0, constant(0.0))


@step
def lead(game: Game, t: int, u: int) -> tuple[Dual, Dual]:
    """z and V: team t's lead over team u, and its variance."""
    ours, theirs = game.teams[t], game.teams[u]
    variance = load(ours.variance, 0) + load(theirs.variance, 0) - covariance(game, t, u) * 2.0
    return load(ours.strength, 0) - load(theirs.strength, 0), variance


@step
def pair_weight(game: Game) -> float:
    """The pairs of one match are not independent, so each counts for less, the more teams there are."""
    return float(game.match.weight * 3 / (len(game.teams) + 1))


@step
def stand_apart(state: State, game: Game, eta: Eta) -> None:
    """The whole forecast, for the rules that keep no covariances."""
    for i in range(len(game.seats)):
        slot, work = game.seats[i].player, game.work[i]
        work.low, work.high = i, i + 1
        store(work.phi, 0, constant(state.heap[state.players[slot].start] if is_known(state, slot) else 0.0))
        drift(state, game, eta, i)
    size_up(game, eta)
