"""A rebuild's first part: another app's journal, of which this shard takes its own pools' events."""

from functools import partial

from stream_rating.contract.errors import RatingError
from stream_rating.pipeline.core import Step
from stream_rating.store import journal
from stream_rating.store.schema import Cursor, Damaged
from stream_rating.worker.intake import Offer
from stream_rating.worker.intake.queues import MERGED_AT_ONCE
from stream_rating.worker.kafka.topics import Topics, home_of
from stream_rating.worker.log import SORTING, Fetched, Log, Note, Partition
from stream_rating.worker.setup import Rebuild, has_a_hole


class Replay:
    """Reads the journal's partitions one after another. Each pool is in one of them, so its order is kept."""

    def __init__(self, log: Log, cursor: Cursor, topics: Topics, shard: int, rebuild: Rebuild) -> None:
        self._log, self._cursor, self._shards, self._shard, self._rebuild = log, cursor, topics.shards, shard, rebuild
        self._packs: list[Fetched] = []  # fetched, and not yet wholly taken
        cursor.replayed = cursor.replayed or {at: (0, span.first) for at, span in enumerate(rebuild.spans)}

    @property
    def note(self) -> Note:
        return Note(self._cursor.commit, SORTING)

    async def next(self, wait_s: float) -> Offer:
        unread = [at for at, (_, number) in self._cursor.replayed.items() if number < self._rebuild.spans[at].end]
        if not unread:
            return Offer([], self._finish, urgent=True)
        (offset, number), span = self._cursor.replayed[at := unread[0]], self._rebuild.spans[at]
        self._packs = [each for each in self._packs if each.partition == at and each.offset >= offset]
        if not self._packs:
            self._packs = await self._log.read((self._rebuild.journal, at), offset, span.end_offset)
        records, places = list[Fetched](), list[tuple[int, int]]()
        version = journal.FORMAT
        try:
            for pack in self._packs:
                numbers = journal.span_of(pack.value)
                if numbers.start > number:
                    raise has_a_hole(self._rebuild.app, at, number, numbers.start)
                if records and journal.format_of(pack.value or b"") != version:  # one offer holds one format
                    break
                version = journal.format_of(pack.value or b"")
                if numbers.stop > number:
                    events = journal.unpacked(pack.value or b"")
                    for own, pool, timestamp, value in zip(
                        numbers, events.pools, events.timestamps, events.values, strict=True
                    ):
                        if number <= own < span.end and home_of(pool, self._shards) == self._shard:
                            records.append(Fetched(pack.topic, at, pack.offset, timestamp, None, value, ()))
                            places.append((pack.offset, own))
                offset, number = pack.offset + 1, max(number, numbers.stop)
                if len(records) >= MERGED_AT_ONCE // 2:
                    break
        except Damaged as error:
            raise RatingError(f"The journal {self._rebuild.journal} is damaged: {error}.") from None
        if not self._packs:
            raise has_a_hole(self._rebuild.app, at, number, span.end)
        return Offer(
            records, partial(self._advance, at, [*places, (offset, number)]), urgent=True, journal_format=version
        )

    def _advance(self, at: int, places: list[tuple[int, int]], step: Step) -> None:
        self._cursor.replayed[at] = places[step.taken]

    def _finish(self, _: Step) -> None:
        self._cursor.replaying = False

    def lags(self) -> dict[Partition, int]:
        """In events, and not in offsets."""
        spans, name = self._rebuild.spans, self._rebuild.journal
        return {(name, at): max(0, spans[at].end - number) for at, (_, number) in self._cursor.replayed.items()}
