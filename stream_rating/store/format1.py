"""Reads stored format 1, which had a row for each player and pool, pages of ids and refunds, and no checksums.

Its layouts are spelt out here, since they must never change. The rows are turned into format 2's columns, and loaded as those.
"""

import struct
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from stream_rating.contract.settings import Model, Models, as_json
from stream_rating.model import parameters
from stream_rating.model.compiled.dual import DERIVATIVES, LANES
from stream_rating.model.state import SCALE, Array
from stream_rating.pipeline.controls.base import Job
from stream_rating.pool import careers
from stream_rating.pool.registry import Registry
from stream_rating.pool.table import Columns
from stream_rating.store.format2 import Upgrade
from stream_rating.store.schema import PHI, THETA, Cursor, Damaged

_POOL_HEAD = struct.Struct("<qq ddq qq qq")  # seq, matches, the clock, and the range of its ids and of its refunds
_POOL = np.dtype(
    [("eta", "<f8", 8), ("eta_covariance", "<f8", (8, 10))]
    + [(name, "<f8") for name in ("margin_size", "margin_sizes", "margin_noise", "margins")]
    + [("blocks", "<i8"), ("players", "<i8")]
    + [(name, "<f8") for name in ("rating_sum", "sigma_sum", "variance_sum", "recent", "log_loss", "brier")]
    + [(name, "<f8") for name in ("coin_brier", "step", "draws", "evenness")]
    + [("misses", "<f8", 10)]
)
_THETA = np.dtype("<f8, 9<f8, <f8, <f8, <f8, <u4, <i4")
_THETA.names = ("rating", "derivatives", "sigma", "played", "kept", "games", "pool")
_PHI = struct.Struct("<qii")  # block, own index and width. The floats follow.
_PAGE_KEY = struct.Struct(">cIQ")  # kind, pool, page
_PAGE = 64
_ID = np.dtype([("key", "<u8"), ("digest", "<u8")])
_REFUND = np.dtype([("id", "<i8"), ("match", "<i8"), ("player", "<i4"), ("delta", "<f8"), ("kept", "<f8")])
_LANES = 10  # of a dual: its value, its derivatives by the eight η of the time, and its derivative by m
_ETAS = 8
_PIECE = 20_000  # players
_VOID_REACH = 100_000  # the default of the time, which its settings may leave out


class _Cursor(msgspec.Struct):
    commit: int
    partitions: int
    pools: int
    slots: int
    positions: dict[str, dict[int, int]]
    season: dict[str, Any] | None = None


def read(cursor_row: bytes, rows: Mapping[str, Mapping[bytes, bytes]]) -> tuple[Registry, Cursor]:
    old = msgspec.json.decode(cursor_row, type=_Cursor)
    theta = rows[THETA]
    registry = Registry(Models(**{"void_reach": _VOID_REACH} | msgspec.json.decode(theta[b"S"])))
    upgrade = Upgrade(registry, old.pools, old.slots, terms=1)
    keys = [key for key in theta if _is_a_players(key)]
    if PHI in rows and len(keys) != sum(map(_is_a_players, rows[PHI])):
        raise Damaged("some players are in one table only")
    widths: dict[int, set[int]] = defaultdict(set)
    if PHI in rows and any(name.lstrip("-").isdecimal() for name in registry.models.named):
        for key in keys:
            widths[int(np.frombuffer(theta[key], _THETA, 1)["pool"][0])].add(_PHI.unpack_from(rows[PHI][key])[2])
    models = [_read_pool(upgrade, theta, number, widths[number] - {0}) for number in range(old.pools)]
    have_duals = np.array([model.spec.tunes_itself for model in models], bool)
    for start in range(0, len(keys), _PIECE):
        _read_players(upgrade, keys[start : start + _PIECE], rows, have_duals)
    upgrade.finish()
    cursor = Cursor(commit=old.commit, partitions=old.partitions, positions=old.positions)
    cursor.journalled = min(old.pools, 1)
    if season := old.season:
        cursor.job = Job(resume_at=season.pop("next_slot"), event=season | {"type": "season"})
    return registry, cursor


def _is_a_players(key: bytes) -> bool:
    return key[:1] == b"p" and len(key) == 5


def _model_of(name: str, models: Models, widths: set[int]) -> Model:
    """Format 1 may hold settings from `pools={7: …}` which pool "7" was never rated by."""

    def fits(model: Model) -> bool:
        entry = _LANES if model.spec.tunes_itself else model.spec.entry_width
        return all(each % entry == 0 and each <= entry * model.spec.largest_block for each in widths)

    return models[name] if fits(models[name]) else models.default


def _read_pool(upgrade: Upgrade, theta: Mapping[bytes, bytes], number: int, widths: set[int]) -> Model:
    value = theta[b"P" + number.to_bytes(4)]
    seq, matches, latest, leapt_from, strikes, *ranges = _POOL_HEAD.unpack_from(value)
    name = value[_POOL_HEAD.size + _POOL.itemsize :].decode()
    model = _model_of(name, upgrade.registry.models, widths)
    settings = {"name": [name], "settings": [as_json(model)], "configured": ["{}"]}
    upgrade.load("pool-settings", {"pool": np.array([number]), **settings})
    head = {
        "pool": number,
        "seq": seq,
        "matches": matches,
        "ids": ranges[1],
        "latest": latest,
        "leapt_from": leapt_from,
        "strikes": strikes,
        "support": 3 if matches > 3 else 0,
        "newest": np.fmax(latest, -np.inf),
        "dormant": False,
        "matches_dropped": 0,
    }
    record = np.frombuffer(value, _POOL, 1, _POOL_HEAD.size)
    columns: Columns = {field: np.array([each]) for field, each in head.items()}
    columns |= {field: record[field] for field in _POOL.names or ()}
    columns |= _eta_of(record, model)
    columns["usual"] = np.column_stack([record["margin_size"], record["margin_noise"], [1.0]])
    columns["measured"] = np.column_stack([record["margin_sizes"], record["margins"], [0.0]])
    columns["arrivals"] = record["players"]
    upgrade.load("pools", columns)
    _read_logs(upgrade, theta, number, ranges)
    return model


