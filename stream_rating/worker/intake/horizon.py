"""The horizon: the timestamp up to which all shards with a backlog have forwarded their records.

Each shard commits a `Note` with its group offsets. A shard that is catching up surveys those, and waits for the slowest.
"""

import math
from collections import deque

from stream_rating.worker.intake.waits import Waits
from stream_rating.worker.kafka.topics import Topics
from stream_rating.worker.log import AHEAD, KEYED, LIVE, Note, Partition, Survey, now

BACKLOG_S = 2  # a record that has been in the log for so long is part of a backlog, whatever its timestamp


class Horizon:
    def __init__(self, topics: Topics, shard: int, waits: Waits) -> None:
        self._topics = topics
        self._shard = shard
        self._waits = waits
        self.time = -math.inf
        self._ends: deque[tuple[float, dict[Partition, int]]] = deque()  # of each survey, with its time
        self._surveyed: tuple[float, int] | None = (
            None  # a horizon that holds once the routed topic is read up to there
        )

    @property
    def needs_survey(self) -> bool:
        return self._surveyed is None

    @property
    def backlog_ends(self) -> dict[Partition, int]:
        """The inputs' ends when we began to catch up or, if that is later, BACKLOG_S ago."""
        return self._ends[0][1] if self._ends else {}

    def begin(self) -> None:
        self.time = -math.inf
        self._ends.clear()
        self._surveyed = None

    def consider(self, survey: Survey) -> None:
        self._ends.append((now(), survey.ends))
        while len(self._ends) > 1 and self._ends[1][0] < now() - BACKLOG_S:
            self._ends.popleft()
        frontiers = [self._frontier_of(shard, survey) for shard in range(self._topics.shards)]
        self._surveyed = min(frontiers), survey.ends[self._topics.routed, self._shard]

    def settle(self, routed_position: int) -> bool:
        """Moves to the surveyed horizon once all that was forwarded before the survey has been fetched."""
        if self._surveyed is None:
            return False
        time, end = self._surveyed
        if self._waits.is_patient((self._topics.routed, self._shard), "broker", routed_position < end, routed_position):
            return False
        self.time = time
        self._surveyed = None
        return True

    def _frontier_of(self, shard: int, survey: Survey) -> float:
        note = survey.notes.get(shard, Note())
        inputs = self._topics.read_by(shard)
        # A live shard's offsets always trail a little, so only a backlog counts against it.
        ends = self.backlog_ends if note.mode == LIVE else survey.ends
        behind = {
            at: survey.positions.get(at, 0)
            for place, at in enumerate(inputs)
            if at[0] != self._topics.routed
            and survey.positions.get(at, 0) < ends.get(at, 0)
            and not note.leaves_out(place)
        }
        if note.mode == KEYED or (shard == self._shard and note.mode == LIVE):
            behind = {}
        # In a merge, a partition moves with the others. Idle commits are no progress, unless the horizon holds it back.
        merged = [survey.positions.get(at) for at in inputs if at[0] != self._topics.routed]
        progress = note.commit if note.mode == AHEAD else merged
        patient = [
            self._waits.is_patient(at, "shard", at in behind, behind.get(at) if note.mode == LIVE else progress)
            for at in inputs
        ]
        return note.frontier if any(patient) else math.inf
