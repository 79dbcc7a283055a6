"""The oracle's `undo`. It compares every player, seat and match before and after a correction."""

import copy

from tests.oracle import ranks
from tests.oracle.state import Player, Refusal

UNDOABLE = ("void", "amend", "refund", "adjust", "merge")
_RATING = ("rating", "games", "results", "last_played", "worn", "placed_at", "starts")
_STANDING = ("points", "placed_after", "shield", "rival", "from_rival", "in_season", "carried", "points_seeded")
_PROFILE = ("name", "tags", "hidden")
_SEAT = ("player", "undone", "cheated", "worn", "seeds", "scored")
_MATCH = ("number", "seats", "is_void", "in_season", "amended_to", "withdrawn")


def _picked(thing, names):
    return {name: copy.copy(own) if type(own := getattr(thing, name)) in (dict, list) else own for name in names}


def _picture(pool):
    players = pool.members()
    return {
        **{player: _picked(player, ("id", *_RATING, *_STANDING, *_PROFILE)) for player in players},
        **{seat: _picked(seat, _SEAT) for player in players for seat in player.seats},
        **{seat: _picked(seat, _SEAT) for match in pool.matches.values() for seat in match.seats},
        **{match: _picked(match, _MATCH) for match in pool.matches.values()},
    }


class Correction:
    def __init__(self, pool, event):
        self.event = event
        self.names = dict(pool.players)
        self.before = _picture(pool)
        self.is_undone = False

    def finish(self, pool):
        self.after = _picture(pool)
        self.rated = pool.rated
        self.seq = pool.seq
        self.changed = [each for each in self.before | self.after if self.before.get(each) != self.after.get(each)]
        self.players = [each for each in self.changed if isinstance(each, Player)]
        self.seats = [each for each in self.changed if hasattr(each, "team")]
        self.matches = {seat.match for seat in self.seats if pool.reaches(seat.match)}
        if self.event["type"] in ("void", "amend") and self.event["id"] in pool.matches:
            self.matches.add(pool.matches[self.event["id"]])
        self.merged = []
        if self.event["type"] == "merge":
            self.merged = [self.names[self.event["player"]], pool.players[self.event["into"]]]
        pool.corrections[pool.seq] = self


def undo(pool, event):
    if event["seq"] > pool.seq:
        raise Refusal("invalid-field")
    correction = pool.corrections.get(event["seq"])
    if correction is None:
        raise Refusal("out-of-reach")
    if correction.is_undone:
        raise Refusal("conflict")
    if pool.rated - correction.rated > pool.settings["void_reach"]:
        raise Refusal("out-of-reach")
    if correction.merged and correction.merged[1].is_forgotten:
        raise Refusal("unknown-player")
    for seq, later in pool.corrections.items():
        if seq > event["seq"] and not later.is_undone:
            if set(later.merged) & {*correction.players, *correction.merged}:
                raise Refusal("conflict")
            if not later.merged and later.matches & correction.matches:
                raise Refusal("conflict")
    correction.is_undone = True
    for player in correction.players:
        if not player.is_forgotten:
            _restore(pool, correction, player)
    _restore_matches(pool, correction)
    if correction.merged:
        _separate(pool, correction)


def _restore(pool, correction, player):
    is_new = player not in correction.before
    before = correction.before.get(player) or _picked(Player(player.id), correction.after[player])
    after = correction.after.get(player)
    if after is None:  # it was merged away, and nothing has reached it since
        return
    now = _picked(player, after)
    is_untouched = all(now[name] == after[name] for name in ("rating", "games", "worn", "placed_at", "starts"))
    if is_new and is_untouched and now["hidden"] == after["hidden"]:
        player.is_forgotten = True
        pool.players = {name: each for name, each in pool.players.items() if each is not player}
        return
    if is_untouched and not is_new:
        vars(player).update({name: before[name] for name in _RATING})
    else:
        _take_away(player, before, after, correction, is_new)
    if all(now[name] == after[name] for name in _STANDING):
        vars(player).update({name: before[name] for name in _STANDING})
    else:
        _take_away_standing(pool, player, before, after)
    vars(player).update({name: before[name] for name in _PROFILE if now[name] == after[name] and not is_new})


def _less(counts, before, after):
    return {name: max(count - after[name] + before[name], 0) for name, count in counts.items()}


def _take_away(player, before, after, correction, is_new):
    player.results = _less(player.results, before["results"], after["results"])
    if player.seeds > correction.seq:
        return
    player.rating -= min(player.worn / after["worn"], 1) * (after["rating"] - before["rating"])
    for name in ("games", "placed_at"):
        setattr(player, name, max(getattr(player, name) - after[name] + before[name], 0))
    if not is_new:
        for seat in player.seats:
            if seat.number > correction.rated:
                seat.worn *= before["worn"] / after["worn"]
        player.wear(before["worn"] / after["worn"])


def _take_away_standing(pool, player, before, after):
    player.in_season = _less(player.in_season, before["in_season"], after["in_season"])
    if player.points_seeded != after["points_seeded"]:
        return
    player.carried -= after["carried"] - before["carried"]
    if player.points is None:
        return
    if after["points"] is None or player.placed_after != after["placed_after"]:
        ranks.move(pool, player, before["carried"] - after["carried"])
    elif before["points"] is None:
        ranks.place(pool, player, None)
    else:
        ranks.move(pool, player, before["points"] - after["points"])


def _restore_matches(pool, correction):
    for seat in correction.seats:
        if seat not in correction.before and not seat.undone:
            seat.undone = True
            seat.player.pass_over(seat)
    for seat in correction.seats:
        if seat in correction.before and seat in correction.after:
            if seat.undone and not correction.before[seat]["undone"]:
                _count_again(seat)
            vars(seat).update(correction.before[seat])
    for match in correction.changed:
        if hasattr(match, "is_void"):
            withdrawn = [*match.withdrawn, match.amended_to] if correction.event["type"] == "amend" else []
            vars(match).update(correction.before[match])
            match.withdrawn = [*match.withdrawn, *withdrawn]
    if correction.event.get("ahead") and correction.event["id"] not in pool.matches:
        del pool.ids["match", correction.event["id"]]


def _count_again(back):
    for seat in back.player.seats[back.player.seats.index(back) + 1 :]:
        seat.games += 1
        if seat.played_before == back.played_before:
            seat.played_before = back.time


def _separate(pool, correction):
    player, target = correction.merged
    player.id = correction.before[player]["id"]
    pool.players = {name: each for name, each in pool.players.items() if each is not target}
    pool.players |= {name: each for name, each in correction.names.items() if each in (player, target)}
    if player is not target:
        target.seats = [seat for seat in target.seats if seat.player is target]
        for own, other in ((player, target), (target, player)):
            for seat in own.seats:
                seat.games -= correction.before[other]["games"] - (seat.number <= correction.rated)
