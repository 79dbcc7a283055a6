"""Starts a new app from a state file, under a new epoch, by writing its changelogs and its setup."""

import hashlib
import uuid
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from stream_rating.config import Deployment
from stream_rating.contract.errors import RatingError
from stream_rating.contract.settings import GivenModels, stored_models
from stream_rating.store.schema import THETA, Forwarded, Origin
from stream_rating.store.shard import Shard
from stream_rating.store.state_file import open_state
from stream_rating.worker.kafka.connection import client_options
from stream_rating.worker.kafka.topics import Topics, topics_of
from stream_rating.worker.lifecycle import epochs
from stream_rating.worker.lifecycle.copying import renumber, write_state
from stream_rating.worker.lifecycle.setup import RELEASE, Restored, Restoring, Setup
from stream_rating.worker.lifecycle.setup_writer import setup_writer
from stream_rating.worker.log import Interrupted


async def restore(
    deployment: Deployment, path: Path, given: GivenModels, resume_at: datetime | None, tell: Callable[[str], None]
) -> None:
    """Until it ends, workers refuse the app. If it is killed, running it again finishes the job."""
    with open_state(path, write=False) as file:
        stored = file.restore()
    with path.open("rb") as raw:
        life = Restored(hashlib.file_digest(raw, "sha256").hexdigest())
    setup = Setup(stored_models(stored.registry.models), life, release=RELEASE)
    origin = stored.cursor.origin
    async with topics_of(deployment, client_options(deployment)) as topics:
        in_flight = []
        if origin:
            life.backup_of = origin.app
            life.journalled = origin.journalled
            in_flight = await _take_over(topics, setup, origin, resume_at, tell)
            life.missing = [] if resume_at else sorted(origin.positions.keys() - setup.positions.keys())
        setup.resume_at_ms = int(resume_at.timestamp() * 1000) if resume_at else None
        if await _is_done(topics, setup):
            tell(f"{topics.name} was restored from this file already, and is left as it is.")
            return
        try:
            await _write(topics, setup, stored, given, in_flight)
        except Interrupted:
            await topics.refresh_setup()
            if topics.setup.instance == setup.instance:
                raise
            raise RatingError(
                f"Another restore or worker of {topics.name} started meanwhile, so this one stops."
            ) from None
    pools = stored.registry.pools
    players = sum(len(pool.slots) for pool in pools.values())
    epoch = stored.registry.models.default.epoch
    tell(f"Restored {len(pools):,} pools and {players:,} players into {topics.name}, on {topics.shards} shards.")
    tell(
        f"Its workers will read {', '.join(dict.fromkeys([topics.matches, *setup.inherited]))}, and write epoch {epoch}."
    )
    if setup.transformed:
        tell(f"Give them --source {setup.transformed}, read as it was before.")


async def _write(topics: Topics, setup: Setup, stored: Shard, given: GivenModels, in_flight: list[Forwarded]) -> None:
    registry = stored.registry
    models = given.over(registry.models)
    above = max([epochs.highest_in(registry.models), *(pool.model.epoch for pool in registry.numbered)])
    setup.instance = uuid.uuid4().hex[:12]
    stored.adopt(epochs.with_epochs_of(models, registry.models))  # so that wrong settings are refused before any write
    await topics.prepare_settings()
    async with setup_writer(topics) as writer:
        epoch = await epochs.claim_new(topics, setup, above, given.settings.get("epoch"))
        await writer.commit(replace(setup, life=Restoring()))
        renumber(stored, epochs.renumbered(models, epoch))
        await topics.prepare(len(stored.cursor.origin.journalled) if stored.cursor.origin else None)
        await write_state(topics, writer, registry)
        await writer.commit(replace(setup, settings=stored_models(registry.models)), in_flight)


async def _is_done(topics: Topics, setup: Setup) -> bool:
    """Whether this very restore has ended before. Raises if the app exists in any other way."""
    found = await topics.count([topics.settings, topics.changelogs[THETA]])
    if topics.settings in found and await topics.refresh_setup():
        if isinstance(topics.setup.life, Restoring):
            return False
        shards = found.get(topics.changelogs[THETA])
        is_same = (topics.setup.life, topics.setup.resume_at_ms) == (setup.life, setup.resume_at_ms)
        if is_same and shards == (topics.deployment.partitions or shards):
            return True
    elif not await topics.has_state():
        return False
    raise RatingError(f"{topics.name} exists already, and is left as it is: restore into a new --app-id.")


async def _take_over(
    topics: Topics, setup: Setup, origin: Origin, resume_at: datetime | None, tell: Callable[[str], None]
) -> list[Forwarded]:
    """Notes in the setup which inputs to read and from where. Returns the records that were in flight."""
    setup.inherited = origin.inputs
    setup.transformed = origin.transformed
    setup.ancestors = [*origin.ancestors, origin.app]
    counts = {} if resume_at else await topics.count(list(origin.positions))
    setup.positions = {topic: origin.positions[topic] for topic in counts}
    if not resume_at and (missing := [topic for topic in origin.positions if topic not in counts]):
        tell(f"{', '.join(missing)} is not on this cluster. If it appears, it is read from its start.")
    landmarks = {(topic, at): (offset, timestamp) for topic, at, offset, timestamp in origin.landmarks}
    async with topics.scanning() as scanner:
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
