"""Writes output records to the database. Their offsets commit with them, so each is written exactly once."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import groupby
from typing import Any

import msgspec
import sqlalchemy as sql

from stream_rating.contract.errors import RatingError
from stream_rating.worker.history.tables import FORMAT, changes, events, hidden, metadata, positions, refunds, seasons

Record = dict[str, Any]
_NAMING_PLAYERS = ("changes", "player", "players", "into", "profile", "cheater")
_ONLY_INSERTED = ("match", "seed", "adjust", "void", "amend", "configure")


class Overtaken(Exception):
    """Another worker's writer has stored these records."""


def stored_positions(engine: sql.Engine, topic: str, partitions: int) -> dict[int, int]:
    """Creates whatever is missing, and returns the next offset of each partition."""
    metadata.create_all(engine)
    with engine.begin() as database:
        rows = database.execute(sql.select(positions)).all()
        if (found := max((row.format for row in rows), default=FORMAT)) > FORMAT:
            raise RatingError(f"The database has format {found}, and this release writes {FORMAT}: upgrade it.")
        stored = {row.part: row.next_offset for row in rows if row.topic == topic}
        for part in set(range(partitions)) - stored.keys():
            database.execute(positions.insert().values(topic=topic, part=part, next_offset=0, format=FORMAT))
    return dict.fromkeys(range(partitions), 0) | stored


def store(engine: sql.Engine, topic: str, moves: Mapping[int, tuple[int, int]], records: Sequence[Record]) -> None:
    """Stores the records and moves each partition from one offset to another, unless it is no longer at the first."""
    with engine.begin() as database:
        for part, (start, end) in sorted(moves.items()):
            ours = positions.update().where(
                positions.c.topic == topic, positions.c.part == part, positions.c.next_offset == start
            )
            if database.execute(ours.values(next_offset=end)).rowcount != 1:
                raise Overtaken
        _make_way(database, records)
        for plain, some in groupby(records, lambda record: record["type"] in _ONLY_INSERTED):
            for group in [list(some)] if plain else ([record] for record in some):
                if group[0]["type"] == "season":
                    _keep_board(database, group[0])
                _insert(database, group)
                _follow(database, group[0])
    if engine.name == "sqlite" and any(record["type"] in ("forget", "drop") for record in records):
        with engine.connect() as database:  # or the names would stay in the write-ahead log
            database.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")


def _make_way(database: sql.Connection, records: Iterable[Record]) -> None:
    """An app that was restored from a backup publishes the records since then again. Its own replace the old app's."""
    spans: dict[tuple[str, int], Record] = {}
    for each in records:
        spans.setdefault((each["pool"], each["epoch"]), {"p": each["pool"], "e": each["epoch"], "low": each["seq"]})[
            "high"
        ] = each["seq"]
    for table in (events, changes) if spans else ():
        span = table.c.seq.between(sql.bindparam("low"), sql.bindparam("high"))
        database.execute(
            table.delete().where(table.c.pool == sql.bindparam("p"), table.c.epoch == sql.bindparam("e"), span),
            list(spans.values()),
        )


def _insert(database: sql.Connection, records: list[Record]) -> None:
    rows, lines = [], []
    for record in records:
        key, time = (
            {name: record[name] for name in ("pool", "epoch", "seq")},
            record["time"] and datetime.fromisoformat(record["time"]),
        )
        text = msgspec.json.encode(
            {name: value for name, value in record.items() if name not in _NAMING_PLAYERS}
        ).decode()
        rows.append(key | {"type": record["type"], "id": record["id"], "time": time, "record": text})
        lines += [each | key | {"line": line, "account": each["player"]} for line, each in enumerate(record["changes"])]
    database.execute(events.insert(), rows)
    if lines:
        database.execute(changes.insert(), lines)


def _of(table: sql.Table, record: Record) -> sql.ColumnElement[bool]:
    return sql.and_(table.c.pool == record["pool"], table.c.epoch == record["epoch"])


def _keep_board(database: sql.Connection, season: Record) -> None:
    """At a season's first record, copies each account's last change."""
    earlier = database.scalar(sql.select(events.c.record).where(_of(events, season), events.c.seq == season["seq"] - 1))
    if season["id"] is None or (earlier and msgspec.json.decode(earlier).get("more")):
        return
    last = sql.select(changes.c.account, sql.func.max(changes.c.seq).label("seq")).where(
        _of(changes, season), changes.c.seq < season["seq"]
    )
    latest = last.group_by(changes.c.account).subquery()
    columns = (
        changes.c.pool,
        changes.c.epoch,
        sql.literal(season["seq"]),
        changes.c.account,
        changes.c.account.label("again"),
    )
    board = sql.select(*columns, changes.c.after, changes.c.sigma, changes.c.games, changes.c.provisional)
    board = board.join(latest, (latest.c.account == changes.c.account) & (latest.c.seq == changes.c.seq)).where(
        _of(changes, season)
    )
    database.execute(seasons.delete().where(_of(seasons, season), seasons.c.seq == season["seq"]))
    database.execute(seasons.insert().from_select(list(seasons.c), board))


def _follow(database: sql.Connection, record: Record) -> None:
    """Does to the earlier rows what this event means for them."""
    key, kind = {"pool": record["pool"], "epoch": record["epoch"]}, record["type"]
    if kind == "forget":  # in earlier epochs too
        for table in (changes, seasons, hidden):
            epochs = table.c.epoch.in_(_epochs(database, record))
            database.execute(
                table.delete().where(table.c.pool == record["pool"], epochs, table.c.account == record["player"])
            )
    elif kind == "drop" and not record.get("more"):
        for table in (events, changes, refunds, seasons, hidden):
            before = (
                sql.true() if table is hidden else (table.c.epoch < record["epoch"]) | (table.c.seq < record["seq"])
            )
            database.execute(
                table.delete().where(table.c.pool == record["pool"], table.c.epoch <= record["epoch"], before)
            )
    elif kind == "merge":
        if database.execute(
            hidden.delete().where(_of(hidden, record), hidden.c.account.in_([record["player"], record["into"]]))
        ).rowcount:
            database.execute(hidden.insert().values(**key, account=record["into"]))
        for table in (changes, seasons):
            database.execute(
                table.update()
                .where(_of(table, record), table.c.account == record["player"])
                .values(account=record["into"])
            )
    elif kind == "profile":
        database.execute(hidden.delete().where(_of(hidden, record), hidden.c.account == record["profile"]["player"]))
        if record["profile"]["hidden"]:
            database.execute(hidden.insert().values(**key, account=record["profile"]["player"]))
    elif kind == "refund" and record["refunded"]:
        database.execute(refunds.delete().where(_of(refunds, record), refunds.c.seq == record["seq"]))
        database.execute(
            refunds.insert(), [key | {"match_seq": each, "seq": record["seq"]} for each in set(record["refunded"])]
        )


def _epochs(database: sql.Connection, record: Record) -> list[int]:
    """The pool's epochs up to this one. Each takes one step through the index, where a range of them would read every row."""
    found = [record["epoch"]]
    while earlier := database.scalar(
        sql.select(sql.func.max(events.c.epoch)).where(events.c.pool == record["pool"], events.c.epoch < found[-1])
    ):
        found.append(earlier)
    return found
