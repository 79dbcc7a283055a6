"""The resolve stage: finds each admitted match's players and terms in its pool, and adds those that are new.

Events, arrays, tables, amendments and predictions all pass through it. It follows admission, so that a repeat can bring
back neither a pool nor a player. It may raise `Refused`, which takes back the attempt that it runs in.
"""

from array import array
from itertools import repeat
from operator import attrgetter
from typing import Any

import numpy as np

from stream_rating.contract.errors import Refused
from stream_rating.model.compiled.jit import fixed_types, kernel
from stream_rating.model.state import CONTEXT, FIELD, NOBODY, Array, zeroed
from stream_rating.pipeline.batch import GivenFields, MatchBatch
from stream_rating.pool import forgotten
from stream_rating.pool.pool import Pool, Term
from stream_rating.pool.registry import Registry

_UNKNOWN = -2  # in place of a slot or a term's row, for a name that its pool does not have
_LISTED = -3  # the same, once its first use has been listed
_GUEST = -1  # in place of an index into the batch's names
_STRANGER, _EARLY_MATCH = 1, 2  # the latter may name a player who has since been forgotten
_UNKNOWNS = repeat(_UNKNOWN)
_slots_of = attrgetter("slots")
_terms_of = attrgetter("terms")


def resolve(registry: Registry, batch: MatchBatch) -> None:
    """Fills in each seat's `player` or `stand_in`, and the batch's `fields`."""
    for pool in batch.pools:
        if not pool.is_allowed:
            registry.models.check_allowed(pool.name)
        if not pool.is_listed:
            registry.list_pool(pool)
    if batch.slots is None:  # all in one go, so that the cache misses overlap
        batch.slots = array("i", [*map(dict.get, map(_slots_of, batch.name_pools), batch.names, _UNKNOWNS)])
    if obstacle := _seat(batch.matches, batch.seats, batch.entries, batch.slots):
        if obstacle == _EARLY_MATCH:
            _seat_the_forgotten_as_guests(registry, batch)
        _meet_strangers(registry, batch)
        _seat(batch.matches, batch.seats, batch.entries, batch.slots)
    if batch.has_aliases:
        _check_nobody_plays_twice(batch)
    if pool.rule.dense:  # it is then the batch's only pool
        pool.check_size(int(batch.matches["seats"].max()))
    if batch.given:
        _resolve_terms(registry, batch, batch.given)


def _seat_the_forgotten_as_guests(registry: Registry, batch: MatchBatch) -> None:
    """A match that was played before a player was forgotten must not bring them back."""
    batch.entries = batch.entries.copy()
    batch.barred = {}
    early = np.flatnonzero(batch.matches["predates_forget"])
    for match, (first, seats, time_s) in zip(early.tolist(), batch.matches[early][["first", "seats", "time"]].tolist()):
        for at, entry in enumerate(batch.entries[first : first + seats].tolist(), first):
            name = batch.names[entry]
            if type(name) is str and forgotten.is_forgotten_after(registry, batch.name_pools[entry], name, time_s):
                batch.entries[at] = _GUEST
                batch.barred.setdefault(match, set()).add(name)
                batch.has_stand_ins = True
    batch.matches["predates_forget"] = False


def _meet_strangers(registry: Registry, batch: MatchBatch) -> None:
    """Finds a slot for each name that its pool does not have: a stand-in has none, and a newcomer joins."""
    first_seats = array("i", bytes(4 * len(batch.seats)))
    count = _list_strangers(batch.matches, batch.entries, batch.slots, first_seats)
    entries = batch.entries.data
    names = batch.names
    pools = batch.name_pools
    newcomers = []
    for at in first_seats[:count]:
        entry = entries[at]
        name = names[entry]
        if type(name) is not str:
            batch.slots[entry] = NOBODY
            batch.seats["stand_in"][at] = name.rating
            batch.has_stand_ins = True
        elif name in pools[entry].aliases:
            batch.slots[entry] = pools[entry].aliases[name]
            names[entry] = registry.names[batch.slots[entry]]
            batch.has_aliases = True
        else:
            newcomers.append(entry)
    if newcomers:
        slots = registry.join(map(pools.__getitem__, newcomers), map(names.__getitem__, newcomers))
        for entry, slot in zip(newcomers, slots):
            batch.slots[entry] = slot


