"""One step of a shard, and the records that it writes. They are committed together, or not at all."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from stream_rating.contract.errors import Refused
from stream_rating.contract.outcomes import Outcome
from stream_rating.formats.envelopes import hint
from stream_rating.pipeline.core import Step
from stream_rating.pipeline.encode import encode_outcomes, encode_refusal
from stream_rating.store import journal, old_journal
from stream_rating.store.schema import StoredRows
from stream_rating.store.shard import Shard
from stream_rating.worker.forwarding import as_forwarded, trace_of
from stream_rating.worker.kafka.clients import ENVELOPE_BYTES
from stream_rating.worker.kafka.topics import Topics, home_of
from stream_rating.worker.lifecycle.setup import has_parted
from stream_rating.worker.log import RECEIPT, Fetched, Message, Partition
from stream_rating.worker.ratings_topic import LatestRatings

REPEAT = b'{"v":1,"repeat":true}'
_RECEIPT_KEY_BYTES = 512
_MAY_BE_FOREIGN = ("invalid-json", "invalid-record", "missing-field", "too-few-teams", "no-result", "unknown-type")


class Transaction:
    def __init__(
        self,
        shard: Shard,
        partition: int,
        topics: Topics,
        relayed: tuple[list[Fetched], Step] | None = None,
        budget: float | None = None,
        journal_format: int = journal.FORMAT,
        marks: list[int] | None = None,
    ) -> None:
        """With `relayed`, it rates nothing, and forwards those events.

        With `marks`, each record must give the outcome that it gave in the app which this one follows.
        """
        self._shard = shard
        self._partition = partition
        self._topics = topics
        self._relayed = relayed
        self._budget = budget
        self._journal_format = journal_format
        self._revision = topics.setup.revision
        self._expected_marks = marks
        self._marks: list[int] = []
        self.writes: dict[Partition, list[Message]] = defaultdict(list)
        self.step = Step()
        self.records: list[Fetched] = []  # those that the step names by their place
        self._accepted: Sequence[int] = ()  # by their place
        self._accepted_pools: list[str] = []
        self.rate_s = self.commit_s = self.waited_s = 0.0

    def rate(self, records: list[Fetched]) -> tuple[list[Message], list[Message]]:
        """Rates as many of the records as one step may, which updates θ and Φ. Returns the changes and the refusals.

        A record of another shard's pool is forwarded there.
        """
        topics = self._topics
        changes: list[Message] = []
        continues = bool(self._shard.job and self._shard.job.resume_at)
        firsts: list[int] = []  # where each accepted event's first change record is
        latest = LatestRatings(self._shard, topics.keeps_ratings)

        def emit(outcomes: list[Outcome]) -> None:
            nonlocal continues
            pools = [each.pool for each in outcomes]
            changes.extend(zip(map(str.encode, pools), encode_outcomes(outcomes).split(b"\n"), strict=False))
            latest.note(outcomes)
            if not continues and outcomes[0].type not in ("decay", "snapshot"):  # which no record has asked for
                self._marks += journal.marks_of(outcomes)
                self._accepted_pools += pools
                firsts.extend(range(len(changes) - len(outcomes), len(changes)))
            continues = outcomes[-1].more

        if self._relayed:
            self.records, self.step = self._relayed
        else:
            run = Shard.run if self._journal_format == journal.FORMAT else old_journal.replay
            self.step = run(self._shard, records, emit, self._budget)
            self.records = records[: self.step.taken]
        if self._expected_marks is not None and self._marks != self._expected_marks[: self.step.taken]:
            raise has_parted(topics.setup.followed or "")
        self._forward()
        if topics.has_ratings:
            self.send(topics.ratings, latest.records())
        refusals = {place: self._as_reject(self.records[place], refusal) for place, refusal in self.step.refusals}
        if others := {*self.step.repeats, *refusals, *dict(self.step.forwards)}:
            self._accepted = [place for place in range(len(self.records)) if place not in others]
        else:
            self._accepted = range(len(self.records))
        if asking := [place for place, record in enumerate(self.records) if record.headers]:
            self._answer_headers(asking, dict(zip(self._accepted, firsts, strict=True)), changes, refusals)
        return changes, list(refusals.values())

    def _answer_headers(
        self, places: list[int], firsts: dict[int, int], changes: list[Message], refusals: dict[int, Message]
    ) -> None:
        """Passes each record's trace context on to its result, and sends a receipt if it asks for one."""
        repeats = set(self.step.repeats)
        for place in places:
            headers = self.records[place].headers
            result = REPEAT if place in repeats else None
            if place in firsts or place in refusals:
                results: Any = changes if place in firsts else refusals
                at = firsts.get(place, place)
                key, result = results[at][:2]
                results[at] = key, result, trace_of(headers)
            if result and (asked := dict(headers).get(RECEIPT)):
                self.writes[self._receipts_for(asked)].append((asked[:_RECEIPT_KEY_BYTES], result))

    def _receipts_for(self, key: bytes) -> Partition:
        """A sender's key begins with the topic that it listens to."""
        topic = key.partition(b"/")[0].decode(errors="replace")
        return (topic, 0) if topic in self._topics.earlier_receipts else (self._topics.receipts, self._partition)

    def send(self, topic: str, messages: list[Message]) -> None:
        if encode := self._topics.encoders.get(topic):
            messages = [(key, value and encode(value), *rest) for key, value, *rest in messages]  # type: ignore[misc]
        self.writes[topic, self._partition] += messages

    def store(self, rows: StoredRows) -> None:
        for topic, changed in zip(self._topics.changelogs.values(), rows, strict=True):
            self.writes[topic, self._partition] += changed

    def write_journal(self) -> None:
        """Call it after the cursor's positions have moved, and before the cursor is stored."""
        for place, fields in self.step.journal_fields.items():
            sent = msgspec.json.decode(self.records[place].value or b"", type=dict[str, msgspec.Raw])
            self.records[place] = replace(self.records[place], value=msgspec.json.encode(sent | fields))
        accepted = list(map(self.records.__getitem__, self._accepted))
        packs = journal.packed(
            self._shard.cursor, self._accepted_pools, accepted, self._marks, self._journal_format, self._revision
        )
        self.send(self._topics.journal, [(None, pack) for pack in packs])

    def _forward(self) -> None:
        routed = self._topics.routed
        for place, pool in self.step.forwards:
            record = self.records[place]
            if len(record.value or b"") + ENVELOPE_BYTES > self._topics.limits[routed]:
                message = (
                    f"The record is too large to forward: key it by its pool, or raise max.message.bytes of {routed}."
                )
                self.step.refusals.append((place, Refused("too-large", message)))
            else:
                self.writes[routed, home_of(pool, self._topics.shards)].append(as_forwarded(record, pool))

    def _as_reject(self, record: Fetched, refusal: Refused) -> Message:
        source = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
        if refusal.reason in _MAY_BE_FOREIGN and not self._topics.deployment.envelope:
            refusal = Refused(refusal.reason, refusal.message + hint(record.value))
        return None, encode_refusal(
            refusal, source, record.value, self._topics.limits[self._topics.rejects] - ENVELOPE_BYTES
        )
