"""Runs the command line with one fault put in, to show that the tests notice:  sabotage FAULT worker ..."""

import asyncio
import os
import sys
from types import SimpleNamespace

from stream_rating.cli import main
from stream_rating.store.shard import Shard
from stream_rating.worker import runner
from stream_rating.worker.kafka.log import KafkaLog
from stream_rating.worker.lifecycle import backup, copying, promote

commit, run = KafkaLog.commit, Shard.run


async def split_commit(self, writes, noted=None):
    """Publishes the output in a transaction of its own, and dies before the state's."""
    if output := {to: records for to, records in writes.items() if to[0].endswith(".changes") and records}:
        await commit(self, output)
        os._exit(9)
    await commit(self, writes, noted)


async def hang(self, writes, noted=None):
    if any(to[0].endswith(".changes") and records for to, records in writes.items()):
        await asyncio.Event().wait()
    await commit(self, writes, noted)


async def die_in_a_season(self, writes, noted=None):
    await commit(self, writes, noted)
    if any(
        to[0].endswith(".changes") and len(records) > 2 and b'"more":true' in records[-1][1]
        for to, records in writes.items()
    ):
        os._exit(9)


async def die_in_a_migration(self, writes, noted=None):
    await commit(self, writes, noted)
    if any((message[0] or b"").startswith(b"/3/players/") for messages in writes.values() for message in messages):
        os._exit(9)


async def die_in_a_replay(self, writes, noted=None):
    await commit(self, writes, noted)
    if any(to[0].endswith(".changes") and records for to, records in writes.items()):
        os._exit(9)


def die(*_, **__):
    os._exit(9)


def bug(self, records, *others):
    step = run(self, records, *others)
    assert not records
    return step


if __name__ == "__main__":
    fault = sys.argv.pop(1)
    if fault == "bug":
        Shard.run = bug
    elif fault == "backup":
        backup.os = SimpleNamespace(replace=die)
    elif fault == "restore":
        write = copying._write_shard
        copying._write_shard = lambda topics, writer, pools, shard: (
            die() if shard else write(topics, writer, pools, shard)
        )
    elif fault.startswith("before-"):  # a step of a promotion
        setattr(promote, fault.removeprefix("before-"), die)
    elif fault == "migration":
        runner._OPENING_BYTES, KafkaLog.commit = 1, die_in_a_migration
    else:
        KafkaLog.commit = {"split": split_commit, "hang": hang, "season": die_in_a_season, "replay": die_in_a_replay}[
            fault
        ]
    main()
