"""Gives a shard's pools the app's settings when those change, and reports each change."""

import logging
from collections.abc import Callable

import numpy as np

from stream_rating.contract.errors import RatingError, quoted
from stream_rating.contract.settings import Model, Models, changed_settings, differences, overridden
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry

log = logging.getLogger(__name__)


def adopt(registry: Registry, models: Models, strict: bool = True) -> list[Pool]:
    """Returns the pools whose players' `provisional`, points or tier may have changed.

    A pool that cannot honour the settings raises `RatingError` or, if not `strict`, keeps its own.
    """
    reports = _changes_for_the_app(registry.models, models) if registry.numbered else {}
    unsettled = []
    for pool in registry.numbered:
        pool.is_allowed = models.allows(pool.name)
        try:
            wanted, changes = _wanted_by(pool, models, strict)
        except RatingError as error:
            if strict:
                raise
            log.warning("%s It keeps the settings that it has.", error)
            continue
        if (wanted.provisional_games, wanted.ranks) != (pool.model.provisional_games, pool.model.ranks):
            unsettled.append(pool)
        if wanted != pool.model:
            with registry.attempts:
                registry.change_settings(pool, wanted, pool.configured)
                registry.standings.settle(pool, np.array(pool.members, np.intp))
        if changes and not reports.get(changes, "").startswith("pool "):
            reports[changes] = f"pool {quoted(pool.name)} and any like it change {changes}"
    registry.models = models
    for report in reports.values():
        log.warning("From here on, %s.", report)
    return unsettled


def _wanted_by(pool: Pool, models: Models, strict: bool) -> tuple[Model, str]:
    """A pool's new settings, and how they differ, in words."""
    wanted = overridden(models[pool.name], pool.configured)
    if not pool.is_listed:
        return wanted, ""
    stored = pool.model if strict else pool.model.model_copy(update={"epoch": wanted.epoch})
    return wanted, ", ".join(changed_settings(stored, wanted, pool.name))


def _changes_for_the_app(old: Models, new: Models) -> dict[str, str]:
    """Reports of what changes for pools that are yet to come, each under the change that it tells of."""
    reports = {}
    if old.allowed != new.allowed:
        reports["allowed_pools"] = (
            f"allowed_pools changes from {quoted(old.allowed, 200)} to {quoted(new.allowed, 200)}"
        )
    if changes := ", ".join(differences(old.default, new.default)):
        reports[changes] = f"new pools change {changes}"
    for name in {**old.named, **new.named}:
        if changes := ", ".join(differences(old[name], new[name])):
            reports.setdefault(changes, f"a new pool {quoted(name)} changes {changes}")
    return reports


def warn_of_unused_settings(registry: Registry, is_ours: Callable[[str], bool] = lambda _: True) -> None:
    if unused := [name for name in registry.models.named if name not in registry.pools and is_ours(name)]:
        log.warning(
            "No event has named these pools, which have settings: %s. Check their spelling.", quoted(unused, 300)
        )
