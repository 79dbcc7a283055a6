"""Plans a follower: where it starts, with which settings, and whether it keeps the other app's epoch."""

import logging

from msgspec.structs import replace

from stream_rating.contract.errors import RatingError
from stream_rating.contract.settings import (
    GivenModels,
    Models,
    changed_settings,
    differences,
    overridden,
    stored_models,
)
from stream_rating.store import journal
from stream_rating.store.schema import THETA, Damaged, Origin
from stream_rating.worker.kafka.export import stored_shards
from stream_rating.worker.kafka.tails import JournalTail
from stream_rating.worker.kafka.topics import Topics
from stream_rating.worker.lifecycle import epochs
from stream_rating.worker.lifecycle.copying import read_state, renumber, write_state
from stream_rating.worker.lifecycle.cut import cut
from stream_rating.worker.lifecycle.setup import (
    RELEASE,
    Following,
    Restored,
    Retired,
    Setup,
    Starting,
    TakingOver,
    has_a_hole,
)
from stream_rating.worker.lifecycle.setup_writer import SetupWriter

log = logging.getLogger(__name__)


async def begin_following(topics: Topics, writer: SetupWriter, app: str, given: GivenModels, takes_over: bool) -> None:
    """Commits the plan. If it `takes_over`, as a rebuild does, the plan ends at a cut that is made now."""
    old = await _found(topics, app, takes_over)
    now_at = await journal_cut(old)
    check_reads_alike(topics.name, topics.transformed, now_at)
    await topics.prepare(old.shards)
    lost = await _lost_inputs(topics, now_at)
    base = topics.setup.models if isinstance(topics.setup.life, Restored) else old.setup.models
    setup = replace(
        topics.setup,
        ancestors=[*old.setup.ancestors, app],
        followed=app,
        base=stored_models(base),
        inherited=now_at.inputs,
        resume_at_ms=None,
    )
    models = base.overlaid({name: value for name, value in given.settings.items() if name != "epoch"})
    asked = given.settings.get("epoch")
    is_mirror = models == base and asked is None and old.setup.release == RELEASE and not takes_over
    if isinstance(setup.life, Restored):
        is_mirror = False
        firsts = await _after_the_backup(topics, old, setup, setup.life)
        epoch = epochs.highest_in(base)
        await _check_can_take(topics, models)
        above = max(epoch - 1, epochs.highest_in(old.setup.models))  # the restore has claimed its own
    else:
        firsts = [0] * old.shards
        above = epochs.highest_in(base)
    if is_mirror:
        setup.origin = old.setup.author
        await epochs.register(topics, setup, above)
    else:
        models = epochs.renumbered(models, await epochs.claim_new(topics, setup, above, asked))
    is_replayable = not any(await journal_starts(old)) and not (is_mirror and (old.setup.revision or old.setup.archive))
    if isinstance(setup.life, Starting) and (setup.life.copies or not is_replayable):
        firsts = await _copy_state(topics, writer, old, models, is_mirror)
        now_at = await journal_cut(old)
    setup = replace(setup, settings=stored_models(models))
    _tell_of(app, base, models, is_mirror)
    if takes_over:
        now_at = _without(now_at, lost)
        await writer.commit(taking_over(setup, Following(app, firsts), now_at), now_at.in_flight)
    else:
        await writer.commit(replace(setup, life=Following(app, firsts, old.setup.revision if is_mirror else None)))


def taking_over(setup: Setup, life: Following, origin: Origin) -> Setup:
    """A follower's setup, once it is known where the other app's inputs become its own."""
    return replace(
        setup,
        life=TakingOver(life.app, life.firsts, life.mirrors, ends=origin.journalled),
        inherited=origin.inputs,
        inputs=list(dict.fromkeys([*setup.inputs, *origin.inputs])),
        positions=setup.positions | origin.positions,
        landmarks=origin.landmarks,
    )


async def _lost_inputs(topics: Topics, origin: Origin) -> set[str]:
    """Those that are missing now, or were missing during the restore. A topic of such a name is read from its start."""
    lost = origin.positions.keys() - await topics.count(list(origin.positions))
    if isinstance(topics.setup.life, Restored):
        lost.update(topics.setup.life.missing)
    return lost


