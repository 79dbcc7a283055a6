"""Measures for what an expected score hides: draws as an outcome of their own, and the winner of a race."""

import numpy as np

from stream_rating.analysis.history import Pairs
from stream_rating.model.state import Array

_TINY = 1e-12


def three_way(pairs: Pairs, p: Array, draws: Array | None) -> dict[str, Array]:
    """By match of two teams: the log loss and the ranked probability score of win, draw and loss. Empty without draws.

    `draws` are an outside forecast's chances of one. A rule gives 4p(1-p) times the rate that fits all earlier matches.
    """
    duels = pairs.teams_in_match == 2
    y = pairs.result[duels]
    p = p[duels]
    is_drawn = y == 0.5
    if not is_drawn.any():
        return {}
    evenness = 4 * p * (1 - p)
    rate = (is_drawn.cumsum() - is_drawn + 0.1) / (evenness.cumsum() - evenness + 1)
    draw = np.minimum(rate * evenness, 1.98 * np.minimum(p, 1 - p))
    match = pairs.match_of_team[pairs.first[duels]]
    if draws is not None:
        draw = np.where(np.isnan(draws[match]), draw, draws[match])
    win = p - draw / 2
    loss = 1 - win - draw
    happened = np.select([y == 1, is_drawn], [win, draw], loss)
    measures = {
        "three_way_log_loss": -np.log(np.maximum(happened, _TINY)),
        "ranked_probability_score": ((win - (y == 1)) ** 2 + (loss - (y == 0)) ** 2) / 2,
    }
    return {name: _by_match(pairs, match, values) for name, values in measures.items()}


def of_the_winner(pairs: Pairs, p: Array) -> dict[str, Array]:
    """By match of more than two teams: the log loss of its winner, by Luce's rule. Empty if there is no such match."""
    races = np.unique(pairs.match_of_team[pairs.first[pairs.teams_in_match > 2]])
    if not len(races):
        return {}
    teams = len(pairs.match_of_team)

    def by_team(of_first: Array, of_second: Array) -> Array:
        return np.bincount(pairs.first, of_first, teams) + np.bincount(pairs.second, of_second, teams)

    chance = 1 / (1 + by_team((1 - p) / p, p / (1 - p)))
    chance /= np.bincount(pairs.match_of_team, chance)[pairs.match_of_team]
    has_won = by_team(pairs.result == 0, pairs.result == 1) == 0
    losses = np.bincount(pairs.match_of_team, -np.log(chance) * has_won) / np.bincount(pairs.match_of_team, has_won)
    return {"winner_log_loss": _by_match(pairs, races, losses[races])}


def _by_match(pairs: Pairs, matches: Array, values: Array) -> Array:
    every = np.full(pairs.match_of_team[-1] + 1, np.nan)
    every[matches] = values
    return every
