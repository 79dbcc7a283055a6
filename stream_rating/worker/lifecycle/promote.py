"""Stops an app at a cut, and hands its inputs to its follower. Each step can be taken again, so a kill loses nothing.

1. The old app's setup says that it is retired. That decides which follower gets its inputs.
2. Each of its shards is fenced. A worker that opens one afterwards reads the setup, and commits nothing.
3. So its journal has ended. The follower's setup gets that cut, and the records that were in flight at it.
4. The follower's shards replay up to the cut, and go on with the inputs.
"""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from stream_rating.contract.errors import RatingError
from stream_rating.store.schema import Damaged, Progress
from stream_rating.worker.kafka.tails import JournalTail
from stream_rating.worker.kafka.topics import Topics
from stream_rating.worker.lifecycle.following import check_reads_alike, journal_cut, taking_over
from stream_rating.worker.lifecycle.inheriting import inherit_history
from stream_rating.worker.lifecycle.setup import Following, Live, Retired, TakingOver, has_parted
from stream_rating.worker.lifecycle.setup_writer import retried, setup_writer
from stream_rating.worker.log import now

PATIENCE_S = 60  # for a follower that makes no progress
_NEARLY_S = 2  # a follower has caught up once it reaches, this quickly, where the journal ended
_LOOK_S = 0.1
Tell = Callable[[str], None]


async def promote(new: Topics, tell: Tell) -> None:
    await retried(partial(_promote, new, tell))


async def _promote(new: Topics, tell: Tell) -> None:
    await new.find(new.journal)
    life = new.setup.life
    if not isinstance(life, Following):
        if new.setup.followed is None:
            raise RatingError(f"{new.name} follows no app: start its workers with --follow.")
        tell(f"{new.name} has been promoted already.")
        return
    old = new.of_app(life.app)
    await old.find(old.journal)
    if not isinstance(life, TakingOver):
        await _retire(old, new, life, tell)
        await asyncio.gather(*(_fence(old, shard) for shard in range(old.shards)))
        origin = await journal_cut(old)
        await new.read_configs([new.routed])
        async with setup_writer(new) as writer:
            await writer.commit(taking_over(new.setup, life, origin), origin.in_flight)
    elif old.setup.life != Retired(new.name):
        raise RatingError(
            f"{new.name} is a rebuild, which takes over the inputs by itself. Stop the workers of {old.name}."
        )
    await wait_for_shards(new, lambda progress: not progress.replaying)
    async with setup_writer(new) as writer:
        await writer.commit(replace(new.setup, life=Live()))
    tell(f"{new.name} now rates {', '.join(new.setup.inputs + list(filter(None, [new.setup.transformed])))}.")
    tell(f"{old.name} is retired: point queries at the new workers, and stop the old.")


async def _retire(old: Topics, new: Topics, life: Following, tell: Tell) -> None:
    if isinstance(old.setup.life, Retired):
        if old.setup.life.into != new.name:
            raise RatingError(f"{old.setup.life.into} was promoted in place of {old.name}, so {new.name} cannot be.")
        return
    if life.mirrors not in (None, old.setup.revision):
        raise has_parted(old.name)
    if await new.admin.has_members(new.name) is False:
        raise RatingError(
            f"No worker of {new.name} is running, so nothing would be rated: start one, and run this again."
        )
    tell(f"Waiting for {new.name} to catch up. Until it has, {old.name} goes on rating.")
    if any(life.firsts):
        await wait_for_shards(new, partial(has_replayed, life.firsts))
        await inherit_history(new, old, tell)
    seconds = float("inf")
    while True:
        began = now()
        origin = await journal_cut(old)
        check_reads_alike(new.name, new.setup.transformed, origin)
        await wait_for_shards(new, partial(has_replayed, origin.journalled))
        if now() - began < _NEARLY_S or now() - began >= seconds:  # or else it will come no nearer
            break
        seconds = now() - began
    async with setup_writer(old) as writer:
        await writer.commit(replace(old.setup, life=Retired(new.name)))


async def _fence(old: Topics, shard: int) -> None:
    async with old.writing(old.writer_of(shard)):
        pass


def has_replayed(ends: Sequence[int], progress: Progress) -> bool:
    return bool(progress.replayed) and all(number >= ends[at] for at, (_, number) in progress.replayed.items())


async def wait_for_shards(app: Topics, is_done: Callable[[Progress], bool]) -> None:
    """Until the latest commit of each of a follower's shards passes this test."""
    async with app.scanning() as scanner:
        for shard in range(app.shards):
            seen = None
            give_up_at = now() + PATIENCE_S
            while True:
                tail = JournalTail(scanner, (app.journal, shard))
                try:
                    await tail.catch_up()
                except Damaged:  # it has yet to commit
                    tail.progress = Progress(replaying=True)
                if is_done(tail.progress):
                    break
                if tail.progress != seen:
                    seen = tail.progress
                    give_up_at = now() + PATIENCE_S
                if now() > give_up_at:
                    raise RatingError(
                        f"Shard {shard} of {app.name} has stood still for {PATIENCE_S} s. See to its workers, and run this again."
                    )
                await asyncio.sleep(_LOOK_S)
