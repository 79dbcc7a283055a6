"""The undo log: what each recent `void`, `amend`, `refund`, `adjust` and `merge` changed. pool/undoing.py reverses them."""

from typing import TYPE_CHECKING

import numpy as np

from stream_rating.model.columns import Column, reference
from stream_rating.model.compiled.dual import LANES
from stream_rating.model.state import NOBODY, Array
from stream_rating.pool.images import Images, UndoRows
from stream_rating.pool.players import as_phi_rows
from stream_rating.pool.pool import Pool
from stream_rating.pool.table import ArrayTable, Table

if TYPE_CHECKING:
    from stream_rating.pool.registry import Registry

KINDS = ("void", "amend", "refund", "adjust", "merge")  # stored by their places here
_LEARNT = (
    *("eta", "eta_covariance", "tuned", "sharpness", "sharpness_information", "usual", "measured"),
    *("experience", "arriving", "arrivals", "blocks"),
    *("recent", "log_loss", "brier", "coin_brier", "step", "draws", "evenness", "misses"),
)
_OF_SEATS = ("player", "undone", "voided", "cheated", "kept", "by_performance")
_CLOCK = ("latest", "newest", "strikes")  # which the void of a stray date takes back


def _all_but(table: ArrayTable, *left_out: str) -> list[str]:
    return [name for name in table.declared if name not in left_out]


class UndoLog:
    def __init__(self, registry: "Registry") -> None:
        self._registry = registry
        state = registry.state
        self.parts = UndoRows(
            "undo-parts",
            state,
            registry.attempts,
            kind=Column("u1", below=len(KINDS)),
            name=Column("u8"),  # a hash of the event, which a replay under other settings finds it by
            seq=Column("i8"),  # of its first record
            last_seq=Column("i8"),
            match=Column("i8"),  # the pool's count of matches afterwards
            new_ids=Column("u1"),  # how many ids it added, whose serials come just before its own
            gone=reference("players"),  # for a merge
            into=reference("players"),
            undone=Column("?"),
        )
        # A variable is a place in a whole-pool block, which an undo does not go back into.
        self.pools = Images(registry.pool_rows, (*_LEARNT, *_CLOCK), state)
        self.players = Images(registry.players, _all_but(registry.players, "variable"), state)
        self.terms = Images(registry.terms, _all_but(registry.terms, "variable", "pool", "lane"), state)
        self.offsets = Images(registry.offsets, _all_but(registry.offsets, "variable"), state)
        self.traits = Images(registry.traits, _all_but(registry.traits), state)
        self.standings = Images(registry.standings, _all_but(registry.standings), state)
        self.seats = Images(registry.match_log, _OF_SEATS, state)
        self.offset_seats = Images(registry.offset_log, ("player", "kept"), state)
        self.point_seats = Images(registry.point_log, ("player", "scored"), state)
        self.final_places = Images(registry.final_places, ("player",), state)
        self.images = [each for each in vars(self).values() if isinstance(each, Images)]
        self.phi = UndoRows(  # each player's row of Φ beforehand, a dual to a line
            "undo-phi", state, registry.attempts, player=reference("players"), floats=Column(("f8", LANES))
        )
        self.tables: list[Table] = [self.parts, *self.images, self.phi]

    def counts(self) -> list[int]:
        """Take them before a correction, and give them to `record` afterwards."""
        return [self._registry.ids.next_serial, *(images.table.count for images in self.images)]

    def record(
        self,
        pool: Pool,
        counts: list[int],
        kind: str,
        name: int,
        seqs: range,
        goes_on: bool,
        merged: tuple[int, int] | None,
    ) -> None:
        """Logs what the open attempt has changed, as one part of a correction. It `goes_on` if it is not the first."""
        registry = self._registry
        first_serial, *counts = counts
        part = {"pool": pool.number, "serial": registry.ids.take_serial(), "mark": pool.record["undo_rows"]}
        if goes_on:
            latest = self.of(pool)[-1:]
            if not len(latest) or self.parts.rows["name"][latest[0]] != name:  # its first parts are out of reach
                return
            part["mark"] = self.parts.rows["mark"][latest[0]]
        for images, count in zip(self.images, counts, strict=True):
            images.record(part, count)
        for slot, floats in registry.players.phi_before_this_attempt():
            lines = as_phi_rows(floats)
            earlier = len(self.phi.with_serial(part["serial"]))
            self.phi.add(part, len(lines), seat=earlier + np.arange(len(lines)), player=slot, floats=lines)
        gone, into = merged or (NOBODY, NOBODY)
        self.parts.add(
            part,
            1,
            kind=KINDS.index(kind),
            name=name,
            seq=seqs[0],
            last_seq=seqs[-1],
            match=pool.record["matches"],
            new_ids=part["serial"] - first_serial,
            gone=gone,
            into=into,
        )

    def of(self, pool: Pool) -> Array:
        """Where the parts of a pool's corrections are, oldest first."""
        places = np.flatnonzero(self.parts.rows["pool"][: self.parts.count] == pool.number)
        return places.compress(self.parts.in_use(places))
