"""The horizon: the timestamp up to which all shards with a backlog have forwarded their records.

Each shard commits a `Note` with its group offsets. A shard that is catching up surveys those, and waits for the slowest.
"""

import math
from collections.abc import Hashable

from stream_rating.worker.kafka.topics import Topics
from stream_rating.worker.log import KEYED, SORTING, Note, Partition, Survey, now

PATIENCE_S = 30  # for a partition or a shard that shows no progress


class Patience:
    """Notes how long each thing that we wait for has stood still."""

    def __init__(self) -> None:
        self._since: dict[Hashable, tuple[object, float]] = {}

    def waits_for(self, name: Hashable, is_behind: bool, progress: object) -> bool:
        if not is_behind:
            self._since.pop(name, None)
        elif name not in self._since or self._since[name][0] != progress:
            self._since[name] = progress, now()
        return is_behind and now() - self._since[name][1] < PATIENCE_S


class Horizon:
    def __init__(self, topics: Topics, shard: int) -> None:
        self._topics, self._shard, self._patience = topics, shard, Patience()
        self.time = -math.inf
        self.backlog_ends: dict[Partition, int] = {}  # the inputs' ends when we began to catch up
        self._surveyed: tuple[float, int] | None = (
            None  # a horizon that holds once the routed topic is read up to there
        )

    @property
    def needs_survey(self) -> bool:
        return self._surveyed is None

    def begin(self) -> None:
        self.time, self.backlog_ends, self._surveyed = -math.inf, {}, None

    def consider(self, survey: Survey) -> None:
        self.backlog_ends = self.backlog_ends or survey.ends
        frontiers = [self._frontier_of(shard, survey) for shard in range(self._topics.shards)]
        self._surveyed = min(frontiers), survey.ends[self._topics.routed, self._shard]

    def settle(self, routed_position: int) -> bool:
        """Moves to the surveyed horizon once all that was forwarded before the survey has been fetched."""
        if self._surveyed is None or self._patience.waits_for(
            "routed", routed_position < self._surveyed[1], routed_position
        ):
            return False
        (self.time, _), self._surveyed = self._surveyed, None
        return True

    def _frontier_of(self, shard: int, survey: Survey) -> float:
        inputs = [at for at in self._topics.read_by(shard) if at[0] != self._topics.routed and at in survey.ends]
        note, positions = survey.notes.get(shard, Note()), [survey.positions.get(at, 0) for at in inputs]
        if note.mode == KEYED or (shard == self._shard and note.mode != SORTING):
            return math.inf
        # A live shard's offsets always trail a little, so only the backlog that we began with counts against it.
        ends = survey.ends if note.mode == SORTING else self.backlog_ends
        is_behind = any(position < ends.get(at, 0) for at, position in zip(inputs, positions, strict=True))
        progress = note.commit if note.mode == SORTING else positions
        return note.frontier if self._patience.waits_for(shard, is_behind, progress) else math.inf
