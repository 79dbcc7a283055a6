"""Players' display names, tags and earlier ids. Few players need have any."""

from collections import defaultdict

from msgspec import Struct

from stream_rating.pool.attempts import Attempts
from stream_rating.pool.pool import Pool
from stream_rating.pool.table import TextTable


class Profile(Struct, frozen=True, omit_defaults=True):
    name: str | None = None
    tags: dict[str, str] = {}
    aliases: tuple[str, ...] = ()  # the ids of accounts that were merged into this one
    merges: "tuple[Merged, ...]" = ()  # the latest of those merges, oldest first


class Merged(Struct, frozen=True):
    """The text that an `undo` of a merge needs. It is kept with the player, so that a `forget` erases it too."""

    seq: int
    id: str
    theirs: Profile
    ours: Profile


NO_PROFILE = Profile()


class Profiles(TextTable[Profile]):
    def __init__(self, attempts: Attempts) -> None:
        super().__init__("profiles", Profile, "players", attempts)
        self.tagged: dict[tuple[str, str], set[int]] = defaultdict(set)  # the slots that have each tag

    def of(self, slot: int) -> Profile:
        return self.get(slot) or NO_PROFILE

    def set(self, pool: Pool, slot: int, profile: Profile) -> None:
        old = self.of(slot)
        if profile != old:
            self.write(slot, None if profile == NO_PROFILE else profile)
            self.index(pool, slot, old, profile)
            self.attempts.reversals.append((self.index, pool, slot, profile, old))

    def index(self, pool: Pool, slot: int, old: Profile, new: Profile) -> None:
        """Lists a player under their new tags and aliases, in place of the old."""
        for tag in old.tags.items():
            self.tagged[tag].discard(slot)
            if not self.tagged[tag]:
                del self.tagged[tag]
        for alias in old.aliases:
            del pool.aliases[alias]
        for tag in new.tags.items():
            self.tagged[tag].add(slot)
        for alias in new.aliases:
            pool.aliases[alias] = slot
