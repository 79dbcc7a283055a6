"""A pool: one set of players whose ratings can be compared."""

from array import array
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from stream_rating.contract.errors import Refused
from stream_rating.contract.ids_and_times import from_seconds
from stream_rating.contract.ranks import Decay, Tiers
from stream_rating.contract.settings import Model
from stream_rating.model import convergence, parameters
from stream_rating.model.rules import dense
from stream_rating.model.state import Array, Record, State
from stream_rating.model.steps.forecast import practice


class Term(NamedTuple):
    """A context value, a numeric feature, or one value of a text feature."""

    is_context: bool
    name: str
    value: str | None  # None for a numeric feature

    def __str__(self) -> str:
        kind = "context" if self.is_context else "feature"
        return f"{kind} {self.name}" if self.value is None else f"{kind} {self.name}:{self.value}"


class Pool:
    """One pool. Its own data is in row `number` of the shard's tables, and the rest here are indexes into those."""

    __slots__ = (
        "__weakref__",
        "_state",
        "aliases",
        "awaited",
        "configured",
        "decay",
        "is_allowed",
        "is_listed",
        "members",
        "model",
        "name",
        "number",
        "rule",
        "slots",
        "term_names",
        "terms",
        "tiers",
    )

    def __init__(self, name: str, number: int, model: Model, state: State) -> None:
        self.name = name
        self.number = number
        self.model = model
        self.rule = model.spec
        self.tiers: Tiers | None = None  # if it has ranks
        self.decay: Decay | None = None
        self.awaited: dict[str, int] = {}  # by player: the row of a profile that came before them
        self.configured: dict[str, Any] = {}  # the settings that `configure` gave it, which overrule the app's
        self.is_allowed = True  # by `allowed_pools`
        self.is_listed = False  # if not, it only keeps its `seq` and its ids for when an event is accepted into it
        self.slots: dict[str, int] = {}  # by player
        self.members = array("i")  # the slots, in the order of joining, which is ascending
        self.aliases: dict[str, int] = {}  # the slots that merged accounts' ids now stand for
        self.terms: dict[Term, int] = {}  # their rows
        # For features, and then for contexts: by name, the rows of its values.
        self.term_names: tuple[dict[str, list[int]], dict[str, list[int]]] = {}, {}
        self._state = state

    @property
    def has_contexts(self) -> bool:
        return bool(self.term_names[True])

    @property
    def record(self) -> Record:
        """The pool's row of POOLS. Do not keep it: the array moves when it grows."""
        return self._state.pools[self.number]

    @property
    def compiled(self) -> Record:
        """The pool's MODEL row."""
        return self._state.models[self.number]

    @property
    def seq(self) -> int:
        return int(self.record["seq"])

    @property
    def matches(self) -> int:
        return int(self.record["matches"] - self.record["matches_dropped"])

    @property
    def latest(self) -> datetime | None:
        return from_seconds(self.record["latest"])

    def slot_of(self, player: str) -> int | None:
        """Finds a player by their id, or by that of an account which was merged into theirs."""
        return self.slots.get(player, self.aliases.get(player))

    def dense_members(self) -> Array:
        """The slots that a match can change besides its own players': all under a dense rule, and otherwise none."""
        return np.array(self.members if self.rule.dense else (), np.intp)

    def check_size(self, seats: int, newcomers: int = 0) -> None:
        """Refuses a match, or newcomers, that a dense rule has no room for."""
        if not self.rule.dense:
            return
        if seats > dense.MAX_SEATS:
            raise Refused("too-many-players", f"The rule optimal takes {dense.MAX_SEATS} players in `teams` at most.")
        if len(self.slots) + newcomers > dense.MAX_PLAYERS:
            raise Refused(
                "pool-full",
                f"The rule optimal holds {dense.MAX_PLAYERS} players in a `pool`: use semi-optimal for more.",
            )

    def outline(self) -> dict[str, Any]:
        counts = {"players": len(self.slots), "matches": self.matches}
        return {"pool": self.name, "epoch": self.model.epoch, "seq": self.seq, "time": self.latest, **counts}

    def describe(self) -> dict[str, Any]:
        model, learnt = self.model, parameters.learnt(self.record)
        rating = model.initial + learnt["entrant"] + learnt["growth"] * practice(self.record, self.compiled, 0)
        return self.outline() | {
            "model": model.model_dump(),
            "newcomer": {"rating": rating, "sigma": learnt["initial_sigma"] if model.keeps_variance else None},
            "learnt": learnt | {"draw_rate": convergence.draw_rate(self.record)},
            "convergence": convergence.summarise(self.record)._asdict(),
            "milestones": convergence.life_of(self.record),
        }
