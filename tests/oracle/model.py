"""What each event means, as docs/events.md and docs/method.md say it, over plain dicts and with Elo as the rule.

It shares no code with the product, and must import none. To refuse an event it raises `Refusal`, and `Oracle.apply` then
puts back a copy of the pool.
"""

import copy
import math
import pickle
from itertools import combinations

from tests.oracle import ranks
from tests.oracle.state import INITIAL, POINTS_PER_LOGIT, SETTINGS, Match, Player, Pool, Refusal, Repeat, Seat
from tests.oracle.undo import UNDOABLE, Correction, undo

VOIDED = "voided before it came"


class Oracle:
    def __init__(self):
        self.pools = {}

    def apply(self, event):
        """Returns ["repeat"], a refusal's reason in a list, or the event's record and that of any decay after it."""
        pool = self.pools.setdefault(event["pool"], Pool())
        saved = pickle.dumps(pool)
        clock = pool.clock
        before = _numbers(pool)
        kind = event.get("type", "match")
        correction = Correction(pool, event) if kind in UNDOABLE else None
        last_played = {player: player.last_played for player in pool.members()}
        try:
            _check_id(pool, kind, event)
            if not pool.exists and not _may_start_a_pool(kind, event):
                raise Refusal("unknown-pool")
            time = MEANINGS[kind](pool, event) or event.get("time", pool.clock or clock)
        except (Refusal, Repeat) as stop:
            self.pools[event["pool"]] = pickle.loads(saved)
            return ["repeat" if isinstance(stop, Repeat) else stop.args[0]]
        ranks.settle(pool)
        records = [_record(pool, time, before)]
        if correction:
            correction.finish(pool)
        before = _numbers(pool)
        if kind == "match" and "time" in event and ranks.decay(pool, event["time"], last_played):
            records.append(_record(pool, event["time"] // 86_400 * 86_400, before))
        return records

    def boards(self):
        return {name: _board(pool) for name, pool in self.pools.items() if pool.exists}


def _numbers(pool):
    return {player: (player.rating, player.points) for player in pool.members()}


def _record(pool, time, before):
    """The `seq`, the time, and the new ratings and points of those whose have changed."""
    pool.seq += 1
    record = {"seq": pool.seq, "time": time, "moved": {}, "points": {}}
    for player in pool.members():
        rating, points = before.get(player, (INITIAL, None))
        if abs(player.rating - rating) > 1e-6:
            record["moved"][player.id] = player.rating
        if player.points != points:
            record["points"][player.id] = player.points
    return record


def _board(pool):
    return {
        player.id: {
            "rating": player.rating,
            "games": player.games,
            **player.results,
            "provisional": pool.is_provisional(player),
            "name": player.name,
            "tags": player.tags,
            "hidden": player.hidden,
            "points": player.points,
            "tier": ranks.tier_of(pool, player.points),
            "season": dict(player.in_season if pool.season_start else player.results),
        }
        for player in pool.members()
    }


def _may_start_a_pool(kind, event):
    return kind in ("match", "seed", "configure", "profile") or event.get("ahead")


def _content(event):
    ignored = ("type", "pool", "time", "meta", "revision", "rename")
    content = {name: value for name, value in event.items() if name not in ignored}
    return content | {"forfeits": sorted(event.get("forfeits", ()))}


def _check_id(pool, kind, event):
    if "id" not in event:
        if kind not in ("match", "seed", "forget", "profile"):
            raise Refusal("missing-field")
        return
    if kind == "amend":
        return
    key = kind, event["id"]
    content = None if kind in ("void", "drop") else _content(event)
    is_voided_again = kind == "void" and _is_voided_again(pool, event)
    if key in pool.ids and pool.ids[key] == content and not is_voided_again:
        raise Repeat
    is_of_a_new_match = kind == "void" and ("match", event["id"]) in pool.ids
    if (key, content) in pool.ids_before_a_drop and not is_of_a_new_match:
        raise Repeat
    if key in pool.ids and not is_voided_again:
        raise Refusal("voided" if pool.ids[key] == VOIDED else "conflict")
    pool.ids[key] = content


def _is_voided_again(pool, event):
    match = pool.matches.get(event["id"])
    if not match or "revision" not in event or event["revision"] in match.void_revisions:
        return False
    return pool.reaches(match) and not match.is_void


def _seated(pool, entry, time):
    """A player, or the rating of a stand-in."""
    if isinstance(entry, dict):
        return entry.get("rating", INITIAL)
    if entry in pool.forgotten and time is not None and time < pool.forgotten[entry][0]:
        return INITIAL
    return pool.players.get(entry) or pool.join(entry)


def _places(event):
    places = event.get("ranks") or [-score for score in event["scores"]]
    return [math.inf if team in event.get("forfeits", ()) else place for team, place in enumerate(places)]


def _play(pool, match, event, time, unscored=()):
    teams = [[_seated(pool, entry, time) for entry in team] for team in event["teams"]]
    players = [each for team in teams for each in team if isinstance(each, Player)]
    if len(set(players)) < len(players):
        raise Refusal("duplicate-player")
    shares = event.get("weights", [[1] * len(team) for team in teams])
    places = _places(event)
    strengths = [
        sum(share * (getattr(each, "rating", each) - INITIAL) for each, share in zip(team, own, strict=True))
        for team, own in zip(teams, shares, strict=True)
    ]
    weight = event.get("weight", 1) * 3 / (len(teams) + 1)
    expected = [0.0] * len(teams)
    scored = [0.0] * len(teams)
    information = [0.0] * len(teams)
    for first, second in combinations(range(len(teams)), 2):
        chance = 1 / (1 + math.exp((strengths[second] - strengths[first]) / POINTS_PER_LOGIT))
        score = 0.5 if places[first] == places[second] else float(places[first] < places[second])
        for team, own_chance, own_score in ((first, chance, score), (second, 1 - chance, 1 - score)):
            expected[team] += own_chance
            scored[team] += own_score
            information[team] += weight * chance * (1 - chance)
    pool.exists = True
    pool.rated += 1
    match.number = pool.rated
    match.seats = []
    k = pool.settings["k"]
    ratings = {player: player.rating for player in players}
    for team, (members, own) in enumerate(zip(teams, shares, strict=True)):
        has_quit = places[team] == math.inf
        result = "losses"
        if places[team] == min(places) and not has_quit:
            result = "wins" if places.count(min(places)) == 1 else "draws"
        opponents = {player: rating for player, rating in ratings.items() if player not in members}
        for player, share in zip(members, own, strict=True):
            if not (isinstance(player, Player) and share and weight):
                continue
            delta = k * share * weight * (scored[team] - expected[team])
            keeps = 1 - k / POINTS_PER_LOGIT * share**2 * information[team]
            seat = Seat(player, match, team, result, min(delta, 0) if has_quit else delta, keeps)
            if match.in_season and player.points is not None and player not in unscored:
                beaten = 0 if has_quit else scored[team] / (len(teams) - 1)
                chance = expected[team] / (len(teams) - 1)
                is_a_duel = sum(map(len, teams)) == 2
                ranks.score(pool, seat, event.get("weight", 1) * share, chance, beaten, opponents, is_a_duel)
            _take_seat(pool, seat)


def _take_seat(pool, seat):
    player = seat.player
    player.wear(seat.keeps)
    player.rating += seat.delta
    if not seat.match.in_season and player.games < player.placed_at:
        player.placed_at += 1
    player.games += 1
    player.results[seat.result] += 1
    player.in_season[seat.result] += seat.match.in_season
    seat.games = player.games
    seat.worn = player.worn
    seat.seeds = player.seeds
    seat.number = seat.match.number
    seat.time = seat.match.time
    seat.played_before = player.last_played
    seat.in_season = seat.match.in_season
    if (seat.time or 0) > player.last_played:
        player.last_played = seat.time
    else:
        player.last_played = min(player.last_played, pool.clock or math.inf)
    player.seats.append(seat)
    seat.match.seats.append(seat)


def _undo(pool, seats, in_series=False):
    for seat in seats:
        player = seat.player
        if seat.undone or player.is_forgotten:
            seat.undone = True
            continue
        seat.undone = True
        player.results[seat.result] -= 1
        if seat.in_season and seat.number > pool.season_rated:
            player.in_season[seat.result] = max(player.in_season[seat.result] - 1, 0)
            ranks.take_back(pool, seat)
        if seat.seeds != player.seeds:
            continue
        player.rating -= min(player.worn / seat.worn, 1) * seat.delta
        came_late = (seat.time or math.inf) < (pool.season_start or 0) and seat.games < player.placed_at
        if player.placed_at and (seat.number <= pool.season_rated or came_late):  # it was no placement game
            player.placed_at -= 1
        if player.last_played == seat.time:
            player.last_played = seat.played_before
        player.pass_over(seat)
        player.games = max(player.games - 1, 0)
        if in_series:  # so that it does not count as having corrected the cheater's earlier matches
            player.wear(1 / seat.keeps)
            seat.worn /= seat.keeps


def _refund_victims(pool, cheater, in_series):
    cheater.cheated = True
    opponents = [
        seat for seat in cheater.match.seats if seat.team != cheater.team and seat.player is not cheater.player
    ]
    is_in_season = cheater.number > pool.season_rated
    _undo(pool, [seat for seat in opponents if seat.delta < -1e-9 or (is_in_season and seat.gained < 0)], in_series)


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
    match.in_season = event.get("time", math.inf) >= (pool.season_start or 0)
    if match.time is not None:
        pool.clock = max(match.time, pool.clock or 0)
    if "time" in event:
        pool.times.append(event["time"])
    _play(pool, match, event, event.get("time"))
    pool.matches[match.id] = match


def void(pool, event):
    if event.get("ahead") and event["id"] not in pool.matches:
        pool.ids["match", event["id"]] = VOIDED
        return
    match = _within_reach(pool, event["id"])
    match.is_void = True
    match.void_revisions.append(event.get("revision"))
    _undo(pool, match.seats)


def amend(pool, event):
    match = pool.matches.get(event["id"])
    if match and "revision" in event:
        if match.revision is not None and event["revision"] <= match.revision:
            raise Repeat
    elif match and _content(event) in (match.amended_to, *match.withdrawn):
        raise Repeat
    match = _within_reach(pool, event["id"])
    if match.is_void:
        raise Refusal("voided")
    named = [entry for team in event["teams"] for entry in team if isinstance(entry, str)]
    forgotten_since = [name for name in named if pool.forgotten.get(name, (0, -1))[1] > match.arrived]
    if forgotten_since or any(seat.player.is_forgotten for seat in match.seats):
        raise Refusal("unknown-player")
    cheaters = [seat.player for seat in match.seats if seat.cheated]
    unscored = {seat.player for seat in match.seats} - {seat.player for seat in match.seats if ranks.stands(pool, seat)}
    _undo(pool, match.seats)
    ranks.settle(pool)
    match.in_season &= match.number > pool.season_rated
    _play(pool, match, event, match.time, unscored)
    ranks.settle(pool)
    for seat in match.seats:
        if seat.player in cheaters:
            _refund_victims(pool, seat, in_series=False)
    match.amended_to = _content(event)
    match.withdrawn = []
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
            _undo(pool, seat.match.seats, in_series=True)
        else:
            _refund_victims(pool, seat, in_series=True)


def seed(pool, event):
    if event.get("overwrite"):
        player = pool.known(event["player"])
        if "id" not in event:
            raise Refusal("exists")
    elif event["player"] in pool.players:
        raise Refusal("exists")
    else:
        player = pool.join(event["player"])
        player.last_played = pool.clock or 0
        pool.exists = True
    player.last_played = event.get("time", player.last_played)
    player.starts += 1
    if "games" in event:
        player.games = event["games"]
        player.placed_at = 0
    if "rating" in event:
        player.rating = event["rating"]
        player.seeds = pool.seq + 1
        if pool.settings["ranks"]:
            ranks.place(pool, player, event["rating"])
            player.carried = 0
            player.points_seeded += 1


def adjust(pool, event):
    player = pool.known(event["player"])
    player.rating += event.get("by", 0)
    if "points" in event:
        if player.points is None:
            raise Refusal("unsupported")
        before = player.points
        ranks.move(pool, player, event["points"])
        player.carried += player.points - before


def season(pool, event):
    earlier = [time for time in pool.times[-3:] if pool.clock - time > 86_400]
    sure = sorted(earlier)[1] if len(earlier) > 1 else pool.clock
    pool.season_start = event.get("time", sure) or -math.inf
    pool.season_rated = pool.rated
    pool.corrections.clear()
    for player in pool.members():
        player.rating = INITIAL + event["carry"] * (player.rating - INITIAL)
        player.wear(event["carry"])
        ranks.begin_season(pool, player, event["carry"])
        if "placements" in event:
            player.placed_at = player.games + event["placements"]
    return event.get("time", sure)


def forget(pool, event):
    if pool.awaited.pop(event["player"], None):
        return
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
    if target is None and not event.get("rename"):
        raise Refusal("unknown-player")
    if target is None or target is player:
        pool.awaited.pop(event["into"], None)
        player.id = event["into"]
        pool.players[player.id] = player
        return
    if event.get("rename"):
        raise Refusal("exists")
    share = (player.games + 1e-9) / (player.games + target.games + 2e-9)
    target.rating = share * player.rating + (1 - share) * target.rating
    target.wear(1 - share)
    target.starts += 1
    for own, other in ((player, target), (target, player)):
        for seat in own.seats:
            seat.games += other.games - 1
    if target.placed_at > target.games:
        target.placed_at += player.games
    ranks.merge(player, target)
    target.games += player.games
    target.results = {name: count + player.results[name] for name, count in target.results.items()}
    target.last_played = max(target.last_played, player.last_played)
    target.name = target.name or player.name
    target.tags = target.tags or player.tags
    target.hidden |= player.hidden
    for seat in player.seats:
        seat.player = target
        seat.worn *= target.worn / (player.worn * share)
        seat.seeds = target.seeds if seat.seeds == player.seeds else None
    target.seats = sorted(target.seats + player.seats, key=lambda seat: seat.number)
    pool.players |= {name: target for name, each in pool.players.items() if each is player}


def profile(pool, event):
    pool.exists = True
    player = pool.players.get(event["player"]) or pool.awaited.setdefault(event["player"], Player(event["player"]))
    player.name = event.get("name", player.name) or None
    player.tags = {key: value for key, value in (player.tags | event.get("tags", {})).items() if value}
    player.hidden = event.get("hidden", player.hidden)


def configure(pool, event):
    pool.exists = True
    had_ranks = pool.settings["ranks"]
    for name, value in event["settings"].items():
        pool.settings[name] = copy.deepcopy(SETTINGS[name]) if value is None else value
    if pool.settings["ranks"] and not had_ranks:
        ranks.begin_decay(pool)


def drop(pool, event):
    ids = pool.ids_before_a_drop + list(pool.ids.items())
    vars(pool).update(vars(Pool(seq=pool.seq, rated=pool.rated, ids_before_a_drop=ids, forgotten=pool.forgotten)))


MEANINGS = {"match": rate}
MEANINGS |= {each.__name__: each for each in (void, amend, refund, seed, adjust, season, forget, merge, profile)}
MEANINGS |= {each.__name__: each for each in (configure, drop, undo)}
