"""An app's whole state, read from its changelogs at a cut, or written to those of a new app."""

import time
from collections import defaultdict

from stream_rating.contract.errors import RatingError
from stream_rating.contract.settings import Models
from stream_rating.pool.registry import Registry
from stream_rating.store.regroup import copy_pools
from stream_rating.store.schema import PHI, THETA, Damaged, Origin
from stream_rating.store.shard import Shard
from stream_rating.worker.kafka.reading import Scanner
from stream_rating.worker.kafka.tails import ChangelogTail
from stream_rating.worker.kafka.topics import Topics, home_of
from stream_rating.worker.lifecycle import epochs
from stream_rating.worker.lifecycle.cut import cut, missing_landmarks
from stream_rating.worker.lifecycle.setup_writer import SetupWriter
from stream_rating.worker.log import Interrupted, Message, Partition

_COMMIT_BYTES = 32 * 2**20


async def read_state(topics: Topics) -> tuple[Shard, Origin]:
    """All of the app's pools in one shard. Its workers may be running or not."""
    await topics.find(topics.changelogs[THETA])
    try:
        async with topics.scanning() as scanner:
            return await _read(topics, scanner)
    except Damaged as error:
        raise RatingError(f"The changelogs of {topics.name} are damaged: {error}.") from None


async def _read(topics: Topics, scanner: Scanner) -> tuple[Shard, Origin]:
    if not await topics.count([topics.changelogs[PHI]]):
        raise Damaged(f"{topics.changelogs[PHI]} does not exist")
    tails = [ChangelogTail(scanner, topics, shard, with_phi=True) for shard in range(topics.shards)]
    origin = await cut(topics, scanner, tails)
    if any(tail.format == 1 for tail in tails) and await topics.admin.has_members(origin.app):
        raise RatingError(f"{origin.app} has running workers that store format 1: stop them, and then back it up.")
    origin.landmarks += await missing_landmarks(topics, scanner, origin)
    changes = await topics.count([topics.changes])
    whole = Shard.empty(topics.setup.models)
    for number, tail in enumerate(tails):
        shard = await tail.finish()
        if not tail.format and changes and await scanner.end((topics.changes, number)):
            raise Damaged(f"those of shard {number} are empty, but {topics.changes} is not")
        if tail.format == 1:
            whole.registry.models = shard.registry.models
            origin.journalled[number] = shard.cursor.journalled
        elif (
            tail.format and shard.registry.models != topics.setup.models and await topics.admin.has_members(origin.app)
        ):
            raise Interrupted("its workers are taking on new settings")
        while shard.job:  # of format 1
            shard.resume()
        copy_pools(shard.registry, shard.registry.numbered, whole.registry)
    whole.registry.reindex()
    whole.cursor.origin = origin
    return whole, origin


def renumber(whole: Shard, models: Models) -> None:
    """Moves every pool to these settings and their new epoch, in which it will first publish all of its players.

    Raises `RatingError` if a pool cannot take the settings.
    """
    registry = whole.registry
    whole.adopt(epochs.with_epochs_of(models, registry.models))
    registry.models = models  # so that the change of epoch is not reported as one of settings
    with registry.attempts:
        for pool in registry.numbered:
            if pool.is_listed:
                registry.pool_rows.write(pool.number, unpublished=True, earlier_epoch=pool.model.epoch)
                registry.pool_rows.write(pool.number, restored_seq=pool.seq, restored_ms=int(time.time() * 1000))
            registry.change_settings(
                pool, pool.model.model_copy(update={"epoch": models.default.epoch}), pool.configured
            )


async def write_state(topics: Topics, writer: SetupWriter, registry: Registry, events: int = 0) -> None:
    """Deals the pools out to the app's shards. What an earlier attempt left there is replaced.

    Each shard's journal leaves room for so many earlier `events`: see inheriting.py.
    """
    for number in range(topics.shards):
        await _write_shard(topics, writer, registry, number, events)


async def _write_shard(topics: Topics, writer: SetupWriter, registry: Registry, number: int, events: int) -> None:
    shard = Shard.empty(registry.models)
    pools = [pool for pool in registry.numbered if home_of(pool.name, topics.shards) == number]
    copy_pools(registry, pools, shard.registry)
    shard.registry.reindex()
    shard.cursor.partitions = topics.shards
    shard.cursor.journalled = events or min(len(pools), 1)
    writes = defaultdict[Partition, list[Message]](list)
    size = 0
    for rows in shard.all_rows():
        for topic, some in zip(topics.changelogs.values(), rows, strict=True):
            writes[topic, number] += some
            size += sum(len(value or b"") for _, value in some)
        if size > _COMMIT_BYTES:
            await writer.write(writes)
            writes = defaultdict(list)
            size = 0
    await writer.write(writes)
