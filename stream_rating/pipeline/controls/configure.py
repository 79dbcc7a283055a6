"""`configure`: changes a pool's settings from this point in its stream."""

import sys
from bisect import bisect_left
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from stream_rating.contract.errors import RatingError, Refused, quoted
from stream_rating.contract.ranks import laid_over
from stream_rating.contract.settings import Model, changed_settings, overridden
from stream_rating.pipeline.controls.base import Control, Effect
from stream_rating.pool import ledger
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry

PART = 1000  # players in one record


class Configure(Control, kw_only=True):
    settings: dict[str, str | bool | int | float | dict[str, Any] | None]

    needs_id: ClassVar[bool] = True
    hints: ClassVar[Mapping[str, str]] = {"settings": 'give an object of settings, such as {"provisional_games":5}'}

    def check(self) -> None:
        super().check()
        self.settings = dict(sorted(self.settings.items()))  # so that their order makes no conflict
        self.check_names()

    def check_names(self) -> None:
        if not self.settings or "epoch" in self.settings:
            raise Refused("invalid-field", "`settings` must hold one or more settings, and not the epoch.")
        if unknown := self.settings.keys() - Model.model_fields.keys():
            raise Refused("invalid-field", f"`settings` is wrong: there is no such setting as {quoted(min(unknown))}.")

    def needs_pool(self) -> bool:
        return False

    def apply(self, registry: Registry, pool: Pool, resume_at: Any) -> Effect:
        """It lists each player whose `provisional` changes or, if the tiers do, all who are not provisional.

        `resume_at` is the next slot, and the range of games of those to list.
        """
        first_slot, *games = resume_at or (0, *self._change_settings(registry, pool))
        found = _with_games(registry, pool, first_slot, *games)
        slots = found[:PART]
        lines = ledger.lines(registry, pool, slots, registry.state.players["rating"][slots, 0])
        rest = [int(found[PART]), *games] if len(found) > PART else None
        return Effect(lines, rest, {} if resume_at else {"settings": self.settings})

    def _change_settings(self, registry: Registry, pool: Pool) -> tuple[int, int]:
        """A null returns a setting to the app's value. A pool that has no players yet may take any settings."""
        old = pool.model
        given = {name: value for name, value in laid_over(pool.configured, self.settings).items() if value is not None}
        try:
            model = overridden(registry.models[pool.name], given)
        except RatingError as error:
            raise Refused("invalid-field", f"`settings` is wrong. {error}") from None
        try:
            if pool.slots or pool.matches:
                changed_settings(pool.model, model, pool.name)
        except RatingError as error:
            raise Refused("unsupported", str(error)) from None
        registry.list_pool(pool)
        # As they were understood and not as they were written, which may be at any length.
        understood = model.model_dump() | ({} if model.ranks else {"ranks": False})
        registry.change_settings(pool, model, {name: understood[name] for name in given})
        low, high = sorted((old.provisional_games, model.provisional_games))
        return low, high if _levels(old) == _levels(model) else sys.maxsize


def _levels(model: Model) -> object:
    return model.ranks and (model.ranks.tiers, model.ranks.divisions)


def _with_games(registry: Registry, pool: Pool, first_slot: int, low: int, high: int) -> Any:
    """The players from this slot on whose games are in this range, and who are not in a season's placements."""
    if low == high:
        return np.zeros(0, np.intp)
    slots = np.array(pool.members[bisect_left(pool.members, first_slot) :], np.intp)
    games = registry.state.players["games"][slots]
    return slots[(games >= low) & (games < high) & (games >= registry.state.players["placed_at"][slots])]
