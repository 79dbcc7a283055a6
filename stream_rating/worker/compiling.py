"""Compiles a rule that a shard is about to need, in a thread, so that the other shards and the heartbeat go on."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import suppress

from stream_rating.contract.errors import RatingError
from stream_rating.contract.settings import Model, Models, overridden
from stream_rating.pipeline import warm
from stream_rating.pipeline.check import read_event
from stream_rating.pipeline.controls.configure import Configure
from stream_rating.worker.log import Fetched


async def compile_for(models: Iterable[Model]) -> None:
    for model in models:
        if not warm.is_warm(model):
            await asyncio.to_thread(warm.warm_model, model)


def asked_for_by(records: list[Fetched], models: Models) -> Iterator[Model]:
    for value in [record.value for record in records if record.value and record.value.find(b"configure") > 0]:
        with suppress(RatingError):  # it will be refused
            if isinstance(event := read_event(value), Configure):
                yield overridden(models[event.pool], event.settings)
