"""`profile`: sets a player's display name and tags, and whether they are hidden."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from stream_rating.contract.errors import Refused
from stream_rating.contract.ids_and_times import as_name
from stream_rating.pipeline.controls.base import Effect, PlayerControl
from stream_rating.pool import ledger, profiles
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry

MAX_TAGS = 8


class Profile(PlayerControl, kw_only=True):
    """What is left out stays as it is. A tag that is null or empty is removed, and an empty name or `tags` clears."""

    name: str | None = None
    tags: Annotated[dict[str, Any], Meta(max_length=2 * MAX_TAGS)] | None = None
    hidden: bool | None = None

    hints: ClassVar[Mapping[str, str]] = {
        "name": "give text",
        "tags": f'give up to {MAX_TAGS}, such as {{"region":"eu"}}',
        "hidden": "give true or false",
    }

    def check(self) -> None:
        super().check()
        if self.name is None and self.tags is None and self.hidden is None:
            raise Refused("missing-field", "A profile needs one or more of `name`, `tags` and `hidden`.")
        self.name = self.name and as_name(self.name, "name")
        if self.tags:
            self.tags = {
                as_name(key, "tags"): None if value in (None, "") else as_name(value, "tags")
                for key, value in sorted(self.tags.items())
            }
        if any(":" in key for key in self.tags or ()):
            raise Refused("invalid-field", "A key of `tags` holds a colon, which queries put between key and value.")

    def needs_pool(self) -> bool:
        return False

    def apply(self, registry: Registry, pool: Pool, resume_at: int) -> Effect:
        slot = pool.slot_of(self.player)
        if slot is None:
            return self._keep_for_later(registry, pool)
        profile = self._applied_to(registry.profiles.of(slot))
        registry.profiles.set(pool, slot, profile)
        players = registry.players
        lines = []
        if self.hidden not in (None, players.rows["hidden"][slot]):
            players.write(slot, hidden=self.hidden)
            lines = ledger.lines(registry, pool, np.array([slot]), players.rows["rating"][[slot], 0])
        shown = _shown(registry.names[slot], profile, bool(players.rows["hidden"][slot]))
        return Effect(lines, fields={"profile": shown})

    def _keep_for_later(self, registry: Registry, pool: Pool) -> Effect:
        """A player joins the pool only with their first match or a seed."""
        registry.list_pool(pool)
        old, was_hidden = registry.awaited.of(pool, self.player)
        profile = self._applied_to(old)
        hidden = was_hidden if self.hidden is None else self.hidden
        registry.awaited.set(pool, self.player, profile, hidden)
        return Effect(fields={"profile": _shown(self.player, profile, hidden), "found": False})

    def _applied_to(self, profile: profiles.Profile) -> profiles.Profile:
        if self.name is not None:
            profile = replace(profile, name=self.name or None)
        if self.tags is not None:
            profile = replace(profile, tags=self.tags_over(profile.tags))
        return profile

    def tags_over(self, old: dict[str, str]) -> dict[str, str]:
        merged = old | self.tags if self.tags else {}
        tags = {key: value for key, value in sorted(merged.items()) if value is not None}
        if len(tags) > MAX_TAGS:
            raise Refused(
                "invalid-field", f"A player may have {MAX_TAGS} tags at most: remove one by giving it as null."
            )
        return tags


def _shown(player: str | None, profile: profiles.Profile, hidden: bool) -> dict[str, Any]:
    return {"player": player, "name": profile.name, "tags": profile.tags, "hidden": hidden}
