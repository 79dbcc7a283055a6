"""What a match from another system's envelope means for a pool that may have seen it before."""

import math

from msgspec.structs import asdict

from stream_rating.contract.errors import Refused
from stream_rating.contract.events import Match
from stream_rating.model.state import DAY_S
from stream_rating.pipeline.batch import digest
from stream_rating.pipeline.controls.amend import ROW, ROW_CHANGED, Amend
from stream_rating.pool import ids, take_back
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry


def as_it_applies(registry: Registry, pool: Pool, match: Match) -> Match | Amend | None:
    """A row whose result has changed is an amendment. None is a repeat. Raises `Refused`."""
    assert match.foreign
    name = match.id
    if former := match.foreign.former_id:
        seen = registry.ids.find(pool.number, ids.key_of(former), digest(match))
        # A row's id names one match. An envelope's may have named another source's too.
        if seen and seen.is_inherited and (match.foreign.row or seen.digest == digest(match)):
            name = former
            if not match.foreign.row:
                return None
    if not match.foreign.row or name is None:
        return match
    versions = take_back.versions_of(registry, pool, name)
    if versions is None:
        _check_could_be_new(pool, match)
        return match
    if match.foreign.row == "created" and versions.first.digest == digest(match):
        log = registry.match_log
        seats = log.rows[log.with_serial(versions.latest.serial)]
        if len(seats) and seats["undone"].all():
            raise Refused("voided", "This row's match was voided: to rate it again, give it another id.")
        return None
    changed = registry.ids.find(pool.number, ids.key_of(name, ROW_CHANGED))
    if changed and changed.serial > versions.first.serial and (match.foreign.changed_ms or math.inf) < changed.number:
        return None  # a connector that restarts sends its last changes again
    # It is compared with the row as it last was, so that an amendment of an operator's stands until the result changes.
    last = registry.ids.find(pool.number, ids.key_of(name, ROW))
    if digest(match) == (last if last and last.serial > versions.first.serial else versions.first).digest:
        return None
    fields = {field: own for field, own in asdict(match).items() if field in Amend.__struct_fields__}
    # `check` has filled in teams and ranks, which would clash with the way that the result was given.
    result = {"winner": None, "loser": None, "draw": None}
    of_the_row = {"type": "amend", "id": name, "is_a_rows": True, "changed_ms": match.foreign.changed_ms}
    return Amend(**fields | result | of_the_row)


def _check_could_be_new(pool: Pool, match: Match) -> None:
    assert match.foreign
    is_old = match.time is not None and match.time.timestamp() < pool.record["latest"] - DAY_S
    if match.foreign.row == "updated" and is_old and pool.record["ids"] > pool.model.id_window:
        raise Refused("out-of-reach", "This updates an old row that the pool no longer remembers, and may have rated.")
