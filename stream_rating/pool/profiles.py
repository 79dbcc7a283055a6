"""Players' display names, tags and earlier ids. Few players need have any."""

from collections import defaultdict

import numpy as np
from msgspec import Struct

from stream_rating.model.state import UNSAVED


class Profile(Struct, frozen=True, omit_defaults=True):
    name: str | None = None
    tags: dict[str, str] = {}
    aliases: tuple[str, ...] = ()  # the ids of accounts that were merged into this one


NO_PROFILE = Profile()


class Profiles:
    def __init__(self) -> None:
        self.by_slot: dict[int, Profile] = {}
        self.tagged: dict[tuple[str, str], set[int]] = defaultdict(set)
        # By slot: whether it has a profile, and which stored segment holds that.
        self.present, self.segments = np.zeros(1, bool), np.zeros(1, np.int32)
        self.outdated: set[int] = set()  # segments that hold a profile which was replaced or erased

    def __getitem__(self, slot: int) -> Profile:
        return self.by_slot.get(slot, NO_PROFILE)

    def __setitem__(self, slot: int, profile: Profile) -> None:
        for tag in self.by_slot.pop(slot, NO_PROFILE).tags.items():
            self.tagged[tag].discard(slot)
            if not self.tagged[tag]:
                del self.tagged[tag]
        for tag in profile.tags.items():
            self.tagged[tag].add(slot)
        self.outdated.add(int(self.segments[slot]))
        self.present[slot], self.segments[slot] = profile != NO_PROFILE, UNSAVED
        if profile != NO_PROFILE:
            self.by_slot[slot] = profile
