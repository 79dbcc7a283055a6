"""`refund`: undoes a cheater's matches, newest first. Many matches take many parts."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from stream_rating.contract.errors import Refused, quoted
from stream_rating.contract.ids_and_times import as_time
from stream_rating.contract.outcomes import Change
from stream_rating.model.state import Array
from stream_rating.pipeline.controls.base import Effect, PlayerControl
from stream_rating.pool import ledger, take_back
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry

PART = 400  # seats that are looked at for one record


class Refund(PlayerControl, kw_only=True):
    since: Any = None
    who: Literal["victims", "everyone"] | None = None

    cost: ClassVar[int] = 500_000
    log_scans: ClassVar[int] = 1
    needs_id: ClassVar[bool] = True
    hints: ClassVar[Mapping[str, str]] = {"who": "give victims or everyone"}

    def check(self) -> None:
        super().check()
        try:
            moment = None if self.since is None else as_time(self.since)
        except Refused as refusal:
            raise Refused(refusal.reason, refusal.message.replace("`time`", "`since`")) from None
        self.since = moment and moment.timestamp()

    def apply(self, registry: Registry, pool: Pool, resume_at: int) -> Effect:
        """`resume_at` is the number of the pool's oldest match that was looked at so far."""
        take_back.check_supported(pool, "refund")
        slot = self.slot_in(pool)
        log = registry.match_log
        standing = log.seats_taken_by(slot)
        standing = standing[~log.rows["undone"][standing]]
        own = standing if self.since is None else standing[~(log.rows["time"][standing] < self.since)]
        unreached = 0
        if resume_at:
            own = own[log.rows["match"][own] < resume_at]
        else:
            unreached = self._count_unreached(registry, slot, standing)
            self.check_reaches_some(pool, len(own), unreached)
        lines: list[Change] = []
        refunded = []
        rest = None
        seats = 0
        for place in own[::-1].tolist():
            if seats >= PART:
                rest = int(log.rows["match"][place]) + 1
                break
            places = log.with_serial(log.rows["serial"][place])
            seats += len(places)
            if self.who == "everyone":
                some = take_back.whole_match(registry, pool, places, in_series=True)
            else:
                some = take_back.from_victims(registry, pool, places, place, in_series=True)
            lines += some
            if some and log.rows["seq"][place]:  # format 1 kept no `seq`
                refunded.append(int(log.rows["seq"][place]))
        fields = {"cheater": registry.names[slot], "refunded": refunded, "unreached": unreached}
        return Effect(ledger.summed(lines, []), rest, fields)

    def _count_unreached(self, registry: Registry, slot: int, standing: Array) -> int:
        """How many of the cheater's matches are not in the log, and may be from `since` on. `standing` are those in it."""
        player = registry.state.players[slot]
        if self.since is not None and 0 < player["last_played"] < self.since:
            return 0
        seats = registry.match_log.rows[standing]
        played = int(player["results"].sum())
        if self.since is not None and len(before := seats[seats["time"] < self.since]):
            last = before[before["time"].argmax()]  # all that they played up to it is too early to matter
            played = min(played, int(player["games"] - last["games"]))
            seats = seats[seats["games"] > last["games"]]
        return max(played - len(seats), 0)

    def check_reaches_some(self, pool: Pool, reached: int, unreached: int) -> None:
        if reached:
            return
        if self.since is not None and self.since > pool.record["latest"]:
            raise Refused(
                "invalid-time", "`since` is after the pool's latest match, so nothing would be refunded: mend it."
            )
        if unreached:
            raise Refused(
                "out-of-reach",
                f"None of the {unreached:,} matches of {quoted(self.player)} can be undone, since they have no `id` or are not "
                f"among the pool's last {pool.model.void_reach:,}: use adjust.",
            )