def _eta_of(record: Array, model: Model) -> Columns:
    """The η that format 1 lacks are at their prior."""
    compiled = parameters.compile_model(model)
    eta = compiled["start"].copy()
    eta[:_ETAS] = record["eta"][0]
    covariance = np.diag(compiled["prior"])
    covariance[:_ETAS, :_ETAS] = record["eta_covariance"][0, :, 1:-1]
    return {"eta": eta[None], "eta_triangle": covariance[np.triu_indices(len(eta))][None]}


def _read_logs(upgrade: Upgrade, theta: Mapping[bytes, bytes], number: int, ranges: list[int]) -> None:
    registry = upgrade.registry
    # Serials need only be distinct, and link each refund to its id. An old refund's id may have been dropped already.
    ids = _read_pages(theta, b"i", number, ranges[:2], _ID)
    numbers = np.arange(ranges[0], ranges[1])
    base = registry.ids.count - ranges[0]
    columns = {"key": ids["key"], "digest": ids["digest"], "number": numbers, "serial": base + numbers}
    upgrade.load("ids", columns | {"pool": np.full(len(ids), number)})

    refunds = _read_pages(theta, b"r", number, ranges[2:], _REFUND)
    refunds = refunds[(refunds["id"] >= ranges[0]) & (refunds["id"] < ranges[1])]
    columns = {field: refunds[field] for field in ("match", "player", "delta", "kept")}
    columns["serial"] = base + refunds["id"]
    columns["seat"] = np.arange(len(refunds)) - np.searchsorted(refunds["id"], refunds["id"])
    columns["result"] = np.full(len(refunds), careers.UNKNOWN)
    upgrade.load("match-log", columns | {"pool": np.full(len(refunds), number)})


def _read_pages(theta: Mapping[bytes, bytes], kind: bytes, pool: int, span: list[int], entry: Any) -> Array:
    first, end = span
    data = b"".join(theta[_PAGE_KEY.pack(kind, pool, start // _PAGE)] for start in range(first, end, _PAGE))
    if len(data) != (end - first) * entry.itemsize:
        raise Damaged("a page has the wrong length")
    return np.frombuffer(data, entry)


def _read_players(
    upgrade: Upgrade, keys: list[bytes], rows: Mapping[str, Mapping[bytes, bytes]], have_duals: Array
) -> None:
    """`have_duals` is by pool. A player starts with an empty record, and with their rating as their peak."""
    values = [rows[THETA][key] for key in keys]
    slots = np.array([int.from_bytes(key[1:]) for key in keys])
    heads = np.frombuffer(b"".join([value[: _THETA.itemsize] for value in values]), _THETA, len(keys))
    columns: Columns = {field: heads[field] for field in _THETA.names or ()} | {"slot": slots}
    columns["derivatives"] = _derivatives(heads["derivatives"] / SCALE)
    columns["last_played"] = np.nan_to_num(heads["played"])
    columns["peak"] = heads["rating"]
    columns["has_peak"] = np.ones(len(keys), bool)
    if PHI in rows:
        columns |= _blocks([rows[PHI][key] for key in keys], have_duals[heads["pool"]])
    upgrade.load("players", columns)
    upgrade.load("names", {"slot": slots, "name": [value[_THETA.itemsize :].decode() for value in values]})


def _derivatives(old: Array) -> Array:
    new = np.zeros((len(old), DERIVATIVES), np.float32)
    new[:, : _LANES - 1] = np.roll(old, 1, axis=1)
    return new


def _blocks(values: list[bytes], has_duals: Array) -> Columns:
    """Format 1 kept a player's whole row of a block. The part past the diagonal is in the other players' rows too."""
    lanes = np.where(has_duals, _LANES, 1)
    block, at, width = np.array(list(map(_PHI.unpack_from, values))).T
    lengths = np.fromiter(map(len, values), int, len(values))
    is_misplaced = (at < 0) | (at % lanes != 0) | (at + lanes > width)
    if (lengths != _PHI.size + 8 * width).any() or is_misplaced[width != 0].any():
        raise Damaged("a row of Φ has the wrong length")
    at = np.where(width == 0, 0, at)
    width = np.where((lanes > 1) & (width != 0), at + lanes, width)
    floats = np.frombuffer(
        b"".join([each[_PHI.size : _PHI.size + 8 * n] for each, n in zip(values, width.tolist(), strict=True)])
    )
    is_value = (np.arange(len(floats)) - (width.cumsum() - width).repeat(width)) % lanes.repeat(width) == 0
    columns = {
        "block": block,
        "position": at // lanes,
        "entries": width // lanes,
        "lanes": np.where(has_duals, LANES, 1),
    }
    derivatives = _derivatives(floats[~is_value].reshape(-1, _LANES - 1))
    return columns | {"values": floats[is_value], "value_derivatives": derivatives}
