"""Reads an app's refusals back, and makes events of them again."""

import base64
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import msgspec
from aiokafka import errors

from stream_rating.contract.errors import UNREAD, Refused
from stream_rating.contract.ids_and_times import from_timestamp
from stream_rating.formats.transform import Transform
from stream_rating.worker.kafka.reading import Scanner
from stream_rating.worker.kafka.topics import Topics
from stream_rating.worker.log import Fetched, Partition


class Source(msgspec.Struct, frozen=True):
    topic: str
    partition: int
    offset: int

    def __str__(self) -> str:
        return f"{self.topic}/{self.partition}/{self.offset}"


class Reject(msgspec.Struct):
    reason: str
    message: str
    source: Source
    record: str | None
    record_base64: str | None = None
    truncated: bool = False
    timestamp: int = 0  # of the refusal

    @property
    def value(self) -> bytes:
        return base64.b64decode(self.record_base64) if self.record_base64 else (self.record or "").encode()

    def as_row(self) -> dict[str, Any]:
        event = _as_object(self.value)
        pool = event["pool"] if isinstance(event.get("pool"), str | int) else "default"
        time = from_timestamp(self.timestamp)
        return {
            "pool": "" if not event or self.reason in UNREAD else str(pool),
            "time": time and time.isoformat(timespec="seconds").replace("+00:00", "Z"),
            "id": id_of(self.value),
            "reason": self.reason,
            "message": self.message,
            "source": str(self.source),
        }


def _as_object(value: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(value, type=dict[str, Any])
    except (msgspec.DecodeError, ValueError, RecursionError):
        return {}


async def read_rejects(topics: Topics, scanner: Scanner, reason: str | None) -> AsyncIterator[Reject]:
    """Those that were there when it was called, partition by partition."""
    await topics.find(topics.rejects)
    ends = {at: await scanner.end((topics.rejects, at)) for at in range(topics.shards)}
    for at, end in ends.items():
        async for records in scanner.scan((topics.rejects, at), None, end):
            for record in (each for each in records if each.offset < end):
                with suppress(msgspec.DecodeError):  # someone else wrote to the topic
                    if reason in (None, (reject := msgspec.json.decode(record.value or b"", type=Reject)).reason):
                        reject.timestamp = record.timestamp
                        yield reject


class LaterChanges:
    """Tells which refusals are of a database's row that has changed since. Sent again, they would undo that change."""

    def __init__(self, topics: Topics, scanner: Scanner) -> None:
        self._topics = topics
        self._scanner = scanner
        self._superseded: dict[Partition, set[int]] = {}

    async def supersede(self, source: Source) -> bool:
        at = source.topic, source.partition
        if at not in self._superseded:
            self._superseded[at] = await self._find(at) if await self._is_a_table(source.topic) else set()
        return source.offset in self._superseded[at]

    async def _is_a_table(self, topic: str) -> bool:
        topics = self._topics
        is_of_rows = topics.deployment.envelope == "debezium" and not topic.endswith((".matches", ".journal"))
        return is_of_rows and bool(await topics.count([topic]))

    async def _find(self, at: Partition) -> set[int]:
        """A delete, which a tombstone follows, is no later result."""
        offsets = defaultdict[bytes | None, list[int]](list)
        async for records in self._scanner.scan(at):
            for record in records:
                if record.key and record.value:
                    offsets[record.key].append(record.offset)
                elif offsets.get(record.key):
                    offsets[record.key].pop()
        return {offset for own in offsets.values() for offset in own[:-1]}


async def events_again(topics: Topics, scanner: Scanner, reject: Reject, transform: Transform | None) -> list[bytes]:
    """The record's events. Raises `Refused`. A match without an id is given its source's, so that it can count only once."""
    source, value, sent_ms = reject.source, None if reject.truncated else reject.value, reject.timestamp
    is_ours = source.topic == topics.matches or source.topic.endswith((".matches", ".journal"))
    is_raw = reject.reason in UNREAD or (value or b"")[:1] == b"\0"
    record = Fetched(source.topic, source.partition, source.offset, sent_ms, None, value, ())
    if await topics.count([source.topic]) and not source.topic.endswith(".journal"):
        with suppress(errors.OffsetOutOfRangeError):
            for found in (await scanner.read((source.topic, source.partition), source.offset, source.offset + 1))[:1]:
                if found.offset == source.offset:
                    sent_ms = found.timestamp
                    if transform and not is_ours:  # the old transform's event may be what was wrong
                        record, value, is_raw = found, found.value, True
    if value is None:
        raise Refused("too-large", "Only its start was kept.")
    if is_raw and not transform:
        raise Refused(reject.reason, "It never became an event: give the --transform, --envelope or --schema-registry.")
    values = [each.value for each in transform.events_of(record)] if is_raw and transform else [value]
    for number, each in enumerate(values):
        if event := _as_object(each):
            filled: dict[str, Any] = {"time": from_timestamp(sent_ms)}
            if is_a_match(each):
                filled["id"] = f"resent-{source.topic[-150:]}-{source.partition}-{source.offset}-{number}"
            missing = {name: own for name, own in filled.items() if event.get(name) is None}
            values[number] = msgspec.json.encode(event | missing)
    return values


def is_a_match(value: bytes) -> bool:
    """Whether a record is meant as a match, even if it is not a valid one."""
    return _as_object(value).get("type") in (None, "match")


def id_of(value: bytes) -> str | None:
    name = _as_object(value).get("id")
    return str(name) if isinstance(name, str | int) else None
