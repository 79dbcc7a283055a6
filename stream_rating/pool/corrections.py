"""Control events that concern a few players. Each checks all that it needs before it changes anything."""

import math
from bisect import bisect_left

import numpy as np

from stream_rating.contract.errors import Refused, quoted
from stream_rating.contract.outcomes import Change
from stream_rating.events import Adjust, Forget, Seed, Void
from stream_rating.model import edits, parameters
from stream_rating.model.state import NOBODY, Array
from stream_rating.model.steps.dynamics import GROWTH_GAMES
from stream_rating.pool.ledger import lines
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry
from stream_rating.pool.window import VOIDED, key_of


def seed(registry: Registry, pool: Pool, event: Seed) -> list[Change]:
    slot = pool.slots.get(event.player)
    if slot is not None and not (event.overwrite and event.id is not None):
        raise Refused(
            "exists", f'`player` {quoted(event.player)} is known: to replace them, add "overwrite":true and an `id`.'
        )
    registry.check_room()
    pool.check_size(1, [event.player])
    if pool.number < 0:
        registry.add(pool)
    before = pool.model.initial if slot is None else float(registry.state.players["rating"][slot, 0])
    if slot is None:
        slot = registry.join(pool, event.player)
    sigma = parameters.learnt(registry.record(pool))["initial_sigma"] if event.sigma is None else event.sigma
    edits.place(registry.state, pool.model, pool.number, pool.dense_members(), slot, event.rating, sigma)
    player = registry.state.players[slot]
    player["games"], player["played"] = event.games or 0, math.nan if event.time is None else event.time.timestamp()
    return lines(registry, pool, np.array([slot]), np.array([before]))


def adjust(registry: Registry, pool: Pool, event: Adjust) -> list[Change]:
    slot = _slot(pool, event.player)
    if not registry.state.players["width"][slot]:  # listed, but yet to play: they would enter afresh and lose it
        player = registry.state.players[slot]
        edits.place(
            registry.state, pool.model, pool.number, pool.dense_members(), slot, player["rating"][0], player["sigma"]
        )
    return _shift(registry, pool, np.array([slot]), np.array([event.by]), pool.model.floor)


def void(registry: Registry, pool: Pool, event: Void) -> list[Change]:
    """Takes back what is left of each delta. Later matches have already undone the rest."""
    model, key = pool.model, key_of("match", event.id)
    if model.rule == "optimal" or model.averaging or model.momentum:
        raise Refused(
            "unsupported", "`type` void needs another rule: this one spreads a result too far to refund it. Rebuild."
        )
    if (seen := pool.ids.find(key)) is None:
        if pool.number < 0:
            registry.add(pool)
        pool.ids.add(key, VOIDED)
        return []
    seats = pool.refunds.of(seen[0])
    if not len(seats) or seats["match"][0] <= pool.matches - model.void_reach:
        raise Refused(
            "out-of-reach", f"`id` {quoted(event.id)} is not among the last {model.void_reach:,} matches: use adjust."
        )
    players = registry.state.players
    seats = seats[seats["player"] != NOBODY]
    seats = seats[
        (players["block"][seats["player"]] != 0)
        & (players["kept"][seats["player"]] - seats["kept"] > -edits.AFRESH / 2)
    ]
    slots = seats["player"].astype(np.intp)
    games = players["games"][slots]
    practice = parameters.learnt(registry.record(pool))["growth"] / (games + 9) * (games <= GROWTH_GAMES)
    refunds = -np.exp(np.minimum(players["kept"][slots] - seats["kept"], 0)) * (seats["delta"] + practice)
    players["games"][slots] -= 1
    if model.movers == "zero-sum" and len(slots):  # the total comes before the floor
        return _shift(registry, pool, slots, refunds - refunds.mean(), None)
    return _shift(registry, pool, slots, refunds, model.floor)


def forget(registry: Registry, pool: Pool, event: Forget) -> list[Change]:
    slot = _slot(pool, event.player)
    edits.erase(registry.state, pool.dense_members(), slot)
    del pool.slots[event.player], pool.members[bisect_left(pool.members, slot)]
    registry.names[slot] = None
    return []


def check_exists(pool: Pool) -> None:
    if pool.number < 0:
        raise Refused("unknown-pool", f"`pool` {quoted(pool.name)} does not exist: check its spelling.")


def _slot(pool: Pool, player: str) -> int:
    check_exists(pool)
    if player not in pool.slots:
        raise Refused("unknown-player", f"`player` {quoted(player)} is not in pool {quoted(pool.name)}: check both.")
    return pool.slots[player]


def _shift(registry: Registry, pool: Pool, slots: Array, points: Array, floor: float | None) -> list[Change]:
    before = registry.state.players["rating"][slots, 0]
    after = before + points if floor is None else np.maximum(before + points, np.minimum(before, floor))
    edits.set_ratings(registry.state, slots, after)
    return lines(registry, pool, slots, before)
