"""What a follower takes: another app's journal, of which each shard replays its own pools' events."""

import asyncio
import math
from functools import partial

from stream_rating.contract.errors import RatingError
from stream_rating.pipeline.core import Step
from stream_rating.store import journal
from stream_rating.store.schema import Cursor, Damaged
from stream_rating.worker.intake import Offer
from stream_rating.worker.intake.queues import MERGED_AT_ONCE
from stream_rating.worker.intake.waits import Waits
from stream_rating.worker.kafka.topics import Topics, home_of
from stream_rating.worker.lifecycle.setup import Following, TakingOver, has_a_hole, has_parted
from stream_rating.worker.log import SORTING, Fetched, Log, Note, Partition, now

_LOOK_S = 0.2  # between looks at the journal's ends, and at whether this app has been promoted


def begin(cursor: Cursor, life: Following, shard: int, shards: int) -> None:
    """A pool's shard is its hash modulo their number, so only some of the journal's partitions can have our pools."""
    common = math.gcd(shards, len(life.firsts))
    cursor.replayed = {at: (0, first) for at, first in enumerate(life.firsts) if at % common == shard % common}
    cursor.replaying = True


class Replay:
    """Goes round the journal's partitions, and reads each up to where it ended when the round began."""

    def __init__(self, log: Log, cursor: Cursor, topics: Topics, shard: int, life: Following) -> None:
        self._log = log
        self._cursor = cursor
        self._topics = topics
        self._shard = shard
        self._life = life
        self._old = topics.of_app(life.app)
        self._packs: list[Fetched] = []  # fetched, and not yet wholly taken
        self._round: dict[int, int] = {}  # the partitions that are left in it, and their ends
        self._ends: dict[int, int] = {}
        self._drained: dict[int, int] = {}  # up to where each holds nothing more
        self._looked_at = -math.inf
        self.waits = Waits(shard)  # it has none, since a journal has one order

    @property
    def note(self) -> Note:
        return Note(self._cursor.commit, SORTING)

    async def next(self, wait_s: float) -> Offer:
        if not self._round:
            await self._begin_a_round()
        if not any(map(self._needs, self._cursor.replayed)):
            return Offer([], self._finish, urgent=True)
        try:
            while self._round:
                at = next(iter(self._round))
                if self._needs(at) and (offer := await self._read(at)):
                    return offer
                self._drained[at] = self._round.pop(at)
        except Damaged as error:
            raise RatingError(f"The journal {self._old.journal} is damaged: {error}.") from None
        return Offer([], lambda _: None)

    def _end_of(self, at: int) -> float:
        return self._life.ends[at] if isinstance(self._life, TakingOver) else math.inf

    def _needs(self, at: int) -> bool:
        return self._cursor.replayed[at][1] < self._end_of(at)

    async def _begin_a_round(self) -> None:
        await asyncio.sleep(self._looked_at + _LOOK_S - now())
        is_first = self._looked_at == -math.inf
        self._looked_at = now()
        await self._topics.refresh_setup()
        if isinstance(self._topics.setup.life, Following):
            self._life = self._topics.setup.life
        if not any(map(self._needs, self._cursor.replayed)):
            return
        if is_first:
            await self._old.find(self._old.journal)
        ends = await self._topics.offsets.ends((self._old.journal, at) for at in self._cursor.replayed)
        self._ends = {at: end for (_, at), end in ends.items()}
        self._round = {at: end for at, end in self._ends.items() if end > self._drained.get(at, 0)}
        for at in self._cursor.replayed.keys() - self._round.keys():  # the cut was made before we read its end
            if isinstance(self._life, TakingOver) and self._needs(at):
                raise has_a_hole(self._life.app, at, self._life.ends[at] - self._cursor.replayed[at][1])

    def _source(self, at: int) -> tuple[Partition, int, int]:
        """Where to read next, from which offset, and up to which."""
        offset, number = self._cursor.replayed[at]
        span = self._old.setup.archive.get(at)
        begun = self._cursor.archives.get(at)
        if span is None or number >= span.end:
            return (self._old.journal, at), offset if begun is None else 0, self._round[at]
        if number and begun != span.start_offset:  # the same player would have two names
            raise RatingError(f"A player was erased from {self._life.app} meanwhile: follow it under a new app id.")
        return (self._old.archive, at), max(offset, span.start_offset) if number else span.start_offset, span.end_offset

    async def _read(self, at: int) -> Offer | None:
        source, offset, end = self._source(at)
        self._packs = [each for each in self._packs if (each.topic, each.partition) == source and each.offset >= offset]
        if not self._packs:
            self._packs = await self._log.read(source, offset, end)
        number = self._cursor.replayed[at][1]
        start = journal.span_of(self._packs[0].value).start if self._packs else None
        if (start is None and source[0] == self._old.archive) or (start or 0) > number:
            archive = self._old.setup.archive
            await self._old.refresh_setup()
            if self._old.setup.archive == archive:
                raise has_a_hole(self._life.app, at, (start or number + 1) - number)
            return await self._read(at)
        return self._offer(at, number) if self._packs else None

    def _offer(self, at: int, number: int) -> Offer:
        """One offer holds the events of one format."""
        records: list[Fetched] = []
        places: list[tuple[int, int]] = []
        marks: list[int] = []
        first = self._packs[0]
        version = journal.format_of(first.value or b"")
        shards = self._topics.shards
        end = self._end_of(at)
        for pack in self._packs:
            numbers = journal.span_of(pack.value)
            if numbers.start > number or journal.format_of(pack.value or b"") != version:
                break
            if numbers.stop > number and numbers:
                events = journal.unpacked(pack.value or b"")
                if self._life.mirrors not in (None, events.revision):
                    raise has_parted(self._life.app)
                used = numbers if events.values else ()  # padding has numbers, and no events
                for own, pool, timestamp, value, mark in zip(used, *events.columns(), strict=True):
                    if number <= own < end and home_of(pool, shards) == self._shard:
                        records.append(Fetched(pack.topic, at, pack.offset, timestamp, None, value, ()))
                        places.append((pack.offset, own))
                        marks.append(mark)
            offset = pack.offset + 1
            number = max(number, numbers.stop)
            if len(records) >= MERGED_AT_ONCE:
                break
        advance = partial(self._advance, at, first.topic, [*places, (offset, number)])
        expected = None if self._life.mirrors is None else marks
        return Offer(records, advance, urgent=True, journal_format=version, marks=expected)

    def _advance(self, at: int, topic: str, places: list[tuple[int, int]], step: Step) -> None:
        self._cursor.replayed[at] = places[step.taken]
        self._cursor.archives.pop(at, None)
        if topic == self._old.archive:
            self._cursor.archives[at] = self._old.setup.archive[at].start_offset

    def _finish(self, _: Step) -> None:
        self._cursor.replaying = False

    def lags(self) -> dict[Partition, int]:
        """In offsets of the journal, each of which may hold many events."""
        lags = {}
        for at, (offset, _) in self._cursor.replayed.items():
            reached = 0 if at in self._cursor.archives else max(offset, self._drained.get(at, 0))
            lags[self._old.journal, at] = max(0, self._ends.get(at, 0) - reached)
        return lags
