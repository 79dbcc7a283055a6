"""An app's topics: their names, their creation, and the checks that they are still fit for use."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import lru_cache
from typing import Any

from aiokafka import TopicPartition, errors
from aiokafka.admin import RecordsToDelete
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.partitioner import murmur2

from stream_rating.config import DEFAULT_PARTITIONS, Deployment
from stream_rating.contract.errors import RatingError
from stream_rating.contract.settings import Models, stored_models
from stream_rating.store.schema import CHANGELOGS, THETA
from stream_rating.worker.kafka.clients import Admin, Writer, check_not_denied
from stream_rating.worker.kafka.connection import connected
from stream_rating.worker.kafka.creating import create_topics, raise_for
from stream_rating.worker.kafka.reading import Offsets, Scanner, scanning
from stream_rating.worker.lifecycle.setup import KEY, Setup, decode_setup
from stream_rating.worker.log import Interrupted, Partition

REBUILD = "Rebuild from the journal, or restore a backup, under a new app id (see docs/operations.md)."
_KAFKAS_MESSAGE_BYTES = 1_048_588  # its default, for a service that does not tell
_HOUR_MS, _DAY_MS = 3_600_000, 86_400_000
_ROOMY = {"max.message.bytes": "2097152"}
_FOR_EVER = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
# A restore reads the whole log, and the newest segment is never compacted: these hold it to about twice the table.
_COMPACTED = {
    "cleanup.policy": "compact",
    "segment.bytes": str(64 * 2**20),
    "min.cleanable.dirty.ratio": "0.5",
    "max.compaction.lag.ms": str(7 * _DAY_MS),
    "delete.retention.ms": str(_DAY_MS),
}


@lru_cache(maxsize=1 << 15)
def home_of(pool: str, partitions: int) -> int:
    """The shard that a pool lives on: the partition that Java's default partitioner gives its name."""
    return int(murmur2(pool.encode()) & 0x7FFFFFFF) % partitions


def configs_for(own: Mapping[str, str], replicas: int) -> dict[str, str]:
    return _ROOMY | {"min.insync.replicas": str(max(1, replicas - 1))} | dict(own)


