"""Tells from timestamps when a backlog may have begun."""

import math
import time
from collections.abc import Iterable

from stream_rating.worker.intake.horizon import BACKLOG_S
from stream_rating.worker.log import Fetched, now

_USUAL_FOR_S = 10


class Ages:
    """A producer with a slow clock always sends old records. So only a rise in their age counts, or a pause of our own."""

    def __init__(self) -> None:
        self._usual_s = 0.0
        self._usual_at = -math.inf
        self._fetched_at = now()

    def have_risen(self, fetched: Iterable[list[Fetched]]) -> bool:
        has_paused = now() - self._fetched_at > BACKLOG_S
        self._fetched_at = now()
        stamps = [record.timestamp for records in fetched for record in records if record.timestamp > 0]
        if not stamps:
            return False
        age_s = time.time() - min(stamps) / 1000
        if now() - self._usual_at > _USUAL_FOR_S:
            self._usual_s = 0
        has_risen = age_s > self._usual_s + BACKLOG_S
        if age_s > self._usual_s - BACKLOG_S:
            self._usual_s = max(age_s, 0)
            self._usual_at = now()
        return has_risen or (has_paused and age_s > BACKLOG_S)
