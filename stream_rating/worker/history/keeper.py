"""The worker's side of the history writer: it starts that process, starts it again if it dies, and exports its lag."""

import asyncio
import json
import logging
import sys
from asyncio.subprocess import PIPE
from contextlib import suppress

import msgspec
from aiokafka import errors
from pydantic import SecretStr

from stream_rating.worker.history.soundness import Source, Status
from stream_rating.worker.kafka.topics import Topics
from stream_rating.worker.metrics import Metrics

log = logging.getLogger(__name__)
_WRITER = sys.executable, "-m", "stream_rating.worker.history.writer"
_LOOK_S = 1
_RESTART_S = 5


def source_of(topics: Topics) -> Source:
    # An app may have the name of an earlier one, or of one on another cluster, whose offsets differ.
    name = f"{topics.changes}@{topics.setup.instance}" if topics.setup.instance else topics.changes
    return Source(topics.changes, name, topics.shards, topics.setup.author)


async def keep_history(topics: Topics, metrics: Metrics) -> None:
    stored: dict[int, int] = {}
    await asyncio.gather(_run_writer(topics, metrics, stored), _export_lag(topics, metrics, stored))


async def _run_writer(topics: Topics, metrics: Metrics, stored: dict[int, int]) -> None:
    # Through a pipe, since a command line would show the secrets to every user of the machine.
    settings = {
        name: value.get_secret_value() if isinstance(value, SecretStr) else value for name, value in topics.deployment
    }
    given = json.dumps([settings, source_of(topics)], default=str).encode() + b"\n"
    while True:
        process = await asyncio.create_subprocess_exec(*_WRITER, stdin=PIPE, stdout=PIPE)
        assert process.stdin and process.stdout
        try:
            process.stdin.write(given)
            async for line in process.stdout:
                with suppress(msgspec.DecodeError):  # the user's token function may print too
                    status = msgspec.json.decode(line, type=Status)
                    stored |= status.positions
                    metrics.history_wrong.set(status.fault is not None)
                    metrics.history_missing.set(status.missed)
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
        log.warning("The history writer stopped with status %s, and will be started again.", process.returncode)
        await asyncio.sleep(_RESTART_S)


async def _export_lag(topics: Topics, metrics: Metrics, stored: dict[int, int]) -> None:
    """It is measured here, since the writer may be stuck in a call to the database."""
    while True:
        with suppress(errors.KafkaError, OSError):
            ends = await topics.offsets.ends((topics.changes, part) for part in range(topics.shards))
            metrics.history_lag.set(sum(max(0, end - stored.get(part, 0)) for (_, part), end in ends.items()))
        await asyncio.sleep(_LOOK_S)
