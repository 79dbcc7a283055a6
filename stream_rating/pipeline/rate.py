"""The rate stage: runs resolved matches through their rules' kernels, and logs them so that they can be undone."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from stream_rating.contract.errors import Refused
from stream_rating.contract.outcomes import Change
from stream_rating.model import rules
from stream_rating.model.state import CHANGE, OFFSET_CHANGE, Array, zeroed
from stream_rating.model.steps.game import SCRATCH, Scratch
from stream_rating.model.steps.terms import Fields
from stream_rating.pipeline.batch import MatchBatch
from stream_rating.pool import ledger
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry


class ChangeBatch(Struct, gc=False):
    """What a batch did: a CHANGE row for each of its seats."""

    batch: MatchBatch
    changes: Array
    offset_changes: Array | None = None
    others: Sequence[Change] = ()  # players who did not play, but whom a dense rule moved


def rate(registry: Registry, batch: MatchBatch, scratch: Scratch = SCRATCH) -> ChangeBatch:
    """An event of a dense pool must be alone in its batch. Raises `Refused`, and then the attempt must be taken back."""
    rated = ChangeBatch(batch, zeroed(len(batch.seats), CHANGE))
    pool = batch.pools[0]
    try:
        if pool.rule.dense:
            _rate_dense(registry, rated, pool, scratch)
        elif batch.fields is None:
            _rate_by_kernel(registry, batch, rated.changes, scratch, None)
        else:
            _rate_with_fields(registry, rated, scratch, batch.fields)
    except FloatingPointError:
        raise not_finite() from None
    registry.match_log.add(batch.matches, batch.seats, rated.changes, not pool.rule.dense)
    return rated


def not_finite() -> Refused:
    return Refused(
        "not-finite", "It would give a rating that is not a finite number: check its numbers, and its pool's settings."
    )


def _rate_by_kernel(
    registry: Registry, batch: MatchBatch, changes: Array, scratch: Scratch, fields: Fields | None
) -> None:
    """Pools do not affect each other, so each rule's matches can be rated together."""
    if len(batch.pools) == 1 or len(registry.kernels) == 1:
        rules.rate(batch.pools[0].rule, registry.state, batch.matches, batch.seats, changes, None, scratch, fields)
        return
    for kernel, rule in {pool.rule.kernel: pool.rule for pool in batch.pools}.items():
        matches = batch.matches[[pool.rule.kernel == kernel for pool in batch.pools]]
        rules.rate(rule, registry.state, matches, batch.seats, changes, None, scratch, fields)


def _rate_with_fields(registry: Registry, rated: ChangeBatch, scratch: Scratch, given: Array) -> None:
    batch = rated.batch
    fields = for_kernel(registry, batch.matches, given)
    try:
        _rate_by_kernel(registry, batch, rated.changes, scratch, fields)
    finally:  # so that the rows which the kernel added are taken back with the rest
        registry.offsets.extend_to(fields.offset_count.item())
    registry.offset_log.add(batch.matches, rated.changes, fields.changes)
    rated.offset_changes = fields.changes


def for_kernel(registry: Registry, matches: Array, given: Array) -> Fields:
    """Makes room for what these matches will add."""
    terms = registry.terms
    offsets = registry.offsets
    changes = zeroed(offsets.prepare(matches), OFFSET_CHANGE)
    return Fields(given, changes, terms.rows, terms.segments, offsets.rows, offsets.segments, np.array([offsets.count]))


def _rate_dense(registry: Registry, rated: ChangeBatch, pool: Pool, scratch: Scratch) -> None:
    batch = rated.batch
    players = registry.state.players
    members = pool.dense_members()
    others = np.setdiff1d(members, batch.seats["player"])
    ratings = players["rating"][others, 0]
    sigmas = players["sigma"][others]
    registry.players.write(members)
    rules.rate(pool.rule, registry.state, batch.matches, batch.seats, rated.changes, members, scratch)
    moved = (players["rating"][others, 0] != ratings) | (players["sigma"][others] != sigmas)
    rated.others = ledger.lines(registry, pool, others[moved], ratings[moved], by_result=True)
