"""Loads stored columns into any table, and checks every index that a kernel will use."""

import numpy as np

from stream_rating.contract.errors import quoted
from stream_rating.model import pool_block
from stream_rating.model.state import NOBODY, Array
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry
from stream_rating.pool.table import CHANGED, NOT_NEEDED, Columns, Log, Table
from stream_rating.store.schema import ROW, Damaged


def load_segment(registry: Registry, table: Table, columns: Columns, segment: int) -> int:
    """Segments must come newest first, since the first copy of a row is the one that counts. Returns its size in rows."""
    _check_columns(registry, table, columns)
    if isinstance(table, Log):
        size = len(columns["serial"])
        rows = np.arange(table.count, table.count + size)
        table.resize(table.count + size)
    else:
        rows = columns.pop(ROW)
        size = len(rows)
        _check_range(rows, 0, table.count)
        is_newest = table.segments[rows] == CHANGED
        if not is_newest.all():
            rows = rows[is_newest]
            columns = table.select(columns, is_newest)
    table.put(rows, columns)
    table.segments[rows] = segment
    return size


def _check_columns(registry: Registry, table: Table, columns: Columns) -> None:
    if len({len(own) for name, own in columns.items() if name in table.declared or name == ROW}) > 1:
        raise Damaged("a row's columns differ in length")
    for name, column in table.declared.items():
        if name in columns and column.refers_to:
            _check_range(columns[name], NOBODY, registry.table(column.refers_to).count)
        elif name in columns and column.below:
            _check_range(columns[name], 0, column.below)


def _check_range(indexes: Array, start: int, end: int) -> None:
    if len(indexes) and not start <= indexes.min() <= indexes.max() < end:
        raise Damaged("a row refers to a player or a pool that is not there")


def finish_loading(registry: Registry) -> None:
    for table in registry.tables:
        if isinstance(table, Log):
            table.put_in_order()
            last_serial = int(table.rows["serial"][: table.count].max(initial=-1))
            registry.ids.next_serial = max(registry.ids.next_serial, last_serial + 1)
        segments = table.segments[: table.count]
        segments[segments == CHANGED] = NOT_NEEDED  # no segment has these, so they are blank
    registry.reindex()


def check_whole(registry: Registry, has_phi: bool) -> None:
    """Checks what must hold between the tables."""
    if len(registry.by_name) < len(registry.numbered):
        raise Damaged("two pools have one name")
    players = registry.state.players[: registry.players.count]
    has_name = np.fromiter(map(bool, registry.names), bool, len(players))
    if (has_name != (players["pool"] != NOBODY)).any() or (has_phi and (has_name != (players["block"] != 0)).any()):
        raise Damaged("some players lack a name, a pool or a row of Φ")
    _check_variables(registry)
    for pool in registry.numbered:
        if not len(pool.slots) == len(pool.members) == pool.record["players"]:
            raise Damaged("some players are missing")
        if pool.members and not _fits_rule(pool, players["at"][pool.members], players["width"][pool.members]):
            raise Damaged(f"the players of pool {quoted(pool.name)} do not fit its rule")


def _check_variables(registry: Registry) -> None:
    """Each player's, offset's and effect's variable must be inside its pool's whole-pool block."""
    sizes = np.ones(len(registry.numbered) + 1, int)
    for number, block in registry.pool_blocks.blocks.items():
        sizes[number] = block.counts[pool_block.SIZE]
    players, offsets, terms = (each.rows[: each.count] for each in (registry.players, registry.offsets, registry.terms))
    owners = players["pool"], registry.players.rows["pool"][offsets["player"]], terms["pool"]
    for rows, pools in zip((players, offsets, terms), owners, strict=True):
        if ((rows["variable"] < 0) | (rows["variable"] >= sizes[pools])).any():
            raise Damaged("a row refers to a variable that is not there")


def _fits_rule(pool: Pool, at: Array, width: Array) -> bool:
    """Whether the pool's kernel would stay inside these rows of Φ."""
    rule = pool.rule
    at = at[width != 0]
    width = width[width != 0]
    if rule.dense and (len(pool.members) > rule.largest_block or (np.sort(at) != np.arange(len(at))).any()):
        return False
    is_inside = (at >= 0) & (at < rule.largest_block * rule.entry_width)
    return bool((is_inside & (at % rule.entry_width == 0) & (width == at + rule.entry_width)).all())
