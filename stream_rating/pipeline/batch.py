"""Matches as named columns, and how checked events become those. Nothing here reads or changes a pool's state."""

import math
from array import array
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, repeat
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from stream_rating.contract.context import has_fields
from stream_rating.contract.events import Match
from stream_rating.model.compiled.jit import fixed_types, kernel
from stream_rating.model.state import CONTEXT, FIELD, MATCH, NOBODY, SEAT, Array, row_format, zeroed
from stream_rating.pool.pool import Pool

_match_row = row_format(
    MATCH, "pool", "home", "time", "weight", "stamp", "key", "digest", "teams", "scored", "seats"
).pack
_field_row = row_format(FIELD, "term", "team", "value").pack
_encode = msgspec.json.Encoder().encode
_encode_sorted = msgspec.msgpack.Encoder(order="sorted").encode
_NO_STAMPS = repeat(0)
_POINT = ord(".")  # a search of bytes for a number is several times as fast as one for bytes


class GivenFields(Struct, gc=False):
    """A batch's context values and features. A FIELD row's `term` is an index into `terms`, until it is resolved."""

    rows: Array
    terms: list[Any]  # each a Term, or a plain tuple with the same values
    pools: list[Pool]  # by term
    found: Any = None  # by term: its row among the shard's terms, once it has been looked up


class MatchBatch(Struct, gc=False):
    """Matches of any mix of pools: a MATCH row for each, and a SEAT row for each of its players and stand-ins."""

    pools: list[Pool]  # by match, or just one for all
    matches: Array
    seats: Array  # a seat's `player` is NOBODY until it is resolved
    entries: Array  # by seat: an index into `names`
    names: list[Any]  # each a player's id, or a StandIn
    name_pools: list[Pool]  # by name
    events: list[Match]  # by match. Those that came as arrays have none.
    given: GivenFields | None = None
    # Filled in by `resolve`.
    slots: Any = None  # by name
    fields: Array | None = None  # the FIELD rows that the kernels read
    has_stand_ins: bool = False
    has_aliases: bool = False
    barred: dict[int, set[str]] | None = None  # by match: the forgotten players whose seats guests took


def from_events(events: list[Match], pools: list[Pool], stamps_ms: Iterable[int] = _NO_STAMPS) -> MatchBatch:
    rows = bytearray()
    names: list[Any] = []
    name_pools: list[Pool] = []
    sizes = []
    results: list[float] = []
    are_plain = True
    for match, pool, stamp_ms in zip(events, pools, stamps_ms):
        for team in match.teams:
            names += team
            sizes.append(len(team))
        seats = len(names) - len(name_pools)
        name_pools += (pool,) * seats
        results += match.ranks or ()
        if match.scores is not None:
            results += match.scores
        if match.weights or match.context or match.features or match.performance or match.forfeits:
            are_plain = False
        rows += _match_row(
            pool.number,
            -1 if match.home is None else match.home,
            math.nan if match.time is None else match.time.timestamp(),
            1.0 if match.weight is None else match.weight,
            stamp_ms / 1000,
            0 if match.id is None else xxh3_64_intdigest(match.id.encode()),
            0 if match.id is None else digest(match),
            len(match.teams),
            match.scores is not None,
            seats,
        )
    matches = np.ndarray(len(events), MATCH, rows)
    batch = MatchBatch(pools, matches, zeroed(len(names), SEAT), _counting(len(names)), names, name_pools, events)
    _lay_out(matches, array("i", sizes), array("d", results), batch.seats)
    if not are_plain:
        _add_weights(batch)
        _add_forfeits(batch)
        _add_fields(batch)
    return batch


@lru_cache(maxsize=64)
def _counting(count: int) -> Array:
    """The entries of a batch in which each seat has a name of its own. It is shared, so must not be changed."""
    return np.arange(count, dtype=np.int32)


@fixed_types
@kernel
def _lay_out(matches: Array, team_sizes: Any, results: Any, seats: Array) -> None:
    """`results` holds each match's ranks, and then any scores."""
    at = team_at = result_at = 0
    for match in matches:
        match.first = at
        for t in range(match.teams):
            for _ in range(team_sizes[team_at + t]):
                seat = seats[at]
                seat.player = NOBODY
                seat.team = t
                seat.weight = 1.0
                seat.stand_in = math.nan
                seat.rank = results[result_at + t]
                seat.score = results[result_at + match.teams + t] if match.scored else math.nan
                at += 1
        team_at += match.teams
        result_at += 2 * match.teams if match.scored else match.teams


def _add_weights(batch: MatchBatch) -> None:
    for at, match in enumerate(batch.events):
        if match.weights:
            weights = list(chain.from_iterable(match.weights))
            first = batch.matches["first"][at]
            batch.seats["weight"][first : first + len(weights)] = weights


def _add_forfeits(batch: MatchBatch) -> None:
    for at, match in enumerate(batch.events):
        if match.forfeits:
            row = batch.matches[at]
            seats = batch.seats[row["first"] : row["first"] + row["seats"]]
            seats["forfeits"] = np.isin(seats["team"], match.forfeits)


def _add_fields(batch: MatchBatch) -> None:
    rows = bytearray()
    terms: list[Any] = []
    term_pools: list[Pool] = []
    counts: list[int] = []
    performances: list[float] = []
    for match, pool in zip(batch.events, batch.pools):
        start = len(terms)
        if match.context:
            for name, value in match.context.items():
                rows += _field_row(len(terms), CONTEXT, 0)
                terms.append((True, name, value))
        contexts = len(terms) - start
        for team, features in enumerate(match.features or ()):
            for name, value in features.items():
                if type(value) is str:
                    rows += _field_row(len(terms), team, 1)
                    terms.append((False, name, value))
                else:
                    rows += _field_row(len(terms), team, value)
                    terms.append((False, name, None))
        term_pools += (pool,) * (len(terms) - start)
        counts += len(terms) - start, contexts, match.performance is not None
        if match.performance:
            performances += chain.from_iterable(match.performance)
    if terms or performances:
        batch.given = GivenFields(np.ndarray(len(terms), FIELD, rows), terms, term_pools)
        _lay_out_fields(batch.matches, batch.seats, array("i", counts), array("d", performances))


@fixed_types
@kernel
def _lay_out_fields(matches: Array, seats: Array, counts: Any, performances: Any) -> None:
    first_field = at = 0
    for n in range(len(matches)):
        match = matches[n]
        match.first_field = first_field
        match.fields = counts[3 * n]
        match.contexts = counts[3 * n + 1]
        match.performed = counts[3 * n + 2]
        first_field += match.fields
        if match.performed:
            for seat in seats[match.first : match.first + match.seats]:
                seat.performance = performances[at]
                at += 1


def digest(match: Match) -> int:
    """Hashes a match's content, however spelt, to tell a repeat from a conflict. Stored, so it must never change."""
    content = _encode((match.teams, match.ranks, match.scores, match.home))
    if _POINT in content:  # 1.0 may stand for 1
        content = _encode((match.teams, _whole(match.ranks), _whole(match.scores), match.home))
    if match.weight is not None and match.weight != 1:
        content += _encode(match.weight)
    if match.weights and any(weight != 1 for team in match.weights for weight in team):
        content += _encode(match.weights)
    if has_fields(match):
        content += _encode_sorted((match.context, match.features, match.performance))
    if match.forfeits:
        content += b"forfeits" + _encode(match.forfeits)
    return xxh3_64_intdigest(content) | 1


def _whole(numbers: Sequence[float] | None) -> Sequence[float] | None:
    return numbers and [int(number) if number == int(number) else number for number in numbers]
