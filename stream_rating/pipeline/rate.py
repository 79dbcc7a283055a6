"""The rate stage: runs admitted matches through their rules' kernels, and turns the changes into outcomes."""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np
from msgspec import Struct

from stream_rating.contract.fields import from_seconds
from stream_rating.contract.outcomes import Change, Outcome
from stream_rating.model import rules
from stream_rating.model.state import CHANGE, MATCH, Array, row_format, zeroed
from stream_rating.pipeline.batch import MatchBatch
from stream_rating.pool import ledger
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry

_match_rows = row_format(MATCH, "time", "teams", "seq", "first", "seats").iter_unpack
_LINE_COLUMNS = itemgetter(*Change.__struct_fields__[1:])


class ChangeBatch(Struct, gc=False):
    """What a batch did: a CHANGE row for each of its seats."""

    batch: MatchBatch
    changes: Array
    all_have_sigmas: bool
    others: Sequence[Change] = ()  # players who did not play, but whom a dense rule moved


def run_kernels(registry: Registry, batch: MatchBatch) -> Array:
    """Rates each match by its pool's rule. A batch that has a dense pool must have no other."""
    pools, changes = batch.pools, zeroed(len(batch.seats), CHANGE)
    by_kernel = {pool.rule.kernel: pool for pool in pools}.values() if len(registry.kernels) > 1 else pools[:1]
    for pool in by_kernel:  # pools do not affect each other, so any order will do
        rule, matches = pool.rule, batch.matches
        if len(by_kernel) > 1:
            matches = matches[[each.rule.kernel == rule.kernel for each in pools]]
        rules.rate(rule, registry.state, matches, batch.seats, changes, pool.dense_members() if rule.dense else None)
    return changes


def rate(registry: Registry, batch: MatchBatch) -> ChangeBatch:
    """Rates the batch, and logs it for voids. An event of a dense pool must be alone in its batch."""
    if batch.pools[0].rule.dense and batch.events:
        return _rate_dense(registry, batch, batch.pools[0])
    changes = run_kernels(registry, batch)
    registry.match_log.append(batch.matches, batch.seats, changes, not batch.pools[0].rule.dense)
    return ChangeBatch(batch, changes, "scalar" not in registry.kernels)


def _rate_dense(registry: Registry, batch: MatchBatch, pool: Pool) -> ChangeBatch:
    players, others = registry.state.players, np.setdiff1d(pool.dense_members(), batch.seats["player"])
    ratings, sigmas = players["rating"][others, 0], players["sigma"][others]
    changes = run_kernels(registry, batch)
    registry.match_log.append(batch.matches, batch.seats, changes, logged=False)
    moved = (players["rating"][others, 0] != ratings) | (players["sigma"][others] != sigmas)
    return ChangeBatch(
        batch, changes, True, ledger.lines(registry, pool, others[moved], ratings[moved], by_result=True)
    )


def as_outcomes(rated: ChangeBatch) -> list[Outcome]:
    batch, changes, outcomes = rated.batch, rated.changes, []
    lines = list(map(Change, batch.names, *map(np.ndarray.tolist, _LINE_COLUMNS(changes))))
    for line in () if rated.all_have_sigmas else lines:
        line.sigma = None if line.sigma != line.sigma else line.sigma
    by_seat = changes["expected"].tolist()
    for match, pool, (time_s, teams, seq, first, seats) in zip(
        batch.events, batch.pools, _match_rows(batch.matches.tobytes())
    ):
        own, expected = lines[first : first + seats], by_seat[first : first + seats]
        if seats > teams:
            at, by_team = 0, []
            for team in match.teams:
                by_team.append(expected[at])
                at += len(team)
            expected = by_team
        if batch.stand_ins:
            own = [line for line in own if type(line.player) is str]
        own += rated.others
        outcomes.append(
            Outcome(
                1, "match", match.id, pool.name, pool.model.epoch, seq, match.time or from_seconds(time_s),
                match.ranks, match.scores, expected, own, match.meta,
            )
        )  # fmt: skip
    return outcomes
