"""Glicko-2 and OpenSkill through their own packages, which are the extra `peers`, and TrueSkill if it is installed.

None has a home side, so for the tuned ones the home team is lifted for the match and lowered again after it.
Like their users, they see no weights, and take a stand-in for a newcomer. Only OpenSkill takes scores.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from itertools import combinations, groupby
from statistics import NormalDist, fmean
from typing import Any, NamedTuple

import glicko2
import numpy as np
from openskill import models

from stream_rating.analysis.evaluate import Rival
from stream_rating.analysis.history import History, pairs_of
from stream_rating.model.state import DAY_S, NOBODY, Array

_BETA = 25 / 6
_MU_PER_POINT = _BETA * 2**0.5 * NormalDist().inv_cdf(0.75) / 200
_GLICKO_SCALE = 400 / math.log(10)


class _Game(NamedTuple):
    teams: list[list[int]]  # a stand-in is a new player each time
    ranks: list[float]
    lifts: list[float]  # by team, in points
    day: float
    scores: list[float] | None  # if they put the teams in the order of their ranks


def _games(history: History, home_advantage: float) -> Iterator[_Game]:
    players = history.seats["player"]
    players = np.where(players == NOBODY, -1 - np.arange(len(players)), players).tolist()
    sides, ranks = history.seats["team"].tolist(), history.seats["rank"].tolist()
    scores = history.seats["score"].tolist()
    for first, count, home, time in history.matches[["first", "seats", "home", "time"]].tolist():
        teams = [list(seats) for _, seats in groupby(range(first, first + count), sides.__getitem__)]
        lifts = [home_advantage * (t == home) for t in range(len(teams))]
        own_ranks = [ranks[team[0]] for team in teams]
        own_scores = [scores[team[0]] for team in teams]
        agree = all(
            (a > b, a < b) == (r < s, r > s) and a == a
            for (a, r), (b, s) in combinations(zip(own_scores, own_ranks, strict=True), 2)
        )
        line_up = [[players[seat] for seat in team] for team in teams]
        yield _Game(line_up, own_ranks, lifts, time / DAY_S, own_scores if agree else None)


def _glicko2(
    history: History, rd: float = 350, vol: float = 0.06, period_days: float = math.inf, home_advantage: float = 0
) -> Array:
    """Each match is a rating period, and so is every `period_days` without one. A team is the mean of its players."""
    players: dict[int, Any] = defaultdict(lambda: glicko2.Player(rd=rd, vol=vol))
    played, predictions = dict[int, float](), []
    for game in _games(history, home_advantage):
        for each in (each for team in game.teams for each in team):
            if (idle := (game.day - played.get(each, math.nan)) / period_days) > 0:
                players[each].rd = min(
                    max(rd, 350), math.hypot(players[each].rd, players[each].vol * _GLICKO_SCALE * idle**0.5)
                )
            played[each] = game.day
        means = [
            fmean(players[each].rating for each in team) + lift
            for team, lift in zip(game.teams, game.lifts, strict=True)
        ]
        rds = [fmean(players[each].rd ** 2 for each in team) ** 0.5 for team in game.teams]
        for t, u in combinations(range(len(means)), 2):
            g = (1 + 3 * (rds[t] ** 2 + rds[u] ** 2) / (math.pi * _GLICKO_SCALE) ** 2) ** -0.5
            predictions.append((1 + math.tanh(g * (means[t] - means[u]) / _GLICKO_SCALE / 2)) / 2)
        for t, team in enumerate(game.teams):
            others = [u for u in range(len(means)) if u != t]
            results = [1 if game.ranks[t] < game.ranks[u] else 0.5 * (game.ranks[t] == game.ranks[u]) for u in others]
            for player in map(players.__getitem__, team):
                with suppress(ArithmeticError):
                    player.update_player(
                        [means[u] - means[t] + player.rating for u in others], [rds[u] for u in others], results
                    )
    return np.array(predictions)


def _gaussian(
    history: History,
    home_advantage: float,
    sigma: float,
    rating: Callable[[float, float], Any],
    expect: Callable[[list[Any], list[Any]], float],
    rate: Callable[[list[Any], _Game], Any],
) -> Array:
    # Newcomers start at 0, so that no size of team is favoured.
    skills: dict[int, tuple[float, float]] = defaultdict(lambda: (0.0, sigma))
    predictions = []
    for game in _games(history, home_advantage):
        lifts = [lift * _MU_PER_POINT / len(team) for team, lift in zip(game.teams, game.lifts, strict=True)]
        teams = [
            [rating(skills[each][0] + lift, skills[each][1]) for each in team]
            for team, lift in zip(game.teams, lifts, strict=True)
        ]
        predictions += [expect(ours, theirs) for ours, theirs in combinations(teams, 2)]
        with suppress(ArithmeticError):  # trueskill gives up on a great upset
            for team, rated, lift in zip(game.teams, rate(teams, game), lifts, strict=True):
                skills.update({each: (new.mu - lift, new.sigma) for each, new in zip(team, rated, strict=True)})
    return np.array(predictions)


def _trueskill(
    history: History, sigma: float = 25 / 3, tau: float = 25 / 300, draws: float = 0.1, home_advantage: float = 0
) -> Array:
    import trueskill

    world, normal = trueskill.TrueSkill(0, sigma, _BETA, tau, draws), NormalDist()

    def expect(ours: list[Any], theirs: list[Any]) -> float:
        lead = sum(each.mu for each in ours) - sum(each.mu for each in theirs)
        spread = math.sqrt(sum(each.sigma**2 + _BETA**2 + tau**2 for each in ours + theirs))
        margin = trueskill.calc_draw_margin(draws, len(ours + theirs), world)
        return (normal.cdf((lead - margin) / spread) + normal.cdf((lead + margin) / spread)) / 2

    def rate(teams: list[Any], game: _Game) -> Any:
        return world.rate(teams, ranks=game.ranks)

    return _gaussian(history, home_advantage, sigma, world.create_rating, expect, rate)


def _openskill(
    history: History,
    model: str = "PlackettLuce",
    sigma: float = 25 / 3,
    tau: float = 25 / 300,
    margin: float = 0,
    home_advantage: float = 0,
) -> Array:
    world = getattr(models, model)(sigma=sigma, tau=tau, margin=margin)

    def expect(ours: list[Any], theirs: list[Any]) -> float:
        """The package predicts by a normal curve under every model, but only Thurstone and Mosteller's learns by one."""
        if model.startswith("Thurstone"):
            return float(world.predict_win([ours, theirs])[0])
        lead = sum(each.mu for each in ours) - sum(each.mu for each in theirs)
        spread = math.sqrt(2 * _BETA**2 + sum(each.sigma**2 + tau**2 for each in ours + theirs))
        return (1 + math.tanh(lead / spread / 2)) / 2

    def rate(teams: list[Any], game: _Game) -> Any:
        return world.rate(teams, scores=game.scores) if margin and game.scores else world.rate(teams, ranks=game.ranks)

    return _gaussian(history, home_advantage, sigma, world.rating, expect, rate)


