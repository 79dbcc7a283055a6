"""The questions that the database answers: a match, a player's history, and a past season's board."""

from collections import defaultdict
from typing import Any

import msgspec
import sqlalchemy as sql

from stream_rating.contract.outcomes import LINE_FIELDS
from stream_rating.worker.history.tables import OPTIONAL, changes, continued, events, hidden, refunds, seasons, undos

MAX_OPPONENTS = 50  # that are named for one change
_CHANGE = [changes.c[name] for name in (*LINE_FIELDS, *OPTIONAL)]


def _as_dict(row: sql.RowMapping) -> dict[str, Any]:
    """orjson takes no subclass of str as a key, which column names are."""
    return {str(name): value for name, value in row.items() if value is not None or name not in OPTIONAL}


def _as_record(text: str) -> dict[str, Any]:
    """`meta` is the user's own JSON, so it is passed on as it is."""
    fields = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
    return {name: own if name == "meta" else msgspec.json.decode(own) for name, own in fields.items()}


class PoolHistory:
    """One epoch of one pool, and the parts of earlier epochs that it goes on from. Through those, `seq` only rises."""

    def __init__(self, database: sql.Connection, pool: str, epoch: int) -> None:
        self._database = database
        self._pool = pool
        self._epoch = epoch
        self._earlier: dict[int, int] = {}  # by epoch: the `seq` at which the next took over
        links = {row.epoch: row for row in database.execute(sql.select(continued).where(continued.c.pool == pool))}
        while link := links.pop(epoch, None):
            epoch = link.earlier_epoch
            self._earlier[epoch] = link.seq

    def _ours(self, table: sql.Table) -> sql.ColumnElement[bool]:
        earlier = [(table.c.epoch == epoch) & (table.c.seq < end) for epoch, end in self._earlier.items()]
        return (table.c.pool == self._pool) & sql.or_(table.c.epoch == self._epoch, *earlier)

    def _records(self, seqs: list[int]) -> dict[int, dict[str, Any]]:
        found = self._database.execute(
            sql.select(events.c.seq, events.c.record).where(self._ours(events), events.c.seq.in_(seqs))
        )
        return {seq: _as_record(text) for seq, text in found}

    def _with_changes(self, seqs: list[int]) -> list[dict[str, Any]]:
        records: dict[int, Any] = {seq: record | {"changes": []} for seq, record in self._records(seqs).items()}
        lines = sql.select(changes.c.seq, *_CHANGE).where(self._ours(changes), changes.c.seq.in_(seqs))
        for line in map(_as_dict, self._database.execute(lines.order_by(changes.c.seq, changes.c.line)).mappings()):
            records[line.pop("seq")]["changes"].append(line)
        return [records[seq] for seq in seqs if seq in records]

    def _named(self, event_id: str) -> list[tuple[int, str]]:
        found = self._database.execute(
            sql.select(events.c.seq, events.c.type).where(self._ours(events), events.c.id == event_id)
        )
        return sorted((seq, kind) for seq, kind in found)

    def match(self, match_id: str) -> dict[str, Any] | None:
        """The latest match with this id, and the records that later voided, amended or refunded it, or undid those."""
        named = self._named(match_id)
        if not (rated := [seq for seq, kind in named if kind == "match"]):
            return None
        later = [seq for seq, kind in named if seq > rated[-1] and kind in ("void", "amend")]
        later += self._database.scalars(
            sql.select(refunds.c.seq).where(self._ours(refunds), refunds.c.match_seq == rated[-1])
        )
        later += self._database.scalars(sql.select(undos.c.seq).where(self._ours(undos), undos.c.undone_seq.in_(later)))
        record, *corrections = self._with_changes([rated[-1], *sorted(later)])
        return record | {"corrections": corrections}

    def changes_of(self, account: str, limit: int, offset: int, before: int | None) -> dict[str, Any]:
        """Newest first. `next` is the `before` of the following page, or None on the last."""
        own = sql.select(changes.c.seq, *_CHANGE).where(self._ours(changes), changes.c.account == account)
        own = own if before is None else own.where(changes.c.seq < before)
        lines = (
            self._database.execute(own.order_by(changes.c.seq.desc()).limit(limit + 1).offset(offset)).mappings().all()
        )
        records, seats, found = self._records([line["seq"] for line in lines[:limit]]), defaultdict(list), []
        played = changes.c.seq.in_([line["seq"] for line in lines[:limit] if line["team"] is not None])
        others = sql.select(changes.c.seq, changes.c.team, changes.c.account).where(
            self._ours(changes), played, changes.c.line <= 2 * MAX_OPPONENTS
        )
        for seq, team, player in self._database.execute(others.order_by(changes.c.seq, changes.c.line)):
            seats[seq].append((team, player))
        for line in lines[:limit]:
            record, team = records[line["seq"]], line["team"]
            opponents = [player for side, player in seats[line["seq"]] if side not in (team, None)][:MAX_OPPONENTS]
            about: dict[str, Any] = {"opponents": opponents, "expected": None, "result": None}
            if team is not None:
                ranks = record["ranks"]
                result = "loss" if ranks[team] > min(ranks) else "win" if ranks.count(ranks[team]) == 1 else "draw"
                if team in record.get("forfeits", ()):
                    result = "loss"
                about |= {"expected": record["expected"][team], "result": result}
            about |= {"context": record["context"]} if "context" in record else {}
            found.append({name: record[name] for name in ("type", "id", "seq", "time")} | _as_dict(line) | about)
        return {"player": account, "changes": found, "next": found[-1]["seq"] if len(lines) > limit > 0 else None}

    def final_board(
        self, season_id: str, limit: int, offset: int, provisional: bool, search: str
    ) -> dict[str, Any] | None:
        """The board as it stood before that season's event, without those who are hidden or forgotten now."""
        if not (parts := [seq for seq, kind in self._named(season_id) if kind == "season"]):
            return None
        is_hidden = sql.exists().where(self._ours(hidden), hidden.c.account == seasons.c.account)
        columns = (seasons.c[name] for name in ("player", "rating", "sigma", "games", "provisional"))
        ranked = sql.select(*columns, sql.func.rank().over(order_by=seasons.c.rating.desc()).label("rank"))
        board = ranked.where(self._ours(seasons), seasons.c.seq == parts[0], ~is_hidden).subquery()
        kept: list[sql.ColumnElement[bool]] = []
        if search:
            kept.append(board.c.player.icontains(search, autoescape=True))
        if not provisional:
            kept.append(~board.c.provisional)
        page = sql.select(board).where(*kept).order_by(board.c.rank, board.c.player).limit(limit).offset(offset)
        players = [
            _as_dict(row) | {"place": place}
            for place, row in enumerate(self._database.execute(page).mappings(), offset + 1)
        ]
        total = self._database.scalar(sql.select(sql.func.count()).select_from(board).where(*kept))
        return {
            "pool": self._pool,
            "season": season_id,
            "seq": parts[0] - 1,
            "total": total,
            "offset": offset,
            "players": players,
        }
