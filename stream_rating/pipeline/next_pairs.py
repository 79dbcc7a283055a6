"""The pairs of players whose match would teach a pool the most: that is, lower the sum of its variances the most."""

import numpy as np
from msgspec import Struct

from stream_rating.contract.errors import Refused, quoted
from stream_rating.model.state import SCALE, Array
from stream_rating.pool.intervals import block_of
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry

MAX_PAIRS = 100
_TEMPER = 0.4  # on each lead. At 1, only neighbours meet, and the error is a tenth larger since the scale stays loose.
_CANDIDATES = 512  # in a larger pool, the players of whom least is known


class NextPairs(Struct):
    pairs: list[list[str]]


class Pairing:
    """A copy of what a pool believes, from which pairs can be chosen while it moves on. Hidden players are left out."""

    def __init__(self, registry: Registry, pool: Pool, focus: str | None) -> None:
        focused = None if focus is None else pool.slot_of(focus)
        if focus is not None and focused is None:
            raise Refused("unknown-player", f"`focus` {quoted(focus)} is not in pool {quoted(pool.name)}: check both.")
        slots = _candidates(registry, pool, focused)
        self._has_focus = focus is not None
        self._names = [registry.names[slot] or "" for slot in slots.tolist()]
        self._theta, self._phi = _beliefs(registry, pool, slots)

    def best(self, limit: int) -> NextPairs:
        """Each pair is chosen as if those before it had been played, and none comes twice."""
        if not (isinstance(limit, int | np.integer) and 0 <= limit <= MAX_PAIRS):
            raise Refused("invalid-field", f"`limit` is wrong: give a whole number from 0 to {MAX_PAIRS}.")
        phi = self._phi.copy()
        is_open = np.triu(np.ones(phi.shape, bool), 1)
        if self._has_focus:
            is_open[1:] = False
        leads = _TEMPER * np.subtract.outer(self._theta, self._theta).clip(-50, 50)
        evenness = 0.25 / np.cosh(leads / 2) ** 2
        squared = phi @ phi
        pairs = []
        for _ in range(min(limit, int(is_open.sum()))):
            w = evenness / (1 + evenness * _of_differences(phi))
            first, second = divmod(int(np.where(is_open, w * _of_differences(squared), -1).argmax()), len(phi))
            pairs.append([self._names[first], self._names[second]])
            is_open[first, second] = False
            gain = (phi[first] - phi[second]) * w[first, second] ** 0.5
            cross = np.outer(phi @ gain - gain * (gain @ gain) / 2, gain)
            squared -= cross + cross.T
            phi -= np.outer(gain, gain)
        return NextPairs(pairs)


def _candidates(registry: Registry, pool: Pool, focused: int | None) -> Array:
    """The player in focus comes first."""
    players = registry.state.players
    slots = np.array(pool.members, np.intp)
    slots = slots[~players["hidden"][slots] & (slots != focused)]
    if len(slots) > _CANDIDATES:
        slots = slots[np.argpartition(-_variances(registry, slots), _CANDIDATES)[:_CANDIDATES]]
    return np.asarray(slots if focused is None else np.append(focused, slots))


def _variances(registry: Registry, slots: Array) -> Array:
    """Under a rule that keeps no sigma, as if each game had been an even one."""
    players = registry.state.players
    variances = (players["sigma"][slots] / SCALE) ** 2
    return np.asarray(np.where(np.isnan(variances), 4 / (players["games"][slots] + 1), variances))


def _beliefs(registry: Registry, pool: Pool, slots: Array) -> tuple[Array, Array]:
    """These players' θ, and its covariance about their mean."""
    players = registry.state.players
    theta = players["rating"][slots, 0] / SCALE + players["owed"][slots]
    phi = np.diag(_variances(registry, slots))
    if block := block_of(registry, pool):
        inside = np.flatnonzero(players["variable"][slots])
        variables = players["variable"][slots[inside]].astype(np.intp)
        later = np.maximum.outer(variables, variables)
        places = later * (later + 1) // 2 + np.minimum.outer(variables, variables)
        theta[inside] += block.gaps[variables]
        phi[np.ix_(inside, inside)] = block.phi[places]
    if len(slots):
        phi -= phi.mean(axis=0)
        phi -= phi.mean(axis=1, keepdims=True)
    return theta, phi


def _of_differences(matrix: Array) -> Array:
    """xᵀMx for each pair's design x."""
    return np.asarray(np.add.outer(matrix.diagonal(), matrix.diagonal()) - 2 * matrix)
