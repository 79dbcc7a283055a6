"""Finds a player's ids in state and in records, and takes them out of a journal's events."""

import json
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from stream_rating.pipeline.controls.forget import ALIASES, BARRED
from stream_rating.pipeline.decode import MATCH_FIELDS
from stream_rating.pool import forgotten
from stream_rating.pool.registry import Registry
from stream_rating.store import journal
from stream_rating.store.shard import Shard

_NAMING = ("teams", "winner", "loser", "player", "into", ALIASES)
_NOT_PLAYERS = (MATCH_FIELDS - {"meta"}) | {"epoch", "seq", "expected", "refunded", "settings", "source", "reason"}


def alias_groups(registry: Registry) -> Iterator[set[str]]:
    """The ids of each player who has several."""
    for slot, profile in enumerate(registry.profiles.values):
        if profile and profile.aliases:
            yield {registry.names[slot] or "", *profile.aliases}


def linked(names: set[str], groups: list[set[str]]) -> set[str]:
    """These names, with every name that shares a group with one of them, and so on."""
    while True:
        more = names.union(*(group for group in groups if not group.isdisjoint(names)))
        if more == names:
            return names
        names = more


def pools_with(registry: Registry, names: Iterable[str]) -> list[tuple[str, str]]:
    """Each pool that has one of these players, with that name."""
    return [
        (pool.name, name)
        for pool in registry.pools.values()
        for name in sorted(names)
        if name in pool.slots or name in pool.awaited
    ]


def forget_everywhere(shard: Shard, names: set[str]) -> list[tuple[str, str]]:
    """For state that publishes no records: no `seq` moves. Returns what `pools_with` found."""
    registry = shard.registry
    found = pools_with(registry, names)
    with registry.attempts:
        for name, player in found:
            pool = registry.pools[name]
            registry.pool_rows.write(pool.number)
            registry.awaited.discard(pool, player)
            forgotten.remember(
                registry, pool, map(forgotten.key_of, names), pool.latest.timestamp() if pool.latest else None
            )
            if player in pool.slots:
                registry.erase(pool, pool.slots[player])
    return found


class Redaction:
    def __init__(self, names: set[str]) -> None:
        self._aliases = {name: f"erased-{secrets.token_hex(8)}" for name in names}
        spellings = {name.encode() for name in names}
        self._anywhere = re.compile(b"|".join([rb"\\", *map(re.escape, spellings)]))  # an escape may spell any name
        self._as_a_word = re.compile(b"(?<![A-Za-z0-9])(?:%b)(?![A-Za-z0-9])" % b"|".join(map(re.escape, spellings)))
        self._packed = [msgspec.msgpack.encode(name) for name in names]

    def is_in(self, value: bytes | None) -> bool:
        """Whether a record names one of the players. One that is not JSON does if a name is anywhere in it."""
        if not value or not self._anywhere.search(value):
            return False
        try:
            record = json.loads(value)
        except (ValueError, RecursionError):
            return bool(self._anywhere.search(value.replace(b"\\", b"")))
        if not isinstance(record, dict):
            return bool(self._as_a_word.search(value))
        if isinstance(refused := record.get("record"), str) and "reason" in record:
            return self.is_in(refused.encode(errors="replace"))
        return any(self._has(own, name in _NAMING) for name, own in record.items() if _may_name_players(name))

    def is_in_packed(self, content: bytes) -> bool:
        return any(name in content for name in self._packed)

    def _has(self, value: Any, as_integers: bool) -> bool:
        if isinstance(value, dict):  # such as a stand-in, whose rating is no id
            return any(self._has(own, False) for own in value.values())
        if isinstance(value, list):
            return any(self._has(each, as_integers) for each in value)
        return (type(value) is str or (as_integers and type(value) is int)) and str(value) in self._aliases

    def _replaced(self, value: Any) -> Any:
        if isinstance(value, list):
            return list(map(self._replaced, value))
        return self._aliases.get(str(value), value) if type(value) in (str, int) else value

    def of_pack(self, value: bytes) -> bytes:
        """A journal's pack without the names. It is the same object if it had none."""
        pack = journal.unpacked(value)
        if not self._anywhere.search(b"".join(pack.values)):
            return value
        values = [self._of_event(each) if self.is_in(each) else each for each in pack.values]
        if values == pack.values:
            return value
        return journal.repacked(value, msgspec.structs.replace(pack, values=values, revision=journal.REDACTED))

    def _of_event(self, value: bytes) -> bytes:
        """All that may describe the player goes too: `meta`, a match's unknown fields, and a profile's name and tags."""
        event = json.loads(value)
        event.pop("meta", None)
        kind = event.get("type") or "match"
        if kind == "match":
            event = {name: own for name, own in event.items() if name in MATCH_FIELDS}
        if kind == "forget":
            ids = [str(each) for each in (event["player"], *event.get(ALIASES, ())) if str(each) in self._aliases]
            event[BARRED] = [*event.get(BARRED, ()), *(f"{forgotten.key_of(each):x}" for each in ids)]
        if kind == "profile":
            event |= {"name": "", "tags": None}
        return msgspec.json.encode(event | {name: self._replaced(event[name]) for name in _NAMING if name in event})

    def as_guests(self, value: bytes) -> bytes:
        """For an event that is yet to be rated. A match keeps its other players, and any other event is emptied."""
        if not self.is_in(value):
            return value
        event = json.loads(self._of_event(value))
        if event.get("type") not in (None, "match", "amend"):
            return b""
        text = msgspec.json.encode(event)
        for alias in self._aliases.values():
            text = text.replace(f'"{alias}"'.encode(), b"{}")
        return text

    @staticmethod
    def aliases_in(value: bytes) -> Iterator[set[str]]:
        """The ids of each player whom a pack forgets. In format 1 only merges tell, and none of those was undone."""
        is_old = journal.format_of(value) == 1
        mark = b'"merge"' if is_old else ALIASES.encode()
        for each in journal.unpacked(value).values:
            if mark in each:
                with suppress(KeyError, TypeError):  # the mark was in some other field
                    event = json.loads(each)
                    if event["type"] == ("merge" if is_old else "forget"):
                        yield set(map(str, [event["player"], *([event["into"]] if is_old else event[ALIASES])]))


def _may_name_players(field: str) -> bool:
    return field in _NAMING or field not in _NOT_PLAYERS
