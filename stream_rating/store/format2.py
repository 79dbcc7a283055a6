"""Reads stored format 2, whose segments did not name their columns' types. Those are spelt out here, and must never change.

Its columns are turned into today's, and loaded as those.
"""

import json
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import cramjam
import msgspec
import numpy as np

from stream_rating.contract.settings import MAX_WINDOW, StoredModels, as_json, as_model, as_models, without_retired
from stream_rating.model.compiled.dual import LANES, derivatives_of
from stream_rating.model.state import AWAITED, DROPPED, LISTED, NOBODY, PLAYERS, Array
from stream_rating.pool.ids import DROP
from stream_rating.pool.players import PHI_ROWS
from stream_rating.pool.registry import Registry
from stream_rating.pool.table import Columns, Table
from stream_rating.store import schema
from stream_rating.store.loading import finish_loading, load_segment
from stream_rating.store.schema import PHI, ROW, THETA, Cursor, Envelope

_TEXT = "text"
_ANY_SEGMENT = 1
_SIDES: tuple[Literal["left"], Literal["right"]] = "left", "right"


class _Group(NamedTuple):
    """The columns that one record of a segment holds, each with its type, and its width if a row has several numbers."""

    name: str
    columns: Mapping[str, str | tuple[str, int]]
    changelog: str = THETA


def _all(kind: Any, names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), kind)


def _duals(names: str) -> dict[str, Any]:
    return _all("<f8", names) | {f"{name}_derivatives": ("<f4", 12) for name in names.split()}


_POOLS: dict[str, Any] = (
    {"pool": "<u4", "eta": ("<f8", 11), "eta_triangle": ("<f8", 66), "misses": ("<f8", 10)}
    | _all("<i1", "strikes support")
    | _all("?", "dormant has_terms")
    | _all(("<f8", 3), "usual measured")
    | _all("<i8", "seq matches matches_dropped ids blocks arrivals players")
    | _all("<f8", "latest leapt_from newest stray_until experience rating_sum sigma_sum variance_sum")
    | _all("<f8", "recent log_loss brier coin_brier step draws evenness")
)
_RATINGS: dict[str, Any] = (
    {"derivatives": ("<f4", 12), "influence": ("<i2", 12), "surprises": ("<f4", 3)}
    | _all("<u4", "slot pool games")
    | _all("<f8", "rating sigma played kept")
)
_CAREERS: dict[str, Any] = (
    {"results": ("<u4", 3), "placed_at": "<u4", "placements": "<u2", "trend": "<f4"}
    | _all("?", "has_peak hidden")
    | _all("<f8", "peak last_played")
)
_BLOCKS: dict[str, Any] = {"block": "<i8", "lanes": "<u1", "values": "<f8", "value_derivatives": ("<f4", 12)} | _all(
    "<u2", "position entries"
)
_SEATS = (
    {"seat": "<u2", "pool": "<u4", "player": "<i4", "kept_by_match": "<f4"}
    | _all("<i8", "serial match")
    | _all("<f8", "delta kept")
)
_MATCH_LOG = (
    {**_SEATS, "seq": "<i8", "games": "<i4", "team": "<i2", "result": "<u1", "undone": "?"}
    | _all("<f8", "time peak_before played_before")
    | _all("<f4", "drift idle_days sigma_before")
)
_TERMS = (
    {"term": "<u4", "pool": "<i4", "key": _TEXT, "matches": "<i8"}
    | _all(("<f8", 3), "usual measured")
    | _duals("mean variance second_mean second_variance")
)
_OFFSETS = {"player": "<i4", "term": "<u4"} | _all("<f8", "played kept") | _duals("mean variance")
_TABLES = {
    "pool-settings": [_Group("pool-settings", {"pool": "<u4"} | _all(_TEXT, "name settings configured"))],
    "pools": [_Group("pools", _POOLS)],
    "names": [_Group("names", {"slot": "<u4", "name": _TEXT})],
    "players": [_Group("ratings", _RATINGS), _Group("careers", _CAREERS), _Group("blocks", _BLOCKS, PHI)],
    "profiles": [_Group("profiles", {"slot": "<u4", "profile": _TEXT})],
    "ids": [_Group("ids", {"pool": "<u4"} | _all("<u8", "key digest") | _all("<i8", "serial number"))],
    "match-log": [_Group("match-log", _MATCH_LOG)],
    "terms": [_Group("terms", _TERMS)],
    "offsets": [_Group("offsets", _OFFSETS)],
    "offset-log": [_Group("offset-log", {**_SEATS, "term": "<u4"})],
}


