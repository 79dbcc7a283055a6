"""What each event means, as docs/events.md and docs/method.md say it, over plain dicts and with Elo as the rule.

It shares no code with the product, and must import none. To refuse an event it raises `Refusal`, and `Oracle.apply` then
puts back a copy of the pool.
"""

import math
import pickle
from dataclasses import dataclass, field
from itertools import combinations

INITIAL = 1500.0
POINTS_PER_LOGIT = 200 / math.log(3)
SETTINGS = {"rule": "elo", "k": 32, "extra_player": 0, "provisional_games": 3, "void_reach": 25}
VOIDED = "voided before it came"


class Refusal(Exception):
    pass


class Repeat(Exception):
    pass


@dataclass(eq=False)
class Player:
    id: str
    rating: float = INITIAL
    games: int = 0
    results: dict = field(default_factory=lambda: {"wins": 0, "draws": 0, "losses": 0})
    name: str | None = None
    tags: dict = field(default_factory=dict)
    hidden: bool = False
    seats: list = field(default_factory=list)
    is_forgotten: bool = False


@dataclass(eq=False)
class Seat:
    """What one match did to one player."""

    player: Player
    match: "Match"
    team: int
    result: str
    delta: float
    keeps: float  # the share of the player's earlier changes that this match left in place
    left: float | None = 1.0  # the share of `delta` that is still in the rating, or None after a seed
    undone: bool = False
    cheated: bool = False


@dataclass(eq=False)
class Match:
    id: str | None
    time: float | None
    arrived: int  # the pool's `seq` when its first version came
    number: int = 0
    seats: list = field(default_factory=list)
    is_void: bool = False
    amended_to: tuple | None = None
    revision: float | None = None


@dataclass
class Pool:
    exists: bool = False
    seq: int = 0
    rated: int = 0  # matches and amendments
    clock: float | None = None
    settings: dict = field(default_factory=lambda: dict(SETTINGS))
    players: dict = field(default_factory=dict)  # by id, with earlier ids too
    matches: dict = field(default_factory=dict)
    ids: dict = field(default_factory=dict)  # by type and id: the content
    ids_before_a_drop: list = field(default_factory=list)
    forgotten: dict = field(default_factory=dict)  # by id: the time, and the `seq`

    def members(self):
        return list(dict.fromkeys(self.players.values()))

    def known(self, name):
        if name not in self.players:
            raise Refusal("unknown-player")
        return self.players[name]

    def reaches(self, match):
        return match.id is not None and match.number > self.rated - self.settings["void_reach"]


class Oracle:
    def __init__(self):
        self.pools = {}

    def apply(self, event):
        """Returns "repeat", a refusal's reason, or the `seq`, the time and the new ratings of those who moved."""
        pool = self.pools.setdefault(event["pool"], Pool())
        saved = pickle.dumps(pool)
        clock = pool.clock
        before = {player: (player.id, player.rating) for player in pool.members()}
        kind = event.get("type", "match")
        try:
            _check_id(pool, kind, event)
            if not pool.exists and not _may_start_a_pool(kind, event):
                raise Refusal("unknown-pool")
            time = MEANINGS[kind](pool, event) or event.get("time", pool.clock or clock)
        except (Refusal, Repeat) as stop:
            self.pools[event["pool"]] = pickle.loads(saved)
            return "repeat" if isinstance(stop, Repeat) else stop.args[0]
        pool.seq += 1
        moved = {}
        for player in pool.members():
            if abs(player.rating - before.get(player, (None, INITIAL))[1]) > 1e-6:
                moved[player.id] = player.rating
        return {"seq": pool.seq, "time": time, "moved": moved}

    def boards(self):
        return {name: _board(pool) for name, pool in self.pools.items() if pool.exists}


def _board(pool):
    return {
        player.id: {
            "rating": player.rating,
            "games": player.games,
            **player.results,
            "provisional": player.games < pool.settings["provisional_games"],
            "name": player.name,
            "tags": player.tags,
            "hidden": player.hidden,
        }
        for player in pool.members()
    }


def _may_start_a_pool(kind, event):
    return kind in ("match", "seed", "configure") or event.get("ahead")


def _content(event):
    return {name: value for name, value in event.items() if name not in ("type", "pool", "time", "meta", "revision")}


