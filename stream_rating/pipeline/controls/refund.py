"""`refund`: undoes a cheater's matches, newest first. Many matches take many parts."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from stream_rating.contract.errors import Refused
from stream_rating.contract.fields import as_time
from stream_rating.contract.outcomes import Change
from stream_rating.model.state import Array, Record
from stream_rating.pipeline.controls.base import Effect, PlayerControl
from stream_rating.pool import careers, ledger, undo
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
            self.since = None if self.since is None else (moment := as_time(self.since)) and moment.timestamp()
        except Refused as refusal:
            raise Refused(refusal.reason, refusal.message.replace("`time`", "`since`")) from None

    def apply(self, registry: Registry, pool: Pool, resume_at: int) -> Effect:
        """`resume_at` is the number of the pool's oldest match that was looked at so far."""
        undo.check_supported(pool, "refund")
        log, slot = registry.match_log, self.slot_in(pool)
        own = log.rows[log.seats_taken_by(slot)]
        own = own[~own["undone"] & (own["match"] < (resume_at or 2**62)) & ~(own["time"] < (self.since or -(2.0**62)))]
        lines, refunded, seats, done = list[Change](), list[int](), 0, 0
        for seat in own[::-1]:
            places = log.seats_of(seat["serial"])
            seats, done, places = seats + len(places), done + 1, places[~log.rows["undone"][places]]
            if self.who != "everyone":
                places = places[_are_victims(log.rows[places], seat)]
            if len(places) and (
                some := undo.undo(registry, pool, places, in_series=True, whole=self.who == "everyone")
            ):
                lines += some
                refunded += [int(seat["seq"])] if seat["seq"] else []
            if seats >= PART:
                break
        rest = int(own["match"][-done]) if done < len(own) else None
        return Effect(ledger.summed(lines, []), rest, {"cheater": registry.names[slot], "refunded": refunded})


def _are_victims(seats: Array, cheater: Record) -> Array:
    """Opponents who lost points. Where format 1 kept no teams, they are those who lost points while the cheater gained."""
    opposed = cheater["delta"] > 0 if cheater["result"] == careers.UNKNOWN else seats["team"] != cheater["team"]
    return (seats["delta"] < 0) & opposed & (seats["player"] != cheater["player"])  # type: ignore[no-any-return]
