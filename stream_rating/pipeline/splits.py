"""Searches for the fairest way to deal parties out to teams. Even sizes come first, and then even strengths."""

import math

import numpy as np

from stream_rating.model.compiled.jit import long_kernel, step
from stream_rating.model.state import Array

EXACT_PARTIES = 16
_KEPT = 24  # splits that the exact search hands on, to be told apart by a full prediction
_UNEVEN = 1e9  # what one player's difference in size costs, in points
_MOST_SWAPS = 200


def fairest(sizes: Array, leads: Array, teams: int, extra_player: float, by_mean: bool) -> Array:
    """Candidate splits, each a team for every party. `leads` are the sums of the parties' leads in points.

    The parties must come largest first. Up to EXACT_PARTIES of them, the first split has the smallest gap in strength.
    """
    dealt = _swapped(sizes, leads, teams)
    if len(sizes) > EXACT_PARTIES:
        return dealt[None]
    counts = np.bincount(dealt, sizes, teams)
    largest = min(math.floor(sizes.sum() / teams + np.ptp(counts) * (teams - 1) / teams + 1e-9), sizes.sum())
    best, costs = np.zeros((_KEPT, len(sizes)), np.intp), np.full(_KEPT, math.inf)
    work = np.full(len(sizes), -1), np.zeros(teams, np.intp), np.zeros(teams)
    _search(sizes, leads, int(largest), extra_player, by_mean, *work, best, costs)
    return best.compress(costs < costs[0] + _UNEVEN / 2, axis=0)


def _swapped(sizes: Array, leads: Array, teams: int) -> Array:
    """Deals greedily, and then makes the best swap or move of parties for as long as one helps."""
    dealt, counts, totals = np.arange(len(sizes) + teams) - len(sizes), np.zeros(teams), np.zeros(teams)
    leads = leads - sizes * leads.sum() / sizes.sum()
    for party in np.lexsort((-abs(leads), -sizes)):
        dealt[party] = team = np.lexsort((totals * leads[party], counts))[0]
        counts[team], totals[team] = counts[team] + sizes[party], totals[team] + leads[party]
    padded = [np.append(each, np.zeros(teams)) for each in (sizes * _UNEVEN**0.5, leads)]  # an empty party in each team
    for _ in range(_MOST_SWAPS):
        gains = np.zeros((len(dealt), len(dealt)))
        for values in padded:
            by_team, moved = np.bincount(dealt, values, teams)[dealt], values[:, None] - values
            gains += moved * (by_team[:, None] - by_team - moved)  # half the fall in the sum of squares
        first, second = np.unravel_index(np.where(dealt[:, None] != dealt, gains, 0).argmax(), gains.shape)
        if gains[first, second] < 1e-4 or dealt[first] == dealt[second]:
            break
        dealt[[first, second]] = dealt[[second, first]]
        dealt[len(sizes) :] = np.arange(teams)
    return dealt[: len(sizes)]


@long_kernel
def _search(
    sizes: Array, leads: Array, largest: int, extra_player: float, by_mean: bool,
    dealt: Array, counts: Array, totals: Array, best: Array, costs: Array,
) -> None:  # fmt: skip
    """Tries every split whose teams have at most `largest` players, and keeps those that cost least."""
    party = 0
    for _ in range(2**62):  # numba cannot type this as a while loop
        team = dealt[party]
        if team >= 0:
            counts[team] -= sizes[party]
            totals[team] -= leads[party]
        dealt[party] = team = _next_team(counts, team, largest - sizes[party])
        if team >= 0:
            counts[team] += sizes[party]
            totals[team] += leads[party]
            if party < len(sizes) - 1:
                party += 1
            elif counts[-1]:
                _keep(_cost(counts, totals, extra_player, by_mean), dealt, best, costs)
        elif party:
            party -= 1
        else:
            return


@step
def _next_team(counts: Array, last: int, room: int) -> int:
    """The next team with at most `room` players, or -1. Empty teams are all alike, so only the first is tried."""
    for team in range(last + 1, len(counts) if last < 0 or counts[last] else 0):
        if counts[team] <= room:
            return team
    return -1


@step
def _cost(counts: Array, totals: Array, extra_player: float, by_mean: bool) -> float:
    low, high, fewest, most = math.inf, -math.inf, counts[0], counts[0]
    for team in range(len(counts)):
        strength = totals[team] / (counts[team] if by_mean else 1) + extra_player * counts[team]
        low, high = min(low, strength), max(high, strength)
        fewest, most = min(fewest, counts[team]), max(most, counts[team])
    return float(high - low + _UNEVEN * (most - fewest))


@step
def _keep(cost: float, dealt: Array, best: Array, costs: Array) -> None:
    """Inserts a split among the best, which are in the order of their costs."""
    for at in range(len(costs) - 1, -1, -1):
        if cost >= costs[at]:
            return
        for party in range(len(dealt)):
            best[at, party] = best[at - 1, party] if at and cost < costs[at - 1] else dealt[party]
        costs[at] = max(cost, costs[at - 1]) if at else cost