def _check_id(pool, kind, event):
    if "id" not in event:
        if kind not in ("match", "seed", "forget", "profile"):
            raise Refusal("missing-field")
        return
    if kind == "amend":
        return
    key = kind, event["id"]
    content = None if kind in ("void", "drop") else _content(event)
    if key in pool.ids and pool.ids[key] == content:
        raise Repeat
    is_of_a_new_match = kind == "void" and ("match", event["id"]) in pool.ids
    if (key, content) in pool.ids_before_a_drop and not is_of_a_new_match:
        raise Repeat
    if key in pool.ids:
        raise Refusal("voided" if pool.ids[key] == VOIDED else "conflict")
    pool.ids[key] = content


def _seated(pool, entry, time):
    """A player, or the rating of a stand-in."""
    if isinstance(entry, dict):
        return entry.get("rating", INITIAL)
    if entry in pool.forgotten and time is not None and time < pool.forgotten[entry][0]:
        return INITIAL
    return pool.players.setdefault(entry, Player(entry))


def _play(pool, match, event, time):
    teams = [[_seated(pool, entry, time) for entry in team] for team in event["teams"]]
    players = [each for team in teams for each in team if isinstance(each, Player)]
    if len(set(players)) < len(players):
        raise Refusal("duplicate-player")
    shares = event.get("weights", [[1] * len(team) for team in teams])
    ranks = event.get("ranks") or [-score for score in event["scores"]]
    strengths = [
        sum(share * (getattr(each, "rating", each) - INITIAL) for each, share in zip(team, own, strict=True))
        for team, own in zip(teams, shares, strict=True)
    ]
    weight = event.get("weight", 1) * 3 / (len(teams) + 1)
    surprise = [0.0] * len(teams)
    information = [0.0] * len(teams)
    for first, second in combinations(range(len(teams)), 2):
        expected = 1 / (1 + math.exp((strengths[second] - strengths[first]) / POINTS_PER_LOGIT))
        scored = 0.5 if ranks[first] == ranks[second] else float(ranks[first] < ranks[second])
        surprise[first] += weight * (scored - expected)
        surprise[second] -= weight * (scored - expected)
        for team in (first, second):
            information[team] += weight * expected * (1 - expected)
    pool.exists = True
    pool.rated += 1
    match.number = pool.rated
    match.seats = []
    k = pool.settings["k"]
    for team, (members, own) in enumerate(zip(teams, shares, strict=True)):
        result = "losses"
        if ranks[team] == min(ranks):
            result = "wins" if ranks.count(min(ranks)) == 1 else "draws"
        for player, share in zip(members, own, strict=True):
            if isinstance(player, Player) and share and weight:
                keeps = 1 - k / POINTS_PER_LOGIT * share**2 * information[team]
                _take_seat(Seat(player, match, team, result, k * share * surprise[team], keeps))


def _take_seat(seat):
    player = seat.player
    _wear(player, seat.keeps)
    player.rating += seat.delta
    player.games += 1
    player.results[seat.result] += 1
    player.seats.append(seat)
    seat.match.seats.append(seat)


def _wear(player, share):
    for seat in player.seats:
        if seat.left is not None:
            seat.left *= share


def _undo(seats, in_series=False):
    for seat in seats:
        player = seat.player
        if seat.undone or player.is_forgotten:
            continue
        seat.undone = True
        player.results[seat.result] -= 1
        if seat.left is not None:
            player.rating -= min(seat.left, 1) * seat.delta
            player.games = max(player.games - 1, 0)
            if in_series:  # so that it does not count as having corrected the cheater's earlier matches
                _wear(player, 1 / seat.keeps)


def _refund_victims(cheater, in_series):
    cheater.cheated = True
    opponents = [seat for seat in cheater.match.seats if seat.team != cheater.team]
    _undo([seat for seat in opponents if seat.delta < 0 and seat.player is not cheater.player], in_series)


def _within_reach(pool, match_id):
    if pool.ids.get(("match", match_id)) == VOIDED:
        raise Refusal("voided")
    if match_id not in pool.matches:
        raise Refusal("unknown-match")
    if not pool.reaches(pool.matches[match_id]):
        raise Refusal("out-of-reach")
    return pool.matches[match_id]


def rate(pool, event):
    match = Match(event.get("id"), event.get("time", pool.clock), pool.seq)
    if match.time is not None:
        pool.clock = max(match.time, pool.clock or 0)
    _play(pool, match, event, event.get("time"))
    pool.matches[match.id] = match


