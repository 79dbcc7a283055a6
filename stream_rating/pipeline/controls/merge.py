"""`merge`: joins two accounts into one, or renames one. `separate` is what an `undo` of it does."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from msgspec.structs import replace

from stream_rating.contract.errors import Refused, quoted
from stream_rating.contract.ids_and_times import as_name
from stream_rating.model.state import Record
from stream_rating.pipeline.controls.base import Effect, PlayerControl
from stream_rating.pool import careers, ledger, undoing
from stream_rating.pool.pool import Pool
from stream_rating.pool.profiles import Merged, Profile
from stream_rating.pool.registry import Registry

MAX_ALIASES = 100


class Merge(PlayerControl, kw_only=True):
    into: Any
    rename: bool | None = None

    cost: ClassVar[int] = 8000
    log_scans: ClassVar[int] = 3
    needs_id: ClassVar[bool] = True
    hints: ClassVar[Mapping[str, str]] = {"rename": "give true or false"}

    def check(self) -> None:
        super().check()
        self.into = as_name(self.into, "into")

    def digest(self) -> int:
        """Without `rename`, so that a merge which was sent again with it is still a repeat."""
        return PlayerControl.digest(replace(self, rename=None))

    def check_rename(self, pool: Pool, slot: int, target: int | None) -> None:
        if target is None and not self.rename:
            raise Refused(
                "unknown-player",
                f'`into` {quoted(self.into)} is not in pool {quoted(pool.name)}: check it, or add "rename":true.',
            )
        if self.rename and target not in (None, slot):
            raise Refused(
                "exists", f"`into` {quoted(self.into)} is another player: to merge the two, leave out `rename`."
            )

    def apply(self, registry: Registry, pool: Pool, resume_at: int) -> Effect:
        slot = self.slot_in(pool)
        old = registry.names[slot] or ""
        target = pool.slot_of(self.into)
        renames = target is None or (target == slot and self.player == old)  # perhaps back to an earlier id
        if self.into == old or (target == slot and not renames):
            raise Refused("invalid-field", f"`player` and `into` are both {quoted(old)} already: check them.")
        self.check_rename(pool, slot, target)
        if target is None:
            target = slot
        profile = _joined(registry.profiles.of(target), registry.profiles.of(slot), old, pool.seq + 1)
        if renames:
            before = pool.model.initial  # the new id's ledger starts here
            profile = replace(profile, aliases=tuple(each for each in profile.aliases if each != self.into))
            registry.awaited.discard(pool, self.into)
            registry.rename(pool, slot, self.into)
        else:
            before = registry.state.players["rating"][target, 0]
            self.join_accounts(registry, pool, slot, target)
        if len(profile.aliases) > MAX_ALIASES:
            raise Refused("too-large", f"A player may have {MAX_ALIASES} earlier ids at most.")
        registry.profiles.set(pool, target, profile)
        lines = ledger.lines(registry, pool, np.array([target]), np.array([before]))
        return Effect(lines, fields={"player": old, "into": registry.names[target]}, merged=(slot, target))

    def join_accounts(self, registry: Registry, pool: Pool, slot: int, target: int) -> None:
        """Weighs the two ratings by their precision or, under a rule that has no sigma, by their games."""
        registry.detach(pool, [slot, target])
        registry.traits.erase(target)
        theirs, ours = both = registry.state.players[[slot, target]]
        weights = both["sigma"] ** -2.0 if pool.model.keeps_variance else both["games"] + 1e-9
        shares = weights / weights.sum()
        _join_offsets(registry, slot, target)
        takes_their_points = _join_standings(registry, slot, target)
        registry.erase(pool, slot)
        registry.players.place(pool, target, float(shares @ both["rating"][:, 0]), weights.sum() ** -0.5)
        player = registry.players.edit(target)
        careers.join(player, theirs)
        if takes_their_points:
            player["placed_at"] = 0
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


def _joined(ours: Profile, theirs: Profile, their_id: str, seq: int) -> Profile:
    aliases = tuple(dict.fromkeys([*ours.aliases, *theirs.aliases, their_id]))
    merged = Merged(seq, their_id, replace(theirs, merges=()), replace(ours, merges=()))
    earlier = ours.merges if ours is theirs else (*ours.merges, *theirs.merges)
    merges = (*sorted(earlier, key=lambda each: each.seq), merged)[-MAX_ALIASES:]
    return Profile(ours.name or theirs.name, ours.tags or theirs.tags, aliases, merges)


def _join_offsets(registry: Registry, slot: int, target: int) -> None:
    log = registry.offset_log
    places = log.seats_taken_by(slot)
    log.write(places, player=target)
    for term, shift in registry.offsets.join(slot, target).items():
        log.rows["kept"][places[log.rows["term"][places] == term]] += shift


def _join_standings(registry: Registry, slot: int, target: int) -> bool:
    """One account's points are kept, so only its matches have points to take back. Returns whether that is the first."""
    log = registry.point_log
    takes_their_points = registry.standings.join(slot, target)
    log.write(log.seats_taken_by(target if takes_their_points else slot), scored=False)
    log.write(log.seats_taken_by(slot), player=target)
    registry.final_places.write(registry.final_places.taken_by(slot), player=target)
    return takes_their_points


