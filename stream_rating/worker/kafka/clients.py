"""aiokafka's clients, with every work-around that they need. docs/architecture.md gives the reason for each."""

import asyncio
import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import aiokafka
import cramjam
from aiokafka import TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.consumer import fetcher
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.protocol.transaction import EndTxnRequest
from aiokafka.record._crecords import default_records
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import _MemoryRecordsPy
from isal import igzip

from stream_rating.contract.errors import RatingError
from stream_rating.worker.kafka import sessions  # noqa: F401  Importing it installs our kind of connection.
from stream_rating.worker.kafka.batches import batches_of
from stream_rating.worker.log import Fetched, Interrupted, Message, Writes

TRANSACTION_S = 60
_DENIED = (
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.TransactionalIdAuthorizationFailed,
    errors.ClusterAuthorizationFailedError,
)
_FETCH_BYTES = 6 * 2**20  # enough for a whole step from one partition, and a larger step stores less for each match
ENVELOPE_BYTES = 2048  # for a batch's header, a key, an origin and a trace context


def without_rack(options: Mapping[str, Any]) -> dict[str, Any]:
    """Only a reader can use the nearest replica."""
    return {name: value for name, value in options.items() if name != "client_rack"}


class Writer(aiokafka.AIOKafkaProducer):
    """Writes whole batches. Started with a transactional id, it fences the last holder and aborts what that left open."""

    def __init__(
        self,
        options: Mapping[str, Any],
        limits: Mapping[str, int],
        transactional_id: str | None,
        codecs: Mapping[str, str] = {},
    ) -> None:
        super().__init__(
            **without_rack(options),
            enable_idempotence=True,
            transactional_id=transactional_id,
            transaction_timeout_ms=TRANSACTION_S * 1000,
            retry_backoff_ms=20,
        )
        self._limits = limits  # each topic's max.message.bytes
        self._codecs, self._discarded = codecs, False  # for the topics that are to be compressed
        self._request, self.client.send = self.client.send, self._guarded_request

    async def _guarded_request(self, node: int, request: Any, **options: Any) -> Any:
        """Sends a request. After `discard` or a failed commit, raises a non-Kafka error so that aiokafka does not retry."""
        if self._discarded:
            raise ConnectionAbortedError("the writer was discarded")
        try:
            return await self._request(node, request, **options)
        except errors.KafkaError as error:
            # If it were sent again and the first copy came late, that copy would commit half of the next transaction.
            if isinstance(request, EndTxnRequest) and not isinstance(error, errors.NodeNotReadyError):
                raise ConnectionAbortedError("a commit got no answer") from error
            raise

    async def open(self) -> None:
        with _interruptible():
            async with asyncio.timeout(TRANSACTION_S):
                await self.start()

    async def discard(self) -> None:
        """Stops at once, where `stop` would wait for deliveries that retry for ever."""
        self._discarded = True
        with contextlib.suppress(Exception):
            await asyncio.wait_for(self.stop(), 2)
        await self.client.close()

    async def commit(self, writes: Writes, offsets: Mapping[Any, Any], group: str) -> dict[tuple[str, int], int]:
        """Writes all or nothing. Returns where each partition's last batch starts."""
        with _interruptible():
            async with asyncio.timeout(TRANSACTION_S):
                await self.begin_transaction()
                written = await self.write(writes)
                if offsets:
                    await self.send_offsets_to_transaction(offsets, group)
                await self.commit_transaction()
        return written

    async def write(self, writes: Writes) -> dict[tuple[str, int], int]:
        """Returns once every batch is acknowledged, since aiokafka's commit overlooks those that failed."""
        batches = {to: await self._batches(to[0], messages) for to, messages in writes.items() if messages}
        # Side by side, so that one request adds them all to the transaction. The broker stalls on one at a time.
        offsets = await asyncio.gather(*(self._deliver(*to, some) for to, some in batches.items()))
        return dict(zip(batches, offsets, strict=True))

    async def _deliver(self, topic: str, partition: int, batches: list[Any]) -> int:
        offset = -1
        for batch in batches:  # aiokafka has one in flight for each partition anyway
            offset = (await (await self.send_batch(batch, topic, partition=partition))).offset
        return offset

    async def _batches(self, topic: str, messages: Sequence[Message]) -> Any:
        in_a_transaction = self._txn_manager.transactional_id is not None
        return await batches_of(messages, topic, self._limits[topic], self._codecs.get(topic, "none"), in_a_transaction)


@contextlib.contextmanager
def _interruptible() -> Iterator[None]:
    try:
        yield
    except RatingError:
        raise
    except Exception as error:  # after a failure aiokafka raises all sorts, assertions among them
        raise Interrupted(repr(root_cause(error))) from error


def check_not_denied(error: BaseException) -> None:
    """Raises if the cause is a missing ACL, which no retry would mend."""
    if isinstance(cause := root_cause(error), _DENIED):
        raise RatingError(f"Kafka denied access ({cause}): grant the ACLs in docs/deploy.md.") from None


