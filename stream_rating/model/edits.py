"""Changes to players that no match made."""

import math

import numpy as np

from stream_rating.contract.settings import Model
from stream_rating.model.compiled.dual import LANES
from stream_rating.model.compiled.jit import kernel
from stream_rating.model.rules import dense, scalar
from stream_rating.model.state import SCALE, Array, State, grow
from stream_rating.model.steps.game import enrol, make_room, restate

AFRESH = 1e7  # a fall in `kept` that no matches could make: nothing before it is left to refund
_LEAST_SIGMA = 1e-3  # Φ must stay positive definite


def place(state: State, model: Model, pool: int, members: Array, slot: int, rating: float, sigma: float) -> None:
    """Starts a player afresh, uncorrelated with anyone. Only a dense Φ needs to be told the pool's `members`."""
    at, width = 0, LANES if model.rule == "semi-optimal" else 1 if model.keeps_variance else scalar.WIDTH
    if model.rule == "optimal":
        dense.detach(state, members, slot)
        at = int(state.players["width"][members].max())
        width = at + 1
    grow(state.heap, int(state.used[0]) + 2 * width)
    _place(state, pool, slot, rating, max(sigma, _LEAST_SIGMA) if model.keeps_variance else math.nan, at, width)


@kernel
def _place(state: State, number: int, slot: int, rating: float, sigma: float, at: int, width: int) -> None:
    pool, player = state.pools[number], state.players[slot]
    if player.block == 0:
        enrol(pool, number, player, rating, sigma)
    restate(pool, player, rating, sigma)
    pool.blocks += 1
    player.block, player.at = pool.blocks, at
    player.kept -= AFRESH
    make_room(state, player, width)
    for k in range(width):
        state.heap[player.start + k] = (sigma / SCALE) ** 2 if k == at and sigma > 0 else 0
    for lane in range(1, LANES):
        player.rating[lane] = 0
    state.dirty[slot] = True


@kernel
def set_ratings(state: State, slots: Array, ratings: Array) -> None:
    for n in range(len(slots)):
        player = state.players[slots[n]]
        restate(state.pools[player.pool], player, ratings[n], player.sigma)
        state.dirty[slots[n]] = True


def erase(state: State, members: Array, slot: int) -> None:
    """As for `place`, `members` is empty unless Φ is dense."""
    if len(members):
        dense.detach(state, members, slot)
    _erase(state, slot)
    state.players[slot] = np.zeros((), state.players.dtype)


@kernel
def _erase(state: State, slot: int) -> None:
    player = state.players[slot]
    restate(state.pools[player.pool], player, 0.0, 0.0)
    state.pools[player.pool].players -= 1
    state.dirty[slot] = True


@kernel
def soften(state: State, members: Array, carry: float, sigma: float, duals: bool, slots: Array, before: Array) -> int:
    """A season, for the first `len(before)` members whom it changes. Finds one more, and returns how many it found."""
    found = 0
    for slot in members:
        player = state.players[slot]
        initial = state.models[player.pool].initial
        rating = player.rating[0] if carry == 1 else initial + carry * (player.rating[0] - initial)
        widens = player.sigma < sigma
        if rating == player.rating[0] and not widens:
            continue
        slots[found] = slot
        if found == len(before):
            return found + 1
        before[found], found = player.rating[0], found + 1
        row = state.heap[player.start : player.start + player.width]
        if widens and player.width:
            row[player.at] += (sigma**2 - player.sigma**2) / SCALE**2
            for lane in range(1, LANES if duals else 0):
                row[player.at + lane] = 0
        if math.isnan(player.sigma):  # an average's lag and the momentum shrink with the lead
            for k in range(1, player.width):
                row[k] *= carry
        for lane in range(1, LANES):
            player.rating[lane] *= carry
        player.kept += math.log(max(carry, 1e-12))
        restate(state.pools[player.pool], player, rating, sigma if widens else player.sigma)
        state.dirty[slot] = True
    return found


@kernel
def read_rows(state: State, slots: Array, floats: Array) -> None:
    """Copies these players' Φ rows out, end to end."""
    at = 0
    for slot in slots:
        player = state.players[slot]
        for k in range(player.width):
            floats[at + k] = state.heap[player.start + k]
        at += player.width


@kernel
def write_rows(state: State, slots: Array, widths: Array, floats: Array) -> None:
    """Copies Φ rows in. The heap must have room for twice their length."""
    at = 0
    for n in range(len(slots)):
        player = state.players[slots[n]]
        make_room(state, player, widths[n])
        for k in range(player.width):
            state.heap[player.start + k] = floats[at + k]
        at += player.width
