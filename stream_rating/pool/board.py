"""Leaderboards: a pool's players, sorted, ranked and filtered."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import islice
from typing import Literal, NamedTuple, Self, get_args

import numpy as np

from stream_rating.contract.errors import Refused, quoted
from stream_rating.contract.search import folded
from stream_rating.model import parameters, pool_block
from stream_rating.model.state import DAY_S, SCALE, Array
from stream_rating.pool.intervals import rank_ranges
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry
from stream_rating.pool.seasons import Season
from stream_rating.pool.snapshot import Snapshot, Standing, as_they_are, as_they_ended, numbers_of

CONSERVATIVE_SIGMAS = 2
_LOOK_UPS_FOR_A_SORT = 200
MAX_TAG_VALUES = 300
_MAX_TAGS = 2000
Order = Literal["points", "rating", "conservative"]


class View(NamedTuple):
    order: Order | None = None  # by default, that of the ranks
    provisional: bool = True
    active_days: float | None = None  # before the pool's latest match
    tags: tuple[tuple[str, str], ...] = ()
    search: str = ""
    tier: str | None = None
    min_games: int = 0  # in the season


def as_tags(texts: Iterable[str]) -> tuple[tuple[str, str], ...]:
    tags = tuple(text.partition(":")[::2] for text in texts)
    if not all(key and value for key, value in tags):
        raise Refused("invalid-field", "Give each `tag` as KEY:VALUE, such as region:eu.")
    return tags


class Searchable:
    """Names as one run of bytes, which is several times as fast to fold and to search as a million texts are."""

    def __init__(self, texts: list[str]) -> None:
        self._bytes = np.frombuffer(folded("\0".join([*texts, ""])).encode(), np.uint8)
        self._ends = np.flatnonzero(self._bytes == 0)  # no name has U+0000

    def having(self, part: str) -> Array:
        wanted = folded(part).encode(errors="surrogatepass")
        if not wanted or 0 in wanted:
            return np.full(len(self._ends), not wanted)
        places = np.flatnonzero(self._bytes == wanted[0])
        for byte in wanted[1:]:
            places = places[self._bytes[places + 1] == byte] + 1
        found = np.zeros(len(self._ends), bool)
        found[self._ends.searchsorted(places)] = True
        return found


class Board:
    """All of a pool's players but the hidden or, in a context, those who have played in it. Equal scores share a rank.

    A row is an index into `players`.
    """

    def __init__(self, players: Snapshot, seq: int, latest_s: float, with_hidden: bool = False) -> None:
        self.players = players
        self.seq = seq
        self.ranked = int(players.is_ranked.sum())
        self.has_rank_ranges = False
        self._is_listed = players.has_played if with_hidden else players.has_played & ~players.hidden
        self._latest_s = latest_s
        self._look_ups = 0
        self._orders: dict[Order, Array] = {}
        self._selected: tuple[View, Array] | None = None

    @classmethod
    def of(
        cls,
        registry: Registry,
        pool: Pool,
        closing: Season | None = None,
        with_hidden: bool = False,
        context: Mapping[str, str] = {},
    ) -> Self:
        """The live board, or the one that a season closed. Raises `Refused` if the pool no longer keeps that."""
        if closing is None:
            players = as_they_are(registry, pool, numbers_of(registry, pool, np.array(pool.members, np.intp)), context)
            board = cls(players, pool.seq, float(pool.record["latest"]), with_hidden)
            board.has_rank_ranges = pool.model.has_pool_block and len(pool.slots) <= pool_block.MAX_PLAYERS
            return board
        if not registry.final_places.has_board(pool, closing):
            raise Refused(
                "out-of-reach",
                f"Pool {quoted(pool.name)} no longer has the board that {quoted(closing.id)} closed: see seasons_kept.",
            )
        latest_s = math.nan if closing.closed_latest_s is None else closing.closed_latest_s
        return cls(as_they_ended(registry, pool, closing, context), closing.seq - 1, latest_s, with_hidden)

    @property
    def order(self) -> Array:
        """Best first, and among equals whoever joined first. The unplaced come last, by rating."""
        return self._ordered_by("points" if self.players.is_by_points else "rating")

    def _ordered_by(self, order: Order) -> Array:
        if order not in self._orders:
            players = self.players
            key = -players.rating
            if order == "conservative":
                key += CONSERVATIVE_SIGMAS * np.nan_to_num(players.sigma)
            elif order == "points":
                key = key * 1e-7 - players.points  # ratings only break ties
            rows = np.argsort(key, kind="stable")
            self._orders[order] = rows[self._is_listed[rows]]
        return self._orders[order]

    @cached_property
    def _descending(self) -> Array:
        return -self.players.score[self.order[self.players.is_ranked[self.order]]].astype(float)

    def sort(self) -> None:
        self._descending  # noqa: B018

    def rank_ranges(self, low: Array, high: Array) -> dict[str, Array]:
        """The columns `best_rank` and `worst_rank`, for the players with these intervals. A sparse Φ leaves them blank."""
        players = self.players
        if self.has_rank_ranges:
            best, worst = rank_ranges(low, high, players.low[players.is_ranked], players.high[players.is_ranked])
        else:
            best = worst = np.full(len(low), None)
        return {"best_rank": best, "worst_rank": worst}

    def sigmas_now(self, pool: Pool) -> Array:
        """Each sigma with the drift from the player's last match to the pool's, up to the ceiling that the rules have."""
        learnt = parameters.learnt(pool.record)
        sigma = self.players.sigma
        played = self.players.numbers["last_played"]
        days = np.where(played == 0, 0, np.fmax(self._latest_s - played, 0) / DAY_S)
        ceiling = np.maximum(sigma, max(SCALE, learnt["initial_sigma"]))
        return np.asarray(np.minimum(np.sqrt(sigma**2 + learnt["drift_per_day"] ** 2 * days), ceiling))

    def row_of(self, slot: int) -> int | None:
        slots = self.players.slots
        row = int(np.searchsorted(slots, slot))
        return row if row < len(slots) and slots[row] == slot else None

    def place(self, players: Snapshot) -> list[Standing]:
        """Ranks these players, whose numbers may be newer than the board. It counts, until a sort would repay itself."""
        ours = self.players
        scores = players.score.astype(float)
        self._look_ups += len(scores)
        if self._look_ups > _LOOK_UPS_FOR_A_SORT or "_descending" in vars(self):
            ahead = np.searchsorted(self._descending, -scores)
        else:
            ahead = np.array([np.count_nonzero((ours.score > score) & ours.is_ranked) for score in scores], int)
        for at, slot in enumerate(players.slots.tolist()):
            row = self.row_of(slot)
            if row is not None and ours.is_ranked[row] and ours.score[row] > scores[at]:  # nobody is behind themselves
                ahead[at] -= 1
        return self._standings(players, np.arange(len(ahead)), ahead + 1)

    def standings(self, rows: Array) -> list[Standing]:
        ahead = np.searchsorted(self._descending, -self.players.score[rows].astype(float))
        return self._standings(self.players, rows, ahead + 1)

    def _standings(self, players: Snapshot, rows: Array, ranks: Array) -> list[Standing]:
        percentiles = np.maximum(0, 100 * (self.ranked - ranks + 1) / max(self.ranked, 1))
        ranges = self.rank_ranges(players.low[rows], players.high[rows])
        return players.standings_at(rows, {"rank": ranks, "percentile": percentiles, **ranges})

    def select(self, view: View) -> Array:
        """The rows that the view keeps, in its order. Raises `Refused` if it asks for ranks that the board lacks."""
        if self._selected is None or self._selected[0] != view:
            if (view.order == "points" or view.tier is not None) and self.players.tiers is None:
                raise Refused("invalid-field", "This board has no points or tiers: turn on the setting `ranks`.")
            if view.order not in (None, *get_args(Order)):
                raise Refused("invalid-field", f"`order` is wrong: give one of {', '.join(get_args(Order))}.")
            rows = self._ordered_by(view.order) if view.order else self.order
            self._selected = view, rows[self._kept_by(view)[rows]]
        return self._selected[1]

    def _kept_by(self, view: View) -> Array:
        players = self.players
        kept = np.ones(len(players.slots), bool)
        if not view.provisional:
            kept &= ~players.provisional
        if view.min_games:
            kept &= players.numbers["season_results"].sum(axis=1) >= view.min_games
        if view.active_days is not None:
            played = players.numbers["last_played"]
            kept &= (played != 0) & (played >= self._latest_s - view.active_days * DAY_S)
        if view.tier is not None:
            kept &= self._in_tier(view.tier)
        for tag in view.tags:
            tagged = np.fromiter(players.profiles.tagged.get(tag, set()).copy(), np.intp)
            kept &= np.isin(players.slots, tagged, kind="table")
        if view.search:
            kept &= self._searchable.having(view.search)
        return kept

    @cached_property
    def tags(self) -> dict[str, list[str]]:
        """Its players' tags, for a choice among them. A name with over MAX_TAG_VALUES values is left out."""
        tagged = self.players.profiles.tagged.copy()
        counts = Counter(name for name, _ in tagged)
        listed = self.players.slots[self._is_listed]
        found: dict[str, list[str]] = {}
        for name, value in islice((tag for tag in sorted(tagged) if counts[tag[0]] <= MAX_TAG_VALUES), _MAX_TAGS):
            slots = np.fromiter(tagged[name, value].copy(), np.intp)
            if len(listed) and (listed[listed.searchsorted(slots) % len(listed)] == slots).any():
                found.setdefault(name, []).append(value)
        return found

    def _in_tier(self, name: str) -> Array:
        tiers = self.players.tiers
        assert tiers
        folded = [each.casefold() for each in tiers.names]
        if name.casefold() not in folded:
            raise Refused(
                "invalid-field", f"There is no tier {quoted(name)}. The tiers are {quoted(tiers.names, 300)}."
            )
        tier = tiers.names.index(name) if name in tiers.names else folded.index(name.casefold())
        return np.asarray(np.searchsorted(tiers.starts, self.players.points, "right") == tier + 1)

    @cached_property
    def _searchable(self) -> Searchable:
        players = self.players
        names = players.names
        texts = [names[slot] or "" for slot in players.slots.tolist()]
        for row, slot in enumerate(players.slots[players.slots < players.profiles.count].tolist()):
            if name := players.profiles.of(slot).name:
                texts[row] += f"\1{name}"
        return Searchable(texts)
