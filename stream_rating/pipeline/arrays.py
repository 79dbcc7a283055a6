"""Matches that come as arrays. They are checked as columns, and enter the pipeline as a `MatchBatch`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stream_rating.contract.errors import Refused
from stream_rating.contract.events import MAX_PLAYERS
from stream_rating.contract.ids_and_times import LAST_S, as_name, is_a_date_in_digits
from stream_rating.model.state import MATCH, NOBODY, SEAT, Array
from stream_rating.pipeline.admit import admit
from stream_rating.pipeline.array_fields import ArrayFields
from stream_rating.pipeline.batch import MatchBatch
from stream_rating.pipeline.controls.decay import begins_a_day
from stream_rating.pipeline.core import Pipeline
from stream_rating.pipeline.rate import ChangeBatch
from stream_rating.pool.pool import Pool

_CHUNK_SEATS = 1 << 13  # so that the columns stay in the processor's cache


class RatedArrays(NamedTuple):
    """Results as arrays: the first side's `expected` by match, and the rest by match and seat, first side first."""

    expected: Array
    delta: Array
    after: Array
    sigma: Array


def rate_arrays(
    pipeline: Pipeline,
    name: str,
    first: ArrayLike,
    second: ArrayLike,
    result: ArrayLike,
    time: ArrayLike | None,
    home: ArrayLike | None,
    margin: ArrayLike | None,
    context: Mapping[str, ArrayLike] | None,
    features: Mapping[str, Sequence[ArrayLike]] | None,
    performance: ArrayLike | None,
) -> RatedArrays:
    """Rates all of the matches or, if one is refused, none."""
    registry = pipeline.registry
    registry.models.check_allowed(name)
    names, entries, first_size = _number_players(first, second)
    count, size = entries.shape
    results = _column("result", result, count)
    homes = _column("home", -1 if home is None else home, count)
    margins = _column("margin", np.nan if margin is None else margin, count)
    _require("result", (results == 0) | (results == 0.5) | (results == 1), "1, 0.5 or 0")
    _require("home", (homes == -1) | (homes == 0) | (homes == 1), "0, 1 or -1")
    _require("margin", ~(abs(margins) > 1e15), "a number within ±1e15, or NaN")
    times = _seconds(time, count)
    fields = ArrayFields((count, size), context, features, performance)
    rated = RatedArrays(np.empty(count), *np.empty((3, count, size)))
    if not count:
        return rated

    with registry.attempts:
        pool = registry.pool_for(name)
        step = min(count, _CHUNK_SEATS // size)
        matches, seats = _blank_rows(pool.number, step, first_size, size)
        # One batch takes each chunk in turn, so that its names and terms are looked up only once.
        batch = MatchBatch([pool], matches, seats, entries, names, [pool] * len(names), [], fields.given(pool))
        for part in _chunks(pool, times, step):
            length = part.stop - part.start
            batch.matches = matches[:length]
            batch.matches["home"] = homes[part]
            batch.matches["time"] = times[part]
            seats["rank"][:length, :first_size] = 1 - results[part, None]
            seats["score"][:length, 0] = margins[part]
            batch.seats = seats[:length].ravel()
            batch.entries = entries[part].ravel()
            fields.add_to(batch, part)
            _copy_out(_rate_chunk(pipeline, batch, part.start), rated, part)
    return rated


def _chunks(pool: Pool, times: Array, most: int) -> Iterator[slice]:
    """Each must be rated before the next is asked for. A match that may make decay due is a chunk by itself."""
    start = 0
    while start < len(times):
        end = min(start + most, len(times))
        if pool.decay and len(firsts := np.flatnonzero(begins_a_day(pool, times[start:end]))):
            end = start + max(int(firsts[0]), 1)
        yield slice(start, end)
        start = end


def _blank_rows(pool: int, count: int, first_size: int, size: int) -> tuple[Array, Array]:
    """MATCH rows, and SEAT rows by match, with all that is the same for every match filled in."""
    matches = np.zeros(count, MATCH)
    matches["pool"] = pool
    matches["first"] = np.arange(count) * size
    matches["seats"] = size
    matches["weight"] = 1
    seats = np.zeros((count, size), SEAT)
    seats["team"] = np.arange(size) >= first_size
    seats["weight"] = 1
    seats["stand_in"] = np.nan
    seats["rank"] = 0.5
    return matches, seats


def _rate_chunk(pipeline: Pipeline, batch: MatchBatch, start: int) -> ChangeBatch:
    years = batch.pools[0].model.max_gap
    left_out, _ = admit(pipeline.registry, batch)
    if left_out:  # they have no ids, so only a time can be at fault
        raise _wrong("time", start + min(left_out), f"a time within {years:g} years of the pool's latest")
    rated = pipeline.rate_batch(batch)
    while pipeline.job:
        pipeline.resume()
    return rated


def _copy_out(chunk: ChangeBatch, rated: RatedArrays, part: slice) -> None:
    changes = chunk.changes.reshape(rated.after[part].shape)
    rated.expected[part] = changes["expected"][:, 0]
    for field in ("delta", "after", "sigma"):
        getattr(rated, field)[part] = changes[field]
    if chunk.batch.has_stand_ins:  # who are forgotten players, and have no rating
        are_guests = (chunk.batch.seats["player"] == NOBODY).reshape(changes.shape)
        rated.after[part][are_guests] = rated.sigma[part][are_guests] = np.nan


def _wrong(field: str, match: int, wanted: str) -> Refused:
    return Refused("invalid-field", f"`{field}` is wrong in match {match}: give {wanted}.")


def _require(field: str, valid: Array, wanted: str) -> None:
    if not valid.all():
        raise _wrong(field, int(np.argmin(valid)), wanted)


def _column(field: str, values: ArrayLike, count: int) -> Array:
    try:
        return np.broadcast_to(np.asarray(values, float), count)
    except (TypeError, ValueError):
        raise Refused(
            "invalid-field", f"`{field}` must be one number, or one for each of the {count} matches."
        ) from None


def _seconds(time: ArrayLike | None, count: int) -> Array:
    times = np.asarray(np.nan if time is None else time)
    are_dates = times.dtype.kind == "M"
    if are_dates:
        times = (times - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    seconds = _column("time", times, count)
    _require("time", ~((seconds < -6e10) | (seconds > LAST_S)), "Unix seconds or datetime64")
    if not are_dates:
        suspects = np.unique(seconds[((seconds > 1.9e7) & (seconds < 2.1e7)) | (seconds > 1.9e11)])
        if run_together := list(filter(is_a_date_in_digits, suspects.tolist())):
            _require("time", seconds != run_together[0], "Unix seconds or datetime64, and not a date run together")
    return np.where(seconds == 0, np.nan, seconds)


def _number_players(first: ArrayLike, second: ArrayLike) -> tuple[list[str], Array, int]:
    """Returns the distinct ids in order of appearance, each seat's index into them, and the size of the first side."""
    try:
        sides = [np.asarray(side) for side in (first, second)]
        ids = np.column_stack(sides)
        first_size = 1 if sides[0].ndim == 1 else sides[0].shape[1]
        if ids.ndim != 2 or not 0 < first_size < ids.shape[1] <= MAX_PLAYERS:
            raise ValueError
    except (ValueError, IndexError):
        raise Refused(
            "invalid-field", "`first` and `second` must each hold an id, or a row of them, for every match."
        ) from None
    flat = ids.ravel()
    if ids.dtype.kind in "iu" and ids.size and flat.min() >= 0 and flat.max() < 4 * ids.size + 1024:
        seen_at = np.full(int(flat.max()) + 1, ids.size)  # small integers need no hashing
        np.minimum.at(seen_at, flat, np.arange(ids.size))
        distinct = flat[np.sort(seen_at[seen_at < ids.size])]
        seen_at[distinct] = np.arange(len(distinct))
        names, codes = list(map(str, distinct.tolist())), seen_at[ids]
    else:
        given: list[Any] = flat.tolist()
        numbers: dict[str, int] = {}
        number_of = {each: numbers.setdefault(as_name(each, "first"), len(numbers)) for each in dict.fromkeys(given)}
        names, codes = (
            list(numbers),
            np.fromiter(map(number_of.__getitem__, given), np.intp, ids.size).reshape(ids.shape),
        )
    ordered = codes if ids.shape[1] == 2 else np.sort(codes)
    if (twice := ordered[:, 1:] == ordered[:, :-1]).any():
        raise Refused("duplicate-player", f"Match {np.argmax(twice.any(axis=1))} lists a player twice: list each once.")
    return names, codes.astype(np.int32), first_size
