"""What a worker does before it joins the group: it agrees with the app's setup, or is refused without disturbing the app."""

import logging
import uuid
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from stream_rating.contract.errors import RatingError
from stream_rating.contract.settings import (
    GivenModels,
    Models,
    as_models,
    changed_settings,
    overridden,
    stored_models,
)
from stream_rating.store.schema import Damaged
from stream_rating.worker.kafka.advice import advise
from stream_rating.worker.kafka.export import stored_shards
from stream_rating.worker.kafka.topics import Topics
from stream_rating.worker.lifecycle import epochs
from stream_rating.worker.lifecycle.following import begin_following
from stream_rating.worker.lifecycle.setup import RELEASE, Following, Live, Restored, Restoring, Retired, Setup, Starting
from stream_rating.worker.lifecycle.setup_writer import SetupWriter, retried, setup_writer

log = logging.getLogger(__name__)


async def join(topics: Topics, given: GivenModels) -> None:
    """Creates any missing topics, and leaves the agreed setup in `topics`: the app's settings, with those given over them."""
    await topics.prepare_settings()
    await retried(partial(agree, topics, given))
    await topics.check()
    if topics.setup.ancestors:
        with suppress(RatingError):  # in case the list went with the first app's topics. We may have no right to it.
            await epochs.register(topics, topics.setup, epochs.highest_in(topics.setup.models))
    for advice in await advise(topics):
        log.warning("%s", advice)


async def agree(topics: Topics, given: GivenModels) -> None:
    had_setup = await topics.refresh_setup()
    life = topics.setup.life
    other = topics.deployment.follow or topics.deployment.rebuild_from
    if isinstance(life, Restoring):
        raise RatingError(f"The restore of {topics.name} has not finished: run `stream-rating restore` again.")
    is_new = isinstance(life, Starting) or not (had_setup or await topics.has_state())
    if is_new or (other and isinstance(life, Restored)):
        async with setup_writer(topics) as writer:
            await _begin(topics, writer, given, had_setup, other)
        had_setup = True
    elif other and other != topics.setup.followed:
        raise RatingError(f"{topics.name} has run already, so it cannot follow {other}: give a new --app-id.")
    await topics.prepare()
    if not isinstance(topics.setup.life, Retired):
        await _update(topics, given, had_setup)


async def _begin(topics: Topics, writer: SetupWriter, given: GivenModels, had_setup: bool, other: str | None) -> None:
    if not had_setup:
        await writer.commit(replace(topics.setup, life=Starting(), instance=uuid.uuid4().hex[:12], release=RELEASE))
    life = topics.setup.life
    if isinstance(life, Starting) and life.copies not in (None, other):
        raise RatingError(f"{topics.name} has begun to copy {life.copies}: give --follow or --rebuild-from, as before.")
    if other:
        await begin_following(topics, writer, other, given, takes_over=not topics.deployment.follow)
        return
    setup = replace(topics.setup, life=Live())
    models = given.over(None)
    above = 0
    owner = topics.of_app(topics.matches.removesuffix(".matches"))
    if owner.name != topics.name and await owner.count([owner.settings]) and await owner.refresh_setup():
        setup.ancestors = [*owner.setup.ancestors, owner.name]  # it rates that app's input, in an order of its own
        above = epochs.highest_in(owner.setup.models)
    if above or await epochs.claims_of(topics, setup):
        models = epochs.renumbered(models, await epochs.claim_new(topics, setup, above, given.settings.get("epoch")))
    await topics.prepare()
    await writer.commit(replace(setup, settings=stored_models(models), **_inputs(topics)))


def _inputs(topics: Topics) -> dict[str, object]:
    read = dict.fromkeys([topics.matches, topics.source, *topics.setup.inherited])
    return {
        "inputs": [each for each in read if each not in (None, topics.transformed)],
        "transformed": topics.transformed,
    }


async def _update(topics: Topics, given: GivenModels, had_setup: bool) -> None:
    """Stores this worker's settings, inputs and release, where they differ from the app's."""
    before = topics.setup
    is_first = isinstance(before.life, Restored)
    if is_first and before.transformed and before.transformed != topics.transformed:
        raise RatingError(
            f"The app that this one goes on from read {before.transformed}: give that --source and its --transform, "
            "--envelope or --schema-registry."
        )
    models = await _agreed_models(topics, given, had_setup)
    setup = replace(before, life=Live() if is_first else before.life, release=RELEASE, **_inputs(topics))
    _warn_of_other_inputs(before, setup)
    if models != before.models or before.release != RELEASE:
        if isinstance(before.life, Following) and before.life.mirrors is not None:
            raise RatingError(
                f"{topics.name} shares the epoch of {before.life.app}, so until `promote` has ended it must keep that "
                "app's settings and release. To try others, follow under a new app id."
            )
        setup = replace(setup, settings=stored_models(models), revision=before.revision + 1)
    if setup != before or not had_setup:
        async with setup_writer(topics) as writer:
            await writer.commit(setup)


def _warn_of_other_inputs(before: Setup, now: Setup) -> None:
    """A forgotten flag looks just like a deliberate change."""
    for topic in {*before.inputs, before.transformed} - {*now.inputs, now.transformed, None}:
        log.warning("This app read %s, and no longer does. If that is a slip, give --source again.", topic)
    if before.transformed in now.inputs:
        log.warning(
            "This app read %s through a transform, an envelope or a registry, and now reads it as it is. "
            "If that is a slip, stop the worker, and give that flag again.",
            before.transformed,
        )


def _wanted(topics: Topics, given: GivenModels) -> Models:
    """A follower's settings file lies over those that it inherited. Any app keeps its epoch, unless one is given."""
    stored = topics.setup.models
    if given.are_complete and topics.setup.base:
        wanted = as_models(topics.setup.base).overlaid(given.settings)
    else:
        wanted = given.over(stored)
    if "epoch" in given.settings or epochs.highest_in(wanted) >= epochs.highest_in(stored):
        return wanted
    return epochs.renumbered(wanted, epochs.highest_in(stored))


async def _agreed_models(topics: Topics, given: GivenModels, had_setup: bool) -> Models:
    """Reads the stored pools only if the app has no setup yet, or if a setting differs that a pool cannot change."""
    stored = topics.setup.models
    wanted = _wanted(topics, given) if had_setup else None
    if wanted and not _changes_a_fixed_setting(stored, wanted):
        return wanted
    with suppress(Damaged):  # which the shard's own restore will report
        async for registry in stored_shards(topics, range(topics.shards)):
            wanted = wanted or given.over(registry.models)
            for pool in registry.pools.values():
                changed_settings(pool.model, overridden(wanted[pool.name], pool.configured), pool.name)
    is_renumbered = wanted and wanted.default.epoch != stored.default.epoch and topics.setup.ancestors
    if had_setup and wanted and (is_renumbered or await topics.admin.has_members(topics.name)):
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
