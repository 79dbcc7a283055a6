"""Kafka as one shard's `Log`: it restores the shard's tables, reads its input, and commits what that did."""

import asyncio
import logging
import time
from collections.abc import Callable

from aiokafka import TopicPartition, errors

from stream_rating.contract.errors import RatingError
from stream_rating.store.restore import Restore
from stream_rating.store.schema import BARRIER, Cursor, Damaged
from stream_rating.store.shard import Shard
from stream_rating.worker.kafka.clients import Reader, Writer
from stream_rating.worker.kafka.reading import Scanner
from stream_rating.worker.kafka.topics import REBUILD, Topics
from stream_rating.worker.log import Fetch, Fetched, Interrupted, Note, Partition, Survey, Writes

log = logging.getLogger(__name__)
_FIRST_TRIM_S, _TRIM_S = 5, 30
_MADE_ANEW = "Back up, and restore under a new app id, with --resume-at and a time before the new topic's first record."
_MARK = "commit "  # on the group offsets that we wrote, as against those that an operator reset


class KafkaLog:
    def __init__(self, topics: Topics, partition: int) -> None:
        self._deployment, self._topics, self._partition = topics.deployment, topics, partition
        # The changelogs and the journal compress their own values, and forwarded records are soon deleted.
        codecs = dict.fromkeys((topics.changes, topics.rejects, topics.ratings), topics.deployment.compression)
        self._writer = Writer(topics.options, topics.limits, topics.writer_of(partition), codecs)
        self._reader = Reader(topics.options)
        self._journal_reader: Reader | None = None
        self._inputs: list[TopicPartition] = []
        self._first_ends: dict[Partition, int] = {}  # of the inputs, until a fetch has told
        self._ends: dict[Partition, int] = {}  # of what we wrote
        self._trimmed, self._trim_at = 0, time.monotonic() + _FIRST_TRIM_S

    async def close(self) -> None:
        clients: list[Writer | Reader] = [self._writer, self._reader, *filter(None, [self._journal_reader])]
        await asyncio.gather(*(each.discard() for each in clients), return_exceptions=True)

    async def fence(self) -> None:
        await self._writer.open()

    async def restore(self, on_progress: Callable[[int], None]) -> Shard:
        """Reads each changelog from its start to a barrier that we commit."""
        await self._reader.open()
        await self._topics.find_ratings()
        restore, changelogs = Restore(), self._topics.changelogs
        await self.commit({(topic, self._partition): [(BARRIER, b"")] for topic in changelogs.values()})
        for table, topic in changelogs.items():
            at = topic, self._partition
            async for records in Scanner(self._reader).scan(at, None, self._ends[at] + 1):
                restore.load(table, [(record.key, record.value) for record in records if record.key])
                on_progress(len(records))
                await asyncio.sleep(0)
        try:
            shard = await asyncio.to_thread(restore.finish)
            cursor = shard.cursor
            await self._check_not_behind(cursor)
        except Damaged as error:
            raise RatingError(
                f"The changelogs of shard {self._partition} were deleted or cut short: {error}. {REBUILD}"
            ) from None
        if cursor.commit and cursor.partitions != self._topics.shards:
            raise RatingError(
                f"The state was stored in {cursor.partitions} partitions, not {self._topics.shards}. {REBUILD}"
            )
        return shard

    async def _check_not_behind(self, cursor: Cursor) -> None:
        """The changelogs cannot vouch for their own end, but the group's offsets and the output can."""
        notes, _ = await self._group_offsets(self._topics.read_by(self._partition))
        if any(note.commit > cursor.commit for note in notes.values()):
            raise Damaged("the consumer group has seen later commits")
        if not cursor.commit and self._deployment.changes_topic is None:
            changes = self._topics.changes, self._partition
            if (await self._topics.offsets.ends([changes]))[changes]:
                raise Damaged(f"they are empty, but {changes[0]} is not")

    async def _group_offsets(self, partitions: list[Partition]) -> tuple[dict[int, Note], dict[Partition, int]]:
        asked = [TopicPartition(*at) for at in partitions]
        offsets = await self._topics.admin.list_consumer_group_offsets(self._deployment.app_id, partitions=asked)
        notes, positions = dict[int, Note](), dict[Partition, int]()
        for at, (offset, text) in offsets.items():
            if text and text.startswith(_MARK):
                commit, *rest = text.removeprefix(_MARK).split()  # under format 1, a note had only the commit
                note = Note(int(commit), rest[0], *map(int, rest[1:])) if rest else Note(int(commit))
                shard, positions[at] = at.partition % self._topics.shards, offset
                notes[shard] = max(note, notes.get(shard, note))
        return notes, positions

    async def survey(self) -> Survey:
        partitions = [at for shard in range(self._topics.shards) for at in self._topics.read_by(shard)]
        notes, positions = await self._group_offsets(partitions)
        offsets = self._topics.offsets
        ends, routed = await asyncio.gather(
            offsets.stable_ends(partitions), offsets.ends([(self._topics.routed, self._partition)])
        )
        return Survey(notes, positions, ends | routed)

    async def seek(self, cursor: Cursor) -> list[Partition]:
        """Moves to the cursor, which is the truth: group offsets are only for lag tools and for other shards."""
        self._inputs = [TopicPartition(*at) for at in self._topics.read_by(self._partition)]
        await self._check_are_the_same(cursor)
        self._reader.assign(self._inputs)
        firsts, self._first_ends = (
            await self._reader.beginning_offsets(self._inputs),
            await self._reader.end_offsets(self._inputs),
        )
        for at in self._inputs:
            positions = cursor.positions.setdefault(at.topic, {})
            if at.partition not in positions:
                positions[at.partition] = await self._start_of(at, firsts[at])
            position = positions[at.partition]
            if position < firsts[at] and self._deployment.accept_lost_input:
                log.warning("Skipping %d lost offsets of %s partition %d.", firsts[at] - position, *at)
                positions[at.partition] = position = firsts[at]
            self._reader.seek(at, position)
        return self._inputs

    async def _check_are_the_same(self, cursor: Cursor) -> None:
        """In an input that was deleted and made anew, our positions would pass over records that we never saw."""
        inherited = {(topic, at): (offset, timestamp) for topic, at, offset, timestamp in self._topics.setup.landmarks}
        last = {at: cursor.last_taken.get(at.topic, {}).get(at.partition) or inherited.get(at) for at in self._inputs}
        if not any(last.values()):
            return
        async with self._topics.scanning() as scanner:
            for at, record in last.items():
                if record and await scanner.has_another(at, *record):
                    raise RatingError(f"{at.topic} has been made anew since this app read it. {_MADE_ANEW}")

    async def _start_of(self, at: TopicPartition, first: int) -> int:
        setup, start_at = self._topics.setup, self._deployment.start_at
        if at.partition in setup.positions.get(at.topic, ()):
            return setup.positions[at.topic][at.partition]
        start_ms = (
            int(start_at.timestamp() * 1000) if start_at and at.topic == self._topics.source else setup.resume_at_ms
        )
        if start_ms is None or at.topic == self._topics.routed:
            return first
        # The end was asked for first, so that a record sent meanwhile is not missed.
        found = await self._reader.offsets_for_times({at: max(0, start_ms)})
        return int(self._first_ends[at] if found[at] is None else found[at].offset)

    async def fetch(self, wait_s: float, full: set[Partition]) -> Fetch:
        reader = self._reader
        if full != (paused := reader.paused()):
            reader.pause(*(TopicPartition(*at) for at in full - paused))
            reader.resume(*(paused - full))
        try:
            fetched = await reader.getmany(timeout_ms=wait_s * 1000)
        except errors.OffsetOutOfRangeError as error:
            ((at, position),) = error.args[0].items()
            if self._deployment.accept_lost_input and position < (await reader.beginning_offsets([at]))[at]:
                raise Interrupted("input was lost") from None
            raise RatingError(
                f"Offset {position} of {at.topic} partition {at.partition} is gone before it was rated. Unless "
                "`erase` deleted it, raise the topic's retention. Start once with --accept-lost-input to go on without "
                f"those records. Or was the topic made anew? {_MADE_ANEW}"
            ) from None
        ends = {at: reader.last_stable_offset(at) or self._first_ends[at] for at in self._inputs}
        held = {at for at in self._inputs if (reader.highwater(at) or 0) > ends[at]}
        return Fetch(fetched, {at: await reader.position(at) for at in self._inputs}, ends, held)

    async def read(self, at: Partition, offset: int, end: int) -> list[Fetched]:
        if self._journal_reader is None:
            self._journal_reader = Reader(self._topics.options, wait_ms=50)
            await self._journal_reader.open()
        if at[0] not in await self._topics.count([at[0]]):
            return []
        first = (await self._topics.offsets.firsts([at]))[at]
        return await Scanner(self._journal_reader).read(at, max(offset, first), end)

    async def tend(self, cursor: Cursor) -> None:
        position = cursor.positions.get(self._topics.routed, {}).get(self._partition, 0)
        if time.monotonic() >= self._trim_at and position > self._trimmed:
            await self._trim_routed(position)
            self._trimmed, self._trim_at = position, time.monotonic() + _TRIM_S

    async def commit(self, writes: Writes, noted: tuple[Cursor, Note] | None = None) -> None:
        offsets = {}
        if noted:
            text = _MARK + " ".join(map(str, noted[1]))
            offsets = {at: (noted[0].positions[at.topic][at.partition], text) for at in self._inputs}
        ends = await self._writer.commit(writes, offsets, self._deployment.app_id)
        if any(end < self._ends.get(at, 0) for at, end in ends.items()):
            raise Interrupted("a topic has shrunk")
        self._ends |= ends

    async def _trim_routed(self, position: int) -> None:
        """Forwarded records are kept until they are rated, however long that takes, and no longer."""
        try:
            await self._topics.delete_before({(self._topics.routed, self._partition): position})
        except errors.KafkaError as error:
            log.warning("Could not trim %s: %r", self._topics.routed, error)
