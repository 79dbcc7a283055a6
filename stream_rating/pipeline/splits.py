"""Searches for the fairest way to deal parties out to teams.

Even sizes come first, and then even strengths. Among splits that are about as even as the best, it prefers the one that
spreads the newcomers most evenly, and then the best players.
"""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from stream_rating.contract.errors import Refused
from stream_rating.model.compiled.jit import long_kernel, step
from stream_rating.model.state import Array

EXACT_PARTIES = 16
ABOUT_EVEN = 20.0  # points by which the teams' strengths may differ more than they must. That is under 3% in a chance.
SIZE, LEAD, NEWCOMERS, STARS = range(4)  # the columns of a table of parties. The lead is the sum of its players'.
# What a difference of one between two teams costs in the exact search, in points.
_BY_SIZE, _BY_EXCESS, _BY_NEWCOMERS, _BY_STARS = 1e12, 1e6, 1e4, 1e2
_IN_SWAPS = np.array([3e4, 1.0, ABOUT_EVEN, ABOUT_EVEN / 2])  # the same for swaps, which go by sums of squares
_MOST_SWAPS = 200
_MOST_FILLINGS = 50_000


def fairest(parties: Array, teams: int, extra_player: float, by_mean: bool, team_size: int | None) -> Array:
    """A team for each party. The parties must come largest first. Up to EXACT_PARTIES of them, every split is tried."""
    sizes = parties[:, SIZE].astype(np.intp)
    dealt = _swapped(parties, teams, _dealt_greedily(parties, teams))
    counts = np.bincount(dealt, sizes, teams)
    if team_size and np.ptp(counts):
        dealt = _swapped(parties, teams, _packed(sizes.tolist(), team_size))
        counts[:] = team_size
    if len(parties) > EXACT_PARTIES:
        return dealt
    largest = math.floor(sizes.sum() / teams + np.ptp(counts) * (teams - 1) / teams + 1e-9)
    tolerated = 0.0
    for _ in range(2):  # the first search finds how even the strengths can be
        work = np.full(len(parties), -1), np.zeros((teams, parties.shape[1]))
        tolerated = ABOUT_EVEN + _search(parties, largest, extra_player, by_mean, tolerated, *work, dealt)
    return dealt


def _dealt_greedily(parties: Array, teams: int) -> Array:
    sizes = parties[:, SIZE]
    leads = parties[:, LEAD] - sizes * parties[:, LEAD].sum() / sizes.sum()
    dealt = np.zeros(len(parties), np.intp)
    counts = np.zeros(teams)
    totals = np.zeros(teams)
    for party in np.lexsort((-abs(leads), -sizes)):
        team = dealt[party] = np.lexsort((totals * leads[party], counts))[0]
        counts[team] += sizes[party]
        totals[team] += leads[party]
    return dealt


def _packed(sizes: list[int], team_size: int) -> Array:
    """Any split into teams of just this size. Raises `Refused` if there is none."""
    dead_ends: set[tuple[int, ...]] = set()
    tried = 0

    def pack(left: Counter[int]) -> list[list[int]] | None:
        nonlocal tried
        key = tuple(sorted(left.elements()))
        if not key:
            return []
        if key in dead_ends:
            return None
        for others in _fillings(left - Counter(key[-1:]), team_size - key[-1], key[-1]):
            tried += 1
            if tried > _MOST_FILLINGS:
                raise Refused("too-large", f"No teams of {team_size} were found among these `parties`: give fewer.")
            team = [key[-1], *others]
            if (rest := pack(left - Counter(team))) is not None:
                return [team, *rest]
        dead_ends.add(key)
        return None

    teams = pack(Counter(sizes))
    if teams is None:
        raise Refused("invalid-field", f"`parties` of sizes {sizes} cannot make teams of {team_size}: change them.")
    by_size = sorted((-size, number) for number, team in enumerate(teams) for size in team)
    return np.array([number for _, number in by_size], np.intp)


