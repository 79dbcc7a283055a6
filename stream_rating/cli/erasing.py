"""What `erase` does with a file or an app, and its report."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sqlalchemy.exc import SQLAlchemyError

from stream_rating.cli.on_kafka import on_kafka
from stream_rating.cli.terminal import print_table, say
from stream_rating.contract.errors import quoted
from stream_rating.store.redaction import Redaction, alias_groups, forget_everywhere, linked
from stream_rating.store.state_file import open_state
from stream_rating.worker.history import store, tables
from stream_rating.worker.kafka.topics import Topics
from stream_rating.worker.lifecycle.erase import erase
from stream_rating.worker.lifecycle.whereabouts import Place

_DAY_MS = 86_400_000


def from_file(path: Path, players: list[str]) -> None:
    with open_state(path, write=False):  # so that a mistyped path makes no file
        pass
    with open_state(path, write=True) as file:
        shard = file.restore()
        names = linked(set(players), list(alias_groups(shard.registry)))
        pools = {pool for pool, _ in forget_everywhere(shard, names)}
        redaction = Redaction(names)
        for record in shard.cursor.origin.in_flight if shard.cursor.origin else ():
            record.value = redaction.as_guests(record.value)
        file.commit(shard.all_rows(), replace=True)
    say(f"{path} no longer has {', '.join(map(quoted, sorted(names)))}. They were in {len(pools):,} pools.")


def from_app(config: Path | None, flags: Mapping[str, Any], players: list[str]) -> int:
    """Returns the exit status."""

    async def work(topics: Topics) -> list[Place]:
        names, places = await erase(topics, players, say)
        if url := topics.deployment.secret("database"):
            return [*places, _in_the_database(url, names)]
        say("If the app has a history database, give --database to have that checked too.")
        return places

    places = on_kafka(config, flags, work)
    print_table(("where", "the name is"), [[each.name for each in places], list(map(_in_words, places))], left=(0, 1))
    say("Backups still have the name: erase it there with --state. Take a new one now, since the journal has changed.")
    return int(any(each.remedy for each in places))


def _in_the_database(url: str, names: set[str]) -> Place:
    try:
        store.erase(tables.connect(url), names)
    except SQLAlchemyError as error:
        cause = str(getattr(error, "orig", None) or error).partition("\n")[0]
        return Place("the database", False, remedy=f"it could not be changed ({cause}): run this again")
    return Place("the database")


def _in_words(place: Place) -> str:
    if place.is_gone:
        return "gone"
    if place.by_ms is None:
        return f"still there: {place.remedy}"
    return f"gone by {datetime.fromtimestamp((place.by_ms + _DAY_MS) / 1000, UTC):%Y-%m-%d}"
