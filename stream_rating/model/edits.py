"""Kernels that change players without a match, for the control events. pool/players.py marks the rows, and calls them."""

import math

from stream_rating.model.compiled.dual import constant, load, store
from stream_rating.model.compiled.jit import kernel, step
from stream_rating.model.state import SCALE, Array, Record, State
from stream_rating.model.steps.game import enrol, make_room, restate

AFRESH = 1e7  # a fall in `kept` that no matches could make: nothing before it is left to refund


@kernel
def place(state: State, slot: int, rating: float, sigma: float, at: int, width: int) -> None:
    """Starts a player afresh, in a block of their own. Their row of Φ has `width` floats, and their variance is at `at`."""
    player = state.players[slot]
    pool = state.pools[player.pool]
    if player.block == 0:
        enrol(pool, player, rating, sigma)
    restate(pool, player, rating, sigma)
    pool.blocks += 1
    player.block = pool.blocks
    player.at = at
    player.kept -= AFRESH
    player.owed = 0
    make_room(state, player, width)
    for k in range(width):
        state.heap[player.start + k] = (sigma / SCALE) ** 2 if k == at and sigma > 0 else 0
    store(player.rating, 0, constant(rating))
    player.surprises[:] = 0


@kernel
def set_ratings(state: State, slots: Array, ratings: Array) -> None:
    for n in range(len(slots)):
        player = state.players[slots[n]]
        restate(state.pools[player.pool], player, ratings[n], player.sigma)


@kernel
def withdraw(state: State, slot: int) -> None:
    """Takes a player out of their pool's sums."""
    player = state.players[slot]
    restate(state.pools[player.pool], player, 0.0, 0.0)
    state.pools[player.pool].players -= 1


@kernel
def reinstate(state: State, slot: int) -> None:
    """Adds a player to their pool's sums again."""
    player = state.players[slot]
    pool = state.pools[player.pool]
    pool.players += 1
    pool.rating_sum += player.rating[0]
    pool.sigma_sum += player.sigma
    pool.variance_sum += player.sigma * player.sigma


@kernel
def set_phi(state: State, slot: int, floats: Array) -> None:
    player = state.players[slot]
    make_room(state, player, len(floats))
    for k in range(len(floats)):
        state.heap[player.start + k] = floats[k]


@step
def _carried(state: State, player: Record, carry: float) -> float:
    initial = state.models[player.pool].initial
    return float(player.rating[0] if carry == 1 else initial + carry * (player.rating[0] - initial))


@kernel
def find_softened(state: State, members: Array, carry: float, sigma: float, slots: Array) -> int:
    """Fills `slots` with the first members whom such a season would change, and returns how many it found."""
    found = 0
    for slot in members:
        player = state.players[slot]
        if player.sigma < sigma or _carried(state, player, carry) != player.rating[0]:
            slots[found] = slot
            found += 1
            if found == len(slots):
                break
    return found


@kernel
def soften(state: State, slots: Array, carry: float, sigma: float, has_duals: bool) -> None:
    """Applies a season: each player keeps the share `carry` of their lead, and has a sigma of at least `sigma`."""
    for slot in slots:
        player = state.players[slot]
        rating = _carried(state, player, carry)
        widens = player.sigma < sigma
        row = state.heap[player.start : player.start + player.width]
        if widens and player.width:
            row[player.at] += (sigma**2 - player.sigma**2) / SCALE**2
            if has_duals:
                store(row, player.at, constant(row[player.at]))
        if math.isnan(player.sigma):  # an average's lag and the momentum shrink with the lead
            for k in range(1, player.width):
                row[k] *= carry
        player.kept += math.log(max(carry, 1e-12))
        player.owed *= carry
        restate(state.pools[player.pool], player, rating, sigma if widens else player.sigma)
        store(player.rating, 0, load(player.rating, 0) * carry)  # for its derivatives
        player.rating[0] = rating
