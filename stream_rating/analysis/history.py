"""Matches kept as columns, to be fitted or replayed. They pass the same checks as those that are rated."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stream_rating.contract.errors import RatingError, quoted
from stream_rating.contract.settings import Model, Models
from stream_rating.events import Event, Forget, Match, Void
from stream_rating.model import rules
from stream_rating.model.state import CHANGE, MATCH, NOBODY, SEAT, Array
from stream_rating.model.steps.game import SCRATCH
from stream_rating.pool.batch import Batch
from stream_rating.pool.engine import Engine
from stream_rating.pool.express import Run
from stream_rating.pool.registry import Registry
from stream_rating.pool.window import key_of

MAX_PAIRS = 50_000_000
_FLUSH_MATCHES = 10_000


class History(NamedTuple):
    """One pool's MATCH and SEAT rows. A seat's `player` is an index into `names`."""

    pool: str
    names: list[str]
    matches: Array
    seats: Array

    def first(self, count: int) -> "History":
        return self._replace(matches=self.matches[:count], seats=self.seats[: self.matches["seats"][:count].sum()])

    def replay(self, model: Model) -> tuple[Registry, Array, Array]:
        """Rates it from the start. Returns the pool as it ends, a CHANGE for each seat, and each pair's prediction."""
        registry = Registry(Models(**model.model_dump()))
        registry.add(pool := registry.draft(self.pool))
        pool.check_size(int(self.matches["seats"].max(initial=0)), self.names)
        for name in self.names:
            registry.join(pool, name)
        changes = np.zeros(len(self.seats), CHANGE)
        scratch = SCRATCH._replace(pairs=np.zeros(1 + pair_count(self)))
        rules.rate(model.rule, registry.state, self.matches, self.seats, changes, pool.dense_members(), scratch)
        return registry, changes, scratch.pairs[1:]


class Pairs(NamedTuple):
    """Every two teams that met in a match. Teams are numbered through the whole history."""

    team_of_seat: Array
    first_seat: Array  # by team, as is the next
    match_of_team: Array
    first: Array  # by pair, as are the rest
    second: Array
    result: Array  # the first team's
    teams_in_match: Array


def pair_count(history: History) -> int:
    teams = history.seats["team"][history.matches["first"] + history.matches["seats"] - 1].astype(np.int64) + 1
    if (count := int((teams * (teams - 1) // 2).sum())) > MAX_PAIRS:
        raise RatingError(f"Pool {quoted(history.pool)} has over {MAX_PAIRS:,} pairs of teams: give a part of it.")
    return count


def pairs_of(history: History) -> Pairs:
    seats, starts, count = history.seats, history.matches["first"], pair_count(history)
    opens = np.diff(seats["team"], prepend=-1) != 0
    first_seat, team_of_seat = np.flatnonzero(opens), opens.cumsum() - 1
    sizes = np.diff(team_of_seat[starts], append=len(first_seat))
    match_of_team = np.repeat(np.arange(len(starts)), sizes)
    later = sizes[match_of_team] - 1 - seats["team"][first_seat]
    first = np.repeat(np.arange(len(first_seat)), later)
    second = first + 1 + np.arange(count) - np.repeat(later.cumsum() - later, later)
    rank = seats["rank"][first_seat]
    result = (1 + np.sign(rank[second] - rank[first])) / 2
    return Pairs(team_of_seat, first_seat, match_of_team, first, second, result, sizes[match_of_team[first]])


class Recorder(Engine):
    """Accepts matches without rating them. Of the control events it honours `void` and `forget`, and counts the rest."""

    def __init__(self, models: Models) -> None:
        super().__init__(Registry(Models(max_gap=models.default.max_gap, id_window=models.default.id_window)))
        self.ignored = 0
        self._matches, self._seats, self._ids = bytearray(), bytearray(), bytearray()
        self._voided: list[tuple[str, int]] = []

    def take(self, event: Event) -> bool:
        if isinstance(event, Match):
            if not super().take(event):
                return False
            self._ids += (0 if event.id is None else key_of("match", event.id)).to_bytes(8, "little")
            if len(self._batch.pools) >= _FLUSH_MATCHES:
                self._flush()
        elif isinstance(event, Void):
            self._voided.append((event.pool, key_of("match", event.id)))
        elif isinstance(event, Forget):
            if (pool := self.registry.pools.get(event.pool)) and event.player in pool.slots:
                self.registry.names[pool.slots.pop(event.player)] = None
        else:
            self.ignored += 1
        return True

    def rate_run(self, run: Run) -> list[bytes]:
        self._matches += run.matches.data
        self._seats += run.seats.data
        self._ids += run.keys.astype("<i8").data
        return []

    def _flush(self) -> None:
        matches, seats = self._batch.columns()
        self._matches += matches.data
        self._seats += seats.data
        self._batch = Batch(self.registry)

    def histories(self) -> Iterator[History]:
        """A forgotten player's matches still count, but the player's name is empty."""
        self._flush()
        matches, seats = np.frombuffer(self._matches, MATCH), np.frombuffer(self._seats, SEAT)
        ids, starts = np.frombuffer(self._ids, "<u8"), matches["seats"].cumsum() - matches["seats"]
        by_pool = np.split(np.argsort(matches["pool"], kind="stable"), np.bincount(matches["pool"]).cumsum())
        for pool, rows in zip(self.registry.pools.values(), by_pool, strict=False):
            kept = rows[~np.isin(ids[rows], np.array([key for name, key in self._voided if name == pool.name], "u8"))]
            own = matches[kept]
            own["pool"], own["first"] = 0, own["seats"].cumsum() - own["seats"]
            own_seats = seats[np.repeat(starts[kept] - own["first"], own["seats"]) + np.arange(own["seats"].sum())]
            real = own_seats["player"] != NOBODY
            slots, own_seats["player"][real] = np.unique(own_seats["player"][real], return_inverse=True)
            if len(slots):
                yield History(pool.name, [self.registry.names[slot] or "" for slot in slots.tolist()], own, own_seats)
