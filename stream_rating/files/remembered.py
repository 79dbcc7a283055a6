"""What a state remembers of the tables that were rated into it, so that no row counts twice and none is lost."""

import dataclasses
from collections import Counter
from collections.abc import Iterator
from itertools import compress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from xxhash import xxh3_64_hexdigest

from stream_rating.contract.errors import Refused
from stream_rating.contract.settings import Hints
from stream_rating.files.advice import as_keywords
from stream_rating.files.infer import infer
from stream_rating.files.layout import Layout
from stream_rating.files.matches import Matches, read
from stream_rating.files.ordering import Options
from stream_rating.files.sheet import Unclear
from stream_rating.files.tables import Table
from stream_rating.model.state import DAY_S
from stream_rating.pool.registry import Registry

MAX_FILES = 1000  # past which the earliest is forgotten
_COMPARED = 200  # rows, by which a copy of a file is known
_BEYOND_CHANCE = 10
_READ_OTHERWISE = "that were rated before, without their non-finishers"
_EDITED = (
    "Rows that were rated from this file or its original are gone, and this may be one of them, edited. Put it back and "
    "send an `amend`, or rate the whole file into a new state. If it is another match, give --repeats new."
)
_FROM_BEFORE = (
    "The state is from release 0.1, which may have read these rows in another way, so they could count twice. "
    "Rate all of your files into a new state or, if these rows were never rated, give --repeats new."
)


class Known(Struct):
    """One file, as it was last rated into one pool."""

    layout: Layout
    rows: int = 0
    latest_s: float | None = None
    salt: str = ""  # in the ids of its undated rows, so that a like row of another file is another match
    earliest_s: float | None = None


class Memory:
    """`stored` is saved with the state. Its keys are hashes of a file's path and its pool."""

    def __init__(self, registry: Registry, stored: dict[str, Any]) -> None:
        self._registry = registry
        self._stored = stored
        self._earlier = msgspec.convert(stored, dict[str, Known], str_keys=True)  # than this run

    def layout_for(self, table: Table, hints: Hints, file: str | None, needs_results: bool) -> Layout:
        """The one by which its rows were rated, unless the flags now say something else. Raises `Unclear`."""
        of_this_run = {"pool": hints.pool, "repeats": hints.repeats}
        given = hints.model_dump(exclude_defaults=True, exclude={*of_this_run})
        own = self._earlier.get(_key_of(file, hints)) if file else None
        if own and own.layout.header != table.header:  # what was said of its cells still holds
            said = {name: value for name, value in own.layout.hints.items() if name != "columns"}
            return infer(table, Hints(**said | given | of_this_run), needs_results)
        for known in [own] if own else self._like(table.header, hints):
            said = {name: value for name, value in known.layout.hints.items() if name not in of_this_run}
            if said != said | given:
                continue
            stored = msgspec.structs.replace(known.layout, hints=said | of_this_run)
            if own or self._has_rated_some(table, stored, known.salt):
                return stored
            layout = infer(table, Hints(**stored.hints), needs_results)
            if not layout.steps and not layout.roles.sides and len({*table.columns[layout.roles.single["match"]]}) == 1:
                layout.roles.counts_from_zero = stored.roles.counts_from_zero  # which one race alone cannot show
            if said != given:
                layout.notes.append(f"It was read like an earlier file with these columns, with {as_keywords(said)}.")
            return layout
        return infer(table, hints, needs_results)

    def _has_rated_some(self, table: Table, layout: Layout, salt: str) -> bool:
        found = read(table, layout, Options())
        found.salt(salt)
        return any(self._rated(found))

    def _like(self, header: list[str], hints: Hints) -> Iterator[Known]:
        """The earlier files of the same pool that had this header, latest first."""
        for known in reversed(self._earlier.values()):
            if known.layout.header == header and Hints(**known.layout.hints).pool == hints.pool:
                yield known

    def read(self, table: Table, layout: Layout, options: Options, file: str | None) -> Matches:
        """Without a `file`, as for a pipe or a frame, a row that was rated is always a repeat. Raises `Unclear`."""
        hints = Hints(**layout.hints)
        key = _key_of(file or "", hints)
        known = msgspec.convert(self._stored[key], Known, str_keys=True) if file and key in self._stored else None
        if file and not any(pool.record["ids_inherited"] for pool in self._registry.pools.values()):
            options = dataclasses.replace(options, undated=Counter())  # the salt keeps its rows from other files'
        found = read(table, layout, options)
        if self._is_inherited(found):
            self._leave_out_earlier_readings(found, table, layout)
        if file and known is None:
            known = self._first_met(found, layout, key, hints)
        found.salt(known.salt if known else "")
        is_rated = self._rated(found) if self._registry.pools else [False] * len(found.ids)
        rows = max(known.rows, sum(is_rated)) if known and not hints.repeats else sum(is_rated)
        if known and rows > sum(is_rated):
            has_edits = _refuse_edits(found, is_rated, known, layout)
            if not has_edits and _has_moved_on(found, known):  # from here on, only the rows that it still has can go
                rows = sum(is_rated)
                known = msgspec.structs.replace(known, earliest_s=None)
        if known:
            latest = max(filter(None, found.times), default=None)
            added = len(found.ids) - sum(is_rated)
            latest_s = max(filter(None, [known.latest_s, latest and latest.timestamp()]), default=None)
            self._stored.pop(key, None)
            now = Known(layout, rows + added, latest_s, known.salt, known.earliest_s or _earliest_s(found))
            self._stored[key] = msgspec.to_builtins(now, str_keys=True)
            if len(self._stored) > MAX_FILES:
                del self._stored[next(iter(self._stored))]
        return found

    def _rated(self, found: Matches) -> list[bool]:
        return list(map(self._registry.has_rated, found.pools, found.ids))

    def _is_inherited(self, found: Matches) -> bool:
        pools = filter(None, map(self._registry.pools.get, set(found.pools)))
        return any(pool.record["ids_inherited"] for pool in pools)

    def _leave_out_earlier_readings(self, found: Matches, table: Table, layout: Layout) -> None:
        """Release 0.1 left non-finishers out of a race, and so out of its id."""
        if not layout.roles.sides:
            earlier = read(
                table, msgspec.structs.replace(layout, hints={**layout.hints, "non_finishers": "out"}), Options()
            )
            rated = {line for line, own in zip(earlier.lines, self._rated(earlier), strict=True) if own}
            changed = [at for at, own in enumerate(self._rated(found)) if not own and found.lines[at] in rated]
            found.leave_out(changed, _READ_OTHERWISE)

    def _first_met(self, found: Matches, layout: Layout, key: str, hints: Hints) -> Known:
        """It may be a copy of a file that the state knows, or have a rematch that looks the same."""
        if not self._earlier and not self._is_inherited(found):
            return Known(layout, salt=key if self._stored else "")
        if hints.repeats == "new":
            return Known(layout, salt=key)
        undated = found.undated[:_COMPARED]
        counts = Counter[str]()
        for salt in {"", *(known.salt for known in self._earlier.values())}:
            counts[salt] = sum(self._registry.has_rated(found.pools[at], found.ids[at] + salt) for at in undated)
        ((salt, count),) = counts.most_common(1)
        if self._is_inherited(found) and not salt and hints.repeats is None:
            latest_s = max(
                float(self._registry.pools[pool].record["latest"])
                for pool in {*found.pools} & self._registry.pools.keys()
            )
            if _suspects(found, self._rated(found), latest_s):
                raise Unclear(_FROM_BEFORE)
        elif count and hints.repeats is None:
            if original := self._copied_whole(salt, count):
                return original
            cause = f"{count:,} of its rows have no date, and are the same as rows of another file that was rated."
            raise Unclear(
                cause, otherwise="If they are the same matches, give --repeats same. If not, give --repeats new."
            )
        elif not count and (original := self._original_of(found, layout, hints)):
            return msgspec.structs.replace(original, salt=key)
        return Known(layout, salt=salt if count else key)

    def _original_of(self, found: Matches, layout: Layout, hints: Hints) -> Known | None:
        """An earlier file of whose rows this has most, and another row of those days for each that it lacks."""
        is_rated = self._rated(found)
        rated = sum(is_rated)
        for known in self._like(layout.header, hints):
            lacking = known.rows - rated
            if not 0 < lacking < rated or _has_moved_on(found, known):
                continue
            if lacking <= len(_suspects(found, is_rated, known.latest_s)):
                return known
        return None

    def _copied_whole(self, salt: str, count: int) -> Known | None:
        """The earlier file, if so many undated rows with its salt are all that were compared."""
        for known in reversed(self._earlier.values()):
            if known.salt == salt and _BEYOND_CHANCE <= min(known.rows, _COMPARED) <= count:
                return known
        return None


