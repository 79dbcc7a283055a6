"""Gives a follower that started from another app's state the events before it, so that it can be replayed in its turn.

Its journal has left room for them. `promote` or `erase` puts them in its archive, since a worker's start must be quick.
"""

import math
from collections.abc import AsyncIterator, Callable

from msgspec.structs import replace

from stream_rating.store import journal
from stream_rating.worker.kafka.reading import Scanner
from stream_rating.worker.kafka.topics import Topics, home_of
from stream_rating.worker.lifecycle import archive
from stream_rating.worker.lifecycle.following import journal_starts
from stream_rating.worker.lifecycle.setup import Following
from stream_rating.worker.lifecycle.setup_writer import setup_writer
from stream_rating.worker.log import Interrupted


async def inherit_history(new: Topics, old: Topics, tell: Callable[[str], None]) -> None:
    """Each of the follower's shards must have made a commit."""
    await new.refresh_setup()
    if not isinstance(new.setup.life, Following):
        return
    ends = new.setup.life.firsts  # by shard of the old app: how many events its state covered
    starts = await journal_starts(new)
    if not any(starts) or any(await journal_starts(old)):
        return
    if set(starts) != {sum(ends)}:
        tell(f"Warning: {new.name} lacks its first events, so no follower of it can change a fixed setting.")
        return
    tell(f"Copying the first {sum(ends):,} events of {old.journal}.")
    spans = {}
    before = old.setup.archive
    async with old.scanning() as scanner, setup_writer(new) as writer:
        for shard in range(new.shards):
            packs = _packs_for(shard, new.shards, old, scanner, ends)
            spans[shard] = await archive.add(new, writer, shard, packs, sum(ends))
        await old.refresh_setup()
        if old.setup.archive != before:
            raise Interrupted("a player was erased meanwhile")
        await writer.commit(replace(new.setup, archive=spans))
    await new.delete_before({(new.archive, shard): span.start_offset for shard, span in spans.items()})


async def _packs_for(shard: int, shards: int, old: Topics, scanner: Scanner, ends: list[int]) -> AsyncIterator[bytes]:
    """Only some of the old journal's partitions can have this shard's pools, as in a replay."""
    common = math.gcd(shards, old.shards)
    count = 0
    for source in range(shard % common, old.shards, common):
        async for value in archive.packs_of(old, scanner, source):
            if journal.span_of(value).start >= ends[source]:
                break
            pack = journal.unpacked(value)
            places = [at for at, pool in enumerate(pack.pools) if home_of(pool, shards) == shard]
            if places:
                yield journal.renumbered(pack, journal.format_of(value), places, count)
                count += len(places)
    yield journal.padding(range(count, sum(ends)))
