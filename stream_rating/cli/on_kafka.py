"""Runs a command's work on an app's topics."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from stream_rating.config import load
from stream_rating.worker import diagnostics
from stream_rating.worker.kafka.connection import client_options
from stream_rating.worker.kafka.topics import Topics, topics_of

T = TypeVar("T")


def on_kafka(config: Path | None, flags: Mapping[str, Any], work: Callable[[Topics], Awaitable[T]]) -> T:
    deployment = load(config, flags).deployment
    diagnostics.configure(deployment)

    async def run() -> T:
        async with topics_of(deployment, client_options(deployment)) as topics:
            return await work(topics)

    return asyncio.run(run())
