"""Reverses one part of a correction, from the undo log.

A row that nothing has changed since gets back exactly what it held. From any other row, what the correction added is
taken away again, and the rest stays.
"""

import math

import numpy as np

from stream_rating.model import edits
from stream_rating.model.state import NOBODY, Array, Record
from stream_rating.pool.images import Images, are_alike
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry
from stream_rating.pool.standings import UNPLACED


def players_in(registry: Registry, serial: int) -> Array:
    """The slots of all whom a part changed."""
    log = registry.undo_log
    standings = log.standings.with_serial(serial)
    offsets = log.offsets.with_serial(serial)
    slots = [
        log.players.rows["of_row"][log.players.with_serial(serial)],
        log.standings.rows["after_player"][standings],
        log.offsets.rows["after_player"][offsets],
    ]
    return np.setdiff1d(np.concatenate(slots), [NOBODY])


def matches_in(registry: Registry, serial: int) -> set[int]:
    """The serials of the matches whose seats a part changed or added."""
    seats = registry.undo_log.seats
    return set((serial - seats.rows["age"][seats.with_serial(serial)]).tolist())


def newcomers_in(registry: Registry, serial: int) -> Array:
    """Those whom an amendment brought into the pool, and whom nothing has changed since."""
    images = registry.undo_log.players
    found, slots = images.targets(images.with_serial(serial))
    is_untouched = are_alike(images.packed(images.table.rows[slots]), images.side("after", found))
    return np.asarray(slots[images.rows["added"][found] & is_untouched])


def reverse(registry: Registry, pool: Pool, part: Record, returning: int = NOBODY) -> None:
    """`returning` is an account that a merge removed, and that has its name again."""
    log = registry.undo_log
    serial = int(part["serial"])
    _reverse_players(registry, pool, part, returning)
    for images in (log.offsets, log.traits, log.standings):
        _reverse_own_rows(registry, pool, images, serial)
    for images in (log.pools, log.terms):
        found, rows = images.targets(images.with_serial(serial))
        is_untouched = are_alike(images.packed(images.table.rows[rows]), images.side("after", found))
        is_untouched &= ~images.rows["added"][found]
        images.put_back(found[is_untouched], rows[is_untouched])
    _reverse_seats(registry, serial)
    for images in (log.offset_seats, log.point_seats, log.final_places):
        found = images.with_serial(serial)
        images.put_back(*images.targets(found[~images.rows["added"][found]]))


def _reverse_players(registry: Registry, pool: Pool, part: Record, returning: int) -> None:
    serial = int(part["serial"])
    images = registry.undo_log.players
    players = registry.players
    found, slots = images.targets(images.with_serial(serial))
    for before, after, slot in zip(images.side("before", found), images.side("after", found), slots, strict=True):
        if registry.names[slot] is None:
            continue
        now = players.edit(slot)
        hidden = before["hidden"] if now["hidden"] == after["hidden"] else now["hidden"]
        if slot != returning and (before["pool"] == NOBODY or not _is_as_it_was_left(now, after)):
            _take_away(registry, pool, slot, before, after, int(part["match"]))
        else:
            if slot != returning:
                edits.withdraw(registry.state, slot)
            for name in images.names:
                now[name] = before[name]
            edits.reinstate(registry.state, slot)
            phi = registry.undo_log.phi.rows[registry.undo_log.phi.with_serial(serial)]
            if len(floats := phi["floats"][phi["player"] == slot].ravel()):
                players.set_phi(slot, floats[: before["width"]])
        players.rows["hidden"][slot] = hidden


def _is_as_it_was_left(now: Record, after: Record) -> bool:
    is_alike = all(now[name] == after[name] for name in ("games", "kept", "block", "placed_at"))
    return bool(is_alike and now["rating"][0] == after["rating"][0])


