"""Plans a rebuild: how much of another app's journal to replay, and where to take over its inputs afterwards."""

import logging

from msgspec.structs import replace

from stream_rating.contract.errors import RatingError
from stream_rating.store import journal
from stream_rating.store.schema import THETA, Damaged, Forwarded
from stream_rating.worker.kafka.cut import cut
from stream_rating.worker.kafka.reading import scanning
from stream_rating.worker.kafka.tails import JournalTail
from stream_rating.worker.kafka.topics import Topics
from stream_rating.worker.setup import Rebuild, Setup, Span, has_a_hole

log = logging.getLogger(__name__)


async def plan_rebuild(topics: Topics, app: str) -> tuple[Setup, list[Forwarded]]:
    """Returns our setup with the plan in it, and the records that were in flight at the cut. It changes nothing."""
    setup, ours, old = topics.setup, topics.deployment.app_id, topics.of_app(app)
    if app == ours or setup.inputs is not None or (not setup.restored and await topics.has_state()):
        raise RatingError(f"{ours} has run already, so it cannot be rebuilt from {app}: give a new --app-id.")
    if setup.restored and (not setup.backup_of or setup.backup_of[0] != app):
        raise RatingError(f"{ours} was not restored from a backup of {app}, so that app's journal does not follow it.")
    if old.journal not in await old.count([old.journal]) and await old.count([old.changelogs[THETA]]):
        raise RatingError(f"{app} has no journal. Upgrade its workers, back it up, and restore that into a new app id.")
    await old.find(old.journal)
    firsts = setup.backup_of[1] if setup.backup_of else [0] * old.shards
    try:
        async with scanning(topics.options) as scanner:
            tails = [JournalTail(scanner, (old.journal, shard)) for shard in range(old.shards)]
            origin = await cut(old, scanner, tails)
            spans = [
                Span(*each) for each in zip(firsts, origin.journalled, (tail.end_offset for tail in tails), strict=True)
            ]
            for shard, span in enumerate(spans):
                at = old.journal, shard
                earliest = journal.span_of(
                    (await scanner.read(at, await scanner.first(at), span.end_offset))[0].value
                ).start
                if earliest > span.first or span.end < span.first:
                    raise has_a_hole(app, shard, min(span.first, span.end), max(span.first, earliest))
    except Damaged as error:
        raise RatingError(f"The history of {app} has a hole, since {old.journal} is damaged: {error}.") from None
    log.info(
        "Replaying %d events of %s, and then reading its inputs.", sum(each.end - each.first for each in spans), app
    )
    taken_over = {"inherited": origin.inputs, "transformed": origin.transformed, "positions": origin.positions}
    return replace(setup, rebuild=Rebuild(app, spans), resume_at_ms=None, **taken_over), origin.in_flight
