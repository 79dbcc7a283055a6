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
from stream_rating.model.state import DAY_S, Array
from stream_rating.model.steps.forecast import practice
from stream_rating.pipeline import splits
from stream_rating.pipeline.predict import predict
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry
from stream_rating.pool.terms import rows_of

MAX_PLAYERS = 200


class BalanceQuestion(Struct, forbid_unknown_fields=True):
    parties: Annotated[list[list[Name | StandIn] | Name], Meta(max_length=MAX_PLAYERS)]
    teams: Annotated[int, Meta(ge=2, le=MAX_PLAYERS)] | None = None
    team_size: Annotated[int, Meta(ge=1, le=MAX_PLAYERS)] | None = None
    party_feature: Annotated[str, Meta(min_length=1, max_length=256)] | None = None
    context: dict[str, Any] | None = None


class Balance(Struct):
    teams: list[list[Any]]
    expected: list[float]
    quality: float
    unknown: list[str]
    unseen: list[str]
    spread: list[float]  # by team: the standard deviation of its players' ratings


def balance(registry: Registry, name: str, question: bytes, context: Mapping[str, str] = {}) -> Balance:
    """Answers a `BalanceQuestion` in JSON. Teams are as even in size as the parties allow. Raises `Refused`."""
    try:
        asked = msgspec.json.decode(question, type=BalanceQuestion)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise Refused("invalid-field", f"Check the question: {quoted(str(error), 200)[1:-1]}.") from None
    parties: list[Any] = [each if isinstance(each, list) else [each] for each in asked.parties]
    parties.sort(key=len, reverse=True)
    count = _count_teams(asked, parties)
    check_line_up(Match(teams=parties))
    context = as_context({**context, **(asked.context or {})})
    with registry.attempts.trial():  # the pool may be new
        pool = registry.pool_for(name)
        model = pool.model
        learnt = parameters.learnt(pool.record)
        leads = [[_lead(registry, pool, learnt, context, each) for each in party] for party in parties]
        table = _as_table(registry, pool, parties, leads, count)
        table[:, splits.LEAD] += _party_bonuses(registry, pool, asked.party_feature, parties, count)
    dealt = splits.fairest(table, count, model.extra_player, model.team == "mean", asked.team_size)
    members = [np.flatnonzero(dealt == team).tolist() for team in range(count)]
    match = Match(pool=name, teams=[[each for at in own for each in parties[at]] for own in members])
    if asked.party_feature:
        match.features = [{asked.party_feature: float(sum(_in_party(parties[at]) for at in own))} for own in members]
    made = predict(registry, match, context, with_stakes=False)
    spread = [float(np.std([lead for at in own for lead in leads[at]])) for own in members]
    return Balance(match.teams, made.expected, made.quality, made.unknown, made.unseen, spread)


def _count_teams(asked: BalanceQuestion, parties: list[list[Any]]) -> int:
    players = sum(map(len, parties))
    if players > MAX_PLAYERS:
        raise Refused("too-many-players", f"`parties` may hold {MAX_PLAYERS} players at most.")
    count = asked.teams or (max(players // asked.team_size, 2) if asked.team_size else 2)
    if asked.team_size and players != count * asked.team_size:
        raise Refused(
            "invalid-field",
            f"`parties` hold {players} players, and {count} teams of {asked.team_size} need {count * asked.team_size}.",
        )
    if len(parties) < count:
        raise Refused("too-few-teams", f"{count} teams need as many `parties` or more.")
    return count


def _as_table(registry: Registry, pool: Pool, parties: list[list[Any]], leads: list[list[float]], teams: int) -> Array:
    """A row for each party, as pipeline/splits.py takes them. The stars are the best players, one for each team."""
    star_lead = sorted(chain.from_iterable(leads))[-teams]
    table = np.zeros((len(parties), 4))
    table[:, splits.SIZE] = list(map(len, parties))
    table[:, splits.LEAD] = list(map(sum, leads))
    table[:, splits.NEWCOMERS] = [sum(_is_new(registry, pool, each) for each in party) for party in parties]
    table[:, splits.STARS] = [sum(lead >= star_lead for lead in own) for own in leads]
    return table


def _is_new(registry: Registry, pool: Pool, entry: Any) -> bool:
    if type(entry) is StandIn:
        return entry.rating is None
    slot = pool.slot_of(entry)
    return slot is None or bool(registry.state.players["games"][slot] < pool.model.provisional_games)


def _in_party(party: list[Any]) -> int:
    return len(party) if len(party) > 1 else 0


def _party_bonuses(registry: Registry, pool: Pool, feature: str | None, parties: list[list[Any]], teams: int) -> Array:
    """What each party adds to the sum of its team's leads. An effect is on the team's strength, which may be their mean."""
    effects = registry.terms.effects(pool) if feature else []
    points = sum(each["points"] for each in effects if each["feature"] == feature and each["value"] is None)
    if pool.model.team == "mean":
        points *= sum(map(len, parties)) / teams
    return np.array([points * _in_party(party) for party in parties])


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