def _check_nobody_plays_twice(batch: MatchBatch) -> None:
    if _has_a_player_twice(batch.matches, batch.seats):
        raise Refused(
            "duplicate-player", "`teams` lists two ids that were merged into one player: list each player once."
        )


def _resolve_terms(registry: Registry, batch: MatchBatch, given: GivenFields) -> None:
    if given.found is None:
        given.found = array("i", list(map(dict.get, map(_terms_of, given.pools), given.terms, _UNKNOWNS)))
    new = np.empty(len(given.rows), np.int32)
    for at in new[: _list_new_terms(batch.matches, given.rows, given.found, new)].tolist():
        given.found[at] = _row_of(registry, given.pools[at], Term(*given.terms[at]))
    batch.fields = zeroed(len(given.rows), FIELD)
    cut = np.empty(len(batch.matches), np.int32)
    used, cut_count = _keep_found(batch.matches, registry.state.models, given.rows, given.found, batch.fields, cut)
    batch.fields = batch.fields[:used]
    for number in cut[:cut_count].tolist():
        pool = registry.numbered[number]
        registry.terms.leave_out("limit" if pool.rule.reads_fields else "rule", pool)


def _row_of(registry: Registry, pool: Pool, term: Term) -> int:
    """A term's row, which is added if need be. NOBODY if its pool cannot take it."""
    if term in pool.terms:
        return pool.terms[term]
    if pool.rule.reads_fields and registry.terms.has_room(pool, term):
        return registry.terms.add(pool, term)
    return NOBODY


@fixed_types
@kernel
def _seat(matches: Array, seats: Array, entries: Array, slots: Any) -> int:
    """Gives each seat its player, and returns 0. Or else it returns what stopped it."""
    for match in matches:
        if match.predates_forget:
            return _EARLY_MATCH
    for match in matches:
        for at in range(match.first, match.first + match.seats):
            slot = NOBODY if entries[at] == _GUEST else slots[entries[at]]
            if slot == _UNKNOWN:
                return _STRANGER
            seats[at].player = slot
    return 0


@fixed_types
@kernel
def _list_strangers(matches: Array, entries: Array, slots: Any, first_seats: Any) -> int:
    """Lists the first seat of each unknown name, and returns how many there are."""
    count = 0
    for match in matches:
        for at in range(match.first, match.first + match.seats):
            if entries[at] != _GUEST and slots[entries[at]] == _UNKNOWN:
                slots[entries[at]] = _LISTED
                first_seats[count] = at
                count += 1
    return count


@fixed_types
@kernel
def _has_a_player_twice(matches: Array, seats: Array) -> bool:
    for match in matches:
        for at in range(match.first, match.first + match.seats):
            for earlier in range(match.first, at):
                if seats[at].player == seats[earlier].player != NOBODY:
                    return True
    return False


@fixed_types
@kernel
def _list_new_terms(matches: Array, given: Array, found: Any, new: Array) -> int:
    """Lists the unknown terms in the order of their first use, and returns how many there are."""
    count = 0
    for match in matches:
        for field in given[match.first_field : match.first_field + match.fields]:
            if found[field.term] == _UNKNOWN:
                found[field.term] = _LISTED
                new[count] = field.term
                count += 1
    return count


@fixed_types
@kernel
def _keep_found(matches: Array, models: Array, given: Array, found: Any, fields: Array, cut: Array) -> tuple[int, int]:
    """Copies to `fields` the rows whose terms were found, and lists in `cut` the pool of each match that loses any.

    Returns how many there are of each.
    """
    used = cut_count = 0
    for match in matches:
        own = given[match.first_field : match.first_field + match.fields]
        match.first_field = used
        match.contexts = 0
        for field in own:
            if found[field.term] != NOBODY:
                fields[used] = field
                fields[used].term = found[field.term]
                match.contexts += field.team == CONTEXT
                used += 1
        match.fields = used - match.first_field
        if match.fields < len(own) or (match.performed and not models[match.pool].reads_fields):
            cut[cut_count] = match.pool
            cut_count += 1
    return used, cut_count
