"""Sends a command's events to a live app, and tells what became of them."""

import asyncio
import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain

import msgspec

from stream_rating.cli.terminal import printable, say, write
from stream_rating.config import Deployment
from stream_rating.contract.errors import RatingError, Refused, quoted
from stream_rating.contract.outcomes import Change, Outcome
from stream_rating.files.lines import Line
from stream_rating.pipeline.check import read_event
from stream_rating.pipeline.controls.base import Control
from stream_rating.pipeline.controls.seed import Seed
from stream_rating.pipeline.core import Sent
from stream_rating.pipeline.encode import encode_outcomes
from stream_rating.pool.registry import Registry
from stream_rating.store.schema import THETA
from stream_rating.store.shard import Shard
from stream_rating.worker.kafka.clients import ENVELOPE_BYTES
from stream_rating.worker.kafka.connection import client_options
from stream_rating.worker.kafka.export import stored_shards, whole_shard
from stream_rating.worker.kafka.send import sending
from stream_rating.worker.kafka.topics import Topics, home_of, topics_of
from stream_rating.worker.lifecycle.setup import Following
from stream_rating.worker.lifecycle.successors import current
from stream_rating.worker.transaction import REPEAT

PATIENCE_S = 60  # without any receipt
_SHOWN = 10  # of one event's changes
_A_REPEAT = "a repeat, which changed nothing"
Refuse = Callable[[Line, Refused], None]


async def send_lines(
    deployment: Deployment, batches: Iterator[Sequence[Line]], refuse: Refuse, wait: bool, all_pools: bool
) -> None:
    """Bad lines are reported, and sent too, so that the rejects topic has them."""
    app, sent = deployment.app_id, 0
    async with topics_of(deployment, client_options(deployment)) as topics:
        rating = await current(topics)  # the app that will rate what is sent to this one
        is_unattended = await topics.admin.has_members(rating.name) is False
        if type(life := rating.setup.life) is Following:
            raise RatingError(f"{app} follows {life.app}, and takes no events until it is promoted: send them to that.")
        if wait and not await topics.count([topics.receipts]):
            raise RatingError(f"No worker of {app} has ever run, so nothing would answer. Nothing was sent.")
        if is_unattended and wait:
            say(f"Warning: no worker of {app} is running. This waits {PATIENCE_S} s for one.")
        shards = await _stored(rating) if all_pools else None
        seeds = _Seeds(rating)
        await topics.prepare_input()
        async with sending(topics, with_receipts=wait) as sender:
            while (lines := await asyncio.to_thread(next, batches, None)) is not None:
                room = topics.limits[topics.matches] - ENVELOPE_BYTES
                events = [(line, *each) for line in lines for each in _addressed(line, shards, room, refuse, wait)]
                if not wait:  # or their receipts will tell
                    await seeds.check(events, refuse)
                try:
                    receipts = await sender.send([(pool, value) for _, pool, value in events])
                except TimeoutError:
                    raise RatingError(
                        f"Kafka stopped answering after {sent:,} events. Those with ids are safe to send again."
                    ) from None
                sent += len(events)
                for (line, pool, _), receipt in zip(events, receipts, strict=False):
                    if not receipt.done() and not (await asyncio.wait([receipt], timeout=PATIENCE_S))[0]:
                        raise RatingError(
                            f"No worker of {app} answered in {PATIENCE_S} s. What was sent waits in {topics.matches}."
                        )
                    _tell(line, pool, receipt.result(), refuse)
        say(f"Sent {sent:,} events to {topics.matches}.")
        if is_unattended and not wait:
            say(f"Warning: no worker of {app} is running, so they wait there. Check --app-id, or start one.")


class _Seeds:
    """Tells of the seeds that the app will refuse, since an import that comes too late would otherwise fail unseen."""

    def __init__(self, topics: Topics) -> None:
        self._topics = topics
        self._shards: list[Registry] | None = None

    async def check(self, events: list[tuple[Line, str, bytes]], refuse: Refuse) -> None:
        for line, name, value in events:
            if b"seed" in value:
                with suppress(Refused):  # which has been told already
                    if refusal := await self._refusal(read_event(value), name):
                        refuse(line, refusal)

    async def _refusal(self, event: object, name: str) -> Refused | None:
        if not isinstance(event, Seed) or event.overwrite:
            return None
        if self._shards is None:
            has_run = await self._topics.count([self._topics.changelogs[THETA]])
            self._shards = await _stored(self._topics) if has_run else []
        for registry in self._shards:
            pool = registry.pools.get(name)
            if pool and pool.slot_of(event.player) is not None and not event.is_repeat(registry, pool):
                return event.exists()
        return None


