"""Takes a match back for some of its seats, with no replay. docs/method.md has the method."""

import math
from collections import defaultdict
from collections.abc import Container
from typing import NamedTuple

import numpy as np

from stream_rating.contract.errors import Refused, quoted
from stream_rating.contract.outcomes import Change
from stream_rating.model import clock, edits, parameters
from stream_rating.model.state import DAY_S, NOBODY, SCALE, Array, Record
from stream_rating.model.steps.forecast import practice
from stream_rating.pool import careers, ids, ledger
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry

_LONG_IDLE_DAYS = 5 * 365  # past it, the match's date may be what was wrong
_AMENDED = 1000  # salts the id of a match's first amendment, and the next numbers those of later ones


class Versions(NamedTuple):
    """What a pool remembers of one match and its amendments."""

    first: ids.Seen
    latest: ids.Seen
    next_key: int  # under which to remember its next amendment
    next_salt: int  # of that key


def check_supported(pool: Pool, kind: str) -> None:
    if pool.rule.dense or pool.model.averaging or pool.model.momentum:
        raise Refused(
            "unsupported", f"`type` {kind} needs another rule: this one spreads a result too far to refund it. Rebuild."
        )


def versions_of(registry: Registry, pool: Pool, match_id: str) -> Versions | None:
    """None if the pool has had no such match since it was last dropped."""
    first = latest = registry.ids.find(pool.number, ids.key_of(match_id))
    if first is None or latest is None or first.is_dropped:
        return None
    salt = _AMENDED
    while True:
        key = ids.key_of(match_id, salt)
        amendment = registry.ids.find(pool.number, key)
        if amendment is None or amendment.serial < latest.serial:  # then it amended an earlier match with this id
            return Versions(first, latest, key, salt)
        latest = amendment
        salt += 1


def was_undone(registry: Registry, pool: Pool, match_id: str, versions: Versions, digest: int) -> bool:
    """Whether an amendment with this digest came after the one that stands, and was undone."""
    salt = versions.next_salt
    while seen := registry.ids.find(pool.number, ids.key_of(match_id, salt) ^ ids.WITHDRAWN, digest):
        if seen.digest == digest and seen.serial > versions.latest.serial:
            return True
        salt += 1
    return False


def seats_of(registry: Registry, pool: Pool, match_id: str, versions: Versions) -> Array:
    """Where a match, as last amended, is in the match log. Raises `Refused` if it is not there."""
    if versions.first.digest == ids.VOIDED:
        raise ids.clash(match_id, voided=True)
    places = registry.match_log.with_serial(versions.latest.serial)
    if not len(places):
        raise Refused(
            "out-of-reach",
            f"`id` {quoted(match_id)} is not among the last {pool.model.void_reach:,} matches: use adjust.",
        )
    return places


def unknown_match(match_id: str, pool: Pool) -> Refused:
    return Refused(
        "unknown-match", f"`id` {quoted(match_id)} is no match that pool {quoted(pool.name)} remembers: check both."
    )


def whole_match(registry: Registry, pool: Pool, places: Array, in_series: bool = False) -> list[Change]:
    """Takes back all that is left of one match. Later matches have undone part of each delta, so only the rest is returned.

    `in_series` says that older matches will be taken back next, which must not count this one among those that wore them away.
    """
    from_block = _undo_in_block(registry, pool, places)
    refunds = _undo_seats(registry, pool, places, in_series) | from_block
    if not from_block:
        _take_neighbours_along(registry, pool, refunds)
    offsets = _undo_offsets(registry, pool, places, refunds, in_series)
    if pool.record["has_terms"]:
        _undo_performances(registry, places, refunds)
    if pool.model.movers != "zero-sum" or not refunds:
        return _pay(registry, pool, refunds, offsets, pool.model.floor)
    mean = float(np.mean(list(refunds.values())))  # keeping the total comes before keeping the floor
    return _pay(registry, pool, {slot: points - mean for slot, points in refunds.items()}, offsets, None)


def from_victims(registry: Registry, pool: Pool, places: Array, cheater: int, in_series: bool = False) -> list[Change]:
    """Gives a cheater's opponents back what one match's result cost them. `cheater` is their seat's row in the log.

    What an opponent's performance did stays, since that compares them with their own team.
    """
    log = registry.match_log
    log.write(cheater, cheated=True)
    scored = registry.point_log.in_season(pool, log.rows["serial"][cheater])
    lost_points = registry.point_log.rows["gained"][scored] < 0 if len(scored) else False
    victims = places[_are_victims(log.rows[places], log.rows[cheater], lost_points)]
    if not len(victims):
        return []
    refunds = _undo_seats(registry, pool, victims, in_series)
    _take_neighbours_along(registry, pool, refunds)
    offsets = _undo_offsets(registry, pool, victims, refunds, in_series)
    return _pay(registry, pool, refunds, offsets, pool.model.floor)


def _are_victims(seats: Array, cheater: Record, lost_points: Array | bool) -> Array:
    """Opponents whom the result cost points. Where format 1 kept no teams, all are opponents if the cheater gained."""
    are_opposed = cheater["delta"] > 0 if cheater["result"] == careers.UNKNOWN else seats["team"] != cheater["team"]
    have_lost = (seats["delta"] < seats["by_performance"] - 1e-9) | lost_points  # a middle place may lose by rounding
    return np.asarray(are_opposed & have_lost & ~seats["undone"] & (seats["player"] != cheater["player"]))


