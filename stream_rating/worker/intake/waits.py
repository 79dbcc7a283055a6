"""All that a shard waits for to keep time order. Each wait has the same bound, and shows in the log and in a metric."""

import logging
from dataclasses import dataclass

from stream_rating.contract.errors import quoted
from stream_rating.worker.log import Partition, now

log = logging.getLogger(__name__)

PATIENCE_S = 30  # for a partition that stands still. It is then left out of the order until it moves again.
_NOTICED_S = 5
CAUSES = {
    "transaction": "a producer's open transaction holds back its records",
    "transform": "its next record cannot be transformed yet",
    "broker": "its records are not being delivered",
    "shard": "the shard that reads it makes no progress",
}


@dataclass
class _Wait:
    progress: object
    since: float
    looked_at: float
    told_s: float = 0


class Waits:
    def __init__(self, shard: int) -> None:
        self._shard = shard
        self._waits: dict[tuple[Partition, str], _Wait] = {}

    def end(self, at: Partition, cause: str) -> None:
        wait = self._waits.pop((at, cause), None)
        if wait and wait.told_s:
            log.info("Shard %d: %s partition %d moves again.", self._shard, *at)

    def is_patient(self, at: Partition, cause: str, is_behind: bool, progress: object, detail: object = None) -> bool:
        """Whether to wait for a partition: it is behind, and its `progress` has changed within the bound."""
        wait = self._waits.get((at, cause))
        if wait and (not is_behind or wait.progress != progress):
            self.end(at, cause)
        if not is_behind:
            return False
        wait = self._waits.setdefault((at, cause), _Wait(progress, now(), now()))
        wait.looked_at = now()
        seconds = wait.looked_at - wait.since
        if any(wait.told_s < limit <= seconds for limit in (_NOTICED_S, PATIENCE_S)):
            wait.told_s = seconds
            why = CAUSES[cause] + (f" ({quoted(str(detail), 400)})" if detail else "")
            outlook = " The others go on without it." if seconds >= PATIENCE_S else ""
            log.warning(
                "Shard %d: %s partition %d has stood still for %d s: %s.%s", self._shard, *at, seconds, why, outlook
            )
        return seconds < PATIENCE_S

    def seconds(self) -> dict[tuple[Partition, str], float]:
        """How long each has stood still, of those that the log has named and that still matter."""
        lately = now() - _NOTICED_S
        return {key: now() - wait.since for key, wait in self._waits.items() if wait.told_s and wait.looked_at > lately}