def _take_away(registry: Registry, pool: Pool, slot: int, before: Record, after: Record, match: int) -> None:
    """For a player who has moved since. Their later matches have already worn away a part of the correction."""
    now = registry.players.edit(slot)
    now["results"] = np.maximum(now["results"].astype(np.int64) - after["results"] + before["results"], 0)
    since = float(now["kept"] - after["kept"])
    if since < -edits.AFRESH / 2:  # a seed has replaced all the rest
        return
    share = math.exp(min(since, 0))
    was_new = before["pool"] == NOBODY
    moved = after["rating"][0] - (pool.model.initial if was_new else before["rating"][0])
    now["games"] = max(now["games"] - after["games"] + before["games"], 0)
    now["placed_at"] = max(now["placed_at"] - after["placed_at"] + before["placed_at"], 0)
    now["owed"] -= share * (after["owed"] - before["owed"])
    if now["peak"] == after["peak"]:
        now["peak"] = before["peak"]
    if not was_new and before["kept"] != after["kept"]:
        _shift_kept(registry, slot, float(before["kept"] - after["kept"]), match)
    rating = now["rating"][0] - share * moved
    if pool.model.floor is not None:
        rating = max(rating, min(now["rating"][0], pool.model.floor))
    registry.players.set_ratings(np.array([slot]), np.array([rating]))


def _shift_kept(registry: Registry, slot: int, shift: float, match: int) -> None:
    """Gives the matches up to this one back their share in the rating. Later ones keep theirs."""
    log = registry.match_log
    seats = log.seats_taken_by(slot)
    seats = seats[log.rows["match"][seats] > match]
    log.write(seats, kept=log.rows["kept"][seats] + shift)
    registry.players.rows["kept"][slot] += shift


def _reverse_own_rows(registry: Registry, pool: Pool, images: Images, serial: int) -> None:
    """For the tables whose rows belong to a player."""
    table = images.table
    found, rows = images.targets(images.with_serial(serial))
    before = images.side("before", found)
    after = images.side("after", found)
    owners = np.where(before["player"] == NOBODY, after["player"], before["player"])
    is_known = registry.state.players["pool"][owners] == pool.number
    is_untouched = are_alike(images.packed(table.rows[rows]), after)
    images.put_back(found[is_known & is_untouched], rows[is_known & is_untouched])
    for at in np.flatnonzero(is_known & ~is_untouched).tolist():
        if table is registry.standings:
            _take_from_standing(registry, pool, rows[at], before[at], after[at])
        elif table is registry.offsets:
            _take_from_offset(registry, rows[at], before[at], after[at])
    has_new_owner = is_known & (before["player"] != after["player"])
    if has_new_owner.any():
        slots = np.setdiff1d(np.append(before["player"][has_new_owner], after["player"][has_new_owner]), [NOBODY])
        table.relink(slots)  # type: ignore[attr-defined]


def _take_from_standing(registry: Registry, pool: Pool, row: int, before: Record, after: Record) -> None:
    now = registry.standings.edit(row)
    now["results"] = np.maximum(now["results"].astype(np.int64) - after["results"] + before["results"], 0)
    for name in ("peak", "peak_points"):
        if now[name] == after[name]:
            now[name] = before[name]
    if now["seeds"] != after["seeds"]:
        return
    carried = int(after["carried"]) - int(before["carried"])
    now["carried"] -= carried
    if now["points"] == UNPLACED:
        return
    slots = np.array([now["player"]])
    if after["points"] == UNPLACED or now["placed_after"] != after["placed_after"]:  # they have been placed since
        registry.standings.set_points(pool, slots, int(now["points"]) - carried)
    elif before["points"] == UNPLACED:  # they are placed afresh, if they are still due
        registry.standings.place(pool, slots, UNPLACED)
    else:
        registry.standings.set_points(pool, slots, int(now["points"]) - int(after["points"]) + int(before["points"]))


def _take_from_offset(registry: Registry, row: int, before: Record, after: Record) -> None:
    offsets = registry.offsets
    if before["player"] not in (NOBODY, after["player"]):  # a merge passed it on, and what was learnt since stays there
        offsets.write(offsets.append(), **{name: before[name] for name in before.dtype.names})
        before = offsets.declaration.blank
    now = offsets.edit(row)
    now["mean"][0] -= math.exp(min(now["kept"] - after["kept"], 0)) * (after["mean"][0] - before["mean"][0])
    now["games"] = max(now["games"] - after["games"] + before["games"], 0)


def _reverse_seats(registry: Registry, serial: int) -> None:
    images = registry.undo_log.seats
    log = registry.match_log
    found, places = images.targets(images.with_serial(serial))
    is_added = images.rows["added"][found]
    for place in places[is_added & ~log.rows["undone"][places]].tolist():
        log.write(place, undone=True)
        log.pass_over(place)
    found = found[~is_added]
    places = places[~is_added]
    is_back = log.rows["undone"][places] & ~images.rows["before_undone"][found]
    images.put_back(found, places)
    for place in places[is_back].tolist():
        log.count_again(place)
