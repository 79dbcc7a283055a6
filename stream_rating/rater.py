"""`Rater`, the library's entry point."""

import logging
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from stream_rating.contract.context import as_context
from stream_rating.contract.errors import RatingError, Refused, quoted
from stream_rating.contract.events import Match
from stream_rating.contract.ids_and_times import as_name
from stream_rating.contract.outcomes import LINE_FIELDS, STANDING_FIELDS, Outcome, RankedChange
from stream_rating.contract.settings import GivenModels, Models
from stream_rating.pipeline.arrays import RatedArrays, rate_arrays
from stream_rating.pipeline.balance import Balance, balance
from stream_rating.pipeline.check import read_event, read_line_up
from stream_rating.pipeline.core import Sent
from stream_rating.pipeline.decode import MATCH_FIELDS, as_record, did_you_mean_a_field
from stream_rating.pipeline.encode import to_json
from stream_rating.pipeline.fixtures import fixture_rows
from stream_rating.pipeline.next_pairs import NextPairs, Pairing
from stream_rating.pipeline.predict import Prediction, predict
from stream_rating.pool.board import Board, Order, View
from stream_rating.pool.ledger import summed
from stream_rating.pool.pool import Pool
from stream_rating.pool.seasons import ListedSeason, Season
from stream_rating.pool.snapshot import SeasonRecord, Standing, as_they_are, numbers_of
from stream_rating.pool.terms import terms_of, unseen
from stream_rating.store.shard import Shard
from stream_rating.store.state_file import open_state

log = logging.getLogger(__name__)

Context = Mapping[str, str] | None


class Rated(NamedTuple):
    outcomes: list[Outcome]
    refusals: list[tuple[int, Refused]]  # each with the index of its event
    duplicates: int


