"""Simulates matches on a ladder whose players' true skills are known."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from stream_rating.contract.errors import RatingError
from stream_rating.model.state import DAY_S, SCALE, Array

START_S = 1_767_225_600.0  # 2026-01-01
SMURF_LEAD = 400
_ROLE_SD, _LUCK_SD = 0.3, 1.5  # in a performance, as multiples of the spread of skills
_GAMES_A_DAY = 2.5
_LEARNING_GAMES = 50  # after which a newcomer has all but 1/e of their gain


@dataclass(frozen=True)
class World:
    """The settings of a simulated ladder. Skills, drift and gains are in rating points."""

    players: int = 100  # seats, each held by one player at a time
    skill_sd: float = 200
    team_size: int = 1
    drift: float = 0  # the standard deviation of a day's change in skill
    parties: float = 0  # the share of players who always queue with one or two friends
    candidates: int = 0  # opponents are the closest-rated of this many; 0 is no matchmaking
    stay: float = 0  # days, on average, until a newcomer takes the seat; 0 is for ever
    gain: float = 0  # what a newcomer gains by practice, on average
    uneven: bool = False  # games a day are log-normal, and 150 to 350 for one seat in a hundred
    party_bonus: float = 0  # what each player who queued with friends adds to their team
    side_bonus: float = 0  # for the blue side
    modes: int = 0
    mode_sd: float = 60  # the spread of a player's skill from mode to mode
    performance: bool = False  # whether players get a score, from their skill, their role and much luck
    smurfs: float = 0  # the share of players, and of newcomers, who are SMURF_LEAD stronger than the rest


class Round(NamedTuple):
    teams: Array  # player numbers, by match, side and seat
    time: Array
    truth: Array  # the first side's real chance
    score: Array  # 1 if the first side won, else 0
    fields: Mapping[str, Any] = {}  # `context`, `features` and `performance`, as `Rater.rate_arrays` takes them


class Simulation:
    def __init__(self, world: World, seed: int) -> None:
        if world.players < 2 * world.team_size + (4 if world.parties else 0):
            raise RatingError(f"{world.players} players are too few for two teams of {world.team_size}.")
        self.world, self.time_s = world, START_S
        self._random = random = np.random.default_rng(seed)
        self.player = np.arange(world.players)  # by seat, as are the next three
        self._talent = random.normal(0, world.skill_sd, world.players)
        self._to_gain = np.zeros(world.players)
        self.is_smurf, self._role = np.zeros(world.players, bool), np.zeros(world.players)
        self.mode_skill = np.zeros((world.players, world.modes))
        self._add_traits(np.arange(world.players))
        self._units = self._form_parties()
        self.joined = world.players
        rates = np.full(len(self._units), _GAMES_A_DAY)
        if world.uneven:
            rates = random.lognormal(np.log(_GAMES_A_DAY), 0.8, len(rates))
            heavy = random.choice(len(rates), len(rates) // 100, replace=False)
            rates[heavy] = random.uniform(150, 350, len(heavy))
        self._sizes = np.array([len(unit) for unit in self._units])
        self._odds = (rates / rates.sum()).cumsum()
        self._matches_a_day = float(rates @ self._sizes) / (2 * world.team_size)

    @property
    def skill(self) -> Array:
        """The true skill of each seat's current player, as a lead over the initial rating."""
        skill: Array = self._talent - self._to_gain
        return skill

    def _add_traits(self, seats: Array) -> None:
        """Draws only what the world has, so that a seed's other draws stay the same."""
        world, random = self.world, self._random
        self.mode_skill[seats] = random.normal(0, world.mode_sd, (len(seats), world.modes))
        if world.performance:
            self._role[seats] = random.normal(0, _ROLE_SD * world.skill_sd, len(seats))
        if world.smurfs:
            self.is_smurf[seats] = random.random(len(seats)) < world.smurfs
            self._talent[seats] += SMURF_LEAD * self.is_smurf[seats]

    def _form_parties(self) -> list[list[int]]:
        world, units, seat = self.world, [], 0
        while world.team_size > 1 and seat + 3 <= world.parties * world.players:
            size = min(int(self._random.integers(2, 4)), world.team_size)
            units.append(list(range(seat, seat + size)))
            seat += size
        return units + [[alone] for alone in range(seat, world.players)]

    def play(self, count: int, ratings: Array | None = None) -> Round:
        """Simulates the next `count` matches. Matchmaking uses the same `ratings`, indexed by seat, for all."""
        world, random = self.world, self._random
        queues = self._queue(count, max(world.candidates + 1, 2 * world.team_size + 2))
        if world.candidates and ratings is not None:
            rated = (np.add.reduceat(ratings, self._sizes.cumsum() - self._sizes) / self._sizes)[queues]
            queues = np.take_along_axis(queues, np.argsort(abs(rated - rated[:, :1]), axis=1, kind="stable"), axis=1)
        seats = np.array([self._fill(queue) for queue in queues.tolist()])
        seats = np.where(random.random((count, 1, 1)) < 0.5, seats, seats[:, ::-1])
        strength, fields = self._circumstances(seats)
        truth = 1 / (1 + np.exp((strength[:, 1] - strength[:, 0]) / SCALE))
        time = self.time_s + np.arange(1, count + 1) * DAY_S / self._matches_a_day
        played = Round(self.player[seats], time.round(3), truth, (random.random(count) < truth).astype(float), fields)
        self._to_gain *= np.exp(-np.bincount(seats.ravel(), minlength=world.players) / _LEARNING_GAMES)
        self._pass(float(time[-1]))
        return played

    def _circumstances(self, seats: Array) -> tuple[Array, dict[str, Any]]:
        """Each side's strength, and the fields that tell of what went into it."""
        world, random, skill, count = self.world, self._random, self.skill[seats], len(seats)
        fields: dict[str, Any] = {}
        if world.modes:
            mode = random.integers(world.modes, size=count)
            skill += self.mode_skill[seats, mode[:, None, None]]
            fields["context"] = {"mode": np.char.add("mode-", mode.astype(str))}
        strength = skill.sum(axis=2)
        if world.party_bonus:
            in_party = (self._sizes.repeat(self._sizes)[seats] > 1).sum(axis=2)
            strength += world.party_bonus * in_party
            fields["features"] = {"in_party": tuple(in_party.T)}
        if world.side_bonus:
            is_blue = random.integers(2, size=(count, 1)) == np.arange(2)
            strength += world.side_bonus * is_blue
            fields.setdefault("features", {})["side"] = tuple(np.where(is_blue, "blue", "red").T)
        if world.performance:
            luck = random.normal(0, _LUCK_SD * world.skill_sd, seats.shape)
            fields["performance"] = (1000 + skill + self._role[seats] + luck).round().reshape(count, -1)
        return strength, fields

    def _queue(self, count: int, length: int) -> Array:
        return np.searchsorted(self._odds[:-1], self._random.random((count, length)))

    def _fill(self, queue: list[int]) -> list[list[int]]:
        """Forms two teams from the queue: each solo player or party joins the smaller team, if there is room."""
        size = self.world.team_size
        for _ in range(1000):
            sides, taken = [list[int](), list[int]()], set[int]()
            for unit in queue:
                side = sides[len(sides[0]) > len(sides[1])]
                if unit not in taken and len(side) + len(self._units[unit]) <= size:
                    taken.add(unit)
                    side += self._units[unit]
                    if len(sides[0]) == len(sides[1]) == size:
                        return sides
            queue = self._random.permutation(queue).tolist() + self._queue(1, 2)[0].tolist()
        raise RatingError("Too few players queue alone to fill the teams: lower the share of parties.")

    def _pass(self, until_s: float) -> None:
        world, random, days = self.world, self._random, (until_s - self.time_s) / DAY_S
        self.time_s = until_s
        if world.drift:
            self._talent += random.normal(0, world.drift * days**0.5, world.players)
        if world.stay:
            seats = np.flatnonzero(random.random(world.players) < -np.expm1(-days / world.stay))
            self.player[seats] = self.joined + np.arange(len(seats))
            self.joined += len(seats)
            self._talent[seats] = random.normal(0, world.skill_sd, len(seats))
            self._to_gain[seats] = random.uniform(0, 2 * world.gain, len(seats))
            self._add_traits(seats)


def as_events(played: Round, pool: str, first_id: int) -> Iterator[dict[str, Any]]:
    columns = zip(played.teams.tolist(), played.time.tolist(), played.score.tolist(), strict=True)
    for number, (teams, time, score) in enumerate(columns, first_id):
        names = [[f"p{player}" for player in team] for team in teams]
        event = {"id": f"m{number}", "pool": pool, "time": time, "teams": names, "ranks": [1, 2] if score else [2, 1]}
        yield event | _fields_of(played.fields, number - first_id) if played.fields else event


def _fields_of(fields: Mapping[str, Any], at: int) -> dict[str, Any]:
    own: dict[str, Any] = {}
    if "context" in fields:
        own["context"] = {name: column[at].item() for name, column in fields["context"].items()}
    if "features" in fields:
        own["features"] = [
            {name: pair[side][at].item() for name, pair in fields["features"].items()} for side in (0, 1)
        ]
    if "performance" in fields:
        own["performance"] = fields["performance"][at].reshape(2, -1).tolist()
    return own
