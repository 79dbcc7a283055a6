"""One step of a shard as the records of one transaction."""

from collections import defaultdict

import msgspec

from stream_rating.contract.errors import Refused
from stream_rating.shard.output import encode, encode_refusal
from stream_rating.shard.shard import Shard, Step
from stream_rating.worker.kafka.clients import ENVELOPE_BYTES, Fetched, Message
from stream_rating.worker.kafka.topics import Topics
from stream_rating.worker.ratings_topic import rating_records
from stream_rating.worker.routing import home_of

# Topic, partition, offset and timestamp of a forwarded record as it first arrived.
_ORIGIN = "stream-rating-origin"
_read_origin = msgspec.json.Decoder(tuple[str, int, int, int]).decode


def as_it_arrived(record: Fetched) -> Fetched:
    """Undoes the forwarding of a record."""
    try:
        return Fetched(*_read_origin(dict(record.headers).get(_ORIGIN) or b""), record.key, record.value, ())
    except (msgspec.DecodeError, ValueError):  # someone else wrote to our topic
        return record


def assemble(step: Step, state: Shard, topics: Topics, shard: int) -> dict[tuple[str, int], list[Message]]:
    writes: dict[tuple[str, int], list[Message]] = defaultdict(list)
    for record, pool in step.forwards:
        if len(record.value) + ENVELOPE_BYTES > topics.limits[topics.routed]:
            message = f"The record is too large to forward: key it by its pool, or raise max.message.bytes of {topics.routed}."
            step.refusals.append((record, Refused("too-large", message)))
        else:
            origin = [(_ORIGIN, encode((record.topic, record.partition, record.offset, record.timestamp)))]
            writes[topics.routed, home_of(pool, topics.shards)].append((pool.encode(), record.value, origin))
    writes[topics.changes, shard] = list(zip([pool.name.encode() for pool in step.pools], step.outcomes, strict=True))
    room = topics.limits[topics.rejects] - ENVELOPE_BYTES
    for record, refusal in step.refusals:
        source = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
        writes[topics.rejects, shard].append((None, encode_refusal(refusal, source, record.value, room)))
    if topics.ratings:
        writes[topics.ratings, shard] = rating_records(state, step.outcomes)
    else:
        state.cursor.unlisted_from = 0
    for some in state.changed_rows():
        for topic, changed in zip(topics.changelogs.values(), some, strict=True):
            writes[topic, shard] += changed
    return writes
