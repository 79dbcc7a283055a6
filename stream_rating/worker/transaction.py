"""One step of a shard, and the records that it writes. They are committed together, or not at all."""

from collections import defaultdict
from itertools import takewhile

import msgspec

from stream_rating.contract.errors import Refused
from stream_rating.contract.outcomes import Outcome
from stream_rating.pipeline.core import Step
from stream_rating.pipeline.encode import encode_outcome, encode_refusal, to_json
from stream_rating.shard.shard import Shard
from stream_rating.shard.transform import Transform, relay
from stream_rating.store.schema import StoredRows
from stream_rating.worker.kafka.clients import ENVELOPE_BYTES
from stream_rating.worker.kafka.topics import Topics, home_of
from stream_rating.worker.log import Fetched, Message, Partition
from stream_rating.worker.ratings_topic import LatestRatings

# Topic, partition, offset and timestamp of a forwarded record as it first arrived.
_ORIGIN = "stream-rating-origin"
_read_origin = msgspec.json.Decoder(tuple[str, int, int, int]).decode


class Transaction:
    def __init__(self, shard: Shard, partition: int, topics: Topics, transform: Transform | None) -> None:
        self._shard, self._partition, self._topics, self._transform = shard, partition, topics, transform
        self.writes: dict[Partition, list[Message]] = defaultdict(list)
        self.step = Step()
        self.records: list[Fetched] = []  # those that the step names by their place
        self.rate_s = self.commit_s = 0.0

    def rate(self, records: list[Fetched]) -> tuple[list[Message], list[Message]]:
        """Rates as many of the records as one step may, which updates θ and Φ. Returns the changes and the refusals.

        A record of another shard's pool is forwarded there. So is each event that a transform makes.
        """
        topics, changes = self._topics, list[Message]()
        latest = LatestRatings(self._shard, topics.keeps_ratings)

        def emit(outcomes: list[Outcome]) -> None:
            changes.extend([(each.pool.encode(), encode_outcome(each)) for each in outcomes])
            latest.note(outcomes)

        from_source = bool(records) and records[0].topic == topics.source
        if self._transform:
            records = list(takewhile(lambda record: (record.topic == topics.source) == from_source, records))
        if self._transform and from_source:
            self.records, self.step = relay(records, self._transform)
        else:
            records = [_as_it_arrived(each) if each.topic == topics.routed else each for each in records]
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
                origin = [(_ORIGIN, to_json((record.topic, record.partition, record.offset, record.timestamp)))]
                self.writes[routed, home_of(pool, self._topics.shards)].append((pool.encode(), record.value, origin))

    def _as_reject(self, record: Fetched, refusal: Refused) -> Message:
        source = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
        return None, encode_refusal(
            refusal, source, record.value, self._topics.limits[self._topics.rejects] - ENVELOPE_BYTES
        )


def _as_it_arrived(record: Fetched) -> Fetched:
    """Undoes the forwarding of a record."""
    try:
        return Fetched(*_read_origin(dict(record.headers).get(_ORIGIN) or b""), record.key, record.value, ())
    except (msgspec.DecodeError, ValueError):  # someone else wrote to our topic
        return record
