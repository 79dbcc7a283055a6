"""All the pools and players of one shard: the tables that hold them, and the indexes into those."""

from array import array
from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Iterable
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from stream_rating.contract.errors import Refused
from stream_rating.contract.ranks import tiers_of
from stream_rating.contract.settings import Model, Models, as_json, as_model
from stream_rating.model import parameters
from stream_rating.model.state import AWAITED, DAY_S, DROPPED, LISTED, MODEL, POOLS, SPREAD
from stream_rating.pool.attempts import Attempts
from stream_rating.pool.awaited import Awaited
from stream_rating.pool.ids import IdWindow, key_of
from stream_rating.pool.match_log import MatchLog
from stream_rating.pool.offset_log import OffsetLog
from stream_rating.pool.offsets import Offsets
from stream_rating.pool.players import Players
from stream_rating.pool.points import PointLog
from stream_rating.pool.pool import Pool
from stream_rating.pool.pool_blocks import PoolBlocks
from stream_rating.pool.profiles import NO_PROFILE, Profiles
from stream_rating.pool.seasons import FinalPlaces, Seasons
from stream_rating.pool.standings import Standings
from stream_rating.pool.table import ArrayTable, Table, TextTable
from stream_rating.pool.terms import Terms
from stream_rating.pool.traits import Traits
from stream_rating.pool.undo_log import UndoLog

MAX_POOLS = 100_000
MAX_POOLS_EVER = 1_000_000  # with those that were dropped, each of which keeps a row
MAX_SLOTS = 200_000_000
_number_of = attrgetter("number")
_OUTLASTING_A_DROP = ("seq", "ids", "blocks", "matches", "ids_expired", "ids_inherited", "last_forget", "undo_rows")


class PoolSettings(NamedTuple):
    name: str
    model: str  # as JSON, with every default written out
    configured: dict[str, Any]


