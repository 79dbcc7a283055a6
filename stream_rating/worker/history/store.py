"""Writes output records to the database. Their offsets commit with them, so each is written exactly once."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime
from itertools import groupby
from typing import Any

import msgspec
import sqlalchemy as sql

from stream_rating.worker.history import soundness
from stream_rating.worker.history.soundness import Source
from stream_rating.worker.history.tables import (
    OPTIONAL,
    changes,
    continued,
    events,
    hidden,
    positions,
    refunds,
    seasons,
    undos,
)

Record = dict[str, Any]
_NAMING_PLAYERS = ("changes", "player", "players", "into", "profile", "cheater", "newcomers", "restored", "profiles")
_LEFT_OUT = dict.fromkeys(OPTIONAL)
_ONLY_INSERTED = ("match", "seed", "adjust", "void", "amend", "configure", "decay")


class Overtaken(Exception):
    """Another worker's writer has stored these records."""


def store(engine: sql.Engine, source: Source, moves: Mapping[int, tuple[int, int]], records: Sequence[Record]) -> None:
    """Stores the records and moves each partition from one offset to another, unless it is no longer at the first."""
    with engine.begin() as database:
        for part, (start, end) in sorted(moves.items()):
            ours = positions.update().where(
                positions.c.topic == source.name, positions.c.part == part, positions.c.next_offset == start
            )
            if database.execute(ours.values(next_offset=end)).rowcount != 1:
                raise Overtaken
        for pool, epoch in {(record["pool"], record["epoch"]) for record in records}:
            soundness.claim(database, source, pool, epoch)
        new = _not_yet_stored(database, records)
        for plain, some in groupby(new, lambda record: record["type"] in _ONLY_INSERTED):
            for group in [list(some)] if plain else ([record] for record in some):
                if group[0]["type"] == "season":
                    _keep_board(database, group[0])
                _insert(database, group)
                _follow(database, group[0])
        if len(new) < len(records):
            _forget_again(database, records)
    if any(record["type"] in ("forget", "drop") for record in records):
        _scrub(engine)


def _forget_again(database: sql.Connection, records: Sequence[Record]) -> None:
    """A follower may have stored a `forget` before the other app stored the rows that it is to delete."""
    for record in records:
        if record["type"] == "forget":
            for table in (changes, seasons, hidden):
                theirs = table.c.account == record["player"], table.c.seq < record["seq"]
                database.execute(table.delete().where(_of(table, record), *theirs))


def erase(engine: sql.Engine, names: Collection[str]) -> None:
    """Deletes these players' rows in every pool and epoch."""
    with engine.begin() as database:
        for table in (changes, seasons, hidden):
            database.execute(table.delete().where(table.c.account.in_(names)))
    _scrub(engine)


def _scrub(engine: sql.Engine) -> None:
    if engine.name == "sqlite":
        with engine.connect() as database:  # or the names would stay in the write-ahead log
            database.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")


def _not_yet_stored(database: sql.Connection, records: Sequence[Record]) -> list[Record]:
    """An app and its follower may write the same records under one epoch. A `drop` has deleted those before it."""
    seqs: dict[tuple[str, int], list[int]] = defaultdict(list)
    for record in records:
        seqs[record["pool"], record["epoch"]].append(record["seq"])
    known: set[tuple[str, int, int]] = set()
    for (pool, epoch), own in seqs.items():
        later = sql.select(events.c.seq).where(events.c.pool == pool, events.c.epoch == epoch, events.c.seq >= own[0])
        stored = database.scalars(later.order_by(events.c.seq).limit(own[-1] - own[0] + 1)).all()
        if stored and stored != own:
            drop = database.scalar(later.where(events.c.type == "drop").order_by(events.c.seq.desc()).limit(1))
            stored = [*stored, *range(own[0], min(drop or 0, own[-1] + 1))]
        known |= {(pool, epoch, seq) for seq in stored}
    return [record for record in records if (record["pool"], record["epoch"], record["seq"]) not in known]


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
        lines += [
            _LEFT_OUT | each | key | {"line": line, "account": each["player"]}
            for line, each in enumerate(record["changes"])
        ]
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
    # One pass and no join, since the planner has no statistics of rows that this transaction added.
    age = sql.func.row_number().over(partition_by=changes.c.account, order_by=changes.c.seq.desc()).label("age")
    lines = sql.select(changes, age).where(_of(changes, season), changes.c.seq < season["seq"]).subquery().c
    key = lines.pool, lines.epoch, sql.literal(season["seq"]), lines.account.label("player")
    board = sql.select(*key, lines.account, lines.after, lines.sigma, lines.games, lines.provisional).where(
        lines.age == 1
    )
    database.execute(seasons.insert().from_select(list(seasons.c), board))