class Rater:
    """Rates matches as the worker does. Keyword arguments are the model's settings, and `pools` sets some by pool.

    >>> rater = Rater()
    >>> outcome = rater.rate(winner="ann", loser="bob")
    >>> outcome.expected, round(outcome.changes[0].after)
    ([0.5, 0.5], 1538)
    >>> [each.player for each in rater.leaderboard()]
    ['ann', 'bob']

    Use it from one thread at a time.
    """

    def __init__(self, **settings: Any) -> None:
        self._shard = Shard.empty(Models(**settings))
        self._shard.is_exact = True
        self._board: tuple[object, Board] | None = None  # with what it is a board of
        self.last_decay: Outcome | None = None  # the `decay` record, if any, that followed the latest call of `rate`

    def rate(self, event: Mapping[str, Any] | None = None, /, **fields: Any) -> Outcome | None:
        """Applies one event, given as a mapping or as keywords. Returns None for a repeat, and raises `Refused`.

        An unknown keyword is refused. A mapping is read as a record is, so a match's unknown fields are named once in
        the log, and ignored. The records of a large season, drop or refund come as one outcome, with the last one's `seq`.
        """
        shard = self._shard
        if event:
            fields = _merged(event, fields)
        elif not MATCH_FIELDS.issuperset(fields):
            _check_keywords(fields, fields.get("type"))
        checked = read_event(as_record(fields), 0, shard.decode)
        self.last_decay = None
        if isinstance(checked, Match):
            outcome = shard.rate_one(checked)
            if shard.job:
                self.last_decay = self._finish([])
            return outcome
        with shard.registry.attempts:
            parts = shard.start(checked)
            return self._finish(parts) if parts else None

    def _finish(self, parts: list[Outcome]) -> Outcome:
        while self._shard.job:
            parts += self._shard.resume()
        return _as_one(parts)

    def preview(self, event: Mapping[str, Any] | None = None, /, **fields: Any) -> Outcome | None:
        """Returns or raises what `rate` would, and changes nothing.

        >>> rater = Rater()
        >>> round(rater.preview(winner="ann", loser="bob").changes[0].after), rater.pools
        (1538, [])
        """
        last_decay = self.last_decay
        try:
            with self._shard.registry.attempts.trial():
                return self.rate(event, **fields)
        finally:
            self.last_decay = last_decay

    def rate_many(self, records: Iterable[Mapping[str, Any]]) -> Rated:
        """Applies events in order. Those that are refused are listed, and the rest still count."""
        outcomes, unwritable = list[Outcome](), dict[int, Refused]()

        def written() -> Iterator[Sent]:
            for index, record in enumerate(records):
                try:
                    yield Sent(as_record(record))
                except Refused as refusal:
                    unwritable[index] = refusal
                    yield Sent(None)

        step = self._shard.run(written(), outcomes.extend, math.inf)
        return Rated(outcomes, list((dict(step.refusals) | unwritable).items()), len(step.repeats))

    def rate_frame(self, frame: Any, **layout: Any) -> Any:
        """Rates a pandas or polars frame as the command rates a table, and returns its ledger as the same kind of frame.

        The keywords are the settings for tables, such as `columns`, `pool` and `day_first`. Each line of the ledger
        has the position of its `row`. Rows that are left out, refused or dropped as repeats are told in warnings.
        """
        from stream_rating.files.frames import as_frame, kind_of, read_frame, run_frame

        outcomes = list[Outcome]()
        registry = self._shard.registry
        found = read_frame(frame, layout, registry=registry)
        with registry.ids.lasting():
            rows = run_frame(found, self._shard, outcomes.extend)
        outcomes = [outcome for outcome in outcomes if outcome.type != "decay"]
        lines = [
            (row, outcome, change) for row, outcome in zip(rows, outcomes, strict=True) for change in outcome.changes
        ]
        columns: dict[str, list[Any]] = {"row": [row for row, _, _ in lines]}
        columns |= {name: [getattr(outcome, name) for _, outcome, _ in lines] for name in ("pool", "id", "time")}
        columns["expected"] = [
            None if own.team is None else (outcome.expected or ())[own.team] for _, outcome, own in lines
        ]
        columns |= {name: [getattr(own, name) for *_, own in lines] for name in LINE_FIELDS}
        if any(isinstance(own, RankedChange) for *_, own in lines):
            columns |= {name: [getattr(own.standing, name, None) for *_, own in lines] for name in STANDING_FIELDS}
        for name in sorted({name for outcome in outcomes for name in outcome.context or ()}):
            columns[f"offset_{name}"] = [(own.offsets or {}).get(name) for *_, own in lines]
        if self._shard.registry.follows_jumps:
            columns["surprise"] = [own.surprise for *_, own in lines]
        return as_frame(kind_of(frame), columns)

    def predict_frame(self, frame: Any, *, context: Context = None, **layout: Any) -> Any:
        """Predicts each row of a frame that has no result, and returns the same kind of frame. Nothing is rated."""
        from stream_rating.files.frames import frame_of_rows, kind_of, read_frame, warn_of

        found, registry, rows = read_frame(frame, layout, for_fixtures=True), self._shard.registry, []
        for row, match in found.fixtures:
            try:
                match.pool = self._pool(None if match.pool == "default" else match.pool).name
                rows += [
                    {"row": row, "pool": match.pool} | each
                    for each in fixture_rows(registry, match, as_context(context), found.names)
                ]
            except Refused as refusal:
                found.refusals.append((row, b"", refusal))
        found.skipped = {}
        warn_of(found)
        if not rows:
            raise RatingError("The frame has no fixture: every row has a result, or lacks a player.")
        return frame_of_rows(kind_of(frame), rows)

    def leaderboard_frame(self, kind: str = "pandas", pool: str | int | None = None, *, context: Context = None) -> Any:
        """The leaderboard as a pandas or polars frame, with each player's tags as JSON."""
        from stream_rating.files.frames import as_frame

        board = self.leaderboard(pool, context=context)
        columns = {name: [getattr(each, name) for each in board] for name in Standing.__struct_fields__}
        seasons = columns.pop("season")
        columns |= {
            f"season_{name}": [getattr(each, name) for each in seasons] for name in SeasonRecord.__struct_fields__
        }
        return as_frame(kind, columns | {"tags": [to_json(each.tags).decode() for each in board]})

    def rate_arrays(
        self,
        first: ArrayLike,
        second: ArrayLike,
        result: ArrayLike = 1.0,
        *,
        time: ArrayLike | None = None,
        home: ArrayLike | None = None,
        margin: ArrayLike | None = None,
        context: Mapping[str, ArrayLike] | None = None,
        features: Mapping[str, Sequence[ArrayLike]] | None = None,
        performance: ArrayLike | None = None,
        pool: str | int = "default",
    ) -> RatedArrays:
        """Rates two-sided matches in order, far faster than as events. They have no ids, so none is a repeat.

        `first` and `second` hold a player id for each match, or a row of them for teams. `result` is the first side's:
        1, 0.5 or 0. `time` is Unix seconds or datetime64, `home` is 0, 1 or -1 for neither, and `margin` is the first
        side's score less the second's. `context` has a column for each name, `features` a pair of columns for each name
        (the first side's and the second's), and `performance` a row for each match with a number for each seat.
        If any match is invalid, it raises and rates none.
        """
        columns = first, second, result, time, home, margin, context, features, performance
        return rate_arrays(self._shard, as_name(pool, "pool"), *columns)

    def predict(self, match: Mapping[str, Any] | None = None, /, **fields: Any) -> Prediction:
        """What is expected of a match without its result. Unknown players count as newcomers."""
        return predict(self._shard.registry, read_line_up(as_record(_merged(match or {}, fields))))

    def balance(
        self,
        parties: Sequence[Any],
        teams: int | None = None,
        *,
        team_size: int | None = None,
        party_feature: str | None = None,
        pool: str | int = "default",
        context: Context = None,
    ) -> Balance:
        """Splits parties into the fairest teams, and keeps each party whole. A party is a list of ids, or one id.

        There are two teams, unless `teams` or `team_size` says otherwise. `party_feature` names the feature that counts
        a team's players who are in a party. Raises `Refused` if the parties cannot make such teams.

        >>> Rater().balance([["ann", "bob"], "cy", "dee"]).teams
        [['ann', 'bob'], ['cy', 'dee']]
        """
        sizes = {"teams": teams, "team_size": team_size}
        question = as_record({"parties": parties, **sizes, "party_feature": party_feature, "context": context})
        return balance(self._shard.registry, as_name(pool, "pool"), question)

    def next_pairs(
        self, limit: int = 10, *, pool: str | int | None = None, focus: str | int | None = None
    ) -> NextPairs:
        """The pairs of players whose match would teach the most. With a `focus`, that player is in each."""
        return Pairing(self._shard.registry, self._pool(pool), None if focus is None else str(focus)).best(limit)

    @property
    def pools(self) -> list[str]:
        return list(self._shard.registry.pools)

    def leaderboard(
        self,
        pool: str | int | None = None,
        *,
        limit: int | None = None,
        context: Context = None,
        order: Order | None = None,
        tier: str | None = None,
        tags: Mapping[str, str] | None = None,
        min_games: int = 0,
        during: str | int | None = None,
        season: str | int | None = None,
    ) -> list[Standing]:
        """Best first. `pool` may be left out while there is only one. In a `context`, ratings include the offsets.

        `during` gives the board of the season with that id, and `season` the one that it closed. The other keywords are
        those of a leaderboard over HTTP.
        """
        registry = self._shard.registry
        if not registry.pools:
            return []
        found = self._pool(pool)
        closing = registry.seasons.closing(found, *(None if each is None else str(each) for each in (season, during)))
        board = self._board_of(found, as_context(context), closing)
        tagged = tuple((str(key), str(value)) for key, value in (tags or {}).items())
        return board.standings(board.select(View(order, tags=tagged, tier=tier, min_games=min_games))[:limit])

    def seasons(self, pool: str | int | None = None) -> list[ListedSeason]:
        """A pool's seasons, oldest first, each with its `id`, `time` and `seq`."""
        return self._shard.registry.seasons.listed(self._pool(pool))

    def player(self, player: str | int, pool: str | int | None = None, *, context: Context = None) -> Standing:
        """One player's standing. Raises `RatingError` if there is no such player or pool."""
        found = self._pool(pool)
        if (slot := found.slot_of(str(player))) is None:
            raise RatingError(f"Pool {quoted(found.name)} has no player {quoted(player)}.")
        registry = self._shard.registry
        asked = as_context(context)
        own = as_they_are(registry, found, numbers_of(registry, found, np.array([slot])), asked)
        return self._board_of(found, asked).place(own)[0]

    def describe(self, pool: str | int | None = None) -> dict[str, Any]:
        """A pool's counts, its newcomer, what it has learnt and how well it predicts, as `/v1/pools/{pool}` gives them."""
        return self._shard.registry.describe(self._pool(pool))

    def save(self, path: str | PathLike[str]) -> None:
        """Writes a state file, which `stream-rating rate --state` can go on from."""
        with open_state(Path(path), write=True) as state:
            state.commit(self._shard.all_rows(), replace=True)

    @classmethod
    def load(cls, path: str | PathLike[str], **settings: Any) -> Self:
        """Reads a state file, with the settings stored in it. Any that are given replace only themselves."""
        rater = cls()
        with open_state(Path(path), write=False) as state:
            rater._shard = state.restore(GivenModels(settings))
        rater._shard.is_exact = True
        return rater

    def _board_of(self, pool: Pool, context: Mapping[str, str], closing: Season | None = None) -> Board:
        key = pool, pool.seq, context, closing
        if not self._board or self._board[0] != key:
            if never_seen := unseen(pool, terms_of(context)):
                log.warning(
                    "Pool %s has never seen %s, which adds no points.", quoted(pool.name), quoted(never_seen, 300)
                )
            self._board = key, Board.of(self._shard.registry, pool, closing, context=context)
        return self._board[1]

    def _pool(self, name: str | int | None) -> Pool:
        pools = self._shard.registry.pools
        if name is None and len(pools) == 1:
            return next(iter(pools.values()))
        if (pool := pools.get("default" if name is None else str(name))) is None:
            raise RatingError(f"Name one of the pools {quoted(self.pools, 200)}.")
        return pool


def _merged(event: Mapping[str, Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    merged = {**event, **keywords}
    _check_keywords(keywords, merged.get("type"))
    return merged


def _check_keywords(keywords: Mapping[str, Any], kind: object) -> None:
    """A control event's own checks refuse an unknown field, but a match's would ignore it."""
    if kind not in (None, "match"):
        return
    for name in keywords:
        if name not in MATCH_FIELDS:
            raise Refused("unknown-field", f"A match has no field {quoted(name)}.{did_you_mean_a_field(name)}")


def _as_one(parts: list[Outcome]) -> Outcome:
    whole = parts[0]
    if len(parts) > 1:
        whole.seq = parts[-1].seq
        whole.more = False
        whole.changes = summed([line for part in parts for line in part.changes], [])
        if whole.players is not None:
            whole.players = [player for part in parts for player in part.players or ()]
        if whole.refunded is not None:
            whole.refunded = [seq for part in parts for seq in part.refunded or ()]
    return whole
