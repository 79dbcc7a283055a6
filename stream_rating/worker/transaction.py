"""One step of a shard, and the records that it writes. They are committed together, or not at all."""

from collections import defaultdict

from stream_rating.contract.errors import Refused
from stream_rating.contract.outcomes import Outcome
from stream_rating.pipeline.core import Step
from stream_rating.pipeline.encode import encode_outcome, encode_refusal
from stream_rating.shard.shard import Shard
from stream_rating.shard.transform import TransformOf, relay
from stream_rating.store import journal
from stream_rating.store.schema import StoredRows
from stream_rating.worker.forwarding import as_forwarded
from stream_rating.worker.kafka.clients import ENVELOPE_BYTES
from stream_rating.worker.kafka.topics import Topics, home_of
from stream_rating.worker.log import Fetched, Message, Partition
from stream_rating.worker.ratings_topic import LatestRatings


class Transaction:
    def __init__(self, shard: Shard, partition: int, topics: Topics, relayed_by: TransformOf | None = None) -> None:
        """With `relayed_by`, it rates nothing: it transforms the records that need it, and forwards every event."""
        self._shard, self._partition, self._topics, self._relayed_by = shard, partition, topics, relayed_by
        self.writes: dict[Partition, list[Message]] = defaultdict(list)
        self.step = Step()
        self.records: list[Fetched] = []  # those that the step names by their place
        self._accepted_pools: list[str] = []
        self.rate_s = self.commit_s = 0.0

    def rate(self, records: list[Fetched]) -> tuple[list[Message], list[Message]]:
        """Rates as many of the records as one step may, which updates θ and Φ. Returns the changes and the refusals.

        A record of another shard's pool is forwarded there.
        """
        topics, changes, continues = self._topics, list[Message](), bool(self._shard.job)
        latest = LatestRatings(self._shard, topics.keeps_ratings)

        def emit(outcomes: list[Outcome]) -> None:
            nonlocal continues
            changes.extend([(each.pool.encode(), encode_outcome(each)) for each in outcomes])
            latest.note(outcomes)
            self._accepted_pools += [] if continues else [each.pool for each in outcomes]
            continues = outcomes[-1].more

        if self._relayed_by and records:
            self.records, self.step = relay(records, self._relayed_by)
        else:
            self.step = self._shard.run(records, emit)
            self.records = records[: self.step.taken]
        self._forward()
        if topics.has_ratings:
            self.send(topics.ratings, latest.records())
        return changes, [self._as_reject(self.records[place], refusal) for place, refusal in self.step.refusals]

    def send(self, topic: str, messages: list[Message]) -> None:
        self.writes[topic, self._partition] += messages

    def store(self, rows: StoredRows) -> None:
        for topic, changed in zip(self._topics.changelogs.values(), rows, strict=True):
            self.writes[topic, self._partition] += changed

    def write_journal(self) -> None:
        """Call it after the cursor's positions have moved, and before the cursor is stored."""
        step, accepted = self.step, self.records
        if others := {*step.repeats, *dict(step.refusals), *dict(step.forwards)}:
            accepted = [record for place, record in enumerate(accepted) if place not in others]
        packs = journal.packed(self._shard.cursor, self._accepted_pools, accepted)
        self.send(self._topics.journal, [(None, pack) for pack in packs])

    def _forward(self) -> None:
        routed = self._topics.routed
        for place, pool in self.step.forwards:
            record = self.records[place]
            if len(record.value or b"") + ENVELOPE_BYTES > self._topics.limits[routed]:
                message = (
                    f"The record is too large to forward: key it by its pool, or raise max.message.bytes of {routed}."
                )
                self.step.refusals.append((place, Refused("too-large", message)))
            else:
                self.writes[routed, home_of(pool, self._topics.shards)].append(as_forwarded(record, pool))

    def _as_reject(self, record: Fetched, refusal: Refused) -> Message:
        source = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
        return None, encode_refusal(
            refusal, source, record.value, self._topics.limits[self._topics.rejects] - ENVELOPE_BYTES
        )
