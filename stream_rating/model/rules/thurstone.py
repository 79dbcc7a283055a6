"""Thurstone's Gaussian link, by expectation propagation along the order of finishing (Herbrich et al., 2007).

Φ is diagonal. Each team performs at its strength plus noise, and neighbours in the order differ by more than the draw
margin, or by less if they tied. Among three or more teams, tied ones can end a little apart.
"""

import math
from statistics import NormalDist

from stream_rating.model.compiled.jit import fixed_types, kernel, step
from stream_rating.model.state import SCALE, Array, Record, State
from stream_rating.model.steps import forecast, likelihood, restriction, tuning
from stream_rating.model.steps.game import Game, Scratch, foresee, is_cramped, line_up, publish_variances

NOISE = (200 / SCALE / NormalDist().inv_cdf(0.75)) ** 2 / 2  # of one team, so that a sure lead of 200 wins 75%
_LONGEST_STEP = 4.0  # of a player's own sigmas. Unlike the logistic's, a Gaussian's step grows with the upset.
_MARGINS = 30  # in all, or their sum would stretch a long race far past the spread of skills
_SWEEPS = 200
_BETTER, _WORSE = 0, 1  # the neighbour that a team's message is from


@fixed_types
@kernel
def rate(state: State, scratch: Scratch, matches: Array, seats: Array, changes: Array) -> int:
    for n in range(len(matches)):
        if is_cramped(state, matches[n]):
            return n
        game = line_up(state, scratch, matches[n], seats, changes)
        forecast.stand_apart(state, game, tuning.read(game.pool))
        _predict(game)
        if game.match.weight > 0:
            _propagate(game)
            for team in game.teams:
                _learn(game, team)
        restriction.restrict(game)
        publish_variances(state, game)
    return len(matches)


@step
def _cdf(x: float) -> float:
    return math.erfc(-x / math.sqrt(2)) / 2


@step
def _pdf(x: float) -> float:
    return math.exp(-x * x / 2) / math.sqrt(2 * math.pi)


@step
def _predict(game: Game) -> None:
    margin = game.model.draw_margin
    for t in range(len(game.teams)):
        for u in range(t + 1, len(game.teams)):
            z = game.teams[t].strength[0] - game.teams[u].strength[0]
            spread = math.sqrt(game.teams[t].variance[0] + game.teams[u].variance[0] + 2 * NOISE)
            p = (_cdf((z - margin) / spread) + _cdf((z + margin) / spread)) / 2
            foresee(game, t, u, p, math.sqrt(2 * NOISE) / spread)


@step
def _truncate(lead: float, margin: float, tied: bool) -> tuple[float, float]:
    """How far the result moves a standard normal's mean, and what share of its variance it removes."""
    x = margin - abs(lead) if tied else lead - margin
    if x < -30:  # where the normal's tail underflows, by its series
        v, w = -x - 1 / x + 2 / x**3, 1 - 1 / x**2 + 6 / x**4
    elif tied:
        low = x - 2 * margin
        mass = _cdf(x) - _cdf(low)
        v = (_pdf(x) - _pdf(low)) / mass
        w = v * v + (x * _pdf(x) - low * _pdf(low)) / mass
    else:
        v = _pdf(x) / _cdf(x)
        w = v * (v + x)
    return -v if tied and lead > 0 else v, min(w, 1 - 1e-9)


@step
def _belief(team: Record, side: int) -> tuple[float, float]:
    """The mean and variance of a team's performance, given the message from one side only."""
    prior = 1 / (team.variance[0] + NOISE)
    variance = 1 / (prior + team.precision[side])
    return (team.strength[0] * prior + team.pull[side]) * variance, variance


@step
def _tell(team: Record, side: int, r: float, w: float, mean: float, variance: float) -> float:
    """Replaces the team's expectation-propagation message from one side. Returns the size of the change."""
    pull, precision = likelihood.as_evidence(r + w * mean, w, variance, 1.0)
    change = abs(pull - team.pull[side]) + abs(precision - team.precision[side])
    team.pull[side], team.precision[side] = pull, precision
    return float(change)


@step
def _propagate(game: Game) -> None:
    teams, links = game.teams, len(game.teams) - 1
    for t in range(len(teams)):  # teams[k].order is the team in k-th place
        place = 0
        for u in range(len(teams)):
            place += teams[u].rank < teams[t].rank or (teams[u].rank == teams[t].rank and u < t)
        teams[place].order = t
    margin = game.model.draw_margin * min(1, _MARGINS / links)
    for sweep in range(_SWEEPS):
        change = 0.0
        for link in range(links):
            k = links - 1 - link if sweep % 2 else link
            better, worse = teams[teams[k].order], teams[teams[k + 1].order]
            high, high_variance = _belief(better, _BETTER)
            low, low_variance = _belief(worse, _WORSE)
            spread = math.sqrt(high_variance + low_variance)
            v, w = _truncate((high - low) / spread, margin / spread, better.rank == worse.rank)
            change += _tell(better, _WORSE, v / spread, w / spread**2, high, high_variance)
            change += _tell(worse, _BETTER, -v / spread, w / spread**2, low, low_variance)
        if links == 1 or change < 1e-9:
            break


@step
def _learn(game: Game, team: Record) -> None:
    precision = team.precision[_BETTER] + team.precision[_WORSE]
    pull = team.pull[_BETTER] + team.pull[_WORSE] - precision * team.strength[0]
    weight = game.match.weight / (1 + precision * NOISE)  # through the noise, to the strength
    factor = weight / (1 + weight * precision * team.variance[0])
    for i in range(team.low, team.high):
        work = game.work[i]
        gain = work.phi[0] * work.share
        left = 1 - factor * precision * gain * work.share
        longest = _LONGEST_STEP * math.sqrt(work.phi[0])
        work.delta[0] = min(max(gain * factor * pull, -longest), longest)
        work.phi[0] *= left
        work.keeps *= left
