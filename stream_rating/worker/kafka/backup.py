"""A whole app as one state file. It reads the changelogs, so the workers may be running or not."""

import os
import tempfile
from pathlib import Path

from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete

from stream_rating.config import Deployment
from stream_rating.contract.errors import RatingError
from stream_rating.pool.registry import Registry
from stream_rating.store import journal
from stream_rating.store.regroup import copy_pools
from stream_rating.store.schema import PHI, THETA, Damaged, Origin
from stream_rating.store.shard import Shard
from stream_rating.store.state_file import open_state
from stream_rating.worker.kafka.connection import client_options
from stream_rating.worker.kafka.cut import cut, landmarks
from stream_rating.worker.kafka.reading import Scanner, scanning
from stream_rating.worker.kafka.tails import ChangelogTail
from stream_rating.worker.kafka.topics import Topics, topics_of


async def back_up(deployment: Deployment, path: Path, trim_journal: bool) -> tuple[Registry, Origin]:
    """The file appears whole or not at all. With `trim_journal`, the journal then loses the events that the file covers."""
    if path.exists():
        with open_state(path, write=False):  # so that only an earlier state file is ever replaced
            pass
    async with topics_of(deployment, client_options(deployment)) as topics, scanning(topics.options) as scanner:
        await topics.find(topics.changelogs[THETA])
        try:
            whole, origin = await _read(topics, scanner)
        except Damaged as error:
            raise RatingError(
                f"The changelogs of {deployment.app_id} are damaged: {error}. No backup was written."
            ) from None
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}-") as folder:
            with open_state(partial := Path(folder, "state"), write=True) as state:
                state.commit(whole.all_rows())
            os.replace(partial, path)  # noqa: PTH105
        if trim_journal:
            await _trim(topics, scanner, origin)
    return whole.registry, origin


async def _read(topics: Topics, scanner: Scanner) -> tuple[Shard, Origin]:
    if not await topics.count([topics.changelogs[PHI]]):
        raise Damaged(f"{topics.changelogs[PHI]} does not exist")
    tails = [ChangelogTail(scanner, topics, shard, with_phi=True) for shard in range(topics.shards)]
    origin = await cut(topics, scanner, tails)
    if any(tail.format == 1 for tail in tails) and await topics.admin.has_members(origin.app):
        raise RatingError(f"{origin.app} has running workers that store format 1: stop them, and then back it up.")
    origin.landmarks = await landmarks(topics, scanner, origin.positions)
    changes = await topics.count([topics.changes])
    whole = Shard.empty(topics.setup.models)
    for number, tail in enumerate(tails):
        shard = await tail.finish()
        if not tail.format and changes and await scanner.end((topics.changes, number)):
            raise Damaged(f"those of shard {number} are empty, but {topics.changes} is not")
        if tail.format == 1:
            whole.registry.models, origin.journalled[number] = shard.registry.models, shard.cursor.journalled
        while shard.job:  # of format 1
            shard.resume()
        copy_pools(shard.registry, shard.registry.numbered, whole.registry)
    whole.registry.reindex()
    whole.cursor.origin = origin
    return whole, origin


async def _trim(topics: Topics, scanner: Scanner, origin: Origin) -> None:
    """Keeps at least each shard's last pack, where a rebuild reads its progress."""
    for shard, covered in enumerate(origin.journalled if await topics.count([topics.journal]) else ()):
        keep_from = 0
        async for packs in scanner.scan(at := (topics.journal, shard)):
            keep_from = max(
                [keep_from, *(each.offset for each in packs if journal.span_of(each.value).start <= covered)]
            )
        await topics.admin.delete_records({TopicPartition(*at): RecordsToDelete(keep_from)})
