"""Starts a new app from a state file, by writing its changelogs and its setup."""

import hashlib
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from stream_rating.config import Deployment
from stream_rating.contract.errors import RatingError
from stream_rating.contract.settings import GivenModels, stored_models
from stream_rating.pool.registry import Registry
from stream_rating.store.regroup import copy_pools
from stream_rating.store.schema import THETA, Forwarded, Origin
from stream_rating.store.shard import Shard
from stream_rating.store.state_file import open_state
from stream_rating.worker.kafka.connection import client_options
from stream_rating.worker.kafka.reading import scanning
from stream_rating.worker.kafka.setup_writer import SetupWriter, setup_writer
from stream_rating.worker.kafka.topics import Topics, home_of, topics_of
from stream_rating.worker.log import Message, Partition
from stream_rating.worker.setup import Setup

_COMMIT_BYTES = 32 * 2**20


async def restore(
    deployment: Deployment, path: Path, models: GivenModels, resume_at: datetime | None, tell: Callable[[str], None]
) -> None:
    """Until it ends, workers refuse the app. If it is killed, running it again finishes the job."""
    with open_state(path, write=False) as file:
        stored = file.restore(models)
    registry = stored.registry
    with path.open("rb") as raw:
        fingerprint = hashlib.file_digest(raw, "sha256").hexdigest()
    app, origin = deployment.app_id, stored.cursor.origin
    setup = Setup(stored_models(registry.models), restored=fingerprint)
    async with topics_of(deployment, client_options(deployment)) as topics:
        in_flight = await _take_over(topics, setup, origin, resume_at, tell) if origin else []
        setup.resume_at_ms = int(resume_at.timestamp() * 1000) if resume_at else None
        if await _is_done(topics, setup):
            tell(f"{app} was restored from this file already, and is left as it is.")
            return
        await topics.prepare_settings()
        async with setup_writer(topics) as writer:
            if await topics.refresh_setup() and not topics.setup.is_restoring:
                raise RatingError(f"{app} was started meanwhile: restore into a new --app-id.")
            await writer.commit(replace(setup, is_restoring=True))
            await topics.prepare(len(origin.journalled) if origin else None)
            for shard in range(topics.shards):
                await _write_shard(topics, writer, registry, shard)
            await writer.commit(setup, in_flight)
    players = sum(len(pool.slots) for pool in registry.pools.values())
    inputs = dict.fromkeys([topics.matches, *setup.inherited])
    tell(f"Restored {len(registry.pools):,} pools and {players:,} players into {app}, on {topics.shards} shards.")
    tell(f"Its workers will read {', '.join(inputs)}.")
    if setup.transformed:
        tell(f"Give them --source {setup.transformed}, read as it was before.")


async def _is_done(topics: Topics, setup: Setup) -> bool:
    """Whether this very restore has ended before. Raises if the app exists in any other way."""
    found = await topics.count([topics.settings, topics.changelogs[THETA]])
    if topics.settings in found and await topics.refresh_setup():
        if topics.setup.is_restoring:
            return False
        shards = found.get(topics.changelogs[THETA])
        is_same = (topics.setup.restored, topics.setup.resume_at_ms) == (setup.restored, setup.resume_at_ms)
        if is_same and topics.setup.inputs is None and shards == (topics.deployment.partitions or shards):
            return True
    elif not await topics.has_state():
        return False
    raise RatingError(f"{topics.deployment.app_id} exists already, and is left as it is: restore into a new --app-id.")


async def _take_over(
    topics: Topics, setup: Setup, origin: Origin, resume_at: datetime | None, tell: Callable[[str], None]
) -> list[Forwarded]:
    """Notes in the setup which inputs to read and from where. Returns the records that were in flight."""
    setup.inherited, setup.transformed, setup.backup_of = (
        origin.inputs,
        origin.transformed,
        (origin.app, origin.journalled),
    )
    counts = {} if resume_at else await topics.count(list(origin.positions))
    setup.positions = {topic: origin.positions[topic] for topic in counts}
    if not resume_at and (missing := [topic for topic in origin.positions if topic not in counts]):
        tell(f"{', '.join(missing)} is not on this cluster. If it appears, it is read from its start.")
    landmarks = {(topic, at): (offset, timestamp) for topic, at, offset, timestamp in origin.landmarks}
    async with scanning(topics.options) as scanner:
        for topic, at, position in [
            (name, *each) for name in counts for each in origin.positions[name].items() if each[1]
        ]:
            differs = at >= counts[topic] or position > await scanner.end((topic, at))
            if not differs:
                offset, timestamp = landmarks.get((topic, at), (-1, 0))
                if (first := await scanner.first((topic, at))) > position:
                    tell(
                        f"Warning: {first - position:,} offsets of {topic} partition {at} have expired since the backup."
                    )
                if offset >= first:
                    found = await scanner.read((topic, at), offset, offset + 1)
                    differs = [(each.offset, each.timestamp) for each in found[:1]] != [(offset, timestamp)]
            if differs:
                raise RatingError(
                    f"{topic} does not have the backup's offsets here. Give --resume-at with a time a little before the backup."
                )
    # Where the positions are not used, these records' offsets must not be taken for offsets of the topics here.
    return [
        each if each.topic in counts else replace(each, topic=f"{each.topic} (before the restore)")
        for each in origin.in_flight
    ]


async def _write_shard(topics: Topics, writer: SetupWriter, registry: Registry, number: int) -> None:
    shard = Shard.empty(registry.models)
    pools = [pool for pool in registry.numbered if home_of(pool.name, topics.shards) == number]
    copy_pools(registry, pools, shard.registry)
    shard.registry.reindex()
    shard.cursor.partitions = topics.shards
    shard.cursor.journalled = min(len(pools), 1)
    writes, size = defaultdict[Partition, list[Message]](list), 0
    for rows in shard.all_rows():
        for topic, some in zip(topics.changelogs.values(), rows, strict=True):
            writes[topic, number] += some
            size += sum(len(value or b"") for _, value in some)
        if size > _COMMIT_BYTES:
            await writer.write(writes)
            writes, size = defaultdict(list), 0
    await writer.write(writes)