def _add_unseen(database: sql.Connection, season: Record) -> None:
    """Adds to the final board those whose earlier changes are not in the database, from the season's own lines."""
    first = database.scalar(
        sql.select(sql.func.min(events.c.seq)).where(
            _of(events, season), events.c.id == season["id"], events.c.type == "season"
        )
    )
    named = seasons.c.player.in_([each["player"] for each in season["changes"]])
    listed = set(
        database.scalars(sql.select(seasons.c.player).where(_of(seasons, season), seasons.c.seq == first, named))
    )
    key = {"pool": season["pool"], "epoch": season["epoch"], "seq": first}
    if rows := [
        each | key | {"account": each["player"], "rating": each["before"]}
        for each in season["changes"]
        if each["player"] not in listed
    ]:
        database.execute(seasons.insert(), rows)


def _follow(database: sql.Connection, record: Record) -> None:
    """Does to the earlier rows what this event means for them."""
    key, kind = {name: record[name] for name in ("pool", "epoch", "seq")}, record["type"]
    epochs = _epochs_to_change(database, record) if kind in ("forget", "drop", "merge", "undo") else []

    def in_pool(table: sql.Table) -> sql.ColumnElement[bool]:
        return sql.and_(table.c.pool == record["pool"], table.c.epoch.in_(epochs))

    if kind == "forget":
        for table in (changes, seasons, hidden):
            database.execute(table.delete().where(in_pool(table), table.c.account == record["player"]))
    elif kind == "drop" and not record.get("more"):
        for table in (events, changes, refunds, undos, seasons, hidden):
            is_a_drop = events.c.type == "drop" if table is events else sql.false()  # kept, for a later epoch to find
            before = (table.c.epoch < record["epoch"]) | (table.c.seq < record["seq"])
            database.execute(table.delete().where(in_pool(table), before, ~is_a_drop))
    elif kind == "merge":
        if database.execute(
            hidden.delete().where(in_pool(hidden), hidden.c.account.in_([record["player"], record["into"]]))
        ).rowcount:
            database.execute(hidden.insert().values(**key, account=record["into"]))
        for table in (changes, seasons):
            database.execute(
                table.update().where(in_pool(table), table.c.account == record["player"]).values(account=record["into"])
            )
    elif kind == "profile":
        database.execute(hidden.delete().where(_of(hidden, record), hidden.c.account == record["profile"]["player"]))
        if record["profile"]["hidden"]:
            database.execute(hidden.insert().values(**key, account=record["profile"]["player"]))
    elif kind == "refund" and record["refunded"]:
        database.execute(refunds.insert(), [key | {"match_seq": each} for each in set(record["refunded"])])
    elif kind == "snapshot":
        if "continues" in record:
            database.execute(continued.insert().values(**key, earlier_epoch=record["continues"]))
        _note_hidden(database, record)
    elif kind == "undo":
        if not record.get("more"):
            database.execute(undos.insert().values(**key, undone_seq=record["undone"]["seq"]))
        _follow_undo(database, record, in_pool)
    elif kind == "season" and record["id"] is not None:
        _add_unseen(database, record)


def _follow_undo(database: sql.Connection, record: Record, in_pool: Callable[[sql.Table], Any]) -> None:
    """Gives an account that a merge removed its rows back. An undone rename has `player` and `into`, as a rename has."""
    for table in (changes, seasons):
        if restored := record.get("restored"):
            ours = table.c.account == record["into"], table.c.player.in_(restored)
            database.execute(table.update().where(in_pool(table), *ours).values(account=restored[0]))
        elif "player" in record:
            ours = (table.c.account == record["player"],)  # type: ignore[assignment]
            database.execute(table.update().where(in_pool(table), *ours).values(account=record["into"]))
        for player in record.get("players", ()):  # whom only the undone amendment had named
            database.execute(table.delete().where(in_pool(table), table.c.account == player))
    if "into" in record:
        _note_hidden(database, record)


def _note_hidden(database: sql.Connection, record: Record) -> None:
    named = [record.get("player"), *(line["player"] for line in record["changes"])]
    database.execute(hidden.delete().where(_of(hidden, record), hidden.c.account.in_(named)))
    key = {name: record[name] for name in ("pool", "epoch", "seq")}
    for line in record["changes"]:
        if line.get("hidden"):
            database.execute(hidden.insert().values(**key, account=line["player"]))


def _epochs_to_change(database: sql.Connection, record: Record) -> list[int]:
    """The record's epoch, and the pool's earlier ones that lack this event. Those that have it have moved on since."""
    found, epoch, ours = [record["epoch"]], record["epoch"], events.c.pool == record["pool"]
    time = record["time"] and datetime.fromisoformat(record["time"])
    while epoch := database.scalar(sql.select(sql.func.max(events.c.epoch)).where(ours, events.c.epoch < epoch)):
        same = (
            ours,
            events.c.epoch == epoch,
            events.c.id == record["id"],
            events.c.type == record["type"],
            events.c.time == time,
        )
        found += [] if database.scalar(sql.select(sql.exists().where(*same))) else [epoch]
    return found