def _share_left(registry: Registry, seat: Record) -> float | None:
    """The share of a seat's delta that is still in the rating. None if its player was forgotten, or seeded anew."""
    if seat["player"] == NOBODY:
        return None
    player = registry.state.players[seat["player"]]
    since = float(player["kept"] - seat["kept"])
    if not player["block"] or since < -edits.AFRESH / 2:
        return None
    return math.exp(min(since, 0))


def _undo_in_block(registry: Registry, pool: Pool, places: Array) -> dict[int, float]:
    """In a whole-pool block a result has moved other players too. Returns the refunds, if the block can take it back."""
    if pool.number not in registry.pool_blocks.blocks:
        return {}
    seats = registry.match_log.rows[places]
    seats = seats[seats["pull"] != 0]
    variables = registry.state.players["variable"][seats["player"]]
    is_whole = all(_share_left(registry, seat) is not None and not seat["undone"] for seat in seats)
    if not (len(seats) and is_whole and variables.all() and len(set(variables.tolist())) == len(seats)):
        return {}
    moves = registry.pool_blocks.take_back(pool, variables, seats["pull"])
    return dict(zip(seats["player"].tolist(), (moves * SCALE).tolist(), strict=True))


def _take_neighbours_along(registry: Registry, pool: Pool, refunds: dict[int, float]) -> None:
    """In a whole-pool block, whoever moved with these players when they played must move back with them."""
    variables = registry.state.players["variable"][list(refunds)]
    if variables.any():
        moves = np.array(list(refunds.values())) / SCALE
        registry.pool_blocks.follow(pool, variables[variables != 0], moves[variables != 0])


def _undo_seats(registry: Registry, pool: Pool, places: Array, in_series: bool) -> dict[int, float]:
    """Takes these seats out of their players' careers. Returns, by slot, the points that undo what the result did."""
    log = registry.match_log
    growth = parameters.learnt(pool.record)["growth"]
    refunds: dict[int, float] = defaultdict(float)
    log.write(places)
    scored = registry.point_log.in_season(pool, log.rows["serial"][places[0]]) if registry.has_standings else ()
    for at in places.tolist():
        seat = log.rows[at]
        share = _share_left(registry, seat)
        slot = int(seat["player"])
        if seat["undone"] or slot == NOBODY or registry.names[slot] is None:
            continue
        player = registry.players.edit(slot)
        careers.take_back_result(player, seat)
        games = int(player["games"])
        if len(scored):
            registry.point_log.take_back(pool, scored[seat["seat"]], seat, games > seat["games"])
        if share is None:  # a seed has replaced all else that the match gave them
            continue
        drift = float(seat["drift"])
        if seat["idle_days"] <= _LONG_IDLE_DAYS:  # time passed anyway, so only the gain by practice is the match's
            drift = growth * practice(pool.record, pool.compiled, games - 1)
        elif player["kept"] == seat["kept"]:
            _undo_absence(registry, pool, seat)
        refunds[slot] -= share * (float(seat["delta"]) - float(seat["by_performance"]) + drift)
        player["owed"] += share * seat["paid"]
        careers.take_back(player, seat, max(games - int(seat["games"]), 0), pool.record)
        log.pass_over(at)
        player["games"] = max(games - 1, 0)
        if in_series:
            player["kept"] -= seat["kept_by_match"]
            seat["kept"] -= seat["kept_by_match"]  # so the same share is left of its performance
    log.rows["undone"][places] = True
    return refunds


def _undo_performances(registry: Registry, places: Array, refunds: dict[int, float]) -> None:
    """Adds to the refunds what is left of each performance, which a victim's refund has left in place too."""
    log = registry.match_log
    for seat in log.rows[places[log.rows["by_performance"][places] != 0]]:
        if (share := _share_left(registry, seat)) is not None:
            refunds[int(seat["player"])] -= share * float(seat["by_performance"])
    log.write(places, by_performance=0)


def _undo_offsets(
    registry: Registry, pool: Pool, places: Array, slots: Container[int], in_series: bool
) -> dict[int, dict[str, float]]:
    """Refunds what one match did to these players' offsets, and returns what those are now."""
    now: dict[int, dict[str, float]] = defaultdict(dict)
    if not pool.terms:
        return now
    log = registry.offset_log
    for logged in log.rows[log.with_serial(registry.match_log.rows["serial"][places[0]])]:
        slot = int(logged["player"])
        term = registry.terms.keys.get(logged["term"])
        if slot in slots and term and (row := registry.offsets.find(slot, logged["term"])):
            offset = registry.offsets.edit(row)
            offset["mean"][0] -= math.exp(min(offset["kept"] - logged["kept"], 0)) * logged["delta"] / SCALE
            offset["games"] = max(offset["games"] - 1, 0)
            if in_series:
                offset["kept"] -= logged["kept_by_match"]
            now[slot][term.name] = registry.offsets.points(row)
    return now


def _pay(
    registry: Registry, pool: Pool, refunds: dict[int, float], offsets: dict[int, dict[str, float]], floor: float | None
) -> list[Change]:
    slots = np.array(list(refunds), np.intp)
    lines = ledger.shift(registry, pool, slots, np.array(list(refunds.values())), floor)
    for slot, line in zip(refunds, lines, strict=True):
        line.offsets = offsets.get(slot)
    return lines


def _undo_absence(registry: Registry, pool: Pool, seat: Record) -> None:
    """For a player whose last match was dated years after the one before: restores their sigma and when they last played."""
    slot = int(seat["player"])
    player = registry.players.edit(slot)
    kept = player["kept"]
    if pool.model.keeps_variance:
        registry.players.place(pool, slot, player["rating"][0], float(seat["sigma_before"]))
    player["kept"] = kept
    player["played"] -= float(seat["idle_days"]) * DAY_S
    clock.undo_leap(pool.record, float(seat["time"]))
