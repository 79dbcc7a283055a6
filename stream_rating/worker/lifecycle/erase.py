"""Erases a player from an app, from the apps that it went on from, and from those that go on from it."""

import asyncio
import uuid
from collections.abc import Callable
from functools import partial

import msgspec

from stream_rating.contract.errors import RatingError, quoted
from stream_rating.store.redaction import Redaction, alias_groups, forget_everywhere, linked, pools_with
from stream_rating.store.schema import THETA
from stream_rating.worker.kafka.clients import TRANSACTION_S
from stream_rating.worker.kafka.export import stored_shards, whole_shard
from stream_rating.worker.kafka.send import sending
from stream_rating.worker.kafka.tails import JournalTail
from stream_rating.worker.kafka.topics import Topics
from stream_rating.worker.lifecycle import archive, epochs, whereabouts
from stream_rating.worker.lifecycle.inheriting import inherit_history
from stream_rating.worker.lifecycle.promote import has_replayed, wait_for_shards
from stream_rating.worker.lifecycle.setup import Following, Retired
from stream_rating.worker.lifecycle.setup_writer import retried
from stream_rating.worker.lifecycle.successors import current
from stream_rating.worker.lifecycle.whereabouts import Place
from stream_rating.worker.ratings_topic import key_of
from stream_rating.worker.transaction import Transaction

_ATTEMPTS = 3
Tell = Callable[[str], None]


async def erase(named: Topics, players: list[str], tell: Tell) -> tuple[set[str], list[Place]]:
    """Returns all of the player's ids, and for each topic whether they are gone from it. It can be run again."""
    topics = await current(named)
    await topics.find(topics.changelogs[THETA])
    apps = await _relatives(topics)
    followers = [app for app in apps if _is_waiting(app)]
    names = await _names_of(topics, set(players), tell)
    tell(f"Erasing {', '.join(map(quoted, sorted(names)))}.")
    ends = {}
    for app in apps:
        if app not in followers:
            ends[app] = await _forget(app, names, tell)
    for follower in followers:  # one that had only part of the journal as it was would never see the `forget`
        for app in list(ends):
            if app.name == follower.setup.followed:
                counts = [tail.progress.journalled if tail.end_offset else 0 for tail in ends[app]]
                await wait_for_shards(follower, partial(has_replayed, counts))
                await retried(partial(inherit_history, follower, app, tell))  # or its journal could not be rewritten
        ends[follower] = await archive.ends_of(follower)
    redaction = Redaction(names)
    places = []
    for app in apps:
        if not await retried(partial(archive.redact, app, redaction, ends[app])):
            tell(f"The start of {app.journal} was gone, so the rest was deleted up to here.")
        places += await whereabouts.of_app(app, apps, redaction)
    return names, list({place.name: place for place in places}.values())


def _is_waiting(app: Topics) -> bool:
    return type(app.setup.life) is Following


async def _relatives(topics: Topics) -> list[Topics]:
    """The app, and every other of its history that still has its journal and its state."""
    found = [topics]
    names = [*topics.setup.ancestors, *(claim.app for claim in await epochs.claims_of(topics, topics.setup))]
    for name in dict.fromkeys(names):
        other = topics.of_app(name)
        if name != topics.name and len(await other.count([other.journal, other.changelogs[THETA]])) == 2:
            await other.find(other.changelogs[THETA])
            found.append(other)
    return found


async def _names_of(topics: Topics, players: set[str], tell: Tell) -> set[str]:
    """With their aliases. Those of a player who is forgotten already are only in the journal."""
    groups: list[set[str]] = []
    known: set[str] = set()
    async for registry in stored_shards(topics, range(topics.shards)):
        groups += alias_groups(registry)
        for pool in registry.pools.values():
            known.update(pool.slots, pool.awaited)
    for player in sorted(players.difference(known, *groups)):
        tell(f"Warning: no pool has {quoted(player)}. Unless they were forgotten before, check the spelling.")
    if await topics.count([topics.journal]):
        async with topics.scanning() as scanner:
            for shard in range(topics.shards):
                async for value in archive.packs_of(topics, scanner, shard):
                    # An id that was free again may now be someone else's.
                    groups += (group - (known - players) for group in Redaction.aliases_in(value))
    return linked(players, groups)


async def _forget(app: Topics, names: set[str], tell: Tell) -> list[JournalTail]:
    """Returns where the journal ended at a moment when no pool had any of the names."""
    for _ in range(_ATTEMPTS):
        ends = await archive.ends_of(app) if await app.count([app.journal]) else []
        found = [
            each async for registry in stored_shards(app, range(app.shards)) for each in pools_with(registry, names)
        ]
        if not found:
            return ends
        if isinstance(app.setup.life, Retired):
            await _forget_in_retired(app, names)
        else:
            await _send_forgets(app, found)
        tell(f"{app.name} has forgotten them in {', '.join(sorted({quoted(pool) for pool, _ in found}))}.")
    raise RatingError(f"They keep coming back to {app.name} with new matches: stop those, and run this again.")


async def _send_forgets(app: Topics, found: list[tuple[str, str]]) -> None:
    if await app.admin.has_members(app.name) is False:
        raise RatingError(
            f"{app.name} has this player, and no worker is running: start one, or delete that app's topics."
        )
    events = [
        (
            pool,
            msgspec.json.encode({"type": "forget", "id": f"erase-{uuid.uuid4().hex}", "pool": pool, "player": player}),
        )
        for pool, player in found
    ]
    if app.matches not in (*app.setup.inputs, app.setup.transformed) and app.setup.inputs:
        app.matches = app.setup.inputs[0]  # its workers were given a --matches-topic
    await app.prepare_input()
    async with sending(app, with_receipts=True) as sender:
        _, unanswered = await asyncio.wait(await sender.send(events), timeout=TRANSACTION_S)
    if unanswered:
        raise RatingError(
            f"No worker of {app.name} answered in {TRANSACTION_S} s. Run this again once it has caught up."
        )


async def _forget_in_retired(app: Topics, names: set[str]) -> None:
    """No worker will commit to its shards again, so this does. It publishes nothing, since `seq` is the successor's now."""
    await app.find_ratings()
    await app.read_configs(list(app.changelogs.values()))
    for number in range(app.shards):
        async with app.writing(app.writer_of(number)) as writer:
            shard = await whole_shard(app, number)
            txn = Transaction(shard, number, app)
            forgotten = forget_everywhere(shard, names)
            if app.has_ratings:
                txn.send(app.ratings, [(key_of(pool, player), None) for pool, player in forgotten])
            for rows in shard.changed_rows():
                txn.store(rows)
            await writer.commit(txn.writes, {}, "")
