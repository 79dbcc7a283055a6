"""One shard's view of Kafka: restoring its tables, reading its input, and committing what that did."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from typing import Any

from aiokafka import TopicPartition, errors
from aiokafka.admin import RecordsToDelete

from stream_rating.config import Deployment
from stream_rating.contract.errors import RatingError
from stream_rating.contract.settings import Models
from stream_rating.store.restore import Restore, Restored
from stream_rating.store.schema import BARRIER, Cursor, Damaged
from stream_rating.worker.kafka.clients import Reader, Writer
from stream_rating.worker.kafka.topics import REBUILD, Topics
from stream_rating.worker.log import Fetched, Interrupted, Partition, Writes

log = logging.getLogger(__name__)
_FIRST_TRIM_S, _TRIM_S = 5, 30
_MARK = "commit "  # on the group offsets that we wrote, as against those that an operator reset


class KafkaLog:
    def __init__(self, deployment: Deployment, topics: Topics, options: Mapping[str, Any], partition: int) -> None:
        self._deployment, self._topics, self._partition = deployment, topics, partition
        self._writer = Writer(options, topics.limits, f"{deployment.app_id}-{partition}")
        self._reader = Reader(options)
        self._inputs: list[TopicPartition] = []
        self._ends: dict[Partition, int] = {}
        self._trimmed, self._trim_at = 0, time.monotonic() + _FIRST_TRIM_S

    async def close(self) -> None:
        await asyncio.gather(self._writer.discard(), self._reader.discard(), return_exceptions=True)

    async def restore(self, models: Models, on_progress: Callable[[int], None]) -> Restored:
        """Fences the last owner, then reads each changelog from its start to a barrier that we commit."""
        await self._writer.open()
        await self._reader.open()
        await self._topics.find_ratings()
        restore, changelogs = Restore(), self._topics.changelogs
        await self.commit({(topic, self._partition): [(BARRIER, b"")] for topic in changelogs.values()})
        for table, topic in changelogs.items():
            at = TopicPartition(topic, self._partition)
            self._reader.assign([at])
            await self._reader.seek_to_beginning()
            while await self._reader.position(at) <= self._ends[at]:
                if records := (await self._reader.getmany(timeout_ms=100)).get(at):
                    restore.load(table, [(record.key, record.value) for record in records if record.key])
                    on_progress(len(records))
                    await asyncio.sleep(0)
        try:
            restored = await asyncio.to_thread(restore.finish, models)
            await self._check_not_behind(cursor := restored.cursor)
        except Damaged as error:
            raise RatingError(
                f"The changelogs of shard {self._partition} were deleted or cut short: {error}. {REBUILD}"
            ) from None
        if cursor.commit and cursor.partitions != self._topics.shards:
            raise RatingError(
                f"The state was stored in {cursor.partitions} partitions, not {self._topics.shards}. {REBUILD}"
            )
        return restored

    async def _check_not_behind(self, cursor: Cursor) -> None:
        """Raises `Damaged` if the group's offsets or the output topic show commits that the changelogs lack."""
        inputs = [TopicPartition(*at) for at in self._topics.read_by(self._partition)]
        offsets = await self._topics.admin.list_consumer_group_offsets(self._deployment.app_id, partitions=inputs)
        for _, note in offsets.values():
            if note and note.startswith(_MARK) and int(note.removeprefix(_MARK)) > cursor.commit:
                raise Damaged("the consumer group has seen later commits")
        if not cursor.commit and self._deployment.changes_topic is None:
            changes = TopicPartition(self._topics.changes, self._partition)
            self._reader.assign([changes])
            if (await self._reader.end_offsets([changes]))[changes]:
                raise Damaged(f"they are empty, but {changes.topic} is not")

    async def seek(self, cursor: Cursor) -> None:
        """Moves to the cursor, which is the truth: group offsets are only for lag tools."""
        self._inputs = [TopicPartition(*at) for at in self._topics.read_by(self._partition)]
        self._reader.assign(self._inputs)
        firsts = await self._reader.beginning_offsets(self._inputs)
        for at in self._inputs:
            positions = cursor.positions.setdefault(at.topic, {})
            if at.partition not in positions:
                positions[at.partition] = await self._start_of(at, firsts[at])
            position = positions[at.partition]
            if position < firsts[at] and self._deployment.accept_lost_input:
                log.warning("Skipping %d lost offsets of %s partition %d.", firsts[at] - position, *at)
                positions[at.partition] = position = firsts[at]
            self._reader.seek(at, position)

    async def _start_of(self, at: TopicPartition, first: int) -> int:
        if at.topic != self._topics.source or self._deployment.start_at is None:
            return first
        end = (await self._reader.end_offsets([at]))[at]  # asked first, so that a record sent meanwhile is not missed
        found = await self._reader.offsets_for_times({at: max(0, int(self._deployment.start_at.timestamp() * 1000))})
        return int(end if found[at] is None else found[at].offset)

    async def fetch(self, wait_s: float) -> tuple[list[Fetched], dict[Partition, int]]:
        """What has arrived, and the positions after it. Those pass markers and aborted records, even if nothing came."""
        try:
            fetched = await self._reader.getmany(timeout_ms=wait_s * 1000)
        except errors.OffsetOutOfRangeError as error:
            ((at, position),) = error.args[0].items()
            if self._deployment.accept_lost_input and position < (await self._reader.beginning_offsets([at]))[at]:
                raise Interrupted("input was lost") from None
            raise RatingError(
                f"Offset {position} of {at.topic} partition {at.partition} is gone before it was rated. Raise the "
                "topic's retention, and start once with --accept-lost-input to go on without those records. "
                "If the topic was made anew, use a new app id."
            ) from None
        records = [record for some in fetched.values() for record in some]
        return records, {at: await self._reader.position(at) for at in self._inputs}

    async def tend(self, cursor: Cursor) -> dict[Partition, int]:
        if len(self._inputs) != len(self._topics.read_by(self._partition)):
            await self.seek(cursor)
        position = cursor.positions[self._topics.routed][self._partition]
        if time.monotonic() >= self._trim_at and position > self._trimmed:
            await self._trim_routed(position)
            self._trimmed, self._trim_at = position, time.monotonic() + _TRIM_S
        ends = {at: self._reader.last_stable_offset(at) or 0 for at in self._inputs}
        return {at: max(0, end - cursor.positions[at.topic][at.partition]) for at, end in ends.items()}

    async def commit(self, writes: Writes, group_offsets: Cursor | None = None) -> None:
        offsets = {}
        if cursor := group_offsets:
            offsets = {at: (cursor.positions[at.topic][at.partition], f"{_MARK}{cursor.commit}") for at in self._inputs}
        ends = await self._writer.commit(writes, offsets, self._deployment.app_id)
        if any(end < self._ends.get(at, 0) for at, end in ends.items()):
            raise Interrupted("a topic has shrunk")
        self._ends |= ends

    async def _trim_routed(self, position: int) -> None:
        """Deletes the forwarded records before `position`, which are rated. They never expire by age."""
        try:
            await self._topics.admin.delete_records(
                {TopicPartition(self._topics.routed, self._partition): RecordsToDelete(position)}
            )
        except errors.KafkaError as error:
            log.warning("Could not trim %s: %r", self._topics.routed, error)
