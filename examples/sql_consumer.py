"""Keeps a copy of the board in SQLite:  sql_consumer.py HOST:PORT DATABASE TOPIC...

Read the view `ratings`. Offsets are stored in the same transaction as the rows, so a restart neither skips a record nor
repeats one. When an app is to take another's place, give it both apps' changes topics. docs/consuming.md has the rules.
"""

import asyncio
import hashlib
import json
import sqlite3
import sys
from datetime import datetime

from aiokafka import AIOKafkaConsumer

SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS offsets (topic, part, next, PRIMARY KEY (topic, part));
CREATE TABLE IF NOT EXISTS epochs (pool, epoch, reached, PRIMARY KEY (pool, epoch));
CREATE TABLE IF NOT EXISTS shown (pool PRIMARY KEY, epoch);
CREATE TABLE IF NOT EXISTS lines (pool, epoch, player, seq, rating, sigma, games, PRIMARY KEY (pool, epoch, player));
CREATE TABLE IF NOT EXISTS hiding (pool, epoch, player, seq, hidden, PRIMARY KEY (pool, epoch, player));
CREATE TABLE IF NOT EXISTS removed (pool, epoch, hash, seq, PRIMARY KEY (pool, epoch, hash));
CREATE VIEW IF NOT EXISTS ratings AS
    SELECT pool, epoch, player, rating, sigma, games, hidden
    FROM shown JOIN lines USING (pool, epoch) JOIN hiding USING (pool, epoch, player);
"""


def apply(database, record):
    pool, epoch, seq = record["pool"], record["epoch"], record["seq"]
    database.execute("INSERT OR IGNORE INTO shown VALUES (?, ?)", (pool, epoch))
    (shown,) = database.execute("SELECT epoch FROM shown WHERE pool = ?", (pool,)).fetchone()
    if epoch < shown:
        return
    for player in filter(None, [record.get("player"), *record.get("players", ())]):
        remove(database, (pool, epoch, player), seq)
    for line in record["changes"]:
        keep(database, "lines", (pool, epoch, line["player"]), seq, line["after"], line["sigma"], line["games"])
        keep(database, "hiding", (pool, epoch, line["player"]), seq, line.get("hidden", False))
    if profile := record.get("profile"):
        keep(database, "hiding", (pool, epoch, profile["player"]), seq, profile["hidden"])
    if not record.get("more"):
        move_on(database, record, shown)


def hashed(key):
    """A removal is remembered without the name, which may have been erased."""
    return *key[:2], hashlib.sha256(key[2].encode()).digest()


def remove(database, key, seq):
    for table in ("lines", "hiding"):
        database.execute(f"DELETE FROM {table} WHERE (pool, epoch, player) = (?, ?, ?) AND seq < ?", (*key, seq))
    upsert = "INSERT INTO removed VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET seq = max(seq, excluded.seq)"
    database.execute(upsert, (*hashed(key), seq))


def keep(database, table, key, seq, *values):
    """Two topics may have the same records, and one may be ahead. So a player's highest `seq` wins."""
    removed = "SELECT 1 FROM removed WHERE (pool, epoch, hash) = (?, ?, ?) AND seq > ?"
    newer = f"SELECT 1 FROM {table} WHERE (pool, epoch, player) = (?, ?, ?) AND seq > ?"
    if not database.execute(f"{removed} UNION {newer}", (*hashed(key), seq, *key, seq)).fetchone():
        row = (*key, seq, *values)
        database.execute(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", row)


def move_on(database, record, shown):
    """A pool moves to a higher epoch once that has reached the time of the one that is shown."""
    pool, epoch = record["pool"], record["epoch"]
    time = datetime.fromisoformat(record["time"]).timestamp() if record["time"] else 0
    upsert = "INSERT INTO epochs VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET reached = max(reached, excluded.reached)"
    database.execute(upsert, (pool, epoch, time))
    reached = dict(database.execute("SELECT epoch, reached FROM epochs WHERE pool = ?", (pool,)))
    if epoch > shown and reached[epoch] >= reached.get(shown, 0):
        database.execute("UPDATE shown SET epoch = ? WHERE pool = ?", (epoch, pool))
        for table in ("epochs", "lines", "hiding", "removed"):
            database.execute(f"DELETE FROM {table} WHERE pool = ? AND epoch < ?", (pool, epoch))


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


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
