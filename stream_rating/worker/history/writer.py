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

import msgspec
import sqlalchemy as sql
from aiokafka import TopicPartition, errors

from stream_rating.config import Deployment
from stream_rating.contract.errors import RatingError
from stream_rating.worker import diagnostics
from stream_rating.worker.history import soundness, store, tables
from stream_rating.worker.history.records import Read, reader_of_records
from stream_rating.worker.history.soundness import Source, Status
from stream_rating.worker.kafka.clients import Reader
from stream_rating.worker.kafka.connection import client_options

log = logging.getLogger("stream_rating.history")
_RETRY_S = 2
_RECORDS = 5000  # in one transaction
_PACE_S = 0.1


async def _copy(deployment: Deployment, source: Source) -> None:
    options, read, told = client_options(deployment), reader_of_records(deployment), None
    while True:
        reader, engine = Reader(options), None
        try:
            engine = tables.connect(deployment.secret("database") or "")  # each time, as its password may have changed
            await reader.open()
            while True:
                try:
                    await _follow(engine, reader, read, source)
                except (store.Overtaken, sql.exc.IntegrityError):  # the latter by the writer of a follower
                    told = None
                except soundness.Wrong as fault:
                    soundness.note_fault(engine, source, str(fault))
                    _report(Status({}, 0, str(fault)))
                    if str(fault) != told:
                        told = str(fault)
                        log.warning(
                            "History is wrong, since %s. See StreamRatingHistoryWrong in docs/runbook.md.", told
                        )
                await asyncio.sleep(_RETRY_S)
        except (sql.exc.SQLAlchemyError, errors.KafkaError, OSError, RatingError) as error:
            if (cause := str(getattr(error, "orig", None) or error).partition("\n")[0]) != told:
                log.warning("History is not being written, and will catch up: %s", told := cause)
        finally:
            await reader.discard()
            if engine:
                engine.dispose()
        await asyncio.sleep(_RETRY_S)


def _report(status: Status) -> None:
    print(msgspec.json.encode(status).decode(), flush=True)


async def _follow(engine: sql.Engine, reader: Reader, read: Read, source: Source) -> None:
    soundness.prepare(engine, source)
    assigned = [TopicPartition(source.topic, part) for part in range(source.partitions)]
    reader.assign(assigned)
    before = soundness.status_of(engine, source)  # first, since another writer may be moving on
    firsts = await reader.beginning_offsets(assigned)
    ends = await reader.end_offsets(assigned)
    for at in assigned:
        soundness.check_position(engine, source, at.partition, before.positions[at.partition], firsts[at], ends[at])
    status = soundness.status_of(engine, source)
    for at in assigned:
        reader.seek(at, status.positions[at.partition])
    while True:
        _report(status)
        fetched = await reader.getmany(timeout_ms=1000, max_records=_RECORDS)
        reached = {at.partition: await reader.position(at) for at in assigned}
        if moves := {
            part: (status.positions[part], end) for part, end in reached.items() if end != status.positions[part]
        }:
            records = [record for some in fetched.values() for each in some if (record := read(each.value or b""))]
            await asyncio.to_thread(store.store, engine, source, moves, records)
            status.positions = reached
        elif soundness.status_of(engine, source) != status:  # as when the database was put back to an older copy
            raise store.Overtaken
        if sum(map(len, fetched.values())) < _RECORDS // 10:
            await asyncio.sleep(_PACE_S)


def _end_with_the_worker() -> None:
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the worker too, which then ends this
    os.nice(5)
    settings, source = json.loads(sys.stdin.readline())
    diagnostics.configure(given := Deployment(**settings))
    threading.Thread(target=_end_with_the_worker, daemon=True).start()
    asyncio.run(_copy(given, Source(*source)))
