"""How a pool is rated, and how a table is read. docs/settings.md describes each setting."""

import json
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from stream_rating.contract.errors import RatingError, Refused, quoted
from stream_rating.contract.ranks import Ranks, laid_over, switched
from stream_rating.contract.rules import RULES, RuleSpec

if TYPE_CHECKING:
    Rule = str
else:
    Rule = Literal[*RULES]
Preset = Literal["forecast", "ladder", "static"]
Restriction = Literal["participants", "zero-sum", "none"]
_Points = Annotated[float, Field(ge=-1e5, le=1e5)]
_Spread = Annotated[float, Field(ge=0, le=1000)]
MAX_WINDOW = 100_000_000
M = TypeVar("M", bound=BaseModel)

# Stored ratings, or the numbering of their events, mean something else under another value of these.
_FIXED = ("preset", "rule", "restriction", "initial", "team", "epoch", "averaging")
RETIRED = ("robust_tuning",)  # stored settings may still hold these, which now mean nothing
_RULE_SETTINGS = {
    name: [rule for rule in RULES if name in RULES[rule].settings] for spec in RULES.values() for name in spec.settings
}


class Model(BaseModel):
    """One pool's settings."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    preset: Preset = "forecast"
    rule: Rule = "semi-optimal"
    restriction: Restriction | None = None
    initial: _Points = 1500.0
    team: Literal["sum", "mean"] = "sum"
    extra_player: Annotated[float, Field(ge=-2000, le=2000)] = 150.0
    provisional_games: Annotated[int, Field(ge=0, le=10**9)] = 10
    margins: bool | None = None
    follow_jumps: bool | None = None
    max_terms: Annotated[int, Field(ge=0, le=10_000)] = 256
    floor: _Points | None = None
    min_delta: _Spread | None = None
    max_delta: Annotated[float, Field(gt=0, le=1e5)] | None = None
    max_gap: Annotated[float, Field(gt=0)] = 50.0  # years
    epoch: Annotated[int, Field(ge=1, le=2**31)] = 1
    id_window: Annotated[int, Field(ge=1, le=MAX_WINDOW)] = 1_000_000
    void_reach: Annotated[int, Field(ge=0, le=MAX_WINDOW)] = 1_000_000
    seasons_kept: Annotated[int, Field(ge=0, le=1000)] = 12
    ranks: Annotated[Ranks | None, BeforeValidator(switched)] = None

    # Each pins one of the numbers that a pool would otherwise learn.
    initial_sigma: Annotated[float, Field(ge=1, le=5000)] | None = None
    drift_per_day: _Spread | None = None
    drift_per_game: _Spread | None = None
    home_advantage: Annotated[float, Field(ge=-2000, le=2000)] | None = None
    entrant: Annotated[float, Field(ge=-2000, le=2000)] | None = None
    growth: Annotated[float, Field(ge=-2000, le=2000)] | None = None
    margin_slope: Annotated[float, Field(ge=0.01, le=100)] | None = None
    reversion: Annotated[float, Field(ge=0, le=1)] | None = None
    context_sigma: Annotated[float, Field(ge=0, le=1000)] | None = None
    performance_trust: Annotated[float, Field(ge=0, le=100)] | None = None
    performance_slope: Annotated[float, Field(ge=0.01, le=100)] | None = None

    k: Annotated[float, Field(gt=0, le=5000)] | None = None
    k_professional: Annotated[float, Field(gt=0, le=5000)] | None = None
    professional_games: Annotated[int, Field(ge=1, le=10**9)] | None = None
    exponent: Annotated[float, Field(gt=0, le=1)] | None = None
    averaging: bool | None = None
    momentum: Annotated[float, Field(ge=0, lt=1)] | None = None
    recursion: Literal["fisher", "outer-product"] | None = None
    draw_margin: Annotated[float, Field(ge=1, le=1000)] | None = None

    @property
    def spec(self) -> RuleSpec:
        return RULES[self.rule]

    @property
    def is_tuned(self) -> bool:
        return self.spec.tunes_itself and self.preset != "static"

    @property
    def has_pool_block(self) -> bool:
        """Whether Φ links all the players, for as long as they are few enough."""
        return self.spec.tunes_itself and self.preset == "static" and self.movers == "participants"

    @property
    def keeps_variance(self) -> bool:
        return "initial_sigma" in self.spec.settings

    @property
    def movers(self) -> Restriction:
        """Which players a match may move: `restriction` if set, or else the rule's default."""
        return self.restriction or ("none" if self.spec.dense else "participants")

    @property
    def keeps_means(self) -> bool:
        """Whether results alone may move a rating."""
        return self.preset == "ladder" or self.movers == "zero-sum"

    @model_validator(mode="after")
    def _make_sense(self) -> Self:
        for name, rules in _RULE_SETTINGS.items():
            if getattr(self, name) and self.rule not in rules:
                raise ValueError(f"the rule {self.rule} has no use for {name}, which is for {' and '.join(rules)}")
        if self.movers == "none" and not self.spec.dense:
            raise ValueError("restriction none moves every player, which only the rule optimal can do")
        if self.movers == "none" and self.preset == "ladder":
            raise ValueError("on a ladder only a match's players may move: set restriction to participants")
        if self.keeps_means and (self.averaging or self.momentum):
            raise ValueError("averaging and momentum move ratings by past results: not under ladder or zero-sum")
        if self.professional_games and not self.k_professional:
            raise ValueError("professional_games says when k_professional takes over: set that too")
        if self.keeps_means and (self.entrant or self.growth or self.reversion):
            raise ValueError("entrant, growth and reversion move ratings with no result: not under ladder or zero-sum")
        if self.margins and self.preset == "ladder":
            raise ValueError("margins can lower a winner's rating, which the preset ladder rules out")
        if (self.min_delta or self.max_delta) and self.preset != "ladder":
            raise ValueError("min_delta and max_delta need the preset ladder")
        if self.min_delta and self.max_delta and self.min_delta > self.max_delta:
            raise ValueError("min_delta must not be above max_delta")
        if self.floor is not None and (self.preset != "ladder" or self.floor > self.initial):
            raise ValueError("floor needs the preset ladder, and must not be above the initial rating")
        if self.ranks and self.ranks.tiers[0][1] >= self.initial:
            raise ValueError("points start near the initial rating, so the lowest of the tiers must start below it")
        return self

    def beyond_the_defaults(self) -> dict[str, Any]:
        """Those of these resolved settings that differ from the defaults for their rule and preset."""
        defaults = Model.model_construct(rule=self.rule, preset=self.preset).resolved()  # which may not be valid alone
        return {name: value for name, value in self if value != getattr(defaults, name)}

    def resolved(self) -> Self:
        """The same settings with each default spelt out, so that a later release's defaults cannot change their meaning."""
        defaults = {
            **self.spec.settings,
            "restriction": self.movers,
            "margins": self.is_tuned and self.preset == "forecast",
        }
        defaults["professional_games"] = 30 if self.k_professional else None
        return self.model_copy(update={name: value for name, value in defaults.items() if getattr(self, name) is None})


