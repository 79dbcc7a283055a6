"""What the oracle keeps of a pool."""

import math
from dataclasses import dataclass, field

INITIAL = 1500.0
POINTS_PER_LOGIT = 200 / math.log(3)
RANKS = {
    "tiers": {"Low": 1000, "Middle": 1480, "High": 1530},
    "step": 20,
    "shield": 2,
    "rival_steps": 2,
    "decay": {"from": "High", "after_days": 1, "per_day": 7},
}
SETTINGS = {"rule": "elo", "k": 32, "extra_player": 0, "provisional_games": 3, "void_reach": 25, "ranks": RANKS}


class Refusal(Exception):
    pass


class Repeat(Exception):
    pass


def no_results():
    return {"wins": 0, "draws": 0, "losses": 0}


@dataclass(eq=False)
class Player:
    id: str
    rating: float = INITIAL
    games: int = 0
    results: dict = field(default_factory=no_results)
    name: str | None = None
    tags: dict = field(default_factory=dict)
    hidden: bool = False
    seats: list = field(default_factory=list)
    is_forgotten: bool = False
    last_played: float = 0
    worn: float = 1.0  # the share of a change at their very start that would still be in the rating
    seeds: int = 0  # tells apart the ratings that seeds gave them
    starts: int = 0  # how often a seed or a merge has started them afresh
    placed_at: int = 0  # the games at which their placements end
    # Their standing.
    points: int | None = None
    placed_after: int = 0
    shield: int = 0
    rival: "Player | None" = None
    from_rival: int = 0
    carried: int = 0  # what is added if they are placed again
    points_seeded: int = 0
    in_season: dict = field(default_factory=no_results)

    def wear(self, share):
        self.worn *= share

    def pass_over(self, gone):
        for seat in self.seats[self.seats.index(gone) + 1 :]:
            seat.games -= 1
            if seat.played_before == gone.time:
                seat.played_before = gone.played_before


@dataclass(eq=False)
class Seat:
    """What one match did to one player."""

    player: Player
    match: "Match"
    team: int
    result: str
    delta: float
    keeps: float  # the share of the player's earlier changes that this match left in place
    undone: bool = False
    cheated: bool = False
    # The player's, after the match.
    worn: float = 1.0
    seeds: int | None = 0
    games: int = 0
    # The match's.
    number: int = 0
    time: float | None = None
    in_season: bool = True
    played_before: float = 0
    scored: bool = False
    gained: int = 0
    shield_before: int = 0


@dataclass(eq=False)
class Match:
    id: str | None
    time: float | None
    arrived: int  # the pool's `seq` when its first version came
    number: int = 0
    seats: list = field(default_factory=list)
    is_void: bool = False
    in_season: bool = True
    amended_to: dict | None = None
    withdrawn: list = field(default_factory=list)  # amendments that were undone
    revision: float | None = None
    void_revisions: list = field(default_factory=list)


@dataclass
class Pool:
    exists: bool = False
    seq: int = 0
    rated: int = 0  # matches and amendments
    clock: float | None = None
    times: list = field(default_factory=list)  # of its dated matches, as they arrived
    settings: dict = field(default_factory=lambda: dict(SETTINGS))
    players: dict = field(default_factory=dict)  # by id, with earlier ids too
    awaited: dict = field(default_factory=dict)  # those who have only a profile
    matches: dict = field(default_factory=dict)
    ids: dict = field(default_factory=dict)  # by type and id: the content
    ids_before_a_drop: list = field(default_factory=list)
    forgotten: dict = field(default_factory=dict)  # by id: the time, and the `seq`
    season_start: float | None = None
    season_rated: int = 0
    decay_began: float | None = None  # in days
    decayed_to: float | None = None
    corrections: dict = field(default_factory=dict)  # by `seq`

    def members(self):
        return list(dict.fromkeys(self.players.values()))

    def join(self, name):
        self.players[name] = self.awaited.pop(name, None) or Player(name)
        return self.players[name]

    def known(self, name):
        if name not in self.players:
            raise Refusal("unknown-player")
        return self.players[name]

    def reaches(self, match):
        return match.id is not None and match.number > self.rated - self.settings["void_reach"]

    def is_provisional(self, player):
        return player.games < max(self.settings["provisional_games"], player.placed_at)
