"""Finds the app that has taken a retired one's place."""

import logging

from stream_rating.worker.kafka.topics import Topics
from stream_rating.worker.lifecycle.setup import Retired

log = logging.getLogger(__name__)


async def current(topics: Topics) -> Topics:
    """The app itself, unless it is retired. A command that names a retired app would otherwise act on stale state."""
    found = topics
    while await found.count([found.settings]) and await found.refresh_setup() and isinstance(found.setup.life, Retired):
        found = topics.of_app(found.setup.life.into)
    if found is not topics:
        log.warning("%s is retired, so this goes by %s, which has taken its place.", topics.name, found.name)
    return found
