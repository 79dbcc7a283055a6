"""The questions that the database answers: a match, a player's history, and a past season's board."""

from collections import defaultdict
from typing import Any

import msgspec
import sqlalchemy as sql

from stream_rating.contract.outcomes import LINE_FIELDS
from stream_rating.contract.search import folded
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

    def first_seq(self) -> int | None:
        """One query for each epoch, since that is what the key's index can answer."""
        for epoch in reversed([self._epoch, *self._earlier]):
            first = sql.select(sql.func.min(events.c.seq)).where(events.c.pool == self._pool, events.c.epoch == epoch)
            if (seq := self._database.scalar(first)) is not None:
                return int(seq)
        return None

    def awaits(self, seq: int) -> bool:
        """Whether it has records from before this one, and not this one. An earlier epoch that lacks it is left out."""
        first = self.first_seq()
        if first is None or first >= seq or self._records([seq]):
            return False
        if seq < max(self._earlier.values(), default=0):  # its app is gone, so the record will never come
            self._earlier.clear()
            return False
        return True

    def _is_complete(self) -> bool:
        first = self.first_seq()
        return first is None or first == 1 or self._records([first])[first]["type"] == "drop"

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

    def _corrections_of(self, matches: list[dict[str, Any]]) -> dict[int, list[dict[str, Any]]]:
        """By a match's `seq`: its voids, amendments and refunds that were not undone."""
        ask = self._database.execute
        seqs = [record["seq"] for record in matches]
        refunded = sql.select(refunds.c.seq, refunds.c.match_seq).where(
            self._ours(refunds), refunds.c.match_seq.in_(seqs)
        )
        found = [(seq, "refund", match_seq) for seq, match_seq in ask(refunded)]
        named = sql.select(events.c.seq, events.c.type, events.c.id).where(
            self._ours(events), events.c.id.in_([record["id"] for record in matches if record["id"]])
        )
        latest = {}  # an id may have been used again
        for seq, kind, match_id in sorted(map(tuple, ask(named))):
            if kind == "match":
                latest[match_id] = seq
            elif kind in ("void", "amend") and match_id in latest:
                found.append((seq, kind, latest[match_id]))
        undone = sql.select(undos.c.undone_seq).where(
            self._ours(undos), undos.c.undone_seq.in_([each[0] for each in found])
        )
        taken_back = set(self._database.scalars(undone))
        corrections = defaultdict(list)
        for seq, kind, match_seq in sorted(found):
            if seq not in taken_back:
                corrections[match_seq].append({"type": kind, "seq": seq})
        return corrections

    def _corrected_by(self, record: dict[str, Any], account: str) -> list[str]:
        if record["type"] == "undo":
            record = self._records([record["undone"]["seq"]]).get(record["undone"]["seq"], record)
        if record["type"] in ("void", "amend"):
            return [record["id"]]
        if record["type"] != "refund":
            return []
        played = sql.select(changes.c.seq).where(
            self._ours(changes), changes.c.account == account, changes.c.seq.in_(record["refunded"])
        )
        own = list(self._database.scalars(played.limit(MAX_OPPONENTS)))
        return [each["id"] for _, each in sorted(self._records(own).items()) if each["id"]]

    def changes_of(self, account: str, limit: int, offset: int, before: int | None) -> dict[str, Any]:
        """Newest first. `next` is the `before` of the following page, or None on the last."""
        own = sql.select(changes.c.seq, *_CHANGE).where(self._ours(changes), changes.c.account == account)
        own = own if before is None else own.where(changes.c.seq < before)
        own = own.order_by(changes.c.seq.desc(), changes.c.line).offset(offset)
        lines = self._database.execute(own.limit(limit + 1)).mappings().all()
        while len(lines) > limit > 0 and lines[limit]["seq"] == lines[limit - 1]["seq"]:
            limit += 1  # a record may have several of a merged player's accounts, and `before` would skip the rest
            lines = self._database.execute(own.limit(limit + 1)).mappings().all()
        records, seats, found = self._records([line["seq"] for line in lines[:limit]]), defaultdict(list), []
        played = changes.c.seq.in_([line["seq"] for line in lines[:limit] if line["team"] is not None])
        others = sql.select(changes.c.seq, changes.c.team, changes.c.account).where(
            self._ours(changes), played, changes.c.line <= 2 * MAX_OPPONENTS
        )
        for seq, team, player in self._database.execute(others.order_by(changes.c.seq, changes.c.line)):
            seats[seq].append((team, player))
        corrections = self._corrections_of([record for record in records.values() if record["type"] == "match"])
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
                about |= {"place": 1 + sum(rank < ranks[team] for rank in ranks), "teams": len(ranks)}
            if own_corrections := corrections.get(line["seq"]):
                about["corrections"] = own_corrections
            if corrected := self._corrected_by(record, account):
                about["matches"] = corrected
            about |= {name: record[name] for name in ("context", "undone") if name in record}
            found.append({name: record[name] for name in ("type", "id", "seq", "time")} | _as_dict(line) | about)
        page = {"player": account, "changes": found, "next": found[-1]["seq"] if len(lines) > limit > 0 else None}
        return page if self._is_complete() else page | {"partial": True}

    def final_board(
        self, season_id: str, limit: int, offset: int, provisional: bool, search: str
    ) -> dict[str, Any] | None:
        """The board as it stood before that season's event, without those who are hidden or forgotten now."""
        if not (parts := [seq for seq, kind in self._named(season_id) if kind == "season"]):
            return None
        is_hidden = sql.exists().where(
            hidden.c.pool == self._pool, hidden.c.epoch == self._epoch, hidden.c.account == seasons.c.account
        )
        columns = (seasons.c[name] for name in ("player", "rating", "sigma", "games", "provisional"))
        ranked = sql.select(*columns, sql.func.rank().over(order_by=seasons.c.rating.desc()).label("rank"))
        board = ranked.where(self._ours(seasons), seasons.c.seq == parts[0], ~is_hidden).subquery()
        rows = sql.select(board).order_by(board.c.rank, board.c.player)
        rows = rows if provisional else rows.where(~board.c.provisional)
        if search:  # here, since what a database does with case and accents depends on its locale
            wanted = folded(search)
            every = [row for row in self._database.execute(rows).mappings() if wanted in folded(row["player"])]
            total = len(every)
            shown = every[offset : offset + limit]
        else:
            total = self._database.scalar(sql.select(sql.func.count()).select_from(rows.subquery())) or 0
            shown = list(self._database.execute(rows.limit(limit).offset(offset)).mappings())
        players = [_as_dict(row) | {"place": place} for place, row in enumerate(shown, offset + 1)]
        return {
            "pool": self._pool,
            "season": season_id,
            "seq": parts[0] - 1,
            "total": total,
            "offset": offset,
            "players": players,
        }
