"""The processor: one partition's pools, driven on bytes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, Protocol

import msgspec
import numpy as np

from stream_rating.contract.errors import Refused
from stream_rating.events import Match, parse
from stream_rating.model.state import Array
from stream_rating.plain.scan import Scan, scan
from stream_rating.pool import express
from stream_rating.pool.engine import Engine
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry
from stream_rating.shard import rows
from stream_rating.shard.output import encode
from stream_rating.shard.rows import Cursor, Rows

# A step ends once it has done about this many pairs' worth of work, so that huge matches cannot hold up a commit.
_STEP_WORK = 1_000_000
_SHORTEST_RUN = 32  # of plain matches, that repays making columns


class Record(Protocol):
    @property
    def value(self) -> bytes | None: ...

    @property
    def timestamp(self) -> int:
        """In milliseconds, or 0 for none."""


@dataclass
class Step:
    """What some records did. It holds all that one transaction must publish, but for the tables' rows."""

    taken: int = 0
    outcomes: list[bytes] = field(default_factory=list)  # as JSON
    pools: list[Pool] = field(default_factory=list)  # of each outcome
    matches: int = 0  # among them
    refusals: list[tuple[Any, Refused]] = field(default_factory=list)  # each with its record
    forwards: list[tuple[Any, str]] = field(default_factory=list)  # each record with its pool
    duplicates: int = 0
    late: int = 0


class Shard:
    def __init__(self, registry: Registry, cursor: Cursor | None, is_ours: Callable[[str], bool] | None = None) -> None:
        self.registry = registry
        self.engine = Engine(registry)
        self.cursor = cursor or Cursor()
        self.engine.season = self.cursor.season
        self._is_ours = is_ours
        self._settings_stored = False

    @property
    def busy(self) -> bool:
        return self.engine.season is not None

    def apply(self, records: Sequence[Record]) -> Step:
        """Applies the first `taken` records, which may be fewer than all. Call it again while any are left, or it is `busy`."""
        step, engine = Step(), self.engine
        engine.go_on(_STEP_WORK)
        if len(records) < _SHORTEST_RUN or engine.season:
            self._take_each(records, step)
        else:
            self._take_runs(records, step)
        self._collect(step)
        step.late, engine.admission.late, engine.work = engine.admission.late, 0, 0
        return step

    def _take_each(self, records: Sequence[Record], step: Step) -> None:
        engine, pools = self.engine, self.registry.pools
        for record in records:
            if engine.season or engine.work > _STEP_WORK:
                break
            step.taken += 1
            try:
                event = parse(record.value, record.timestamp)
                if event.pool not in pools and self._is_ours and not self._is_ours(event.pool):
                    step.forwards.append((record, event.pool))
                elif not engine.take(event):
                    step.duplicates += 1
                elif type(event) is Match and len(event.teams) > 2:
                    engine.work += len(event.teams) ** 2
            except Refused as refusal:
                step.refusals.append((record, refusal.with_traceback(None)))

    def _take_runs(self, records: Sequence[Record], step: Step) -> None:
        """Takes each long run of plain matches as columns, and the records between them one by one."""
        registry, found = self.registry, scan([record.value for record in records])
        names = express.pool_names(found)
        numbers = {name: code for code, name in enumerate(dict.fromkeys(names))}
        codes = np.fromiter(map(numbers.__getitem__, names), np.intp, len(names))
        dense = np.array([registry.models[name].rule == "optimal" for name in numbers])
        runs = np.flatnonzero(np.diff(found.rows["plain"] & ~dense[codes], prepend=False, append=False)).reshape(-1, 2)
        for start, end in runs[runs[:, 1] - runs[:, 0] >= _SHORTEST_RUN].tolist():
            self._take_each(records[step.taken : start], step)
            if step.taken < start or self.busy or not registry.has_room(end - start):
                break
            self._collect(step)
            self._take_run(records[start:end], found, found.rows[start:end], list(numbers), codes[start:end], step)
        self._take_each(records[step.taken :], step)

    def _take_run(
        self, records: Sequence[Record], found: Scan, rows: Array, names: list[str], codes: Array, step: Step
    ) -> None:
        step.taken += len(records)
        present, codes = np.unique(codes, return_inverse=True)
        names, known = [names[code] for code in present.tolist()], self.registry.pools
        ours = np.array([name in known or not self._is_ours or self._is_ours(name) for name in names])
        if not ours.all():
            step.forwards += [(records[at], names[codes[at]]) for at in np.flatnonzero(~ours[codes]).tolist()]
            kept, names = np.flatnonzero(ours[codes]), list(compress(names, ours))
            records, rows, codes = [records[at] for at in kept.tolist()], rows[kept], (ours.cumsum() - 1)[codes[kept]]
            if not records:
                return
        pools = [known.get(name) or self.registry.draft(name) for name in names]
        timestamps = [record.timestamp for record in records]
        run, refusals, repeats = express.admit(self.engine.admission, found, rows, pools, codes, timestamps)
        step.refusals += [(records[at], refusals[at]) for at in sorted(refusals)]
        step.duplicates += repeats
        if run:
            step.outcomes += self.engine.rate_run(run)
            step.pools += run.pools
            step.matches += len(run.pools)

    def _collect(self, step: Step) -> None:
        outcomes = self.engine.collect()
        step.outcomes += map(encode, outcomes)
        step.pools += [self.registry.pools[outcome.pool] for outcome in outcomes]
        step.matches += sum(outcome.type == "match" for outcome in outcomes)

    def changed_rows(self) -> Iterator[Rows]:
        """All that must be stored, atomically, to bring the stored state up to this one."""
        yield from rows.changed_rows(self.registry)
        if not self._settings_stored:
            self._settings_stored = True
            yield Rows([(rows.SETTINGS, msgspec.json.encode(self.registry.models.given))], [])
        cursor = self.cursor
        cursor.commit, cursor.pools, cursor.slots = (
            cursor.commit + 1,
            len(self.registry.pools),
            len(self.registry.names),
        )
        cursor.season = self.engine.season
        row = (rows.CURSOR, msgspec.json.encode(cursor))
        yield Rows([row], [row])

    def all_rows(self) -> Iterator[Rows]:
        rows.mark_all_changed(self.registry)
        self._settings_stored = False
        return self.changed_rows()
