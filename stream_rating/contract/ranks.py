"""The settings of a pool's ranks, and the tier and division that a number of points stands for."""

from bisect import bisect_right
from collections.abc import Mapping
from functools import lru_cache
from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, model_validator

MAX_TIERS = 32
_BEYOND_REACH = 10**12  # points
_Tier = tuple[Annotated[str, Field(pattern=r"^[^\x00]{1,64}$")], Annotated[int, Field(ge=-(10**6), le=10**6)]]
_USUAL_TIERS = (("Bronze", 0), ("Silver", 1300), ("Gold", 1500), ("Platinum", 1700), ("Master", 1900))
_RIVAL_STEPS = 5
_STRICT = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True, serialize_by_alias=True)


def switched(value: object) -> object:
    """A table of settings may be given as true for its defaults, or as false for none."""
    if isinstance(value, bool):
        return {} if value else None
    return value


def _as_pairs(tiers: object) -> object:
    """Settings are hashed, which a dict cannot be."""
    if not isinstance(tiers, Mapping) or not 1 <= len(tiers) <= MAX_TIERS:
        raise ValueError(f"give 1 to {MAX_TIERS} names, each with its lowest points, as in {{Bronze = 0, Gold = 1500}}")
    return tuple(tiers.items())


class Decay(BaseModel):
    model_config = _STRICT

    from_tier: str = Field(alias="from")
    after_days: Annotated[int, Field(ge=0, le=10_000)] = 14
    per_day: Annotated[int, Field(ge=1, le=10_000)] = 10


class Ranks(BaseModel):
    model_config = _STRICT

    tiers: Annotated[tuple[_Tier, ...], BeforeValidator(_as_pairs), PlainSerializer(dict)] = _USUAL_TIERS
    divisions: Annotated[int, Field(ge=1, le=100)] = 4
    step: Annotated[int, Field(ge=1, le=1000)] = 20
    shield: Annotated[int, Field(ge=0, le=100)] = 3
    rival_steps: Annotated[int, Field(ge=0, le=10_000)] = _RIVAL_STEPS
    decay: Annotated[Decay | None, BeforeValidator(switched)] = None

    @model_validator(mode="after")
    def _make_sense(self) -> Self:
        for (lower, start), (higher, top) in pairwise(self.tiers):
            if top <= start:
                raise ValueError(f"list the tiers from the lowest up: {higher!r} does not start above {lower!r}")
            if top - start < self.divisions:
                raise ValueError(f"the tier {lower!r} is too narrow for {self.divisions} divisions")
        if self.decay and self.decay.from_tier not in dict(self.tiers):
            raise ValueError(f"decay is from {self.decay.from_tier!r}, which is none of the tiers")
        return self


class Tiers:
    """A level is one division of one tier. Levels count from 0 for the lowest."""

    def __init__(self, ranks: Ranks) -> None:
        self.names = [name for name, _ in ranks.tiers]
        self.starts = [start for _, start in ranks.tiers]
        labels: list[tuple[str, int | None]] = []
        starts = []
        widths = [top - start for start, top in pairwise(self.starts)]
        if len(widths) > 1:
            widths[0] = widths[1]
        for name, (start, top), width in zip(self.names, pairwise(self.starts), widths, strict=False):
            for division in range(ranks.divisions, 0, -1):
                labels.append((name, division))
                lowest = top - division * width // ranks.divisions
                starts.append(start if division == ranks.divisions else max(lowest, start))
        labels.append((self.names[-1], None))
        self.level_ends = [*starts, self.starts[-1]][1:]  # of all but the highest
        ranges = pairwise([-_BEYOND_REACH, *self.level_ends, _BEYOND_REACH])
        # Each has its tier, its division, its first points and the next level's.
        self.levels = [(*label, *points) for label, points in zip(labels, ranges, strict=True)]

    def label_of(self, points: int | None) -> tuple[str | None, int | None]:
        return (None, None) if points is None else self.levels[bisect_right(self.level_ends, points)][:2]


@lru_cache(maxsize=256)
def tiers_of(ranks: Ranks) -> Tiers:
    return Tiers(ranks)


def laid_over(settings: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Settings with some replaced. A table of `ranks` replaces only the entries that it has."""
    merged = {**settings, **given}
    old = settings.get("ranks")
    new = switched(given.get("ranks"))
    if isinstance(old, Ranks):
        old = old.model_dump()
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        merged["ranks"] = {**old, **new}
    return merged
