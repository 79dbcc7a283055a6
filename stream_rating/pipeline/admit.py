"""The admit stage: drops repeats, refuses reused ids and times too far ahead, and gives each match its place and time."""

import math
from itertools import compress

import numpy as np
from msgspec.structs import replace

from stream_rating.contract.errors import Refused
from stream_rating.model import clock, tape
from stream_rating.model.compiled.dual import prefetch
from stream_rating.model.compiled.jit import fixed_types, kernel, step
from stream_rating.model.state import Array, Record
from stream_rating.pipeline.batch import MatchBatch, digest
from stream_rating.pool import ids
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry

ACCEPTED, REPEAT, CONFLICT, VOIDED, TOO_FAR, PAST_ITS_STAMP = range(6)
LeftOut = dict[int, Refused | None]  # by a match's place in its batch: its refusal, or None for a repeat


def admit(registry: Registry, batch: MatchBatch) -> tuple[LeftOut, int]:
    """Counts the acceptable matches in, and takes the others out of the batch. Returns those, and how many were late."""
    window = registry.ids
    pools = registry.pool_rows
    matches = batch.matches
    if batch.events:
        window.make_room(len(matches))
    count, accepted, late = _admit(
        matches,
        pools.rows,
        registry.state.models,
        registry.attempts.reserve(len(batch.pools) * pools.words_to_keep),
        registry.attempts.ends,
        pools.segments,
        window.rows,
        window.index,
        window.count,
        window.next_serial,
        window.are_lasting,
    )
    if count > window.count:
        window.extend_to(count)
    if accepted == len(matches):
        return {}, late
    kept = matches["verdict"] == ACCEPTED
    left_out = {at: _refusal(registry, batch, at) for at in np.flatnonzero(~kept).tolist()}
    batch.matches = matches[kept]
    batch.events = list(compress(batch.events, kept))
    batch.pools = list(compress(batch.pools, kept))
    return left_out, late


def admit_amendment(registry: Registry, batch: MatchBatch, serial: int, seq: int, predates_season: bool) -> None:
    """For the one match that an amendment gives. It takes the first one's `seq`, and does not move the pool's clock."""
    (pool,) = batch.pools
    record = registry.pool_rows.edit(pool.number)
    match = batch.matches[0]
    if verdict := _judge_time(record, pool.compiled, match):
        raise _too_far(pool, verdict)
    record["matches"] += 1
    record["matches_dropped"] += 1
    match["number"] = record["matches"]
    match["serial"] = serial
    match["seq"] = seq
    _give_time(record, match)
    match["predates_season"] = predates_season


def admit_prediction(registry: Registry, batch: MatchBatch) -> None:
    """For one match that is only tried. It counts for nothing, and does not move the pool's clock."""
    record = registry.pool_rows.edit(batch.pools[0].number)
    match = batch.matches[0]
    _give_time(record, match)
    match["clock"] = np.fmax(match["clock"], match["time"])


def _refusal(registry: Registry, batch: MatchBatch, at: int) -> Refused | None:
    verdict = batch.matches["verdict"][at]
    pool = registry.numbered[batch.matches["pool"][at]]
    if verdict in (TOO_FAR, PAST_ITS_STAMP):
        return _too_far(pool, verdict)
    if verdict == REPEAT or _was_rated_without_its_fields(registry, batch, at):
        return None
    return ids.clash(batch.events[at].id, verdict == VOIDED)


def _was_rated_without_its_fields(registry: Registry, batch: MatchBatch, at: int) -> bool:
    """Format 2's digests leave out a match's `context`, `features` and `performance`, unless it had `"v":2`."""
    bare = digest(replace(batch.events[at], context=None, features=None, performance=None))
    seen = registry.ids.find(batch.pools[at].number, int(batch.matches["key"][at]), bare)
    return seen is not None and seen.is_inherited and seen.digest == bare


def _too_far(pool: Pool, verdict: int) -> Refused:
    if verdict == PAST_ITS_STAMP:
        message = "`time` is over 300 days after both its record's timestamp and its pool: mend it."
    else:
        years = pool.model.max_gap
        message = f"`time` is more than {years:g} years after the pool's latest: mend the date, or raise max_gap."
    return Refused("too-far-ahead", message)


@fixed_types
@kernel
def _admit(
    matches: Array,
    pools: Array,
    models: Array,
    kept: Array,
    ends: Array,
    pool_segments: Array,
    rows: Array,
    index: Array,
    count: int,
    serial: int,
    are_lasting: bool,
) -> tuple[int, int, int]:
    """`kept` is the tape, and the last five are the id window's. Returns its count, the accepted and the late."""
    accepted = late = 0
    for at, match in enumerate(matches):
        soon = matches[min(at + 8, len(matches) - 1)]
        prefetch(index, ids.first_place(index, soon.pool, soon.key))
        pool = pools[match.pool]
        model = models[match.pool]
        match.verdict = _judge_id(rows, index, pools, models, match) or _judge_time(pool, model, match)
        if match.verdict != ACCEPTED:
            continue
        tape.keep(kept, ends, tape.POOL_TABLE, pools, pool_segments, match.pool)
        if not math.isnan(match.time):
            clock.advance(pool, model, match.time, _stamp(match))
            late += match.time < pool.newest
        _give_time(pool, match)
        if match.digest:
            ids.add(rows, index, count, pools, match.pool, match.key, match.digest, serial, are_lasting)
            match.serial = serial
            count += 1
            serial += 1
        pool.seq += 1
        pool.matches += 1
        match.seq = pool.seq
        match.number = pool.matches
        accepted += 1
    return count, accepted, late


@step
def _judge_id(rows: Array, index: Array, pools: Array, models: Array, match: Record) -> int:
    if not match.digest:
        return ACCEPTED
    at = ids.find(rows, index, pools, models, match.pool, match.key, match.digest)
    if at == ids.NOT_FOUND:
        return ACCEPTED
    if rows[at].digest == match.digest:
        return REPEAT
    if rows[at].number < pools[match.pool].ids_dropped:
        return ACCEPTED
    return VOIDED if rows[at].digest == ids.VOIDED else CONFLICT


@step
def _judge_time(pool: Record, model: Record, match: Record) -> int:
    if clock.is_too_far(pool, model, match["time"], _stamp(match)):
        return TOO_FAR
    if clock.is_past_its_stamp(pool, match["time"], _stamp(match)):
        return PAST_ITS_STAMP
    return ACCEPTED


@step
def _stamp(match: Record) -> float:
    return float(match["stamp"]) if match["stamp"] > 0 else math.nan


@step
def _give_time(pool: Record, match: Record) -> None:
    """A match that has no time takes the pool's."""
    match["predates_forget"] = match["time"] < pool["last_forget"]
    match["predates_season"] = match["time"] < pool["season_start"]
    match["clock"] = pool["latest"]
    if math.isnan(match["time"]):
        match["time"] = pool["latest"]
