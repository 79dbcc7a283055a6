"""Points on a simulated ladder with matchmaking, and what each trick pays in them:  python -m benchmarks.ranks"""

import time
from collections import defaultdict
from dataclasses import replace

import numpy as np

from stream_rating import Rater
from stream_rating.analysis.simulate import Simulation, World, as_events

ROUND = 25
WORLDS = {
    "duels": (World(500, 200, drift=3, candidates=30), {}),
    "5 v 5": (World(500, 200, team_size=5, drift=3, candidates=60), {"team": "sum"}),
}
TRICKSTERS = 20
TRICK_GAMES, LATER_GAMES = 30, 60


class Ladder:
    def __init__(self, world: World, seed: int, **settings) -> None:
        self.simulation = Simulation(world, seed)
        self.rater = Rater(**{"ranks": True} | settings)
        self.random = np.random.default_rng(seed)
        self.ratings = np.full(world.players, 1500.0)
        self.points = np.full(world.players, np.nan)
        self.games = np.zeros(world.players, int)
        self.steps = []

    def rate(self, events) -> None:
        for outcome in self.rater.rate_many(events).outcomes:
            for line in outcome.changes:
                if line.player[0] == "p":
                    seat = int(line.player[1:])
                    self.ratings[seat] = line.after
                    self.games[seat] = line.games
                    if line.standing:
                        self.points[seat] = line.standing.points
                        self.steps += [] if line.standing.placed else [abs(line.standing.gained)]

    def play(self, games_each: int, trick=None) -> None:
        world = self.simulation.world
        for _ in range(games_each * world.players // (2 * world.team_size * ROUND)):
            events = list(as_events(self.simulation.play(ROUND, self.ratings), "default", 0))
            for event in events:
                del event["id"]
            self.rate(filter(None, map(trick, events)) if trick else events)


def side_of(event, tricksters):
    sides = [side for side, team in enumerate(event["teams"]) if tricksters.intersection(team)]
    return sides[0] if len(sides) == 1 else None


def throw(ladder: Ladder, tricksters) -> None:
    def thrown(event):
        side = side_of(event, tricksters)
        return event if side is None else event | {"ranks": [2 - side, 1 + side]}

    ladder.play(TRICK_GAMES, thrown)


def dodge(ladder: Ladder, tricksters) -> None:
    """They leave every match in which they are not the favourite."""

    def dodged(event):
        side = side_of(event, tricksters)
        return event if side is None or ladder.rater.predict(teams=event["teams"]).expected[side] > 0.5 else None

    ladder.play(TRICK_GAMES, dodged)


def beat(ladder: Ladder, tricksters, opponent_of) -> None:
    """The other seats go to stand-ins as strong as the trickster."""
    size = ladder.simulation.world.team_size
    ladder.play(TRICK_GAMES, lambda event: None if any(map(tricksters.intersection, event["teams"])) else event)
    for name in sorted(tricksters):
        peer = {"rating": float(ladder.ratings[int(name[1:])])}
        ladder.rate([{"type": "seed", "player": f"alt-{name}", "sigma": 60, "games": 30, **peer}])
        teams = [[name, *[peer] * (size - 1)], [opponent_of(name, peer), *[peer] * (size - 1)]]
        ladder.rate([{"teams": teams, "ranks": [1, 2]}] * TRICK_GAMES)


TRICKS = {
    "honest play": lambda ladder, _: ladder.play(TRICK_GAMES),
    "throwing": throw,
    "dodging": dodge,
    "feeding a second account": lambda ladder, names: beat(ladder, names, lambda name, _: f"alt-{name}"),
    "beating bots that are rated as their equals": lambda ladder, names: beat(ladder, names, lambda _, peer: peer),
    "beating bots that are rated 800 lower": lambda ladder, names: beat(
        ladder, names, lambda _, peer: {"rating": peer["rating"] - 800}
    ),
}


def pay_of(trick, world: World, seed: int, **settings) -> list[float]:
    """The tricksters' mean gain in points: after the trick, and after honest games since."""
    ladder = Ladder(world, seed, **settings)
    ladder.play(100)
    seats = ladder.random.choice(world.players, TRICKSTERS, replace=False)
    start = ladder.points[seats].copy()
    trick(ladder, {f"p{seat}" for seat in seats})
    after = np.mean(ladder.points[seats] - start)
    ladder.play(LATER_GAMES)
    return [after, np.mean(ladder.points[seats] - start)]


def smurf_games(ladder: Ladder, count: int = 20) -> list[int]:
    """Newcomers whose skill is in the middle of Platinum: the games until their points reach that tier."""
    seats = ladder.random.choice(len(ladder.points), count, replace=False)
    ladder.simulation._talent[seats] = 300 + ladder.simulation.skill.mean() + 1500 - ladder.ratings.mean()
    ladder.rate({"type": "forget", "player": f"p{seat}"} for seat in seats)
    ladder.ratings[seats] = 1500
    ladder.points[seats] = np.nan
    reached = {}
    for _ in range(400):
        ladder.play(1)
        reached = {seat: ladder.games[seat] for seat in seats if ladder.points[seat] >= 1700} | reached
    return [reached.get(seat, 400) for seat in seats]


def cost_of_ranks(world: World) -> dict[str, float]:
    """CPU time with ranks over that without, as the median of alternating turns."""
    played = Simulation(replace(world, players=5000), 0).play(100_000 // world.team_size)
    events = list(as_events(played, "default", 0))
    paths = {
        "events": lambda rater: rater.rate_many(events),
        "arrays": lambda rater: rater.rate_arrays(
            played.teams[:, 0], played.teams[:, 1], played.score, time=played.time
        ),
    }
    ratios = defaultdict(list)
    for _ in range(7):
        for name, path in paths.items():
            seconds = []
            for ranks in (True, False):
                began = time.process_time()
                path(Rater(ranks=ranks))
                seconds.append(time.process_time() - began)
            ratios[name].append(seconds[0] / seconds[1])
    return {name: round(float(np.median(own)), 2) for name, own in ratios.items()}


def main() -> None:
    for name, (world, settings) in WORLDS.items():
        print(f"{name}: time with ranks {cost_of_ranks(world)}")
        ladder = Ladder(world, 0, **settings)
        ladder.play(100)
        early = ladder.points.mean()
        ladder.steps.clear()
        ladder.play(400)
        print(f"  steps at 5%, 50% and 95%: {np.percentile(ladder.steps, [5, 50, 95])}")
        print(f"  points less rating, root mean square: {np.sqrt(np.mean((ladder.points - ladder.ratings) ** 2)):.0f}")
        print(f"  the mean's drift over 400 games each: {ladder.points.mean() - early:+.0f}")
        print(f"  a smurf's games to their tier, median and 90%: {np.percentile(smurf_games(ladder), [50, 90])}")
        for trick_name, trick in TRICKS.items():
            pays = np.mean([pay_of(trick, world, seed, **settings) for seed in range(3)], axis=0)
            print(f"  {trick_name}: {pays[0]:+.0f}, and {pays[1]:+.0f} after {LATER_GAMES} honest games", flush=True)
        without = {**settings, "ranks": {"rival_steps": 0}}
        print(
            f"  feeding, with rival_steps = 0: {pay_of(TRICKS['feeding a second account'], world, 0, **without)[0]:+.0f}"
        )


if __name__ == "__main__":
    main()
