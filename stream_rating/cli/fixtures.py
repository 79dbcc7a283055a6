"""What `predict FIXTURES` does."""

import math
from collections import defaultdict
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from stream_rating.cli.inputs import Inputs, settings_of
from stream_rating.cli.leaderboards import warn_of_unseen
from stream_rating.cli.listings import Listing, show_listings, time_in_words
from stream_rating.cli.options import Formats
from stream_rating.cli.player_history import did_you_mean
from stream_rating.cli.terminal import say
from stream_rating.contract.errors import RatingError, Refused, quoted
from stream_rating.contract.settings import Models
from stream_rating.files.lines import Line
from stream_rating.pipeline.check import read_line_up
from stream_rating.pipeline.fixtures import fixture_rows
from stream_rating.pool.registry import Registry
from stream_rating.store.shard import Shard
from stream_rating.store.state_file import open_state

_NAMED = 10  # newcomers


def predict_fixtures(
    file: str, state: Path | None, arguments: Mapping[str, Any], context: Mapping[str, str], format: Formats
) -> int:
    """Returns the exit status. A state is only read, and then the file's results are not rated."""
    settings = settings_of(arguments)
    shard = Shard.empty(Models() if state else settings.models)
    inputs = Inputs([file], settings)
    inputs.reader.for_fixtures, fixtures = True, inputs.reader.fixtures
    for lines in inputs:
        for place, refusal in shard.run(lines, None, math.inf).refusals:
            fixtures.append(lines[place]) if refusal.reason == "no-result" else inputs.refuse(lines[place], refusal)
    registry = shard.registry
    if state:
        with open_state(state, write=False) as stored:
            registry = stored.restore(settings.given_models).registry
    if not registry.pools:
        raise RatingError("No results have been rated: give --state PATH, or a file that has results too.")
    rows = _predict(registry, fixtures, inputs, context, settings.hints.pool)
    inputs.refusals.sum_up()
    if not rows:
        raise RatingError(
            f"{quoted(file, 200)} has no fixture to predict: that is a row with both sides and no result."
        )
    show_listings([Listing(pool, len(own), iter(own), "predictions") for pool, own in rows.items()], format, 0)
    return int(inputs.refusals.count > 0)


def _predict(
    registry: Registry, fixtures: list[Line], inputs: Inputs, context: Mapping[str, str], usual_pool: str
) -> dict[str, list[dict[str, Any]]]:
    rows, newcomers, pools = defaultdict(list), dict[tuple[str, str], None](), registry.pools
    only = next(iter(pools)) if len(pools) == 1 and usual_pool == "default" else usual_pool
    for line in fixtures:
        try:
            match = read_line_up(line.value)
            if (pool := pools.get(only if match.pool == "default" else match.pool)) is None:
                raise Refused(
                    "unknown-pool",
                    f"There is no pool {quoted(match.pool)}: name one of {quoted(list(pools), 200)} with --pool.",
                )
            match.pool = pool.name
            newcomers |= {
                (pool.name, each): None
                for each in chain(*match.teams)
                if type(each) is str and pool.slot_of(each) is None
            }
            for row in list(fixture_rows(registry, match, context, inputs.names)):
                rows[pool.name].append({"line": line.line} | row | {"time": time_in_words(row["time"])})
        except Refused as refusal:
            inputs.refuse(line, refusal)
    for name in rows:
        warn_of_unseen(name, pools[name].terms, context)
    for name, player in list(newcomers)[:_NAMED]:
        say(
            f"Pool {quoted(name)} has no player {quoted(player)}, who is taken for a newcomer."
            + did_you_mean(player, pools[name].slots)
        )
    return rows