def separate(registry: Registry, pool: Pool, part: Record) -> Effect:
    """Reverses the merge with this row of the undo log. Matches that were played since stay with `into`."""
    slot = int(part["gone"])
    target = int(part["into"])
    profile = registry.profiles.of(target)
    merged = next((each for each in profile.merges if each.seq == part["seq"]), None)
    if merged is None:
        raise Refused("out-of-reach", f"`seq` {part['seq']} is not among that player's last {MAX_ALIASES} merges.")
    into = registry.names[target]
    ours = _parted(profile, merged)
    registry.profiles.set(pool, target, ours)
    if slot == target:
        registry.rename(pool, slot, merged.id)
        lines = ledger.lines(registry, pool, np.array([slot]), np.array([pool.model.initial]))
        return Effect(lines, fields={"player": into, "into": merged.id})
    before = np.array([registry.state.players["rating"][target, 0], pool.model.initial])
    registry.rename(pool, slot, merged.id)
    their_ids = {merged.id, *merged.theirs.aliases}
    their_merges = tuple(each for each in profile.merges if each.seq < merged.seq and each.id in their_ids)
    registry.profiles.set(pool, slot, replace(merged.theirs, merges=their_merges))
    undoing.reverse(registry, pool, part, returning=slot)
    _count_games_apart(registry, part)
    lines = ledger.lines(registry, pool, np.array([target, slot]), before)
    ledger.add_offsets(registry, pool, lines)
    profile_fields = {"player": merged.id, "name": merged.theirs.name, "tags": merged.theirs.tags}
    fields = {
        "into": into,
        "restored": [merged.id, *merged.theirs.aliases],
        "profile": profile_fields | {"hidden": bool(registry.state.players["hidden"][slot])},
    }
    return Effect(lines, fields=fields)


def _parted(profile: Profile, merged: Merged) -> Profile:
    """The profile of `into` without what the merge gave it. A name or tags that were set since stay."""
    joined = _joined(merged.ours, merged.theirs, merged.id, merged.seq)
    return Profile(
        merged.ours.name if profile.name == joined.name else profile.name,
        merged.ours.tags if profile.tags == joined.tags else profile.tags,
        merged.ours.aliases,
        tuple(each for each in profile.merges if each.seq < merged.seq and each.id in merged.ours.aliases),
    )


def _count_games_apart(registry: Registry, part: Record) -> None:
    """Each logged seat holds its player's count of games, to which the merge added the other account's."""
    images = registry.undo_log.players
    own = images.rows[images.with_serial(part["serial"])]
    games = dict(zip(own["of_row"].tolist(), own["before_games"].tolist(), strict=True))
    log = registry.match_log
    for slot, other in ((part["gone"], part["into"]), (part["into"], part["gone"])):
        seats = log.seats_taken_by(slot)
        log.write(seats, games=log.rows["games"][seats] - games[other] + (log.rows["match"][seats] <= part["match"]))
