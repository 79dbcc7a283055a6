"""What a worker does before it joins the group: it agrees with the app's setup, or is refused without disturbing the app."""

import asyncio
import logging
import random
from contextlib import suppress

from msgspec.structs import replace

from stream_rating.contract.errors import RatingError
from stream_rating.contract.settings import GivenModels, Models, changed_settings, overridden, stored_models
from stream_rating.store.schema import Damaged, Forwarded
from stream_rating.worker.kafka.advice import advise
from stream_rating.worker.kafka.clients import check_not_denied
from stream_rating.worker.kafka.export import stored_shards
from stream_rating.worker.kafka.rebuild import plan_rebuild
from stream_rating.worker.kafka.setup_writer import setup_writer
from stream_rating.worker.kafka.topics import Topics
from stream_rating.worker.log import Interrupted

log = logging.getLogger(__name__)
_ATTEMPTS = 20


async def join(topics: Topics, given: GivenModels) -> None:
    """Creates any missing topics, and leaves the agreed setup in `topics`: the app's settings, with those given over them."""
    await topics.prepare_settings()
    for attempt in range(_ATTEMPTS):
        try:
            await _agree(topics, given)
            break
        except Interrupted as error:  # most likely by another worker that is starting
            check_not_denied(error)
            if attempt == _ATTEMPTS - 1:
                raise
            await asyncio.sleep(random.uniform(0, 1 + attempt))
    await topics.check()
    for advice in await advise(topics):
        log.warning("%s", advice)


async def _agree(topics: Topics, given: GivenModels) -> None:
    had_setup, before, deployment = await topics.refresh_setup(), topics.setup, topics.deployment
    if before.is_restoring:
        raise RatingError(f"The restore of {deployment.app_id} has not finished: run `stream-rating restore` again.")
    setup, in_flight = before, list[Forwarded]()
    if (old := deployment.rebuild_from) and not (before.rebuild and before.rebuild.app == old):
        setup, in_flight = await plan_rebuild(topics, old)
    await topics.prepare(len(setup.rebuild.spans) if setup.rebuild else None)
    if setup.inputs is None and setup.transformed and setup.transformed != topics.transformed:
        raise RatingError(
            f"The app that this one goes on from read {setup.transformed}: give that --source and its --transform, "
            "--envelope or --schema-registry."
        )
    models = await _agreed_models(topics, given, had_setup, may_renumber=setup is not before)
    if setup is not before and before.restored:  # the journal also has what was in flight when the backup was taken
        ends = await topics.offsets.ends((topics.routed, shard) for shard in range(topics.shards))
        setup.positions |= {topics.routed: {shard: end for (_, shard), end in ends.items()}}
    transformed = topics.transformed
    inputs = [
        each
        for each in dict.fromkeys([topics.matches, topics.source, *setup.inherited])
        if each and each != transformed
    ]
    setup = replace(setup, settings=stored_models(models), inputs=inputs, transformed=transformed)
    if setup != before or not had_setup:
        async with setup_writer(topics) as writer:
            if await topics.refresh_setup() != had_setup or topics.setup != before:
                raise Interrupted("the setup has changed")
            await writer.commit(setup, in_flight)


async def _agreed_models(topics: Topics, given: GivenModels, had_setup: bool, may_renumber: bool) -> Models:
    """Reads the stored pools only if the app has no setup yet, or if a setting differs that a pool cannot change."""
    stored = topics.setup.models
    wanted = given.over(stored) if had_setup else None
    if wanted and not _changes_a_fixed_setting(stored, wanted):
        return wanted
    with suppress(Damaged):  # which the shard's own restore will report
        async for registry in stored_shards(topics, range(topics.shards)):
            wanted = wanted or given.over(registry.models)
            for pool in registry.pools.values():
                own = overridden(wanted[pool.name], pool.configured)
                renumbered = pool.model.model_copy(update={"epoch": own.epoch})
                changed_settings(renumbered if may_renumber else pool.model, own, pool.name)
    if had_setup and wanted and await topics.admin.has_members(topics.deployment.app_id):
        changed_settings(stored.default, wanted.default, "default")  # its running workers would go on making such pools
    return wanted or given.over(None)


def _changes_a_fixed_setting(stored: Models, wanted: Models) -> bool:
    try:
        for name in (*stored.named, *wanted.named):
            changed_settings(stored[name], wanted[name], name)
        changed_settings(stored.default, wanted.default, "default")
    except RatingError:
        return True
    return False
