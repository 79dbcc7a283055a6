"""Each team's chance of finishing first among three or more.

Luce's rule gives one over the sum of the odds against a team. That is too flat for a large field, where the pairs are not
independent, so the pool learns a power to raise those chances to.
"""

import math

from stream_rating.model.compiled.jit import step
from stream_rating.model.state import Record
from stream_rating.model.steps.game import Game

_PRIOR_INFORMATION = 10.0
_MEMORY = 0.999  # what a race leaves of the information so far
_LEAST, _MOST = -0.1, 1.5  # of `sharpness`


@step
def power(pool: Record, teams: int) -> float:
    """It is 1 for two teams, whose chances need no mending."""
    return float(1 + pool["sharpness"] * math.log(teams / 2))


@step
def learn_sharpness(game: Game) -> None:
    """One Newton step on the log loss of the winner. Teams that share first place share the win."""
    pool = game.pool
    exponent = power(pool, len(game.teams))
    favourite = math.inf
    for team in game.teams:
        favourite = min(favourite, math.log1p(team.against))
    total = mean = square = of_winners = winners = 0.0
    for team in game.teams:
        ln_chance = favourite - math.log1p(team.against)
        chance = math.exp(exponent * ln_chance)
        total += chance
        mean += chance * ln_chance
        square += chance * ln_chance**2
        if team.side > 0:
            of_winners += ln_chance
            winners += 1
    if not winners:  # all have tied
        return
    lever = math.log(len(game.teams) / 2)
    information = game.match.weight * lever**2 * (square / total - (mean / total) ** 2)
    pool.sharpness_information = _MEMORY * pool.sharpness_information + information
    gradient = game.match.weight * lever * (of_winners / winners - mean / total)
    moved = pool.sharpness + gradient / (_PRIOR_INFORMATION + pool.sharpness_information)
    pool.sharpness = min(max(moved, _LEAST), _MOST)
