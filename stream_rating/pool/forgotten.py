"""Keeps a forgotten player from coming back with a match that was played before they were forgotten.

For as long as an id would last, the pool remembers a hash of each of their names, and when they were forgotten.
"""

import math
from collections.abc import Iterable

from stream_rating.pool import ids
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry

_SALT = ids.salt_of("forgotten player")


def key_of(name: str) -> int:
    return ids.key_of(name, _SALT)


def remember(registry: Registry, pool: Pool, keys: Iterable[int], time_s: float | None) -> None:
    time_s = -math.inf if time_s is None else time_s
    for key in keys:
        earlier = registry.ids.find(pool.number, key)
        latest_s = time_s if earlier is None else max(time_s, earlier.number)
        registry.ids.add(pool.number, key, ids.as_digest(latest_s))
    pool.record["last_forget"] = max(pool.record["last_forget"], time_s)


def is_forgotten_after(registry: Registry, pool: Pool, name: str, time_s: float) -> bool:
    seen = _find(registry, pool, name)
    return seen is not None and seen.number > time_s


def is_forgotten_since(registry: Registry, pool: Pool, name: str, serial: int) -> bool:
    """Whether they were forgotten after the event with this serial had come, whatever the dates."""
    seen = _find(registry, pool, name)
    return seen is not None and seen.serial > serial


def _find(registry: Registry, pool: Pool, name: str) -> ids.Seen | None:
    return registry.ids.find(pool.number, key_of(name))
