"""`undo`: reverses a `void`, `amend`, `refund`, `adjust` or `merge`. One that took many parts takes as many."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Meta, field
from msgspec.structs import replace

from stream_rating.contract.errors import Refused
from stream_rating.contract.outcomes import Undone
from stream_rating.model.state import NOBODY, Array, Record
from stream_rating.pipeline.controls.base import Control, Effect, Hash
from stream_rating.pipeline.controls.merge import separate
from stream_rating.pool import ledger, undoing
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry
from stream_rating.pool.undo_log import KINDS

TARGET = "<target>"


class Undo(Control, kw_only=True):
    seq: Annotated[int, Meta(ge=1, le=2**53)]
    epoch: int | None = None
    # Only in the journal. Under other settings a replay may number its records differently, so it goes by this hash.
    target: Hash | None = field(default=None, name=TARGET)

    cost: ClassVar[int] = 100_000
    log_scans: ClassVar[int] = 2
    needs_id: ClassVar[bool] = True
    hints: ClassVar[Mapping[str, str]] = {"seq": "give the `seq` of the record of the event to undo"}

    def digest(self) -> int:
        return Control.digest(replace(self, target=None))

    def applies_to(self, registry: Registry, pool: Pool) -> bool:
        return False

    def journal_fields(self) -> dict[str, Any]:
        return {TARGET: self.target}

    def apply(self, registry: Registry, pool: Pool, resume_at: int) -> Effect:
        """It goes from the correction's last part to its first."""
        log = registry.undo_log.parts
        places = self._parts_in(registry, pool)
        if not resume_at:
            _check(registry, pool, places)
            self.target = f"{log.rows['name'][places[0]]:x}"
        standing = places[~log.rows["undone"][places]]
        part = log.edit(standing[-1])
        part["undone"] = True
        fields = {"undone": Undone(KINDS[part["kind"]], int(log.rows["seq"][places[0]]))}
        effect = _reverse(registry, pool, part.copy())
        return Effect(effect.changes, 1 if len(standing) > 1 else None, {**fields, **effect.fields})

    def _parts_in(self, registry: Registry, pool: Pool) -> Array:
        rows = registry.undo_log.parts.rows
        places = registry.undo_log.of(pool)
        if self.target is None:
            self._check_is_of_this_epoch(pool)
            named = places[(rows["seq"][places] <= self.seq) & (self.seq <= rows["last_seq"][places])]
        else:
            named = places[(rows["name"][places] == int(self.target, 16)) & ~rows["undone"][places]]
        if not len(named):
            raise self._not_found(pool)
        return places.compress(rows["mark"][places] == rows["mark"][named[-1]])

    def _check_is_of_this_epoch(self, pool: Pool) -> None:
        """A restored app reads input that was sent to the old one, whose `seq` would here name another record."""
        was_sent_before = self.seq > pool.record["restored_seq"] and 0 < self.stamp_ms < pool.record["restored_ms"]
        if was_sent_before or self.epoch not in (None, pool.model.epoch):
            message = f"`seq` {self.seq} is of another epoch: send it again with its record's `seq` in epoch {pool.model.epoch}."
            raise Refused("out-of-reach", message)

    def _not_found(self, pool: Pool) -> Refused:
        if self.seq > pool.seq:
            return Refused("invalid-field", f"`seq` is {self.seq}, and the pool's latest is {pool.seq}: check both.")
        return Refused(
            "out-of-reach",
            f"`seq` {self.seq} is no void, amend, refund, adjust or merge that can still be undone: check it. "
            "To take back a match, send a void.",
        )


def _check(registry: Registry, pool: Pool, places: Array) -> None:
    rows = registry.undo_log.parts.rows
    first = rows[places[0]]
    if first["undone"]:
        raise Refused("conflict", f"`seq` {first['seq']} has been undone already.")
    if pool.record["matches"] - first["match"] > pool.model.void_reach:
        raise Refused(
            "out-of-reach",
            f"`seq` {first['seq']} is older than the last {pool.model.void_reach:,} matches: use adjust.",
        )
    if KINDS[first["kind"]] == "merge" and pool.rule.dense:
        raise Refused("unsupported", "Under the rule optimal a merge cannot be undone: rebuild without it.")
    if first["into"] != NOBODY and registry.names[first["into"]] is None and not _later_merges(registry, pool, places):
        raise Refused("unknown-player", "The merged player was forgotten, and would come back.")
    if (later := _builds_on(registry, pool, places)) is not None:
        raise Refused(
            "conflict",
            f"The {KINDS[later['kind']]} with `seq` {later['seq']} has since changed the same match or account: "
            "undo that first.",
        )


def _later(registry: Registry, pool: Pool, places: Array) -> Array:
    """The parts of later corrections that still stand, newest first."""
    later = registry.undo_log.of(pool)
    parts = registry.undo_log.parts.rows[later[later > places[-1]]]
    return np.asarray(parts[~parts["undone"]][::-1])


def _later_merges(registry: Registry, pool: Pool, places: Array) -> bool:
    return bool((_later(registry, pool, places)["gone"] == registry.undo_log.parts.rows["into"][places[0]]).any())


def _builds_on(registry: Registry, pool: Pool, places: Array) -> Record | None:
    """The newest later correction of one of the same matches, or merge of one of the same players."""
    ours = registry.undo_log.parts.rows[places]
    serials = ours["serial"].tolist()
    matches = set[int]().union(*(undoing.matches_in(registry, serial) for serial in serials))
    players = set(np.concatenate([ours["into"], *(undoing.players_in(registry, each) for each in serials)]).tolist())
    players.discard(NOBODY)
    for part in _later(registry, pool, places):
        if KINDS[part["kind"]] == "merge":
            if not players.isdisjoint((part["gone"], part["into"])):
                return part
        elif matches and not matches.isdisjoint(undoing.matches_in(registry, part["serial"])):
            return part
    return None


def _reverse(registry: Registry, pool: Pool, part: Record) -> Effect:
    kind = KINDS[part["kind"]]
    serial = int(part["serial"])
    slots = undoing.players_in(registry, serial)
    if kind != "adjust":
        registry.detach(pool, slots)
    if kind == "merge":
        return separate(registry, pool, part)
    if kind in ("void", "amend"):
        registry.ids.withdraw(serial - int(part["new_ids"]), is_an_amendment=kind == "amend")
    leaving = undoing.newcomers_in(registry, serial)
    players = [registry.names[slot] for slot in leaving.tolist()]
    for slot in leaving.tolist():
        registry.erase(pool, slot)
    slots = slots[registry.state.players["pool"][slots] == pool.number]
    before = registry.state.players["rating"][slots, 0]
    undoing.reverse(registry, pool, part)
    lines = ledger.lines(registry, pool, slots, before)
    ledger.add_offsets(registry, pool, lines)
    return Effect(lines, fields={"players": players} if players else {})
