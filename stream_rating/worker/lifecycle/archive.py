"""Takes names out of a journal. Kafka cannot change a record, so the journal's start is copied and then deleted.

The copy, in `NAME.archive`, has a random alias in place of each name, and so replays to the same ratings for everyone
else. The setup says where it is, and so one commit moves every reader over to it.
"""

from collections.abc import AsyncIterator

from msgspec.structs import replace

from stream_rating.store import journal
from stream_rating.store.redaction import Redaction
from stream_rating.worker.kafka.reading import Scanner
from stream_rating.worker.kafka.tails import JournalTail
from stream_rating.worker.kafka.topics import Topics
from stream_rating.worker.lifecycle.setup import Span
from stream_rating.worker.lifecycle.setup_writer import SetupWriter, setup_writer
from stream_rating.worker.log import Message

_COMMIT_BYTES = 16 * 2**20


async def packs_of(topics: Topics, scanner: Scanner, shard: int, end_offset: int | None = None) -> AsyncIterator[bytes]:
    """One shard's packs that hold events, oldest first: those in the archive, and then the journal's up to an offset."""
    sources: list[tuple[str, int | None, int | None]] = [(topics.journal, None, end_offset)]
    if span := topics.setup.archive.get(shard):
        sources.insert(0, (topics.archive, span.start_offset, span.end_offset))
    reached = 0
    for topic, start, end in sources:
        async for records in scanner.scan((topic, shard), start, end):
            for record in records:
                numbers = journal.span_of(record.value)
                if numbers and numbers.stop > reached and (end is None or record.offset < end):
                    reached = numbers.stop
                    yield record.value or b""


async def ends_of(topics: Topics) -> list[JournalTail]:
    """Each shard's latest commit. That of a shard which has made none ends at offset 0."""
    tails = []
    async with topics.scanning() as scanner:
        for shard in range(topics.shards):
            tail = JournalTail(scanner, (topics.journal, shard))
            if await scanner.end((topics.journal, shard)):
                await tail.catch_up()
            tails.append(tail)
    return tails


async def redact(topics: Topics, redaction: Redaction, ends: list[JournalTail]) -> bool:
    """Rewrites each shard's journal up to these commits, if it has one of the names. Returns whether all can be replayed.

    If a journal's start is gone, the rest could only follow a backup that has the name, and so it is deleted.
    """
    await topics.refresh_setup()
    is_whole = True
    async with topics.scanning() as scanner, setup_writer(topics) as writer:
        for shard, tail in enumerate(ends):
            start = await _start_if_named(topics, scanner, shard, tail.end_offset, redaction)
            if start == 0:
                span = await _copy(topics, scanner, writer, shard, tail, redaction)
                await writer.commit(replace(topics.setup, archive=topics.setup.archive | {shard: span}))
            elif start is not None:
                is_whole = False
                await topics.delete_before({(topics.journal, shard): tail.end_offset - 1})
            if shard in topics.setup.archive:  # also what a run that was killed left behind
                await _delete_replaced(topics, scanner, shard, topics.setup.archive[shard])
            elif await topics.count([topics.archive]):  # a copy that was never finished
                await topics.delete_before(await topics.offsets.ends([(topics.archive, shard)]))
    return is_whole


async def _start_if_named(topics: Topics, scanner: Scanner, shard: int, end: int, redaction: Redaction) -> int | None:
    """The number of the journal's first event, or None if no event has one of the names."""
    start = None
    async for value in packs_of(topics, scanner, shard, end):
        start = journal.span_of(value).start if start is None else start
        if redaction.of_pack(value) is not value:
            return start
    return None


async def _copy(
    topics: Topics, scanner: Scanner, writer: SetupWriter, shard: int, tail: JournalTail, redaction: Redaction
) -> Span:
    packs = (redaction.of_pack(value) async for value in packs_of(topics, scanner, shard, tail.end_offset))
    return await add(topics, writer, shard, packs, tail.progress.journalled)


async def add(topics: Topics, writer: SetupWriter, shard: int, packs: AsyncIterator[bytes], end: int) -> Span:
    """Writes a copy of one shard's events up to this number. Nobody reads it until the setup has its span."""
    await topics.prepare_other(topics.archive, topics.shards, topics.own[topics.journal])
    at = topics.archive, shard
    start_offset = (await topics.offsets.ends([at]))[at]
    waiting: list[Message] = []
    size = 0
    async for value in packs:
        waiting.append((None, value))
        size += len(value)
        if size > _COMMIT_BYTES:
            await writer.write({at: waiting})
            waiting = []
            size = 0
    await writer.write({at: waiting})
    return Span(start_offset, (await topics.offsets.ends([at]))[at], end)


async def _delete_replaced(topics: Topics, scanner: Scanner, shard: int, span: Span) -> None:
    keep_from = 0
    async for records in scanner.scan((topics.journal, shard)):
        covered = [each.offset for each in records if journal.span_of(each.value).start <= span.end]
        keep_from = max([keep_from, *covered])
        if len(covered) < len(records):
            break
    await topics.delete_before({(topics.journal, shard): keep_from, (topics.archive, shard): span.start_offset})
