"""`profile`: sets a player's display name and tags, and whether they are hidden."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from msgspec import Meta
from msgspec.structs import replace

from stream_rating.contract.errors import Refused
from stream_rating.contract.ids_and_times import as_name
from stream_rating.pipeline.controls.base import Effect, PlayerControl
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry


class Profile(PlayerControl, kw_only=True):
    """What is left out stays as it is. An empty name, or empty tags, clear them."""

    name: str | None = None
    tags: Annotated[dict[str, Any], Meta(max_length=8)] | None = None
    hidden: bool | None = None

    hints: ClassVar[Mapping[str, str]] = {
        "name": "give text",
        "tags": 'give up to 8, such as {"region":"eu"}',
        "hidden": "give true or false",
    }

    def check(self) -> None:
        super().check()
        if self.name is None and self.tags is None and self.hidden is None:
            raise Refused("missing-field", "A profile needs one or more of `name`, `tags` and `hidden`.")
        self.name = self.name and as_name(self.name, "name")
        self.tags = self.tags and {as_name(key, "tags"): as_name(self.tags[key], "tags") for key in sorted(self.tags)}
        if any(":" in key for key in self.tags or ()):
            raise Refused("invalid-field", "A key of `tags` holds a colon, which queries put between key and value.")

    def apply(self, registry: Registry, pool: Pool, resume_at: int) -> Effect:
        slot = self.slot_in(pool)
        profile = registry.profiles.of(slot)
        if self.name is not None:
            profile = replace(profile, name=self.name or None)
        if self.tags is not None:
            profile = replace(profile, tags=self.tags)
        registry.profiles.set(pool, slot, profile)
        if self.hidden is not None:
            registry.players.write(slot, hidden=self.hidden)
        hidden = bool(registry.players.rows["hidden"][slot])
        shown = {"player": registry.names[slot], "name": profile.name, "tags": profile.tags, "hidden": hidden}
        return Effect(fields={"profile": shown})