class Registry:
    """Change it only inside `with registry.attempts:`, so that a refusal or an error changes nothing."""

    def __init__(self, models: Models) -> None:
        self.models = models  # for pools that are yet to come
        self.expects_corrections = True  # if not, matches are not logged
        self.attempts = attempts = Attempts()
        self.pool_rows = ArrayTable(POOLS, attempts)
        self.pool_settings = TextTable("pool-settings", PoolSettings, "pools", attempts)
        self.players = Players(self.pool_rows.rows, np.zeros(len(self.pool_rows.rows), MODEL), attempts)
        self.state = self.players.state
        self.player_names = TextTable("names", str, "players", attempts)
        self.profiles = Profiles(attempts)
        self.terms = Terms(attempts)
        self.offsets = Offsets(self.players, self.terms.rows, attempts)
        self.traits = Traits(self.players, attempts)
        self.pool_blocks = PoolBlocks(attempts)
        self.ids = IdWindow(self.state.pools, self.state.models, attempts)
        self.match_log = MatchLog(self.state, attempts)
        self.offset_log = OffsetLog(self.state, attempts)
        self.standings = Standings(self.players, attempts)
        self.point_log = PointLog(self.standings, self.state, attempts)
        self.seasons = Seasons(attempts)
        self.final_places = FinalPlaces(self.state, attempts)
        self.awaited = Awaited(attempts)
        self.undo_log = UndoLog(self)
        # A table comes after those that it refers to.
        self.tables: list[Table] = [
            self.pool_rows,
            self.pool_settings,
            self.players,
            self.player_names,
            self.profiles,
            self.terms,
            self.terms.keys,
            self.offsets,
            self.traits,
            self.pool_blocks,
            self.ids,
            self.match_log,
            self.offset_log,
            self.standings,
            self.point_log,
            self.seasons,
            self.final_places,
            self.awaited,
            self.awaited.profiles,
            *self.undo_log.tables,
        ]
        self.names = self.player_names.values  # by slot. A slot is never reused, so a void cannot reach a stranger.
        self._clear_indexes()

    def _clear_indexes(self) -> None:
        self.numbered: list[Pool] = []
        self.by_name: dict[str, Pool] = {}
        self.pools: dict[str, Pool] = {}  # those that are listed
        self.kernels: set[str] = set()  # that the pools' rules have used
        self.follows_jumps = False  # whether any pool ever has
        self.has_pool_blocks = False  # likewise
        self.has_standings = False  # whether any pool has ever had ranks or a season
        self._presences = Counter[int]()
        self._sorted_names: list[str] | None = None

    def table(self, name: str) -> Table:
        return next(table for table in self.tables if table.name == name)

    def pool_for(self, name: str) -> Pool:
        """The named pool. A new one is not listed until `list_pool` is called."""
        if (pool := self.by_name.get(name)) is not None:
            return pool
        self.models.check_allowed(name)
        self._check_room_for_a_pool()
        if len(self.numbered) >= MAX_POOLS_EVER:
            raise Refused("too-many-pools", f"`pool` is new, and its shard has had {MAX_POOLS_EVER:,}: reuse a name.")
        self.pool_rows.append()
        pool = self._index_pool(name, self.models[name])
        self.attempts.reversals.append((self._unindex_last_pool,))
        self.change_settings(pool, pool.model, {})
        return pool

    def _check_room_for_a_pool(self) -> None:
        if self._presences[LISTED] + self._presences[AWAITED] >= MAX_POOLS:
            raise Refused("too-many-pools", f"`pool` is new, and its shard is full at {MAX_POOLS:,}: use fewer pools.")

    def _index_pool(self, name: str, model: Model) -> Pool:
        pool = self.by_name[name] = Pool(name, len(self.numbered), model, self.state)
        self.numbered.append(pool)
        self._presences[AWAITED] += 1
        if len(self.state.models) < len(self.state.pools):
            self.state.models.resize(len(self.state.pools), refcheck=False)
        return pool

    def _unindex_last_pool(self) -> None:
        del self.by_name[self.numbered.pop().name]
        self._presences[AWAITED] -= 1

    def list_pool(self, pool: Pool) -> None:
        """Makes a pool one that exists, if it is not."""
        if not pool.is_listed:
            if pool.record["presence"] == DROPPED:
                self._check_room_for_a_pool()
            self._set_presence(pool, LISTED)

    def _set_presence(self, pool: Pool, presence: int) -> None:
        old = int(pool.record["presence"])
        self.pool_rows.write(pool.number, presence=presence)
        self._index_presence(pool, old, presence)
        self.attempts.reversals.append((self._index_presence, pool, presence, old))

    def _index_presence(self, pool: Pool, old: int, new: int) -> None:
        self._presences[old] -= 1
        self._presences[new] += 1
        self._sorted_names = None
        pool.is_listed = new == LISTED
        if pool.is_listed:
            self.pools[pool.name] = pool
        else:
            self.pools.pop(pool.name, None)

    def retire(self, pool: Pool) -> None:
        """Drops a pool that has no players left. Its ids stay, so that its events cannot bring it back."""
        self._set_presence(pool, DROPPED)
        before = pool.record.copy()
        self.pool_rows.clear(pool.number)
        record = pool.record
        for name in ("presence", *_OUTLASTING_A_DROP):
            record[name] = before[name]
        record["matches_dropped"] = record["matches_expired"] = record["matches"]
        record["ids_dropped"] = record["ids"]
        record["undo_expired"] = record["undo_rows"]
        self.final_places.clear_pool(pool)
        self.seasons.write(pool.number, None)
        for player in list(pool.awaited):
            self.awaited.discard(pool, player)
        self.terms.remove_all(pool)
        self.pool_blocks.discard(pool)
        self.change_settings(pool, self.models[pool.name], {})

    def pool_names(self) -> list[str]:
        """In order. The list is never changed, so it can be read while pools come and go."""
        if self._sorted_names is None:
            self._sorted_names = sorted(self.pools)
        return self._sorted_names

    def describe(self, pool: Pool) -> dict[str, Any]:
        about = pool.describe()
        about["effects"] = self.terms.effects(pool)
        about["contexts"] = self.terms.contexts(pool)
        about["season"] = self.seasons.current_id(pool)
        about["tiers"] = self.standings.count_by_tier(pool)
        about["performance"] = None
        if performed := int(pool.record["measured"][SPREAD]):
            learnt = about["learnt"]
            trust = {"trust": learnt["performance_trust"], "slope": learnt["performance_slope"]}
            about["performance"] = trust | {"matches": performed}
        return about

    def change_settings(self, pool: Pool, model: Model, configured: dict[str, Any]) -> None:
        record = self.pool_rows.edit(pool.number)
        record["ids_expired"] = max(record["ids_expired"], record["ids"] - pool.model.id_window)
        record["matches_expired"] = max(record["matches_expired"], record["matches"] - pool.model.void_reach)
        if model.ranks and model.ranks.decay and not pool.decay:  # nobody is charged for the days before it was on
            record["decayed_to"] = record["decay_began"] = np.nan_to_num(record["latest"] // DAY_S, nan=-np.inf)
            record["decay_leapt_from"] = -np.inf
        if pool.slots or pool.matches:
            parameters.repin(record, parameters.compile_model(pool.model), parameters.compile_model(model))
        else:
            parameters.start_learning(record, parameters.compile_model(model))
        self.pool_settings.write(pool.number, PoolSettings(pool.name, as_json(model), configured))
        self.attempts.reversals.append((self._index_settings, pool, pool.model, pool.configured))
        self._index_settings(pool, model, configured)

    def _index_settings(self, pool: Pool, model: Model, configured: dict[str, Any]) -> None:
        pool.model = model
        pool.rule = model.spec
        pool.configured = configured
        pool.tiers = tiers_of(model.ranks) if model.ranks else None
        pool.decay = model.ranks.decay if model.ranks else None
        self.has_standings |= bool(model.ranks or pool.record["season"])
        self.state.models[pool.number] = parameters.compile_model(model)
        self.kernels.add(pool.rule.kernel)
        self.follows_jumps |= bool(model.follow_jumps)
        self.has_pool_blocks |= model.has_pool_block

    def has_rated(self, pool: str, match: str) -> bool:
        return pool in self.pools and self.ids.find(self.pools[pool].number, key_of(match)) is not None

    def join(self, pools: Iterable[Pool], names: Iterable[str]) -> list[int]:
        """Gives each newcomer a slot in their pool, and returns those. One who is named twice gets one."""
        end = len(self.names)
        owners: list[Pool] = []
        joined: list[str] = []
        self.attempts.reversals.append((_unindex_newcomers, owners, joined))
        slots = []
        for pool, name in zip(pools, names):  # noqa: B905, since `strict` would slow a single match
            slot = pool.slots.setdefault(name, end)
            slots.append(slot)
            if slot == end:
                pool.members.append(slot)
                owners.append(pool)
                joined.append(name)
                end += 1
        if end > MAX_SLOTS:
            raise Refused("shard-full", f"The shard holds {MAX_SLOTS:,} players: rebuild with more partitions.")
        self.players.add(array("i", map(_number_of, owners)))
        self.player_names.extend(joined)
        if self.awaited.count:
            self._give_awaited_profiles(owners, joined)
        return slots

    def _give_awaited_profiles(self, pools: list[Pool], names: list[str]) -> None:
        for pool, name in zip(pools, names, strict=True):
            if name in pool.awaited:
                profile, hidden = self.awaited.of(pool, name)
                self.profiles.set(pool, pool.slots[name], profile)
                self.players.write(pool.slots[name], hidden=hidden)
                self.awaited.discard(pool, name)

    def detach(self, pool: Pool, slots: Any) -> None:
        """Takes players and their offsets out of the whole-pool block, before something that it cannot follow."""
        if pool.number not in self.pool_blocks.blocks:
            return
        slots = np.array(slots, np.intp)
        rows = np.array([row for slot in slots.tolist() for row in self.offsets.of(slot)], np.intp)
        slots = slots[self.players.rows["variable"][slots] != 0]
        rows = rows[self.offsets.rows["variable"][rows] != 0]
        variables = np.append(self.players.rows["variable"][slots], self.offsets.rows["variable"][rows])
        if len(variables):
            gaps = self.pool_blocks.remove(pool, variables)
            self.players.write(slots, variable=0, owed=gaps[: len(slots)])
            self.offsets.write(rows, variable=0)
            self.offsets.rows["mean"][rows, 0] += gaps[len(slots) :]

    def erase(self, pool: Pool, slot: int) -> None:
        self.detach(pool, [slot])
        self.traits.erase(slot)
        self.standings.erase(slot)
        self.offsets.erase(slot)
        self.players.erase(pool, slot)
        self.profiles.set(pool, slot, NO_PROFILE)
        self.rename(pool, slot, None)

    def rename(self, pool: Pool, slot: int, name: str | None) -> None:
        old = self.names[slot]
        self.player_names.write(slot, name)
        _index_name(pool, slot, old, name)
        self.attempts.reversals.append((_index_name, pool, slot, name, old))

    def reindex(self) -> None:
        """Works out all that is not stored, once the tables have been loaded or copied into."""
        self._clear_indexes()
        for settings in self.pool_settings.values:
            if settings is None:
                raise KeyError("a pool has no settings")
            pool = self._index_pool(settings.name, as_model(settings.model))
            pool.is_allowed = self.models.allows(pool.name)
            self._index_settings(pool, pool.model, settings.configured)
            self._index_presence(pool, AWAITED, int(pool.record["presence"]))
        self._index_players()
        self.profiles.tagged.clear()
        for slot, profile in enumerate(self.profiles.values):
            if profile:
                self.profiles.index(self.numbered[self.players.rows["pool"][slot]], slot, NO_PROFILE, profile)
        for row, term in enumerate(self.terms.keys.values):
            if term:
                self.terms.index(self.numbered[self.terms.rows["pool"][row]], term, row)
        self.offsets.reindex()
        self.traits.reindex()
        self.standings.reindex()
        self.awaited.reindex(self.numbered)
        self.pool_blocks.reindex()
        self.ids.reindex()

    def _index_players(self) -> None:
        self.player_names.resize(self.players.count)
        slots = np.flatnonzero(self.players.in_use(np.arange(self.players.count))).astype(np.int32)
        owners = self.players.rows["pool"][slots]
        ends = np.bincount(owners, minlength=len(self.numbered)).cumsum()
        for pool, members in zip(self.numbered, np.split(slots[owners.argsort(kind="stable")], ends), strict=False):
            pool.members = array("i", members.tobytes())
            names: Any = map(self.names.__getitem__, pool.members)
            pool.slots = dict(zip(names, pool.members, strict=True))


def _unindex_newcomers(pools: list[Pool], names: list[str]) -> None:
    for pool, name in zip(pools, names, strict=True):
        del pool.slots[name]
        pool.members.pop()


def _index_name(pool: Pool, slot: int, old: str | None, new: str | None) -> None:
    if old is None:
        insort(pool.members, slot)
    else:
        del pool.slots[old]
    if new is None:
        del pool.members[bisect_left(pool.members, slot)]
    else:
        pool.slots[new] = slot