def _without(origin: Origin, lost: set[str]) -> Origin:
    in_flight = [
        replace(each, topic=f"{each.topic} (lost)") if each.topic in lost else each for each in origin.in_flight
    ]
    return replace(
        origin,
        positions={topic: own for topic, own in origin.positions.items() if topic not in lost},
        landmarks=[each for each in origin.landmarks if each[0] not in lost],
        in_flight=in_flight,
    )


def check_reads_alike(app: str, transformed: str | None, origin: Origin) -> None:
    if origin.transformed and origin.transformed != transformed:
        raise RatingError(
            f"{origin.app} reads {origin.transformed}: give the workers of {app} that --source and its --transform, "
            "--envelope or --schema-registry."
        )


async def _found(topics: Topics, app: str, takes_over: bool) -> Topics:
    old = topics.of_app(app)
    if app == topics.name:
        raise RatingError(f"{app} cannot follow itself: give a new --app-id.")
    if not await old.count([old.journal]) and await old.count([old.changelogs[THETA]]):
        raise RatingError(f"{app} has no journal. Upgrade its workers, back it up, and restore that into a new app id.")
    await old.find(old.journal)
    if isinstance(old.setup.life, Retired) and not takes_over:
        raise RatingError(f"{app} is retired, and {old.setup.life.into} has its inputs: follow that.")
    return old


async def journal_cut(old: Topics) -> Origin:
    try:
        async with old.scanning() as scanner:
            return await cut(old, scanner, [JournalTail(scanner, (old.journal, shard)) for shard in range(old.shards)])
    except Damaged as error:
        raise RatingError(f"The history of {old.name} has a hole, since {old.journal} is damaged: {error}.") from None


async def journal_starts(old: Topics) -> list[int]:
    """By shard: the number of the first event that can be replayed."""
    starts = []
    async with old.scanning() as scanner:
        for shard in range(old.shards):
            at = old.journal, shard
            first, *_ = await scanner.read(at, await scanner.first(at), await scanner.end(at))
            start = journal.span_of(first.value).start
            archived = old.setup.archive.get(shard)
            starts.append(0 if archived and archived.end >= start else start)
    return starts


async def _after_the_backup(topics: Topics, old: Topics, setup: Setup, life: Restored) -> list[int]:
    if life.backup_of != old.name or len(life.journalled) != old.shards:
        raise RatingError(
            f"{topics.name} was not restored from a backup of {old.name}, whose journal does not follow it."
        )
    for shard, (first, start) in enumerate(zip(life.journalled, await journal_starts(old), strict=True)):
        if shard in old.setup.archive and first < old.setup.archive[shard].end:
            raise RatingError(f"A player was erased from {old.name} after this backup, which would bring them back.")
        if start > first:
            raise has_a_hole(old.name, shard, start - first)
    # The journal also has the records that were in flight when the backup was taken.
    ends = await topics.offsets.ends((topics.routed, shard) for shard in range(topics.shards))
    setup.positions = {topics.routed: {shard: end for (_, shard), end in ends.items()}}
    return life.journalled


async def _check_can_take(topics: Topics, models: Models) -> None:
    async for registry in stored_shards(topics, range(topics.shards)):
        for pool in registry.pools.values():
            changed_settings(pool.model, overridden(models[pool.name], pool.configured), pool.name)


async def _copy_state(topics: Topics, writer: SetupWriter, old: Topics, models: Models, is_mirror: bool) -> list[int]:
    """Returns how much of the journal the state covers."""
    log.info("The journal of %s cannot be replayed from its start, so this app starts from its state.", old.name)
    whole, origin = await read_state(old)
    if not is_mirror:
        try:
            renumber(whole, models)
        except RatingError as error:
            raise RatingError(
                f"{error} That needs the whole journal, and the start of {old.journal} is gone."
            ) from None
    await writer.commit(replace(topics.setup, life=Starting(copies=old.name)))
    await write_state(topics, writer, whole.registry, sum(origin.journalled))
    return origin.journalled


def _tell_of(app: str, base: Models, models: Models, is_mirror: bool) -> None:
    if is_mirror:
        log.info("Following %s with its settings and its epoch. Both will write the same records.", app)
        return
    changes = differences(base.default, models.default)
    for name in {**base.named, **models.named}:
        changes += [f"{each} in pool {name!r}" for each in differences(base[name], models[name]) if each not in changes]
    log.info("Following %s with its settings, but for: %s.", app, "; ".join(changes) or "the epoch")
