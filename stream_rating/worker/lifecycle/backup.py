"""A whole app as one state file. It reads the changelogs, so the workers may be running or not."""

import os
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from stream_rating.config import Deployment
from stream_rating.pool.registry import Registry
from stream_rating.store import journal
from stream_rating.store.schema import Origin
from stream_rating.store.state_file import open_state
from stream_rating.worker.kafka.connection import client_options
from stream_rating.worker.kafka.topics import Topics, topics_of
from stream_rating.worker.lifecycle.copying import read_state
from stream_rating.worker.lifecycle.setup_writer import retried, setup_writer
from stream_rating.worker.lifecycle.successors import current


async def back_up(deployment: Deployment, path: Path, trim_journal: bool) -> tuple[Registry, Origin]:
    """The file appears whole or not at all. With `trim_journal`, the journal then loses the events that the file covers."""
    if path.exists():
        with open_state(path, write=False):  # so that only an earlier state file is ever replaced
            pass
    async with topics_of(deployment, client_options(deployment)) as named:
        topics = await current(named)
        whole, origin = await retried(partial(read_state, topics))
        unfinished = path.with_name(f"{path.name}.partial")  # in plain sight, and used again by the next run
        with open_state(unfinished, write=True, is_scratch=True) as state:
            state.commit(whole.all_rows(), replace=True)
            os.replace(unfinished, path)  # noqa: PTH105
        if trim_journal:
            await retried(partial(trim, topics, origin.journalled))
    return whole.registry, origin


async def trim(topics: Topics, covered: list[int]) -> None:
    """Deletes each shard's first so many events. Its last pack stays, since a follower reads its progress there."""
    await topics.refresh_setup()
    if archive := topics.setup.archive:
        kept = {shard: span for shard, span in archive.items() if span.end > covered[shard]}
        async with setup_writer(topics) as writer:
            await writer.commit(replace(topics.setup, archive=kept))
        await topics.delete_before(
            {(topics.archive, at): archive[at].end_offset for at in archive.keys() - kept.keys()}
        )
    if not await topics.count([topics.journal]):
        return
    async with topics.scanning() as scanner:
        for shard, count in enumerate(covered):
            keep_from = 0
            async for packs in scanner.scan((topics.journal, shard)):
                keep_from = max(
                    [keep_from, *(each.offset for each in packs if journal.span_of(each.value).start <= count)]
                )
            await topics.delete_before({(topics.journal, shard): keep_from})
