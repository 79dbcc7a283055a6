"""Turns what was rated into outcomes, and keeps each within the size that Kafka takes."""

from collections.abc import Iterator

from msgspec.structs import replace

from stream_rating.contract.errors import Refused
from stream_rating.contract.events import MAX_OUTCOME_BYTES, Teams
from stream_rating.contract.ids_and_times import from_seconds
from stream_rating.contract.outcomes import LINE_FIELDS, Change, Outcome, RankedChange, Why
from stream_rating.model.state import CHANGE, MATCH, NOBODY, Array, row_format
from stream_rating.pipeline.encode import encode_outcome
from stream_rating.pipeline.rate import ChangeBatch
from stream_rating.pipeline.rounding import DECIMALS
from stream_rating.pool.ledger import standing_change
from stream_rating.pool.points import POINT_CHANGE
from stream_rating.pool.registry import Registry

SURELY_SMALL = 100  # lines. So many fit in a record, whatever their names and contexts.
_match_rows = row_format(MATCH, "time", "teams", "first", "seats", "seq").iter_unpack
_offset_rows = row_format(MATCH, "first", "seats", "first_field", "contexts", "first_offset").iter_unpack
_change_rows = row_format(CHANGE, *LINE_FIELDS[1:], "hidden").iter_unpack
_point_rows = row_format(POINT_CHANGE, "ranked", "placed", "points", "gained").iter_unpack


def as_outcomes(registry: Registry, rated: ChangeBatch) -> list[Outcome]:
    """One for each of the batch's events. Raises `Refused` if one is too large to write."""
    batch = rated.batch
    lines = _lines(registry, rated)
    by_seat = rated.changes["expected"].tolist()
    is_a_player = (batch.seats["player"] != NOBODY).tolist() if batch.has_stand_ins else None
    outcomes = []
    rows = _match_rows(batch.matches.tobytes())
    for match, pool, (time_s, teams, first, seats, seq) in zip(batch.events, batch.pools, rows):
        own = lines[first : first + seats]
        expected = by_seat[first : first + seats]
        if seats > teams:
            expected = _by_team(expected, match.teams)
        if is_a_player:
            own = [line for at, line in enumerate(own, first) if is_a_player[at]]
        if rated.others:
            own += rated.others
        time = match.time or from_seconds(time_s)
        # By position, since keywords would take as long again.
        outcome = Outcome(
            1, "match", match.id, pool.name, pool.model.epoch, seq, time, match.ranks, match.scores, expected, own, match.meta
        )  # fmt: skip
        if match.context and pool.rule.reads_fields:
            outcome.context = match.context
        if match.forfeits:
            outcome.forfeits = match.forfeits
        if len(own) > SURELY_SMALL:
            check_fits(outcome)
        outcomes.append(outcome)
    return outcomes


def _by_team(by_seat: list[float], teams: Teams) -> list[float]:
    by_team = []
    at = 0
    for team in teams:
        by_team.append(by_seat[at])
        at += len(team)
    return by_team


def _lines(registry: Registry, rated: ChangeBatch) -> list[Change]:
    """A line for each seat, with those of stand-ins and of matches that were left out too."""
    batch = rated.batch
    rows = _change_rows(rated.changes.tobytes())
    if rated.point_changes is None:
        lines = [
            Change(player, team, before, drift, delta, after, sigma, games, provisional, hidden)
            for player, (team, before, drift, delta, after, sigma, games, provisional, hidden) in zip(batch.names, rows)
        ]
    else:
        moves = _point_rows(rated.point_changes.tobytes())
        lines = [
            RankedChange(player, *row, standing_change(pool.tiers, points, gained, placed))  # type: ignore[call-arg]
            if is_ranked and pool.tiers
            else Change(player, *row)
            for player, pool, row, (is_ranked, placed, points, gained) in zip(
                batch.names, batch.name_pools, rows, moves
            )
        ]
    if "scalar" in registry.kernels:
        for line in lines:
            if line.sigma != line.sigma:
                line.sigma = None
    if registry.follows_jumps:
        for at in rated.changes["surprise"].nonzero()[0].tolist():
            lines[at].surprise = float(rated.changes["surprise"][at])
    if rated.offset_changes is not None:
        _add_offsets(registry, rated, lines, rated.offset_changes)
        _add_reasons(rated, lines)
    return lines


def _add_reasons(rated: ChangeBatch, lines: list[Change]) -> None:
    """Splits each delta of a match whose `performance` was used."""
    parts = rated.changes["by_performance"].tolist()
    rests = rated.changes["delta"] - rated.changes["by_performance"]
    results = (rests.round(DECIMALS) if rated.is_rounded else rests).tolist()
    performed = rated.batch.matches[rated.batch.matches["performed"]]
    for first, seats in zip(performed["first"].tolist(), performed["seats"].tolist()):
        own = slice(first, first + seats)
        if any(parts[own]):
            for line, result, part in zip(lines[own], results[own], parts[own]):
                line.why = Why(result, part)


def _add_offsets(registry: Registry, rated: ChangeBatch, lines: list[Change], offset_changes: Array) -> None:
    assert rated.batch.fields is not None
    points = offset_changes["after"].tolist()
    terms = rated.batch.fields["term"].tolist()
    keys = registry.terms.keys.values
    for first, seats, first_field, contexts, at in _offset_rows(rated.batch.matches.tobytes()):
        if not contexts:
            continue
        names = [keys[row].name for row in terms[first_field : first_field + contexts]]
        for line in lines[first : first + seats]:
            line.offsets = offsets = {}
            for name in names:
                offsets[name] = points[at]
                at += 1


def check_fits(outcome: Outcome) -> None:
    if len(encode_outcome(outcome)) > MAX_OUTCOME_BYTES:
        raise Refused(
            "too-large",
            f"Its output record would be over {MAX_OUTCOME_BYTES:,} bytes: shorten its players' ids or its context's names.",
        )


def in_pieces(outcome: Outcome) -> Iterator[Outcome]:
    """A control event's outcome or, if that is too large to write, several that share its players between them."""
    changes = outcome.changes
    players = outcome.players or ()
    if len(changes) + len(players) <= SURELY_SMALL or len(encode_outcome(outcome)) <= MAX_OUTCOME_BYTES:
        yield outcome
        return
    first = replace(outcome, changes=changes[: len(changes) // 2], more=True)
    second = replace(outcome, changes=changes[len(changes) // 2 :])
    if players:
        first.players = players[: len(players) // 2]
        second.players = players[len(players) // 2 :]
    if outcome.refunded:
        first.refunded = []
    yield from in_pieces(first)
    yield from in_pieces(second)