async def preview_lines(
    deployment: Deployment, batches: Iterator[Sequence[Line]], refuse: Refuse, all_pools: bool
) -> None:
    """Applies the events in order to a copy of the app's state. Each record is printed, and said in words."""
    async with topics_of(deployment, client_options(deployment)) as named:
        topics = await current(named)
        await topics.find(topics.changelogs[THETA])
        everywhere = await _stored(topics) if all_pools else None
        copies: dict[int, Shard] = {}
        for line in chain.from_iterable(batches):
            for pool, value in _addressed(line, everywhere, sys.maxsize, refuse, wait=True):
                home = home_of(pool, topics.shards)
                if home not in copies:
                    copies[home] = await whole_shard(topics, home)
                _try(copies[home], line, pool, value, refuse)
    say("That was a dry run: nothing was sent.")


def _try(shard: Shard, line: Line, pool: str, value: bytes, refuse: Refuse) -> None:
    outcomes: list[Outcome] = []
    step = shard.run([Sent(value, int(time.time() * 1000))], outcomes.extend, math.inf)
    for _, refusal in step.refusals:
        refuse(line, refusal)
    if step.repeats:
        write(REPEAT + b"\n")
        say(_about(line, pool, _A_REPEAT))
    if outcomes:
        write(encode_outcomes(outcomes))
        say(_about(line, pool, _described(outcomes[0])))


async def _stored(topics: Topics) -> list[Registry]:
    await topics.find(topics.changelogs[THETA])
    return [registry async for registry in stored_shards(topics, range(topics.shards))]


def _addressed(
    line: Line, shards: list[Registry] | None, room: int, refuse: Refuse, wait: bool
) -> list[tuple[str, bytes]]:
    line.value = line.record
    try:
        event = read_event(line.value)
    except Refused as refusal:
        if not wait:  # or its receipt will tell
            refuse(line, refusal)
        return [("default", line.value[:room])]
    if shards is None or not isinstance(event, Control):
        return [(event.pool, line.value)]
    pools = sorted(
        name for registry in shards for name, pool in registry.pools.items() if event.applies_to(registry, pool)
    )
    if not pools:
        refuse(line, Refused("unknown-pool", f"No pool has what this {event.type} names, so it was not sent."))
    fields = msgspec.json.decode(line.value, type=dict[str, msgspec.Raw])
    return [(pool, msgspec.json.encode(fields | {"pool": pool})) for pool in pools]


def _tell(line: Line, pool: str, receipt: bytes, refuse: Refuse) -> None:
    answer = msgspec.json.decode(receipt)
    if "reason" in answer:
        refuse(line, Refused(answer["reason"], answer["message"]))
        return
    text = _A_REPEAT if answer.get("repeat") else _described(msgspec.convert(answer, Outcome))
    write(printable(_about(line, pool, text)).encode() + b"\n")


def _about(line: Line, pool: str, text: str) -> str:
    return f"{line.file}, line {line.line}, pool {quoted(pool)}: {text}."


def _in_words(change: Change) -> str:
    text = f"{change.player} {change.after - change.before:+.1f} to {change.after:.1f}"
    if standing := change.standing:
        tier = f"{standing.tier} {standing.division or ''}".strip()
        text += f", {standing.gained:+} to {standing.points} points in {tier}"
    return text


def _described(outcome: Outcome) -> str:
    parts = list(map(_in_words, outcome.changes[:_SHOWN]))
    if len(outcome.changes) > _SHOWN or outcome.more:
        parts.append("and more")
    if outcome.removed:
        parts.append(f"removed {', '.join(outcome.removed[:_SHOWN])}")
    if outcome.newcomers:
        parts.append(f"added new players to the pool: {', '.join(outcome.newcomers[:_SHOWN])}")
    if not outcome.found and outcome.profile:
        parts.append("this player has yet to play, and the profile waits for them")
    elif not outcome.found:
        parts.append("no such match was found, and one with this id will now be refused")
    if outcome.unreached:
        parts.append(f"{outcome.unreached:,} more matches could not be reached")
    if shown := outcome.profile or outcome.settings:
        parts.append(msgspec.json.encode(shown).decode())
    named = "" if outcome.id is None else f" {quoted(outcome.id)}"
    return f"{outcome.type}{named}, seq {outcome.seq}: {'; '.join(parts) or 'nobody changed'}"