class Topics:
    def __init__(self, deployment: Deployment, admin: Admin, offsets: Offsets, options: Mapping[str, Any]) -> None:
        self.name = name = deployment.app_id
        self.deployment, self.admin, self.offsets, self.options = deployment, admin, offsets, options
        self.matches = deployment.matches_topic or f"{name}.matches"
        self.changes = deployment.changes_topic or f"{name}.changes"
        self.rejects = deployment.rejects_topic or f"{name}.rejects"
        self.routed, self.journal, self.settings = f"{name}.routed", f"{name}.journal", f"{name}.settings"
        self.receipts = f"{name}.receipts"
        self.archive = f"{name}.archive"  # which exists once the journal's start has been copied
        self.changelogs = {table: f"{name}-{table}-changelog" for table in CHANGELOGS}
        self.source = deployment.source
        is_foreign = deployment.transform or deployment.envelope or deployment.schema_registry
        self.transformed = (self.source or self.matches) if is_foreign else None  # the input that needs a transform
        self.encoders: dict[str, Callable[[bytes], bytes]] = {}  # from JSON, for the topics that are in another format
        self.setup = Setup(stored_models(Models()))
        self.setup_end = 0
        self._internal = [*self.changelogs.values(), self.routed, self.journal]
        self.own: dict[str, dict[str, str]] = {
            self.matches: _FOR_EVER,
            self.routed: _FOR_EVER | {"segment.bytes": _COMPACTED["segment.bytes"]},  # the shards trim it
            self.journal: _FOR_EVER,
            self.settings: _COMPACTED,
            self.receipts: {"retention.ms": str(_HOUR_MS), "segment.ms": str(_HOUR_MS)},
            self.changes: {},
            self.rejects: {},
            **dict.fromkeys(self.changelogs.values(), _COMPACTED),
        }
        self.ratings, self.keeps_ratings = f"{name}.ratings", deployment.ratings_topic
        self.has_ratings = self.keeps_ratings  # if not kept, the topic may still be left from an earlier run
        if self.keeps_ratings:
            self.own[self.ratings] = _COMPACTED
        self.shards = 0
        self.earlier_receipts: list[str] = []  # of the apps that it goes on from, whose senders listen there
        self.counts: dict[str, int] = {}
        self.limits: dict[str, int] = {}  # max.message.bytes

    @property
    def inputs(self) -> list[str]:
        """An inherited topic is read while it exists."""
        inherited = [topic for topic in self.setup.inherited if topic in self.counts]
        return list(dict.fromkeys([self.matches, self.routed, *filter(None, [self.source]), *inherited]))

    def of_app(self, app: str) -> "Topics":
        """Another app's topics on the same cluster."""
        own = dict.fromkeys(("matches_topic", "changes_topic", "rejects_topic", "source", "partitions"))
        deployment = self.deployment.model_copy(update=own | {"app_id": app, "ratings_topic": False})
        return type(self)(deployment, self.admin, self.offsets, self.options)

    def writer_of(self, shard: int) -> str:
        """A shard's transactional id."""
        return f"{self.name}-{shard}"

    def scanning(self) -> AbstractAsyncContextManager[Scanner]:
        return scanning(self.options)

    @asynccontextmanager
    async def writing(self, transactional_id: str | None) -> AsyncIterator[Writer]:
        """With an id, it fences whoever had that before. The configs of the topics to write to must have been read."""
        writer = Writer(self.options, self.limits, transactional_id)
        try:
            await writer.open()
            yield writer
        finally:
            await writer.discard()

    async def delete_before(self, offsets: Mapping[Partition, int]) -> None:
        if offsets:
            await self.admin.delete_records({TopicPartition(*at): RecordsToDelete(end) for at, end in offsets.items()})

    async def prepare_other(self, topic: str, partitions: int, configs: dict[str, str]) -> None:
        """Creates, if it is missing, a topic that workers do not need."""
        if not await self.count([topic]):
            await self._create({topic: configs}, partitions)
        await self.read_configs([topic])

    async def find(self, topic: str) -> None:
        """For reading an app that exists: takes the number of shards from this topic, and reads any setup."""
        self.counts = await self.count([*{topic, self.settings, self.routed, self.matches}])
        if topic not in self.counts:
            raise RatingError(f"There is no deployment {self.deployment.app_id} here: {topic} does not exist.")
        self.shards = self.counts[topic]
        if self.settings in self.counts:
            await self.refresh_setup()

    async def has_state(self) -> bool:
        """Whether anything was ever written to the θ changelog or to the output."""
        counts = await self.count([self.changelogs[THETA], f"{self.deployment.app_id}.changes"])
        partitions = [(topic, at) for topic, count in counts.items() for at in range(count)]
        return bool(partitions) and any((await self.offsets.ends(partitions)).values())

    async def prepare_settings(self) -> None:
        """Creates the topic that must exist before any other, so that nobody takes a half-made app for an empty one."""
        if self.source in self.own:
            raise RatingError(f"The source {self.source} is one of this app's own topics: name another.")
        if self.source and not await self.count([self.source]):
            raise RatingError(f"The source topic {self.source} does not exist. It is never created for you.")
        if not await self.count([self.settings]):
            await self._create({self.settings: self.own[self.settings]}, 1)
        await self.read_configs([self.settings])

    async def refresh_setup(self) -> bool:
        """Reads the app's setup if it has changed. Returns whether the app has one."""
        at = self.settings, 0
        if (await self.offsets.ends([at]))[at] > self.setup_end:
            async with self.scanning() as scanner:
                end = await scanner.end(at)
                found = [each.value async for some in scanner.scan(at, None, end) for each in some if each.key == KEY]
            if found and found[-1] and end > self.setup_end:
                self.setup, self.setup_end = decode_setup(found[-1]), end
        return self.setup_end > 0

    async def prepare(self, shards: int | None = None) -> None:
        """Creates what is missing. The changelogs' partition count is the number of shards."""
        found, asked = await self.count([*self.own]), self.deployment.partitions
        stored = next((found[topic] for topic in self._internal if topic in found), None)
        if stored and asked and stored != asked:
            raise RatingError(
                f"This app's state has {stored} partitions, not {asked}: leave out --partitions. "
                "To change the number, rebuild or restore under a new app id."
            )
        self.shards = stored or asked or shards or found.get(self.matches, DEFAULT_PARTITIONS)
        await self._create({topic: configs for topic, configs in self.own.items() if topic not in found}, self.shards)
        await self.check()

    async def prepare_input(self) -> None:
        """Creates the input topic if missing, and reads its settings. For `send`, which may run before any worker."""
        if not await self.count([self.matches]):
            await self._create({self.matches: _FOR_EVER}, self.deployment.partitions or DEFAULT_PARTITIONS)
        self.counts |= await self.count([self.matches])
        await self.read_configs([self.matches])

    async def check(self) -> None:
        counts = await self.count([*{*self.own, *self.inputs, *self.setup.inherited}])
        if self.source and self.source not in counts:
            raise RatingError(f"The source topic {self.source} was deleted.")
        for topic in self.own:
            if topic not in counts:
                raise RatingError(f"The topic {topic} was deleted while in use. {REBUILD}")
            if topic in self._internal and counts[topic] != self.shards:
                raise RatingError(
                    f"The app's own topics must all have {self.shards} partitions, but {topic} has {counts[topic]}. {REBUILD}"
                )
            if topic not in (self.matches, self.settings) and counts[topic] < self.shards:
                raise RatingError(f"The topic {topic} has {counts[topic]} partitions: raise that to {self.shards}.")
        self.counts = counts
        self.earlier_receipts = await self._earlier_receipts()
        configs = await self.read_configs([topic for topic in self.own if topic != self.matches])
        for topic in self._internal:
            wanted = self.own[topic]["cleanup.policy"]
            if (configs[topic].get("cleanup.policy") or wanted) != wanted:
                raise RatingError(f"The topic {topic} would lose records: set its cleanup.policy to {wanted}.")

    async def _earlier_receipts(self) -> list[str]:
        """Those that exist, and are ours to see."""
        topics = [f"{app}.receipts" for app in self.setup.ancestors if app != self.name]
        found = (await self.admin.metadata(topics))["topics"] if topics else ()
        visible = [each["topic"] for each in found if each["partitions"]]
        self.limits |= dict.fromkeys(visible, _KAFKAS_MESSAGE_BYTES)
        return visible

    async def find_ratings(self) -> None:
        """Looks for a ratings topic that is no longer kept up, since a forgotten player must be erased there too."""
        if not self.keeps_ratings:
            (found,) = (await self.admin.metadata([self.ratings]))["topics"]
            self.has_ratings = len(found["partitions"]) >= self.shards  # none if it is absent, or not ours to see
            if self.has_ratings:
                await self.read_configs([self.ratings])

    def read_by(self, shard: int) -> list[tuple[str, int]]:
        """Returns the (topic, partition) pairs that a shard reads. Input partitions are dealt to shards round-robin."""
        return [(topic, at) for topic in self.inputs for at in range(shard, self.counts[topic], self.shards)]

    async def count(self, topics: list[str]) -> dict[str, int]:
        counts = {}
        for each in (await self.admin.metadata(topics))["topics"]:
            if each["error_code"] != errors.UnknownTopicOrPartitionError.errno:
                raise_for(each["error_code"], f"describe {each['topic']}")
                counts[each["topic"]] = len(each["partitions"])
        return counts

    async def _create(self, topics: Mapping[str, dict[str, str]], partitions: int) -> None:
        if not topics:
            return
        replicas = self.deployment.replicas or min(3, len((await self.admin.metadata([]))["brokers"]))
        wanted = {topic: configs_for(own, replicas) for topic, own in topics.items()}
        await create_topics(self.admin, wanted, partitions, replicas)
        for _ in range(100):  # until the brokers have heard of them
            if len(await self.count(list(topics))) == len(topics):
                return
            await asyncio.sleep(0.1)

    async def read_configs(self, topics: list[str]) -> dict[str, dict[str, Any]]:
        configs = {}
        for reply in await self.admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, t) for t in topics]):
            for code, detail, _, topic, entries in reply.resources:
                raise_for(code, f"read the configs of {topic}", detail)
                configs[topic] = {entry[0]: entry[1] for entry in entries}
                limit = int(configs[topic].get("max.message.bytes") or 0)
                self.limits[topic] = limit if limit > 0 else _KAFKAS_MESSAGE_BYTES
        return configs


@asynccontextmanager
async def topics_of(deployment: Deployment, options: Mapping[str, Any]) -> AsyncIterator[Topics]:
    """Connects to Kafka. Inside it, a failure of Kafka's becomes one clear line."""
    async with connected(deployment, options) as admin:
        offsets = Offsets(options)
        try:
            await offsets.open()
            yield Topics(deployment, admin, offsets, options)
        except (TimeoutError, Interrupted) as error:
            check_not_denied(error)
            raise RatingError(f"Kafka stopped answering ({error!r}). It is safe to try again.") from None
        finally:
            await offsets.discard()
