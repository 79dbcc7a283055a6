"""Where an erased name still is, and until when. What has been rated is deleted from the inputs that are ours."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from stream_rating.store import schema
from stream_rating.store.redaction import Redaction
from stream_rating.worker.kafka.tails import JournalTail
from stream_rating.worker.kafka.topics import Topics
from stream_rating.worker.lifecycle.setup import Following, Retired
from stream_rating.worker.log import Fetched, Partition

_DAY_MS = 86_400_000
_NEVER_MS = 100 * 365 * _DAY_MS


class Place(NamedTuple):
    name: str
    is_gone: bool = True
    by_ms: float | None = None  # when it will be gone, if that is sure
    remedy: str = ""  # or else, what to do


async def of_app(app: Topics, relatives: list[Topics], redaction: Redaction) -> list[Place]:
    ours = [app.matches, *app.setup.inputs, app.routed, app.journal, app.archive, *app.changelogs.values()]
    ours += [app.ratings, app.changes, app.rejects, app.receipts, *filter(None, [app.setup.transformed])]
    counts = await app.count(list(dict.fromkeys(ours)))
    configs = await app.read_configs(list(counts))
    own_inputs = {f"{name}.matches" for each in relatives for name in (each.name, *each.setup.ancestors)}
    places = []
    for topic in filter(counts.__contains__, dict.fromkeys(ours)):
        found = await _last_records(app, topic, counts[topic], _test_for(app, topic, redaction))
        if found and (topic in own_inputs or topic == app.routed):
            found = await _delete_rated(app, relatives, found)
        places.append(_place(app, topic, found, configs[topic], topic in own_inputs) if found else Place(topic))
    return places


def _test_for(app: Topics, topic: str, redaction: Redaction) -> Callable[[Fetched], bool]:
    if topic in (app.journal, app.archive):
        return lambda record: redaction.of_pack(record.value or b"") is not record.value
    if topic in app.changelogs.values():
        return lambda record: _is_in_state(record, redaction)
    return lambda record: redaction.is_in(record.value) or redaction.is_in(record.key)


def _is_in_state(record: Fetched, redaction: Redaction) -> bool:
    key = record.key or b""
    if not record.value or key in (schema.BARRIER, schema.SETTINGS):
        return False
    if key == schema.CURSOR:  # a job may name players
        return redaction.is_in(record.value)
    if not key.startswith(
        f"/{schema.FORMAT}/".encode()
    ):  # of an earlier format, which is deleted and may hold any name
        return True
    is_text = b"names/" in key or b"profiles/" in key
    return is_text and redaction.is_in_packed(bytes(schema.unpacked(key, record.value)))


async def _last_records(
    app: Topics, topic: str, partitions: int, has_name: Callable[[Fetched], bool]
) -> dict[Partition, Fetched]:
    found = {}
    async with app.scanning() as scanner:
        for partition in range(partitions):
            async for records in scanner.scan((topic, partition)):
                for record in filter(has_name, records):
                    found[topic, partition] = record
    return found


async def _delete_rated(
    app: Topics, relatives: list[Topics], found: dict[Partition, Fetched]
) -> dict[Partition, Fetched]:
    """Deletes up to these records, where every app that reads them is past them. Returns the others."""
    positions: dict[Partition, list[int]] = {at: [] for at in found}
    async with app.scanning() as scanner:
        for reader in relatives:
            if isinstance(reader.setup.life, Retired) or type(reader.setup.life) is Following:
                continue
            read = [reader.routed, reader.setup.transformed, *reader.setup.inputs]
            for topic, partition in (at for at in found if at[0] in read):
                tail = JournalTail(scanner, (reader.journal, partition % reader.shards))
                await tail.catch_up()
                positions[topic, partition].append(tail.progress.positions.get(topic, {}).get(partition, 0))
    rated = {at: each.offset + 1 for at, each in found.items() if all(own > each.offset for own in positions[at])}
    await app.delete_before(rated)
    return {at: record for at, record in found.items() if at not in rated}


def _place(app: Topics, topic: str, found: dict[Partition, Fetched], config: dict[str, Any], is_input: bool) -> Place:
    if is_input or topic in (app.routed, app.journal, app.archive):
        return Place(topic, False, remedy="it has records that came meanwhile or are not yet rated: run this again")

    def milliseconds(name: str) -> int:
        value = int(config.get(name) or -1)
        return _NEVER_MS if value < 0 else value

    latest_ms = max(record.timestamp for record in found.values())
    if "compact" in (config.get("cleanup.policy") or ""):
        if isinstance(app.setup.life, Retired):  # Kafka compacts no segment until a later record has closed it
            return Place(topic, False, remedy=f"{app.name} is retired, so it may never be compacted: delete it")
        by_ms = (
            time.time() * 1000 + milliseconds("max.compaction.lag.ms") + milliseconds("delete.retention.ms") + _DAY_MS
        )
        setting = "max.compaction.lag.ms"
    else:
        by_ms = latest_ms + milliseconds("segment.ms") + milliseconds("retention.ms")
        setting = "retention.ms"
    if by_ms > _NEVER_MS:
        return Place(topic, False, remedy=f"it is kept for ever: set its {setting}")
    return Place(topic, False, by_ms)