def _openskill_variants(history: History) -> list[dict[str, Any]]:
    """Each model, and each with the scores. The partial ones differ from the full ones only among three teams or more."""
    names = ["PlackettLuce", "BradleyTerryFull", "ThurstoneMostellerFull"]
    if history.seats["team"].max() > 1:
        names += ["BradleyTerryPart", "ThurstoneMostellerPart"]
    variants: list[dict[str, Any]] = [{"model": name} for name in names]
    if margins := [max(game.scores) - min(game.scores) for game in _games(history, 0) if game.scores]:
        variants += [{"model": name, "margin": fmean(margins) / 2} for name in names]
    return variants


def rivals(history: History) -> list[Rival]:
    first_half = history.first(max(1, len(history.matches) // 2))
    gaussian = {"tau": 25 / 150, "sigma": 25 / 6}
    found = [Rival("Glicko-2", _glicko2, {"vol": 0.05, "rd": 175, "period_days": 30})]
    if find_spec("trueskill"):
        draws = min(max(float(np.mean(pairs_of(first_half).result == 0.5)), 0.001), 0.9)
        found.append(Rival("TrueSkill", _trueskill, gaussian, {"draws": draws}))
    return [*found, Rival("OpenSkill", _openskill, gaussian, variants=_openskill_variants(first_half))]