def _fillings(left: Counter[int], room: int, largest: int) -> Iterator[list[int]]:
    """The ways to fill exactly this room with parties that are left, and no larger than `largest`."""
    if room == 0:
        yield []
    for size in sorted((size for size in left if size <= min(room, largest)), reverse=True):
        for others in _fillings(left - Counter([size]), room - size, size):
            yield [size, *others]


def _swapped(parties: Array, teams: int, start: Array) -> Array:
    """Makes the best swap or move of parties for as long as one helps."""
    weighted = parties * _IN_SWAPS
    weighted[:, LEAD] -= parties[:, SIZE] * parties[:, LEAD].sum() / parties[:, SIZE].sum()
    padded = np.vstack([weighted, np.zeros((teams, parties.shape[1]))])  # an empty party in each team
    dealt = np.append(start, np.arange(teams))
    for _ in range(_MOST_SWAPS):
        gains = np.zeros((len(dealt), len(dealt)))
        for values in padded.T:
            by_team = np.bincount(dealt, values, teams)[dealt]
            moved = values[:, None] - values
            gains += moved * (by_team[:, None] - by_team - moved)  # half the fall in the sum of squares
        first, second = np.unravel_index(np.where(dealt[:, None] != dealt, gains, 0).argmax(), gains.shape)
        if gains[first, second] < 1e-4 or dealt[first] == dealt[second]:
            break
        dealt[[first, second]] = dealt[[second, first]]
        dealt[len(parties) :] = np.arange(teams)
    return dealt[: len(parties)].copy()


@long_kernel
def _search(
    parties: Array,
    largest: int,
    extra_player: float,
    by_mean: bool,
    tolerated: float,
    dealt: Array,
    totals: Array,
    best: Array,
) -> float:
    """Tries every split whose teams have at most `largest` players. Leaves the best in `best`, and returns its gap."""
    party = 0
    least = best_gap = math.inf
    for _ in range(2**62):  # numba cannot type this as a while loop
        team = dealt[party]
        if team >= 0:
            _add(totals, team, parties, party, -1.0)
        team = _next_team(totals, team, largest - parties[party, SIZE])
        dealt[party] = team
        if team < 0:
            if party == 0:
                break
            party -= 1
            continue
        _add(totals, team, parties, party, 1.0)
        if party < len(parties) - 1:
            party += 1
        elif totals[-1, SIZE]:
            gap = _gap(totals, extra_player, by_mean)
            cost = gap + _BY_EXCESS * max(gap - tolerated, 0.0) + _BY_SIZE * _range(totals, SIZE)
            if tolerated:
                cost += _BY_NEWCOMERS * _range(totals, NEWCOMERS) + _BY_STARS * _range(totals, STARS)
            if cost < least:
                least = cost
                best_gap = gap
                for each in range(len(dealt)):
                    best[each] = dealt[each]
    return best_gap


@step
def _add(totals: Array, team: int, parties: Array, party: int, sign: float) -> None:
    for column in range(totals.shape[1]):
        totals[team, column] += sign * parties[party, column]


@step
def _next_team(totals: Array, last: int, room: float) -> int:
    """The next team with at most `room` players, or -1. Empty teams are all alike, so only the first is tried."""
    for team in range(last + 1, len(totals) if last < 0 or totals[last, SIZE] else 0):
        if totals[team, SIZE] <= room:
            return team
    return -1


@step
def _gap(totals: Array, extra_player: float, by_mean: bool) -> float:
    """Between the strongest team and the weakest."""
    low = math.inf
    high = -math.inf
    for team in range(len(totals)):
        size = totals[team, SIZE]
        strength = totals[team, LEAD] / (size if by_mean else 1) + extra_player * size
        low = min(low, strength)
        high = max(high, strength)
    return float(high - low)


@step
def _range(totals: Array, column: int) -> float:
    low = high = totals[0, column]
    for team in range(len(totals)):
        low = min(low, totals[team, column])
        high = max(high, totals[team, column])
    return float(high - low)
