"""The oracle's points, tiers and decay."""

import math

from tests.oracle.state import INITIAL, POINTS_PER_LOGIT, RANKS, no_results

TIERS = RANKS["tiers"]


def tier_of(pool, points):
    return None if points is None else [name for name, start in TIERS.items() if start <= points][-1]


def place(pool, player, rating):
    player.points = None if rating is None else max(math.floor(rating + 1e-6), TIERS["Low"])
    player.placed_after = pool.rated
    player.shield = player.from_rival = 0
    player.rival = None


def settle(pool):
    """Exactly those have points who are not provisional. Elo has no sigma, so they are placed at their rating."""
    for player in pool.members():
        is_due = bool(pool.settings["ranks"]) and not pool.is_provisional(player)
        if is_due != (player.points is not None):
            if not pool.settings["ranks"]:
                player.carried = player.points - math.floor(player.rating + 1e-6)
            place(pool, player, player.rating + player.carried if is_due else None)


def move(pool, player, points):
    tier = tier_of(pool, player.points)
    player.points = max(player.points + points, TIERS["Low"])
    if player.points < TIERS[tier]:
        player.shield = 0


def score(pool, seat, weight, expected, beaten, opponents, is_a_duel):
    """Call it before the seat's delta is applied. `opponents` has their ratings before the match."""
    player = seat.player
    logit = math.log(expected / (1 - expected)) + (player.points - player.rating) / POINTS_PER_LOGIT
    gained = round(round(2 * RANKS["step"] * weight * (beaten - 1 / (1 + math.exp(-logit))), 9))
    weakest = min(opponents, key=opponents.get, default=None)
    if player.rival in opponents and is_a_duel and len(pool.members()) == 2:
        pass
    elif player.rival in opponents or player.rival is weakest:
        gained = min(gained, max(RANKS["rival_steps"] * RANKS["step"] - player.from_rival, 0))
        player.from_rival = max(player.from_rival + gained, 0)
    elif gained > player.from_rival:
        player.rival = weakest
        player.from_rival = gained - player.from_rival
    elif gained > 0:
        player.from_rival -= gained
    tier = tier_of(pool, player.points)
    seat.scored = True
    seat.shield_before = player.shield
    seat.gained = max(gained, TIERS[tier if player.shield else "Low"] - player.points)
    player.points += seat.gained
    player.shield = max(player.shield - 1, 0)
    if TIERS[tier_of(pool, player.points)] > TIERS[tier]:
        player.shield = RANKS["shield"]


def stands(pool, seat):
    player = seat.player
    return seat.scored and player.points is not None and seat.number > max(player.placed_after, pool.season_rated)


def take_back(pool, seat):
    player = seat.player
    if stands(pool, seat):
        move(pool, player, -seat.gained)
        player.from_rival = max(player.from_rival - max(seat.gained, 0), 0)
        if player.games <= seat.games:
            player.shield = seat.shield_before


def begin_season(pool, player, carry):
    player.in_season = no_results()
    player.carried = 0
    player.shield = player.from_rival = 0
    player.rival = None
    if player.points is not None:
        player.points = round(INITIAL + carry * (player.points - INITIAL))


def merge(player, target):
    target.in_season = {name: count + player.in_season[name] for name, count in target.in_season.items()}
    takes_theirs = target.points is None and player.points is not None
    for seat in (target if takes_theirs else player).seats:
        seat.scored = False
    if target.points is player.points is None:
        target.carried += player.carried
    if takes_theirs:
        target.points = player.points
        target.placed_after = player.placed_after
        target.shield = player.shield
        target.carried = player.carried
        target.placed_at = 0


def begin_decay(pool):
    pool.decay_began = pool.decayed_to = pool.clock and pool.clock // 86_400


def decay(pool, time, last_played):
    """Goes through each midnight up to a match's time. Returns whether anyone lost points."""
    if not pool.settings["ranks"]:
        return False
    if pool.decayed_to is None:
        begin_decay(pool)
    rules = RANKS["decay"]
    has_taken = False
    while pool.decayed_to < time // 86_400:
        pool.decayed_to += 1
        for player in pool.members():
            played = last_played.get(player, 0) or pool.decay_began * 86_400
            is_idle = pool.decayed_to * 86_400 - played > rules["after_days"] * 86_400
            if is_idle and tier_of(pool, player.points) == rules["from"]:
                move(pool, player, -rules["per_day"])
                has_taken = True
    return has_taken
