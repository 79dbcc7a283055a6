"""`merge`: joins two accounts into one, or renames one."""

import math
from typing import Any, ClassVar

import numpy as np
from msgspec.structs import replace

from stream_rating.contract.errors import Refused, quoted
from stream_rating.contract.ids_and_times import as_name
from stream_rating.pipeline.controls.base import Effect, PlayerControl
from stream_rating.pool import careers, ledger
from stream_rating.pool.pool import Pool
from stream_rating.pool.profiles import Profile
from stream_rating.pool.registry import Registry

MAX_ALIASES = 100


class Merge(PlayerControl, kw_only=True):
    into: Any

    cost: ClassVar[int] = 8000
    log_scans: ClassVar[int] = 3
    needs_id: ClassVar[bool] = True

    def check(self) -> None:
        super().check()
        self.into = as_name(self.into, "into")

    def apply(self, registry: Registry, pool: Pool, resume_at: int) -> Effect:
        slot = self.slot_in(pool)
        old = registry.names[slot] or ""
        target = pool.slot_of(self.into)
        renames = target is None or (target == slot and self.player == old)  # perhaps back to an earlier id
        if self.into == old or (target == slot and not renames):
            raise Refused("invalid-field", f"`player` and `into` are both {quoted(old)} already: check them.")
        if target is None:
            target = slot
        profile = _joined(registry.profiles.of(target), registry.profiles.of(slot), old)
        if renames:
            before = pool.model.initial  # the new id's ledger starts here
            profile = replace(profile, aliases=tuple(each for each in profile.aliases if each != self.into))
            registry.rename(pool, slot, self.into)
        else:
            before = registry.state.players["rating"][target, 0]
            self.join_accounts(registry, pool, slot, target)
        if len(profile.aliases) > MAX_ALIASES:
            raise Refused("too-large", f"A player may have {MAX_ALIASES} earlier ids at most.")
        registry.profiles.set(pool, target, profile)
        lines = ledger.lines(registry, pool, np.array([target]), np.array([before]))
        return Effect(lines, fields={"player": old, "into": registry.names[target]})

    def join_accounts(self, registry: Registry, pool: Pool, slot: int, target: int) -> None:
        """Weighs the two ratings by their precision or, under a rule that has no sigma, by their games."""
        registry.detach(pool, [slot, target])
        registry.traits.erase(target)
        theirs, ours = both = registry.state.players[[slot, target]]
        weights = both["sigma"] ** -2.0 if pool.model.keeps_variance else both["games"] + 1e-9
        shares = weights / weights.sum()
        _join_offsets(registry, slot, target)
        registry.erase(pool, slot)
        registry.players.place(pool, target, float(shares @ both["rating"][:, 0]), weights.sum() ** -0.5)
        player = registry.players.edit(target)
        careers.join(player, theirs)
        player["played"] = np.fmax(*both["played"])
        # Each account's past matches now stand in the rating by its share, and can still be voided.
        player["kept"] = ours["kept"] + math.log(shares[1])
        log = registry.match_log
        their_seats = log.seats_taken_by(slot)
        our_seats = log.seats_taken_by(target)
        kept = log.rows["kept"][their_seats] - theirs["kept"] + player["kept"] - math.log(shares[0])
        log.write(their_seats, player=target, kept=kept)
        for seats, other in ((their_seats, ours), (our_seats, theirs)):
            log.write(seats, games=log.rows["games"][seats] + other["games"] - 1, idle_days=0)


def _joined(ours: Profile, theirs: Profile, their_id: str) -> Profile:
    aliases = dict.fromkeys([*ours.aliases, *theirs.aliases, their_id])
    return Profile(ours.name or theirs.name, ours.tags or theirs.tags, tuple(aliases))


def _join_offsets(registry: Registry, slot: int, target: int) -> None:
    log = registry.offset_log
    places = log.seats_taken_by(slot)
    log.write(places, player=target)
    for term, shift in registry.offsets.join(slot, target).items():
        log.rows["kept"][places[log.rows["term"][places] == term]] += shift