def root_cause(error: BaseException) -> BaseException:
    while error.__cause__ is not None and not isinstance(error, ConnectionAbortedError | TimeoutError):
        error = error.__cause__
    return error


class Reader(aiokafka.AIOKafkaConsumer):
    """Reads what is committed. It is in no group, so no rebalance moves it, and it never skips input that is gone."""

    def __init__(self, options: Mapping[str, Any], wait_ms: int = 500, isolation: str = "read_committed") -> None:
        super().__init__(
            **options,
            isolation_level=isolation,
            auto_offset_reset="none",
            enable_auto_commit=False,
            fetch_max_wait_ms=wait_ms,
            fetch_max_bytes=_FETCH_BYTES,
            max_partition_fetch_bytes=_FETCH_BYTES,
            max_poll_records=30_000,
            key_deserializer=_OURS,
        )

    async def open(self) -> None:
        await self.start()
        # Or a fetch for the idle partitions alone goes out, and the busy one waits until that has timed out.
        self._fetcher._prefetch_backoff = TRANSACTION_S

    async def getmany(self, *partitions: TopicPartition, **limits: Any) -> Any:
        """A follower that lags calls an offset out of range. Only the leader's word counts."""
        try:
            return await super().getmany(*partitions, **limits)
        except errors.OffsetOutOfRangeError as error:
            ((at, offset),) = error.args[0].items()
            if not self._client_rack or at not in self.assignment():
                raise
            if not (await self.beginning_offsets([at]))[at] <= offset <= (await self.end_offsets([at]))[at]:
                raise
            self.seek(at, await self.position(at))
            return {}

    async def discard(self) -> None:
        await asyncio.sleep(0)  # or a fetcher that has yet to see its first assignment would fail on its absence
        self.unsubscribe()  # or, with the broker down, `stop` raises CancelledError and leaks the client
        await asyncio.wait([asyncio.create_task(self._stop_quietly())], timeout=2)
        await self._client.close()

    async def _stop_quietly(self) -> None:
        await asyncio.sleep(0.05)
        with contextlib.suppress(Exception):
            await self.stop()


class Admin(AIOKafkaAdminClient):
    async def metadata(self, topics: list[str]) -> Any:
        """Fetches the topics' metadata. Unlike `describe_topics`, this never creates a missing topic."""
        return (await self._send_request(MetadataRequest(topics, allow_auto_topic_creation=False))).to_object()

    async def has_members(self, group: str) -> bool | None:
        """Whether any worker is in the group, or None if we may not ask."""
        with contextlib.suppress(errors.KafkaError):
            (reply,) = await self.describe_consumer_groups([group])
            if (found := reply.to_object()["groups"][0])["error_code"] in (0, errors.GroupIdNotFound.errno):
                return bool(found["members"])
        return None


_OURS = object()  # marks our readers' fetches, since the classes below serve every consumer in the process


class _Records(fetcher.PartitionRecords):
    def __iter__(self) -> Any:
        """aiokafka's own iterator wraps this one in a Python call for each record."""
        return self._records_iterator

    def _contains_abort_marker(self, batch: Any) -> bool:
        """Compaction can empty a marker, once its transaction is gone too. aiokafka takes that for an error."""
        marker = next(batch, None)
        return marker is not None and fetcher.ControlRecord.parse(marker.key) == fetcher.ABORT_MARKER

    def _consumer_record(self, at: TopicPartition, record: Any) -> Any:
        if self._key_deserializer is not _OURS:
            return super()._consumer_record(at, record)
        return Fetched(
            at.topic, at.partition, record.offset, record.timestamp or 0, record.key, record.value, record.headers
        )


class _Lenient(bytearray):
    def __getitem__(self, at: Any) -> Any:
        return _Lenient(super().__getitem__(at)) if isinstance(at, slice) else super().__getitem__(at)

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return super().decode(encoding, "replace")


class _Batch:
    """aiokafka's batch, but one record whose header's name is not UTF-8 does not make it unreadable."""

    def __init__(self, batch: Any, raw: memoryview) -> None:
        self._batch, self._raw = batch, raw

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __next__(self) -> Any:
        return next(self._batch)

    def __iter__(self) -> Iterator[Any]:
        try:
            return iter(list(self._batch))
        except UnicodeDecodeError:
            slow = _DefaultRecordBatchPy(self._raw)
            slow._maybe_uncompress()
            slow._buffer = _Lenient(slow._buffer)
            return iter(list(slow))


class _Batches(_MemoryRecordsPy):
    def next_batch(self) -> Any:
        raw = self._next_slice
        return _Batch(super().next_batch(), raw)


# aiokafka compresses at levels that would take longer than rating does, and copies the data about.
default_records.gzip_encode = functools.partial(igzip.compress, compresslevel=1, mtime=0)
default_records.zstd_encode = lambda data: bytes(cramjam.zstd.compress(data, level=1))
fetcher.PartitionRecords, fetcher.MemoryRecords = _Records, _Batches
# By default, asking about a topic creates it, which would hide a deleted changelog or make someone else's topic.
aiokafka.client.MetadataRequest = functools.partial(MetadataRequest, allow_auto_topic_creation=False)
