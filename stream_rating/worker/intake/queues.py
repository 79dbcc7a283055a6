"""Fetched records, in a queue for each input partition, and how the queues are merged by timestamp."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from stream_rating.model.state import Array
from stream_rating.worker.log import Fetched, Partition

MERGED_AT_ONCE = 20_000  # records
_RECORD_OVERHEAD = 200  # bytes of memory


def weight_of(records: Sequence[Fetched]) -> int:
    """About how much memory the records take."""
    return _RECORD_OVERHEAD * len(records) + sum([len(each.value or b"") for each in records])


class _Kind(msgspec.Struct):
    type: Any = None
    overwrite: Any = None


class Queue:
    """Records of one partition, in its order, which no merge changes."""

    def __init__(self) -> None:
        self.records: list[Fetched] = []
        self.weight = 0.0
        self._seeds = 0  # how many of the first records are known to be seeds

    def times(self) -> Array:
        """By which its first records are placed. A seed says where a player starts, so one that is next goes first."""
        head = self.records[:MERGED_AT_ONCE]
        while self._seeds < len(head) and _is_a_new_seed(head[self._seeds].value):
            self._seeds += 1
        stamps = np.array([each.timestamp for each in head], np.int64)
        stamps[: self._seeds] = 0
        return np.maximum.accumulate(stamps)

    def extend(self, records: Sequence[Fetched]) -> None:
        self.records += records
        self.weight += weight_of(records)

    def drop(self, count: int) -> None:
        self.weight *= 1 - count / len(self.records)
        self._seeds = max(self._seeds - count, 0)
        del self.records[:count]


def _is_a_new_seed(value: bytes | None) -> bool:
    """Whether it is valid does not matter here, and one bad seed must not hold back the rest."""
    if not value or b"seed" not in value:
        return False
    try:
        event = msgspec.json.decode(value, type=_Kind)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return False
    return event.type == "seed" and not event.overwrite


class Merged(NamedTuple):
    records: list[Fetched]
    times: Array  # by record: the latest timestamp in its queue so far, by which it was placed
    owners: Array  # by record: the index of its queue
    queues: Sequence[Queue]

    def take(self, count: int) -> list[Fetched]:
        """Removes the first records from their queues. Returns the last that each queue gave."""
        last = []
        for queue, given in zip(self.queues, np.bincount(self.owners[:count]).tolist(), strict=False):
            if given:
                last.append(queue.records[given - 1])
                queue.drop(given)
        return last


def merge(by_partition: Mapping[Partition, tuple[Queue, bool]], until: float = math.inf) -> Merged:
    """Takes the earliest head each time, as Kafka Streams does, up to a timestamp.

    Each queue comes with whether more records are known to follow it. The merge stops where such a queue ends.
    """
    queues = [by_partition[at] for at in sorted(by_partition)]
    heads = [queue.records[:MERGED_AT_ONCE] for queue, _ in queues]
    times = [queue.times() for queue, _ in queues]
    for (queue, continues), own in zip(queues, times, strict=True):
        if continues or len(own) < len(queue.records):
            until = min(until, own[-1] if len(own) else -math.inf)
    owners = np.repeat(np.arange(len(heads)), list(map(len, heads))) if heads else np.zeros(0, int)
    joined, records = np.concatenate([*times, owners[:0]]), [each for head in heads for each in head]
    order = joined.argsort(kind="stable")[: min(np.count_nonzero(joined <= until), MERGED_AT_ONCE)]
    return Merged(
        list(map(records.__getitem__, order.tolist())), joined[order], owners[order], [each for each, _ in queues]
    )