def void(pool, event):
    if event.get("ahead") and event["id"] not in pool.matches:
        pool.ids["match", event["id"]] = VOIDED
        return
    match = _within_reach(pool, event["id"])
    match.is_void = True
    _undo(match.seats)


def amend(pool, event):
    match = pool.matches.get(event["id"])
    if match and match.amended_to:
        if "revision" in event:
            if match.revision is not None and event["revision"] <= match.revision:
                raise Repeat
        elif match.amended_to == _content(event):
            raise Repeat
    match = _within_reach(pool, event["id"])
    if match.is_void:
        raise Refusal("voided")
    named = [entry for team in event["teams"] for entry in team if isinstance(entry, str)]
    forgotten_since = [name for name in named if pool.forgotten.get(name, (0, -1))[1] > match.arrived]
    if forgotten_since or any(seat.player.is_forgotten for seat in match.seats):
        raise Refusal("unknown-player")
    cheaters = [seat.player for seat in match.seats if seat.cheated]
    _undo(match.seats)
    _play(pool, match, event, match.time)
    for seat in match.seats:
        if seat.player in cheaters:
            _refund_victims(seat, in_series=False)
    match.amended_to = _content(event)
    match.revision = event.get("revision", match.revision)
    return match.time


def refund(pool, event):
    cheater = pool.known(event["player"])
    standing = [seat for seat in cheater.seats if not seat.undone]
    reached = [seat for seat in standing if pool.reaches(seat.match)]
    if standing and not reached:
        raise Refusal("out-of-reach")
    for seat in sorted(reached, key=lambda seat: -seat.match.number):
        if event.get("who") == "everyone":
            seat.match.is_void = True
            _undo(seat.match.seats, in_series=True)
        else:
            _refund_victims(seat, in_series=True)


def seed(pool, event):
    if event.get("overwrite"):
        player = pool.known(event["player"])
        if "id" not in event:
            raise Refusal("exists")
    elif event["player"] in pool.players:
        raise Refusal("exists")
    else:
        player = pool.players[event["player"]] = Player(event["player"])
        pool.exists = True
    player.games = event.get("games", player.games)
    if "rating" in event:
        player.rating = event["rating"]
        for seat in player.seats:
            seat.left = None


def adjust(pool, event):
    pool.known(event["player"]).rating += event["by"]


def season(pool, event):
    for player in pool.members():
        player.rating = INITIAL + event["carry"] * (player.rating - INITIAL)
        _wear(player, event["carry"])


def forget(pool, event):
    player = pool.known(event["player"])
    player.is_forgotten = True
    for name in [name for name, each in pool.players.items() if each is player]:
        del pool.players[name]
        earlier = pool.forgotten.get(name, (0, 0))[0]
        pool.forgotten[name] = max(event.get("time", pool.clock) or 0, earlier), pool.seq


def merge(pool, event):
    player = pool.known(event["player"])
    target = pool.players.get(event["into"])
    if event["into"] == player.id or (target is player and event["player"] != player.id):
        raise Refusal("invalid-field")
    if target is None or target is player:
        player.id = event["into"]
        pool.players[player.id] = player
        return
    share = (player.games + 1e-9) / (player.games + target.games + 2e-9)
    target.rating = share * player.rating + (1 - share) * target.rating
    _wear(player, share)
    _wear(target, 1 - share)
    target.games += player.games
    target.results = {name: count + player.results[name] for name, count in target.results.items()}
    target.name = target.name or player.name
    target.tags = target.tags or player.tags
    target.hidden |= player.hidden
    for seat in player.seats:
        seat.player = target
        target.seats.append(seat)
    pool.players |= {name: target for name, each in pool.players.items() if each is player}


def profile(pool, event):
    player = pool.known(event["player"])
    player.name = event.get("name", player.name) or None
    player.tags = event.get("tags", player.tags)
    player.hidden = event.get("hidden", player.hidden)


def configure(pool, event):
    pool.exists = True
    for name, value in event["settings"].items():
        pool.settings[name] = SETTINGS[name] if value is None else value


def drop(pool, event):
    ids = pool.ids_before_a_drop + list(pool.ids.items())
    vars(pool).update(vars(Pool(seq=pool.seq, rated=pool.rated, ids_before_a_drop=ids, forgotten=pool.forgotten)))


MEANINGS = {"match": rate}
MEANINGS |= {each.__name__: each for each in (void, amend, refund, seed, adjust, season, forget, merge, profile)}
MEANINGS |= {each.__name__: each for each in (configure, drop)}