def _key_of(file: str, hints: Hints) -> str:
    return xxh3_64_hexdigest(f"{Path(file).resolve()}\0{hints.pool}".encode(errors="replace"))


def _earliest_s(found: Matches) -> float | None:
    earliest = min(filter(None, found.times), default=None)
    return earliest.timestamp() if earliest else None


def _has_moved_on(found: Matches, known: Known) -> bool:
    """Whether it is in time order and begins later than it did, as an export of the latest weeks does."""
    times = [time for _, time in sorted(zip(found.lines, found.times, strict=True)) if time]
    if not times or known.earliest_s is None:
        return False
    return min(times).timestamp() > known.earliest_s and sorted(times) in (times, times[::-1])


def _refuse_edits(found: Matches, is_rated: list[bool], known: Known, layout: Layout) -> bool:
    """For a file that lacks some of the rows that were rated from it. Returns whether it refused any."""
    latest_s = known.latest_s
    if latest_s and known.layout.header != layout.header:  # it may have gained the time of day
        latest_s += DAY_S - 1
    suspects = _suspects(found, is_rated, latest_s)
    if any(is_rated) and not _has_moved_on(found, known):
        # A row that stands where a rated one stood may have been given a later date.
        standing = sorted(range(len(is_rated)), key=found.lines.__getitem__)[: known.rows]
        suspects += [at for at in standing if not is_rated[at]]
    if any(is_rated) and not suspects:
        found.notes.append(f"{known.rows - sum(is_rated):,} rows that were rated from it are gone, and still count.")
    found.refuse(sorted(set(suspects)), Refused("conflict", _EDITED))
    return bool(suspects)


def _suspects(found: Matches, is_rated: list[bool], latest_s: float | None) -> list[int]:
    """The unrated matches that are not plainly later than all that were rated."""
    last = max([*compress(found.lines, is_rated), *found.skipped.get(_READ_OTHERWISE, ())], default=None)

    def is_suspect(at: int) -> bool:
        time = found.times[at]
        if time is None or latest_s is None:
            return last is None or found.lines[at] < last
        return bool(time.timestamp() <= latest_s)

    return [at for at, own in enumerate(is_rated) if not own and is_suspect(at)]
