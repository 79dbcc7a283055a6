"""A cut: one commit of each shard, chosen so that every input record is on exactly one side of it.

Shards commit apart. So a shard may have rated a forwarded record that, as of the commit read from its sender, was not yet
sent. The sender is then read further. A record that was sent and not yet rated is in flight, and is carried along.
"""

import asyncio
from collections.abc import Sequence

from aiokafka import errors

from stream_rating.contract.errors import RatingError
from stream_rating.store.schema import Forwarded, Landmark, Origin, Positions
from stream_rating.worker.forwarding import as_it_arrived
from stream_rating.worker.kafka.clients import TRANSACTION_S
from stream_rating.worker.kafka.reading import Scanner
from stream_rating.worker.kafka.tails import Tail
from stream_rating.worker.kafka.topics import Topics
from stream_rating.worker.lifecycle.setup import Following, Restored, Restoring, Starting
from stream_rating.worker.log import now

_ATTEMPTS = 5
_LANDMARK_OFFSETS = 10


async def cut(topics: Topics, scanner: Scanner, tails: Sequence[Tail]) -> Origin:
    """Moves each tail to a cut that is no older than this call, and describes it."""
    app, setup = topics.deployment.app_id, topics.setup
    if type(setup.life) is Following:
        raise RatingError(
            f"{app} follows {setup.life.app}, and has no inputs of its own: name that app, or promote this."
        )
    if isinstance(setup.life, Starting | Restoring | Restored):
        raise RatingError(f"{app} has yet to run: start a worker.")
    for tail in tails:
        await tail.catch_up()
    for attempt in reversed(range(_ATTEMPTS)):
        for tail in tails:  # again, since the first pass may have been long
            await tail.catch_up()
        if any(tail.progress.replaying for tail in tails):
            raise RatingError(f"{app} is still being rebuilt: try again when it has caught up.")
        await _align(topics, tails)
        positions = _positions(topics, tails)
        try:
            in_flight = await _in_flight(topics, scanner, tails, positions)
            break
        except errors.OffsetOutOfRangeError:  # its workers have rated and trimmed them meanwhile
            if not attempt:
                raise RatingError(f"Records in {topics.routed} were deleted before they were rated.") from None
    inputs = setup.inputs if setup.inputs or setup.transformed else [topics.matches]
    journalled = [tail.progress.journalled for tail in tails]
    return Origin(
        app, journalled, positions, in_flight, inputs, setup.transformed, _landmarks(topics, tails), setup.ancestors
    )


def _landmarks(topics: Topics, tails: Sequence[Tail]) -> list[Landmark]:
    found = {each[:2]: each for each in topics.setup.landmarks}
    for tail in tails:
        for topic, partitions in tail.progress.last_taken.items():
            found |= {(topic, at): (topic, at, *record) for at, record in partitions.items()}
    return list(found.values())


def _positions(topics: Topics, tails: Sequence[Tail]) -> Positions:
    positions: Positions = {}
    for each in (topics.setup.positions, *(tail.progress.positions for tail in tails)):
        for topic in each.keys() - {topics.routed}:
            positions[topic] = positions.get(topic, {}) | each[topic]
    return positions


async def _align(topics: Topics, tails: Sequence[Tail]) -> None:
    """The loop ends: the shards' state at any real moment is a consistent cut, and no tail has to pass the first such."""
    give_up_at = now() + TRANSACTION_S
    while True:
        positions = _positions(topics, tails)
        senders = {
            at % len(tails)
            for tail in tails
            for topic, partitions in tail.progress.forwarded.items()
            for at, (_, rated_to) in partitions.items()
            if rated_to > positions.get(topic, {}).get(at, rated_to)
        }
        # A backup cannot carry a job on, so it waits for the job's last record.
        working = {shard for shard, tail in enumerate(tails) if getattr(tail.progress, "job", None)}
        if not (senders := senders | working):
            return
        if any([await tails[sender].advance() for sender in senders]):
            give_up_at = now() + TRANSACTION_S
        elif now() > give_up_at:
            fault = (
                "is part of the way through a control event: start a worker" if working else "has lost its last commits"
            )
            raise RatingError(f"Shard {min(working or senders)} of {topics.deployment.app_id} {fault}.")
        else:
            await asyncio.sleep(0.1)


async def _in_flight(topics: Topics, scanner: Scanner, tails: Sequence[Tail], positions: Positions) -> list[Forwarded]:
    if topics.routed not in topics.counts:
        if any(tail.progress.positions.get(topics.routed, {}).get(shard) for shard, tail in enumerate(tails)):
            raise RatingError(f"{topics.routed} was deleted, and may have held records that were not yet rated.")
        return []
    found, ends = [], await topics.offsets.ends((topics.routed, shard) for shard in range(len(tails)))
    for shard, progress in enumerate(tail.progress for tail in tails):
        start = progress.positions.get(topics.routed, {}).get(shard)
        async for records in scanner.scan((topics.routed, shard), start, ends[topics.routed, shard]):
            for each in map(as_it_arrived, records):
                is_sent = each.offset < positions.get(each.topic, {}).get(each.partition, each.offset + 1)
                if is_sent and not progress.has_rated(each.topic, each.partition, each.routed_offset):
                    found.append(
                        Forwarded(
                            each.topic, each.partition, each.offset, each.timestamp, each.value or b"", each.headers
                        )
                    )
    return found


async def missing_landmarks(topics: Topics, scanner: Scanner, origin: Origin) -> list[Landmark]:
    """The record before each position, for the partitions from which the app has yet to take one."""
    found, counts = [], await topics.count(list(origin.positions))
    known = {each[:2] for each in origin.landmarks}
    for topic in counts:
        for at, position in origin.positions[topic].items():
            if (topic, at) not in known and at < counts[topic] and position <= await scanner.end((topic, at)):
                start = max(await scanner.first((topic, at)), position - _LANDMARK_OFFSETS)
                before = [each for each in await scanner.read((topic, at), start, position) if each.offset < position]
                found += [(topic, at, each.offset, each.timestamp) for each in before[-1:]]
    return found
