"""`configure`: changes a pool's settings from this point in its stream."""

from collections.abc import Mapping
from typing import Any, ClassVar

from stream_rating.contract.errors import RatingError, Refused
from stream_rating.contract.settings import changed_settings, overridden
from stream_rating.pipeline.controls.base import Control, Effect
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry


class Configure(Control, kw_only=True):
    settings: dict[str, str | bool | int | float | None]

    needs_id: ClassVar[bool] = True
    needs_pool: ClassVar[bool] = False
    hints: ClassVar[Mapping[str, str]] = {"settings": 'give an object of settings, such as {"provisional_games":5}'}

    def check(self) -> None:
        super().check()
        self.settings = dict(sorted(self.settings.items()))  # so that their order makes no conflict
        if not self.settings or "epoch" in self.settings:
            raise Refused("invalid-field", "`settings` must hold one or more settings, and not the epoch.")

    def apply(self, registry: Registry, pool: Pool, resume_at: int) -> Effect:
        """A null returns a setting to the app's value. A pool that has no players yet may take any settings."""
        configured: dict[str, Any] = {
            name: value for name, value in (pool.configured | self.settings).items() if value is not None
        }
        try:
            model = overridden(registry.models[pool.name], configured)
        except RatingError as error:
            raise Refused("invalid-field", f"`settings` is wrong. {error}") from None
        try:
            if pool.slots or (pool.name in registry.pools and pool.matches):
                changed_settings(pool.model, model, pool.name)
        except RatingError as error:
            raise Refused("unsupported", str(error)) from None
        registry.add(pool).configured = configured
        registry.change_settings(pool, model)
        return Effect(fields={"settings": self.settings})
