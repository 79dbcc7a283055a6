"""Keeps current ratings in an SQLite table:  sql_consumer.py HOST:PORT DATABASE TOPIC...

Offsets are stored in the same transaction as the rows, so a restart neither skips a record nor repeats one. During a
rebuild, give it both apps' changes topics. Read the view `ratings`: a pool moves to a new epoch once that has caught up.
"""

import asyncio
import json
import sqlite3
import sys
from datetime import datetime

from aiokafka import AIOKafkaConsumer

SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS offsets (topic, part, next, PRIMARY KEY (topic, part));
CREATE TABLE IF NOT EXISTS epochs (pool, epoch, reached, retired, PRIMARY KEY (pool, epoch));
CREATE TABLE IF NOT EXISTS rows (pool, epoch, player, rating, sigma, games, PRIMARY KEY (pool, player, epoch));
CREATE VIEW IF NOT EXISTS ratings AS
    SELECT * FROM rows WHERE epoch = (SELECT min(epoch) FROM epochs WHERE pool = rows.pool AND NOT retired);
"""
RETIRE = """
UPDATE epochs SET retired = 1 WHERE NOT retired AND reached <= (
    SELECT max(reached) FROM epochs AS later WHERE later.pool = epochs.pool AND later.epoch > epochs.epoch)
"""


def apply(database, event):
    pool, epoch = event["pool"], event["epoch"]
    gone = [event["player"]] if event["type"] in ("forget", "merge") else event.get("players", [])
    database.executemany(
        "DELETE FROM rows WHERE pool = ? AND epoch <= ? AND player = ?", [(pool, epoch, each) for each in gone]
    )
    rows = [(pool, epoch, each["player"], each["after"], each["sigma"], each["games"]) for each in event["changes"]]
    database.executemany("REPLACE INTO rows VALUES (?, ?, ?, ?, ?, ?)", rows)
    reached = datetime.fromisoformat(event["time"]).timestamp() if event["time"] else 0
    upsert = "INSERT INTO epochs VALUES (?, ?, ?, 0) ON CONFLICT DO UPDATE SET reached = max(reached, excluded.reached)"
    database.execute(upsert, (pool, epoch, reached))


async def main(broker, path, *topics):
    database = sqlite3.connect(path)
    database.executescript(SCHEMA)
    stored = {(topic, part): offset for topic, part, offset in database.execute("SELECT * FROM offsets")}
    options = {"isolation_level": "read_committed", "auto_offset_reset": "none"}
    async with AIOKafkaConsumer(*topics, bootstrap_servers=broker, **options) as consumer:
        for at, first in (await consumer.beginning_offsets(list(consumer.assignment()))).items():
            consumer.seek(at, stored.get(at, first))
        while True:
            fetched = await consumer.getmany(timeout_ms=1000)
            with database:
                for at, records in fetched.items():
                    for record in records:
                        apply(database, json.loads(record.value))
                    database.execute("REPLACE INTO offsets VALUES (?, ?, ?)", (*at, records[-1].offset + 1))
                database.execute(RETIRE)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