class _Counts(msgspec.Struct):
    """What its cursor had in place of `counts`."""

    pools: int
    slots: int
    terms: int


def read(envelope: Envelope, rows: Mapping[str, Mapping[bytes, bytes]]) -> tuple[Registry, Cursor]:
    cursor = schema.decode_cursor(envelope)
    counts = msgspec.json.decode(envelope.cursor, type=_Counts)
    settings = schema.unsealed(schema.SETTINGS, rows[THETA][schema.SETTINGS])
    registry = Registry(as_models(msgspec.msgpack.decode(settings, type=StoredModels)))
    upgrade = Upgrade(registry, counts.pools, counts.slots, counts.terms)
    for table, (first, end) in cursor.segments.items():
        for segment in reversed(range(first, end)):
            columns: Columns = {}
            for group in _TABLES[table]:
                if group.changelog in rows:
                    key = f"/{group.name}/".encode() + schema.SEGMENT.pack(segment)
                    columns |= _decode(group, key, rows[group.changelog][key])
            upgrade.load(table, columns)
    upgrade.finish()
    cursor.segments = {}
    return registry, cursor


def _decode(group: _Group, key: bytes, value: bytes) -> Columns:
    content = memoryview(cramjam.lz4.decompress_block(schema.unsealed(key, value)))
    packed: dict[str, Any] = msgspec.msgpack.decode(content, type=dict[str, bytes | list[str]])
    columns = {}
    for name, kind in group.columns.items():
        if kind == _TEXT:
            columns[name] = packed[name]
        elif isinstance(kind, str):
            columns[name] = schema.from_planes(packed[name], kind, ())
        else:
            columns[name] = schema.from_planes(packed[name], kind[0], kind[1:])
    return columns


