"""`profile`: sets a player's display name and tags, and whether they are hidden."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from msgspec import Meta
from msgspec.structs import replace

from stream_rating.contract.errors import Refused
from stream_rating.contract.fields import as_name
from stream_rating.model.state import UNSAVED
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
        profile = registry.profiles[slot := self.slot_in(pool)]
        name, tags = (
            profile.name if self.name is None else self.name or None,
            profile.tags if self.tags is None else self.tags,
        )
        if (name, tags) != (profile.name, profile.tags):
            registry.set_profile(pool, slot, replace(profile, name=name, tags=tags))
        if self.hidden is not None:
            registry.careers["hidden"][slot], registry.state.segments[slot] = self.hidden, UNSAVED
        hidden = bool(registry.careers["hidden"][slot])
        return Effect(
            fields={"profile": {"player": registry.names[slot], "name": name, "tags": tags, "hidden": hidden}}
        )
