"""Fair teams for a match that is yet to be played."""

from collections.abc import Mapping
from itertools import chain
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct

from stream_rating.contract.context import as_context
from stream_rating.contract.errors import Refused, quoted
from stream_rating.contract.events import Match, Name, StandIn
from stream_rating.contract.line_up import check_line_up
from stream_rating.model import parameters
from stream_rating.model.state import DAY_S
from stream_rating.model.steps.forecast import practice
from stream_rating.pipeline import splits
from stream_rating.pipeline.predict import predict
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry
from stream_rating.pool.terms import rows_of

MAX_PLAYERS = 200


class BalanceQuestion(Struct, forbid_unknown_fields=True):
    parties: Annotated[list[list[Name | StandIn] | Name], Meta(max_length=MAX_PLAYERS)]
    teams: Annotated[int, Meta(ge=2, le=MAX_PLAYERS)] = 2
    context: dict[str, Any] | None = None


class Balance(Struct):
    teams: list[list[Any]]
    expected: list[float]
    quality: float
    unknown: list[str]
    unseen: list[str]


def balance(registry: Registry, name: str, question: bytes, context: Mapping[str, str] = {}) -> Balance:
    """Answers `{"parties": […], "teams": N}`. Teams are as even in size as the parties allow. Raises `Refused`."""
    try:
        asked = msgspec.json.decode(question, type=BalanceQuestion)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise Refused(
            "invalid-field", f"Give `parties` and perhaps `teams` and `context`: {quoted(str(error), 200)[1:-1]}."
        ) from None
    parties: list[Any] = sorted(
        (each if isinstance(each, list) else [each] for each in asked.parties), key=len, reverse=True
    )
    if len(parties) < asked.teams:
        raise Refused("too-few-teams", f"{asked.teams} teams need as many `parties` or more.")
    if sum(map(len, parties)) > MAX_PLAYERS:
        raise Refused("too-many-players", f"`parties` may hold {MAX_PLAYERS} players at most.")
    check_line_up(Match(teams=parties))
    context = as_context({**context, **(asked.context or {})})
    with registry.attempts.trial():  # the pool may be new
        pool = registry.pool_for(name)
        model = pool.model
        learnt = parameters.learnt(pool.record)
        leads = np.array([sum(_lead(registry, pool, learnt, context, each) for each in party) for party in parties])
    answers = []
    for dealt in splits.fairest(
        np.array(list(map(len, parties))), leads, asked.teams, model.extra_player, model.team == "mean"
    ):
        teams = [
            list(chain.from_iterable(parties[at] for at in np.flatnonzero(dealt == team)))
            for team in range(asked.teams)
        ]
        made = predict(registry, Match(pool=name, teams=teams), context, with_stakes=False)
        answers.append(Balance(teams, made.expected, made.quality, made.unknown, made.unseen))
    return min(answers, key=lambda answer: max(answer.expected) - min(answer.expected))


def _lead(registry: Registry, pool: Pool, learnt: dict[str, float], context: Mapping[str, str], entry: Any) -> float:
    """A seat's lead in points, as a match at the pool's latest time would find it. It only guides the search."""
    if type(entry) is StandIn and entry.rating is not None:
        return entry.rating - pool.model.initial
    if (slot := pool.slot_of(entry)) is None:
        return learnt["entrant"] + learnt["growth"] * practice(pool.record, pool.compiled, 0)
    player = registry.state.players[slot]
    left = np.exp(-learnt["reversion"] * np.fmax(pool.record["latest"] - player["played"], 0) / DAY_S)
    gain = learnt["growth"] * practice(pool.record, pool.compiled, int(player["games"]))
    offsets = (registry.offsets.find(slot, term) for term in rows_of(pool, context))
    gain += sum(map(registry.offsets.points, offsets))
    return float((player["rating"][0] - pool.model.initial) * left + gain)
