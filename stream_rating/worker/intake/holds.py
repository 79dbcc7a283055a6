"""The partitions whose next record could not be transformed yet. They are tried again together, to keep their order."""

from stream_rating.contract.errors import TryAgain
from stream_rating.worker.intake.waits import Waits
from stream_rating.worker.log import Fetched, Partition, now

_FIRST_PAUSE_S = 0.02
_LONGEST_PAUSE_S = 2


class Holds:
    def __init__(self, waits: Waits) -> None:
        self._waits = waits
        self._causes: dict[Partition, tuple[int, TryAgain]] = {}  # with the record's offset
        self._pause_s = _FIRST_PAUSE_S
        self._retry_at = 0.0
        self.resting: set[Partition] = set()  # until the next try
        self.left_out: set[Partition] = set()

    def __bool__(self) -> bool:
        return bool(self._causes)

    def look(self) -> None:
        """Once one is left out, all are, or each would begin a wait of its own."""
        patient = [self._waits.is_patient(at, "transform", True, *cause) for at, cause in self._causes.items()]
        self.left_out = set() if all(patient) else set(self._causes)
        if now() >= self._retry_at:
            self.resting.clear()

    def add(self, record: Fetched, cause: TryAgain) -> None:
        if not self.resting:
            self._retry_at = now() + self._pause_s
            self._pause_s = min(2 * self._pause_s, _LONGEST_PAUSE_S)
        self._causes[record.topic, record.partition] = record.offset, cause
        self.resting.add((record.topic, record.partition))

    def release(self, at: Partition) -> None:
        if self._causes.pop(at, None):
            self._waits.end(at, "transform")
            self._pause_s = _FIRST_PAUSE_S
