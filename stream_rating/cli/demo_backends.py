"""The demo's two ways to rate matches: through a local Kafka and a worker, or with a shard in this process."""

import asyncio
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import aiohttp
import msgspec
from aiokafka import TopicPartition

from stream_rating.cli.terminal import say
from stream_rating.contract.errors import RatingError
from stream_rating.contract.outcomes import Outcome
from stream_rating.contract.settings import Models
from stream_rating.local.broker import Broker, free_port
from stream_rating.pipeline.core import Pipeline, Sent
from stream_rating.pipeline.warm import warm_up
from stream_rating.pool.registry import Registry
from stream_rating.worker.kafka.batches import BATCH_BYTES
from stream_rating.worker.kafka.clients import Reader, Writer

_MATCHES, _CHANGES = "demo.matches", "demo.changes"


class InProcess:
    where = "Rating in this process, without Kafka."

    def __init__(self) -> None:
        self._pipeline = Pipeline(Registry(Models(ranks=True)))
        warm_up(self._pipeline.registry.models)

    async def exchange(self, values: list[bytes]) -> list[Outcome]:
        outcomes: list[Outcome] = []
        self._pipeline.run(map(Sent, values), outcomes.extend, math.inf)
        return outcomes


class ThroughKafka:
    def __init__(self, broker: str, url: str) -> None:
        self.where = f"Kafka: {broker}\nLeaderboard: {url}/\nMetrics: {url}/metrics"
        self.writer = Writer({"bootstrap_servers": broker}, {_MATCHES: BATCH_BYTES}, None)
        self.reader = Reader({"bootstrap_servers": broker})

    async def exchange(self, values: list[bytes]) -> list[Outcome]:
        """Publishes matches, and returns what the worker made of them."""
        outcomes: list[Outcome] = []
        try:
            async with asyncio.timeout(30):
                await self.writer.write({(_MATCHES, 0): [(b"demo", value) for value in values]})
                while len(outcomes) < len(values):
                    for records in (await self.reader.getmany(timeout_ms=1000)).values():
                        outcomes += [msgspec.json.decode(record.value, type=Outcome) for record in records]
        except TimeoutError:
            raise RatingError("The demo's worker stopped answering.") from None
        return outcomes


@asynccontextmanager
async def through_kafka() -> AsyncIterator[ThroughKafka]:
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="stream-rating-demo-")))
        broker = Broker(folder)
        port = free_port()
        flags = f"--broker {broker.address} --app-id demo --partitions 1 --http-port {port} --ranks".split()
        flags += ["--database", f"sqlite:///{folder / 'history.db'}"]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("STREAM_RATING_")}
        with (folder / "worker.log").open("wb") as log:
            command = [sys.executable, "-m", "stream_rating.cli.demo_worker", "worker", *flags]
            worker = subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=log, stderr=log)
        stack.callback(broker.kill)
        stack.enter_context(worker)
        stack.callback(worker.kill)
        say("Starting Apache Kafka. The first time, Maven fetches its jars.")
        broker.format().start()
        say("Starting a worker. The first time, it compiles its code, which takes up to half a minute.")
        assert worker.stdin
        worker.stdin.close()
        if not await _becomes_ready(worker, url := f"http://127.0.0.1:{port}"):
            raise RatingError(f"The demo's worker did not start: {(folder / 'worker.log').read_text()[-500:]}")
        backend = ThroughKafka(broker.address, url)
        for client in (backend.writer, backend.reader):
            stack.push_async_callback(client.discard)
            await client.open()
        backend.reader.assign([changes := TopicPartition(_CHANGES, 0)])
        backend.reader.seek(changes, 0)
        yield backend


async def _becomes_ready(worker: subprocess.Popen[bytes], url: str) -> bool:
    with suppress(TimeoutError):
        async with aiohttp.ClientSession() as session, asyncio.timeout(120):
            while worker.poll() is None:
                with suppress(aiohttp.ClientError):
                    async with session.get(f"{url}/readyz") as reply:
                        if reply.ok:
                            return True
                await asyncio.sleep(0.2)
    return False
