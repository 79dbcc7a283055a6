"""Runs the user's transform in a thread of its own, so that one which hangs stops neither the probes nor other inputs."""

import asyncio
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

from stream_rating.contract.errors import Refused, TryAgain
from stream_rating.formats.transform import Transform, relay, where_in
from stream_rating.pipeline.core import Step
from stream_rating.worker.log import Fetched, now

T = TypeVar("T")
_PATIENCE_S = 1  # after which a shard goes on without the record that is being transformed


class Transformer:
    """The transform's module is imported in that thread too, so what it opens there can be used without a lock."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = SimpleQueue()
        self._thread = Thread(
            target=self._work, name="transform", daemon=True
        )  # a pool's thread would hold up the exit
        self._thread.start()
        self._turn = asyncio.Lock()
        self._transform: Transform | None = None
        self._job: Future[Any] | None = None
        self._began = 0.0
        self._is_abandoned = False
        self._record: Fetched | None = None
        self._results: dict[tuple[str, int, int], list[Fetched] | Refused] = {}  # kept, so that a slow call counts

    def _work(self) -> None:
        while True:
            work, done = self._jobs.get()
            try:
                done.set_result(work())
            except BaseException as error:
                done.set_exception(error)

    def _start(self, work: Callable[[], T]) -> "asyncio.Future[T]":
        self._job = Future()
        self._job.set_running_or_notify_cancel()
        self._began = now()
        self._jobs.put((work, self._job))
        return asyncio.wrap_future(self._job)

    async def load(self, make: Callable[[], Transform | None]) -> None:
        self._transform = await self._start(make)

    @property
    def busy_s(self) -> float | None:
        return None if self._job is None or self._job.done() else now() - self._began

    async def relay(self, records: list[Fetched], topic: str | None, budget: float) -> tuple[list[Fetched], Step]:
        """Transforms the records of this topic, and forwards every event."""
        relayed = None
        if any(record.topic == topic for record in records):
            async with self._turn:
                if self.busy_s is None:
                    self._is_abandoned = False
                    job = self._start(partial(relay, records, partial(self._events_of, topic), budget))
                    try:
                        await asyncio.wait([job], timeout=_PATIENCE_S)
                    finally:
                        self._is_abandoned = True
                    relayed = job.result() if job.done() else None
        relayed = relayed or relay(records, partial(self._known, topic), budget)
        for record in records[: relayed[1].taken] if self._results else ():
            self._results.pop((record.topic, record.partition, record.offset), None)
        return relayed

    def _events_of(self, topic: str | None, record: Fetched) -> list[Fetched]:
        key = record.topic, record.partition, record.offset
        if self._transform and record.topic == topic and key not in self._results and not self._is_abandoned:
            self._record = record
            try:
                self._results[key] = self._transform.events_of(record)
            except Refused as refusal:
                self._results[key] = refusal
        return self._known(topic, record)

    def _known(self, topic: str | None, record: Fetched) -> list[Fetched]:
        if record.topic != topic:
            return [record]
        result = self._results.get((record.topic, record.partition, record.offset))
        if isinstance(result, Refused):
            raise result
        if result is None:
            raise TryAgain(self._whereabouts())
        return result

    def _whereabouts(self) -> str:
        frame = sys._current_frames().get(self._thread.ident or 0)
        if self._record is None or frame is None:
            return "The transform has yet to start."
        record = f"offset {self._record.offset} of {self._record.topic} partition {self._record.partition}"
        return f"The transform is still working on {record}, in {where_in(traceback.extract_stack(frame))}."