class Upgrade:
    """Loads format 2's columns into a registry, each table's newest first."""

    def __init__(self, registry: Registry, pools: int, slots: int, terms: int) -> None:
        self.registry = registry
        self._offsets: list[Columns] = []
        counts = {"pools": pools, "players": slots, "terms": terms}
        for table in registry.tables:
            if count := counts.get(table.follows or table.name):
                table.resize(count)
            table.segments[:] = 0

    def load(self, table: str, columns: Columns) -> None:
        getattr(self, "_load_" + table.replace("-", "_"))(dict(columns))

    def _put(self, table: Table, columns: Columns, rows: Array | None = None) -> None:
        known = {name: own for name, own in columns.items() if name in table.declared or name in ("value", PHI_ROWS)}
        load_segment(self.registry, table, known if rows is None else known | {ROW: rows}, _ANY_SEGMENT)

    def _load_pool_settings(self, columns: Columns) -> None:
        values = []
        for name, settings, configured in zip(columns["name"], columns["settings"], columns["configured"], strict=True):
            model = as_model(settings)
            names = without_retired(json.loads(configured))
            values.append((name, as_json(model), {each: getattr(model, each) for each in names}))
        self._put(self.registry.pool_settings, {"value": values}, columns["pool"])

    def _load_pools(self, columns: Columns) -> None:
        unlisted = np.where(columns["matches_dropped"] >= MAX_WINDOW, DROPPED, AWAITED)  # a drop added that many
        columns["presence"] = np.where(columns["dormant"], unlisted, LISTED)
        columns["eta_covariance"] = columns["eta_triangle"]
        columns["ids_inherited"] = columns["ids"]
        columns["arrivals"] = np.maximum(columns["arrivals"], columns["players"])  # only robust tuning counted them
        self._put(self.registry.pool_rows, columns, columns["pool"])

    def _load_names(self, columns: Columns) -> None:
        self._put(self.registry.player_names, {"value": [name or None for name in columns["name"]]}, columns["slot"])

    def _load_profiles(self, columns: Columns) -> None:
        self._put(self.registry.profiles, {"value": list(map(json.loads, columns["profile"]))}, columns["slot"])

    def _load_players(self, columns: Columns) -> None:
        columns["rating"] = _as_duals(columns["rating"], columns["derivatives"])
        columns["peak"] = np.where(columns["has_peak"], columns["peak"], -np.inf)
        if "block" in columns:
            lanes = columns["lanes"].astype(np.intp)
            columns["at"] = columns["position"] * lanes
            columns["width"] = columns["entries"] * lanes
            columns[PHI_ROWS] = _phi_rows(
                lanes.repeat(columns["entries"]), columns["values"], columns["value_derivatives"]
            )
        self._put(self.registry.players, columns, columns["slot"])

    def _load_ids(self, columns: Columns) -> None:
        self._put(self.registry.ids, columns | {"lasting": columns["digest"] == DROP})

    def _load_match_log(self, columns: Columns) -> None:
        self._put(self.registry.match_log, columns)

    def _load_offset_log(self, columns: Columns) -> None:
        self._put(self.registry.offset_log, columns)

    def _load_terms(self, columns: Columns) -> None:
        self._put(self.registry.terms.keys, {"value": list(map(json.loads, columns["key"]))}, columns["term"])
        self._put(self.registry.terms, _with_duals(columns), columns["term"])

    def _load_offsets(self, columns: Columns) -> None:
        self._offsets.append(_with_duals(columns))

    def finish(self) -> None:
        registry = self.registry
        is_present = np.array([name is not None for name in registry.names], bool)
        registry.players.rows[: len(is_present)][~is_present] = PLAYERS.blank
        if self._offsets:
            self._number_offsets(is_present)
        finish_loading(registry)
        _count_games_in_contexts(registry)
        _note_cheaters(registry.match_log.rows[: registry.match_log.count])

    def _number_offsets(self, is_present: Array) -> None:
        """They were known by their player and term, and those of the forgotten were left for a restore to leave out."""
        columns = {name: np.concatenate([each[name] for each in self._offsets]) for name in self._offsets[0]}
        _, newest = np.unique(columns["player"].astype(np.int64) << 32 | columns["term"], return_index=True)
        newest = newest[(columns["player"][newest] != NOBODY) & is_present[columns["player"][newest]]]
        self.registry.offsets.resize(1 + len(newest))
        self._put(
            self.registry.offsets, {name: own[newest] for name, own in columns.items()}, 1 + np.arange(len(newest))
        )


def _as_duals(values: Array, derivatives: Array) -> Array:
    duals = np.zeros((len(values), LANES))
    duals[:, 0] = values
    derivatives_of(duals)[:, 1:] = derivatives[:, 1:]  # with none by m, there is no past tuning to catch up with
    return duals


def _with_duals(columns: Columns) -> Columns:
    names = [name for name in columns if f"{name}_derivatives" in columns]
    return columns | {name: _as_duals(columns[name], columns[f"{name}_derivatives"]) for name in names}


def _phi_rows(lanes: Array, values: Array, derivatives: Array) -> Array:
    """`lanes` says how many floats each entry takes: one, or those of a dual."""
    floats = np.empty(lanes.sum())
    starts = lanes.cumsum() - lanes
    floats[starts] = values
    floats[starts[lanes > 1, None] + np.arange(LANES)] = _as_duals(values[lanes > 1], derivatives)
    return floats


def _count_games_in_contexts(registry: Registry) -> None:
    """Format 2 did not count them, so only those that are still in the offset log are known."""
    offsets = registry.offsets.rows[: registry.offsets.count]
    logged = registry.offset_log.rows[: registry.offset_log.count]
    keys = np.sort(logged["player"].astype(np.int64) << 32 | logged["term"])
    own = offsets["player"][1:].astype(np.int64) << 32 | offsets["term"][1:]
    offsets["games"][1:] = np.maximum(keys.searchsorted(own, "right") - keys.searchsorted(own), 1)


def _note_cheaters(seats: Array) -> None:
    """Format 2 did not note whom a refund named. Where it undid part of a match, whoever gained most is taken for them."""
    refunded = np.intersect1d(seats["serial"][seats["undone"]], seats["serial"][~seats["undone"]])
    for start, end in zip(*(seats["serial"].searchsorted(refunded, side) for side in _SIDES), strict=True):
        own = seats[start:end]
        own["cheated"][np.where(own["undone"], -np.inf, own["delta"]).argmax()] = True