class Hints(BaseModel):
    """How to read a table, where its header does not say."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True)

    columns: dict[str, str] = {}  # by role
    pool: str = "default"
    day_first: bool | None = None
    keep_order: bool = False
    results: dict[str, Literal["first", "second", "draw", "none"]] = {}  # by the word in the result's column
    low_wins: bool | None = None
    mirrored: bool | None = None  # whether games are listed from both sides
    non_finishers: Literal["last", "out"] = "last"
    repeats: Literal["same", "new"] | None = None  # what rows are that look like those which a state has rated
    team_separator: Annotated[str, Field(min_length=1, max_length=10)] | None = None


class _Allowed(BaseModel):
    allowed_pools: Annotated[list[str], Field(max_length=1000)] | None


def _allowed(patterns: Any) -> list[str] | None:
    if isinstance(patterns, str):
        patterns = [pattern.strip() for pattern in patterns.split(",")]
    return validated(_Allowed, {"allowed_pools": patterns}).allowed_pools


class Models:
    """The resolved settings of every pool: one model for all, and one for each pool that is named in `pools`."""

    def __init__(
        self, pools: Mapping[Any, Mapping[str, Any]] | None = None, allowed_pools: Any = None, **shared: Any
    ) -> None:
        self.default = validated(Model, shared).resolved()
        self.named = {
            str(name): validated(Model, laid_over(shared, own), f" of pool {quoted(name)}").resolved()
            for name, own in (pools or {}).items()
        }
        self.allowed = _allowed(allowed_pools)

    @classmethod
    def of(cls, default: Model, named: Mapping[str, Model] = {}, allowed: list[str] | None = None) -> Self:
        models = cls.__new__(cls)
        models.default, models.named = default.resolved(), {name: own.resolved() for name, own in named.items()}
        models.allowed = allowed
        return models

    def __getitem__(self, pool: str) -> Model:
        return self.named.get(pool, self.default)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Models) and vars(self) == vars(other)

    def overlaid(self, settings: Mapping[str, Any]) -> "Models":
        """These models with some settings replaced. A named pool keeps the values in which it differs from the default."""
        shared = dict(settings)
        by_pool = {str(name): own for name, own in (shared.pop("pools", None) or {}).items()}
        allowed = _allowed(shared.pop("allowed_pools", self.allowed))
        default = overridden(self.default, shared)
        named = {}
        for pool in {**self.named, **by_pool}:
            followed = {
                name: value
                for name, value in shared.items()
                if getattr(self[pool], name) == getattr(self.default, name)
            }
            own = laid_over(followed, by_pool.get(pool, {}))
            named[pool] = overridden(self[pool], own, f" of pool {quoted(pool)}")
        return Models.of(default, named, allowed)

    def allows(self, pool: str) -> bool:
        return self.allowed is None or any(fnmatchcase(pool, pattern) for pattern in self.allowed)

    def check_allowed(self, pool: str) -> None:
        if not self.allows(pool):
            raise Refused(
                "unknown-pool", f"`pool` {quoted(pool)} is not among allowed_pools: check its spelling, or add it."
            )


class GivenModels(NamedTuple):
    """The model settings that a user gave for this run, which may be only some of them."""

    settings: Mapping[str, Any] = {}
    are_complete: bool = False  # as those of a settings file are: what it leaves out takes its default

    def over(self, stored: Models | None) -> Models:
        """The settings to go on with, given those that are stored, if any."""
        if stored is None or self.are_complete:
            return Models(**self.settings)
        if not self.settings:
            return stored
        return stored.overlaid(self.settings)


def overridden(model: Model, settings: Mapping[str, Any], where: str = "") -> Model:
    """Resolved settings with some replaced. The defaults that depend on those are resolved again."""
    if not settings:
        return model
    chosen = {"rule": model.rule, "preset": model.preset, **model.beyond_the_defaults()}
    return validated(Model, laid_over(chosen, settings), where).resolved()


def changed_settings(stored: Model, wanted: Model, pool: str) -> list[str]:
    """Describes each setting that differs. Raises if the stored state cannot honour it."""
    if stored == wanted:
        return []
    for name in _FIXED:
        if getattr(stored, name) != getattr(wanted, name):
            raise RatingError(
                f"Pool {quoted(pool)} was stored with {name} = {getattr(stored, name)}, and cannot go on with "
                f"{getattr(wanted, name)}. Set it back, or rebuild under a new app id or state file."
            )
    return differences(stored, wanted)


def differences(old: Model, new: Model) -> list[str]:
    """Describes each setting that differs, such as `floor from 1000.0 to None`."""
    wanted = new.model_dump()
    return [
        f"{name} from {value} to {wanted[name]}" for name, value in old.model_dump().items() if value != wanted[name]
    ]


@lru_cache(maxsize=256)
def as_json(model: Model) -> str:
    """A model as it is stored."""
    return model.model_dump_json(exclude_none=True)


@lru_cache(maxsize=256)
def as_model(stored: str) -> Model:
    """The model for settings that this release or an earlier one stored."""
    return Model.model_validate(without_retired(json.loads(stored))).resolved()


def without_retired(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in RETIRED}


StoredModels = tuple[str, dict[str, str], list[str] | None]  # the default, those of named pools, and the allowed pools


def stored_models(models: Models) -> StoredModels:
    named = {name: as_json(model) for name, model in models.named.items()}
    return as_json(models.default), named, models.allowed


def as_models(stored: StoredModels) -> Models:
    default, named, allowed = stored
    return Models.of(as_model(default), {name: as_model(own) for name, own in named.items()}, allowed)


def validated(kind: type[M], values: Mapping[str, Any], where: str = "") -> M:
    try:
        return kind(**{name: value.tolist() if hasattr(value, "dtype") else value for name, value in values.items()})
    except ValidationError as error:
        first = error.errors(include_input=False)[0]  # the input may be a secret
        setting = f"setting {quoted('.'.join(map(str, first['loc'])))}" if first["loc"] else "settings"
        fault = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"]
        raise RatingError(f"Check the {setting}{where}: {fault.removeprefix('Value error, ')}.") from None
