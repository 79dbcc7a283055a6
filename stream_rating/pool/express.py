"""A run of plain matches, accepted and rated as columns. It gives what `Engine.take` would, one by one."""

from datetime import datetime
from itertools import repeat
from math import nan
from typing import NamedTuple

import msgspec
import numpy as np
from xxhash import xxh3_64_digest

from stream_rating.contract.errors import Refused
from stream_rating.contract.fields import as_time, from_timestamp
from stream_rating.model import intake
from stream_rating.model.state import MATCH, NOBODY, SEAT, Array
from stream_rating.plain import write
from stream_rating.plain.scan import Scan
from stream_rating.plain.text import joined
from stream_rating.pool.admission import NO_ID, Admission
from stream_rating.pool.pool import Pool, as_moment
from stream_rating.pool.registry import Registry
from stream_rating.pool.window import clash


class Run(NamedTuple):
    """The accepted matches."""

    scan: Scan
    rows: Array
    pools: list[Pool]
    times: list[datetime | None]
    numbers: Array  # for each: its number in the id window, and among its pool's matches; the epoch; the seq
    keys: Array
    matches: Array
    seats: Array


def pool_names(scan: Scan) -> list[str]:
    return [
        name or "default"
        for name in joined(scan.data, scan.rows["pool"] * scan.rows["plain"][:, None]).decode().split("\0")
    ]


def admit(
    admission: Admission, scan: Scan, rows: Array, pools: list[Pool], codes: Array, timestamps: list[int]
) -> tuple[Run | None, dict[int, Refused], int]:
    """`codes` says which of `pools` each row is for. Returns the accepted, the refusals by row, and the count of repeats."""
    refusals: dict[int, Refused] = {}
    times = _times(scan, rows, timestamps, refusals)
    ids = joined(scan.data, rows["id"]).split(b"\0")
    arrivals = np.zeros(len(rows), intake.ARRIVAL)
    arrivals["key"], arrivals["digest"] = _hashes(ids), _hashes(write.contents(scan, rows)) | 1
    arrivals["has_id"], arrivals["time"] = rows["id"][:, 1] > 0, [time.timestamp() if time else nan for time in times]

    order = np.delete(np.arange(len(rows)), list(refusals))
    order = order[np.argsort(codes[order], kind="stable")]
    grouped, bases = _bytes(arrivals)[order].view(intake.ARRIVAL), np.zeros((len(pools), 5), np.int64)
    starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    present, edges = codes[order[starts]], [*starts.tolist(), len(order)]
    if len(order):
        groups = zip(present.tolist(), edges, edges[1:], strict=False)
        bases[present] = [admission.accept_all(pools[code], grouped[start:end]) for code, start, end in groups]
    _bytes(arrivals)[order] = _bytes(grouped)

    verdicts = arrivals["verdict"]
    repeated = (verdicts == intake.SEEN) & (arrivals["seen"] == arrivals["digest"])
    for at in np.flatnonzero((verdicts > intake.ACCEPTED) & ~repeated).tolist():
        too_far = verdicts[at] == intake.TOO_FAR
        refusals[at] = pools[codes[at]].too_far_ahead() if too_far else clash(ids[at].decode(), arrivals["seen"][at])
    kept = np.flatnonzero(verdicts == intake.ACCEPTED)
    if not len(kept):
        return None, refusals, int(repeated.sum())
    if len(kept) < len(rows):
        rows, arrivals, codes, times = rows[kept], arrivals[kept], codes[kept], [times[at] for at in kept.tolist()]
    if not all(times):
        times = [time or as_moment(latest) for time, latest in zip(times, arrivals["time"].tolist(), strict=True)]
    return (
        _run(admission.registry, scan, rows, pools, codes, times, arrivals, bases[codes]),
        refusals,
        int(repeated.sum()),
    )


def _bytes(records: Array) -> Array:
    """numpy copies records field by field, and opaque ones far faster."""
    return records.view(f"V{records.itemsize}")


def _hashes(values: list[bytes]) -> Array:
    return np.frombuffer(b"".join(map(xxh3_64_digest, values)), ">i8")


def _times(scan: Scan, rows: Array, timestamps: list[int], refusals: dict[int, Refused]) -> list[datetime | None]:
    """Each spelling is read once: a busy ladder repeats its seconds, and a history its dates."""
    spellings = joined(scan.data, rows["time"]).split(b"\0")
    known: dict[bytes, datetime | None] = dict.fromkeys(spellings)
    faults = {}
    values = msgspec.json.decode(b"[%s]" % b",".join([each or b"0" for each in known]))
    for spelling, given in zip(known, values, strict=True):
        try:
            known[spelling] = as_time(given) if given else None
        except Refused as refusal:
            faults[spelling] = refusal.with_traceback(None)
    if faults:
        refusals |= {at: faults[each] for at, each in enumerate(spellings) if each in faults}
    return [known[each] or from_timestamp(stamp) for each, stamp in zip(spellings, timestamps, strict=True)]


def _run(
    registry: Registry, scan: Scan, rows: Array, pools: list[Pool], codes: Array,
    times: list[datetime | None], arrivals: Array, bases: Array,
) -> Run:  # fmt: skip
    sizes = rows["seats"]
    matches = np.empty(len(rows), MATCH)
    matches["pool"], matches["home"], matches["weight"] = bases[:, 4], rows["home"], 1
    matches["seats"], matches["first"] = sizes, sizes.cumsum() - sizes
    matches["time"], matches["clock"] = arrivals["time"], arrivals["clock"]
    numbers = bases[:, :4] + np.column_stack([arrivals["id_at"], arrivals["accepted"], 0 * sizes, arrivals["accepted"]])
    numbers[~arrivals["has_id"], 0] = NO_ID

    places = _bytes(scan.places)[np.repeat(rows["first"] - matches["first"], sizes) + np.arange(sizes.sum())].view(
        scan.places.dtype
    )
    names, owners = joined(scan.data, places["name"]).decode().split("\0"), codes.repeat(sizes).tolist()
    known = map([pool.slots for pool in pools].__getitem__, owners)
    slots = np.fromiter(map(dict.get, known, names, repeat(NOBODY)), np.int32, len(names))
    for at in np.flatnonzero(slots == NOBODY).tolist():
        pool, name = pools[owners[at]], names[at]
        slots[at] = pool.slots[name] if name in pool.slots else registry.join(pool, name)  # or earlier in this run
    seats = np.empty(len(places), SEAT)
    seats["player"], seats["team"], seats["rank"] = slots, places["team"], places["rank"]
    seats["score"], seats["weight"], seats["stand_in"] = (
        np.where(rows["scored"].repeat(sizes), places["score"], nan),
        1,
        nan,
    )
    keys = arrivals["key"] * arrivals["has_id"]
    return Run(scan, rows, list(map(pools.__getitem__, codes.tolist())), times, numbers, keys, matches, seats)
