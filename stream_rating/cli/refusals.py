"""What `rejects` does: it lists an app's refusals, or sends their events again."""

import heapq
from collections.abc import AsyncIterator, Sequence
from itertools import count

from stream_rating.cli.listings import Listing, show_listings
from stream_rating.cli.options import Formats
from stream_rating.cli.terminal import Refusals, say
from stream_rating.config import Deployment
from stream_rating.contract.errors import Refused, quoted
from stream_rating.files.lines import Line
from stream_rating.formats.transform import Transform
from stream_rating.pipeline.check import read_event
from stream_rating.worker.kafka.connection import client_options
from stream_rating.worker.kafka.reading import scanning
from stream_rating.worker.kafka.rejects import LaterChanges, Reject, events_again, id_of, is_a_match, read_rejects
from stream_rating.worker.kafka.send import sending
from stream_rating.worker.kafka.topics import Topics, topics_of
from stream_rating.worker.lifecycle.setup import Retired

MAX_LISTED = 1_000_000
_SENT_AT_ONCE = 1000


async def list_rejects(deployment: Deployment, reason: str | None, format: Formats, top: int | None) -> None:
    newest, numbers = list[tuple[int, int, dict[str, object]]](), count()
    async with topics_of(deployment, client_options(deployment)) as topics, scanning(topics.options) as scanner:
        async for reject in read_rejects(topics, scanner, reason):
            (heapq.heappush if len(newest) < MAX_LISTED else heapq.heappushpop)(
                newest, (reject.timestamp, next(numbers), reject.as_row())
            )
        _tell_of_a_successor(topics)
    if (total := next(numbers)) > MAX_LISTED:
        say(f"Of {total:,} refusals, the newest {MAX_LISTED:,} are listed.")
    show_listings(
        [Listing(topics.rejects, len(newest), (row for *_, row in sorted(newest, reverse=True)), "refusals")],
        format,
        top,
    )


async def resend_rejects(
    deployment: Deployment, reason: str | None, named: Sequence[str], transform: Transform | None
) -> int:
    """Sends the matches again or, if any are `named` by their id or source, only those events. Returns how many cannot be sent.

    A control event was meant for the pool as it was then, and could do harm now, so it is sent only if it is named.
    """
    refusals = Refusals()
    events: list[tuple[str, bytes]] = []
    sent = controls = superseded = 0
    unfound = set(named)
    async with topics_of(deployment, client_options(deployment)) as topics, scanning(topics.options) as scanner:
        await topics.find(topics.rejects)
        _tell_of_a_successor(topics)
        async with scanning(topics.options) as sources, sending(topics, with_receipts=False) as sender:
            later_changes = LaterChanges(topics, sources)
            async for reject in _each_once(read_rejects(topics, scanner, reason), by_source=bool(transform)):
                names = {str(reject.source), id_of(reject.value)}
                if named and names.isdisjoint(named):
                    continue
                unfound -= names
                if await later_changes.supersede(reject.source):
                    superseded += 1
                    continue
                try:
                    values = await events_again(topics, sources, reject, transform)
                    wanted = values if named else list(filter(is_a_match, values))
                    controls += len(values) - len(wanted)
                    events += [(read_event(each).pool, each) for each in wanted]
                except Refused as refusal:
                    source = reject.source
                    refusals.add(Line(b"", f"{source.topic} partition {source.partition}", source.offset), refusal)
                if len(events) >= _SENT_AT_ONCE:
                    await sender.send(events)
                    sent += len(events)
                    events = []
            await sender.send(events)
    refusals.sum_up()
    say(f"Sent {sent + len(events):,} events to {topics.matches} again; {refusals.count:,} still cannot be rated.")
    if superseded:
        say(f"Left out {superseded:,} changes to rows that have changed again since.")
    if topics.setup.transformed and refusals.count:
        say(
            f"Give the same --transform, --envelope and --schema-registry that {topics.setup.transformed} is read with."
        )
    if controls:
        say(f"Left out {controls:,} control events. To send one again, name its id or its source with --event.")
    if unfound:
        say(f"No refusal has the id or the source {quoted(sorted(unfound), 300)}.")
    return refusals.count + len(unfound)


def _tell_of_a_successor(topics: Topics) -> None:
    if isinstance(life := topics.setup.life, Retired):
        say(f"Warning: {topics.name} is retired. For the refusals since then, give --app-id {life.into}.")


async def _each_once(rejects: AsyncIterator[Reject], by_source: bool) -> AsyncIterator[Reject]:
    """A transform makes all of a source record's events again, so then its other refusals are left out."""
    seen = set()
    async for reject in rejects:
        key = reject.source, None if by_source else reject.record
        if key not in seen:
            seen.add(key)
            yield reject
