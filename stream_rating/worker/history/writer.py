"""The process that copies the output topic into the database. It is apart from the worker, so it can never delay rating.

It reads its settings from the first line of standard input, prints its positions after each commit, and ends with the worker.
Every worker runs one. Where they share a database, one makes progress, and the others find that they were overtaken and wait.
"""

import asyncio
import json
import logging
import os
import signal
import sys
import threading

import sqlalchemy as sql
from aiokafka import TopicPartition, errors

from stream_rating.config import Deployment
from stream_rating.contract.errors import RatingError
from stream_rating.worker import diagnostics
from stream_rating.worker.history import store, tables
from stream_rating.worker.history.records import Read, reader_of_records
from stream_rating.worker.kafka.clients import Reader
from stream_rating.worker.kafka.connection import client_options

log = logging.getLogger("stream_rating.history")
_RETRY_S = 2
_RECORDS = 5000  # in one transaction
_PACE_S = 0.1


async def _copy(deployment: Deployment, topic: str, name: str, partitions: int) -> None:
    options, read, told = client_options(deployment), reader_of_records(deployment), None
    while True:
        reader, engine = Reader(options), None
        try:
            engine = tables.connect(deployment.secret("database") or "")  # each time, as its password may have changed
            await reader.open()
            while True:
                try:
                    await _follow(engine, reader, read, topic, name, partitions)
                except (store.Overtaken, sql.exc.IntegrityError):  # the latter by the writer of a follower
                    told = None
                    await asyncio.sleep(_RETRY_S)
        except (sql.exc.SQLAlchemyError, errors.KafkaError, OSError, RatingError) as error:
            if (cause := str(getattr(error, "orig", None) or error).partition("\n")[0]) != told:
                log.warning("History is not being written, and will catch up: %s", told := cause)
        finally:
            await reader.discard()
            if engine:
                engine.dispose()
        await asyncio.sleep(_RETRY_S)


async def _follow(engine: sql.Engine, reader: Reader, read: Read, topic: str, name: str, partitions: int) -> None:
    stored = store.stored_positions(engine, name, partitions)
    reader.assign(assigned := [TopicPartition(topic, part) for part in range(partitions)])
    for at, first in (await reader.beginning_offsets(assigned)).items():
        if first > stored[at.partition]:
            log.warning(
                "History lacks %d offsets of %s partition %d, which had expired.", first - stored[at.partition], *at
            )
        reader.seek(at, max(first, stored[at.partition]))
    while True:
        print(json.dumps(stored), flush=True)
        fetched = await reader.getmany(timeout_ms=1000, max_records=_RECORDS)
        reached = {at.partition: await reader.position(at) for at in assigned}
        if moves := {part: (stored[part], end) for part, end in reached.items() if end != stored[part]}:
            records = [record for some in fetched.values() for each in some if (record := read(each.value or b""))]
            await asyncio.to_thread(store.store, engine, name, moves, records)
            stored = reached
        if sum(map(len, fetched.values())) < _RECORDS // 10:
            await asyncio.sleep(_PACE_S)


def _end_with_the_worker() -> None:
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the worker too, which then ends this
    os.nice(5)
    settings, *place = json.loads(sys.stdin.readline())
    diagnostics.configure(given := Deployment(**settings))
    threading.Thread(target=_end_with_the_worker, daemon=True).start()
    asyncio.run(_copy(given, *place))
