"""The rate stage: runs resolved matches through their rules' kernels, and logs them so that they can be undone."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec import Struct

from stream_rating.contract.errors import Refused
from stream_rating.contract.outcomes import Change
from stream_rating.contract.rules import RuleSpec
from stream_rating.model import rules
from stream_rating.model.pool_block import PoolBlock
from stream_rating.model.state import CHANGE, FIELD, OFFSET_CHANGE, Array, zeroed
from stream_rating.model.steps.game import SCRATCH, Scratch
from stream_rating.model.steps.terms import Fields
from stream_rating.pipeline.batch import MatchBatch
from stream_rating.pool import ledger
from stream_rating.pool.pool import Pool
from stream_rating.pool.pool_blocks import NO_BLOCK
from stream_rating.pool.registry import Registry

_NO_FIELDS = zeroed(0, FIELD)
_NO_OFFSET_CHANGES = zeroed(0, OFFSET_CHANGE)


class ChangeBatch(Struct, gc=False):
    """What a batch did: a CHANGE row for each of its seats."""

    batch: MatchBatch
    changes: Array
    offset_changes: Array | None = None
    point_changes: Array | None = None
    others: Sequence[Change] = ()  # players who did not play, but whom a dense rule moved
    is_rounded: bool = False


def rate(registry: Registry, batch: MatchBatch, scratch: Scratch = SCRATCH) -> ChangeBatch:
    """An event of a dense pool must be alone in its batch. Raises `Refused`, and then the attempt must be taken back."""
    rated = ChangeBatch(batch, zeroed(len(batch.seats), CHANGE))
    pool = batch.pools[0]
    try:
        if pool.rule.dense:
            _rate_dense(registry, rated, pool, scratch)
        elif batch.fields is None and len(registry.kernels) == 1 and not registry.has_pool_blocks:
            rules.rate(pool.rule, registry.state, batch.matches, batch.seats, rated.changes, None, scratch)
        else:
            _rate_sparse(registry, rated, scratch)
    except FloatingPointError:
        raise not_finite() from None
    registry.match_log.add(
        batch.matches, batch.seats, rated.changes, registry.expects_corrections and not pool.rule.dense
    )
    if registry.has_standings:
        rated.point_changes = registry.point_log.add(batch.matches, batch.seats, rated.changes)
    return rated


def not_finite() -> Refused:
    return Refused(
        "not-finite", "It would give a rating that is not a finite number: check its numbers, and its pool's settings."
    )


def _rate_sparse(registry: Registry, rated: ChangeBatch, scratch: Scratch) -> None:
    batch = rated.batch
    if batch.fields is not None:
        rated.offset_changes = zeroed(registry.offsets.prepare(batch.matches), OFFSET_CHANGE)
    for pool, matches in _groups(registry, batch):
        has_block = registry.has_pool_blocks and registry.pool_blocks.serves(pool)
        if has_block or (batch.fields is not None and pool.rule.reads_fields):
            block = _block_of(registry, pool) if has_block else NO_BLOCK
            _rate_with_fields(registry, rated, matches, scratch, pool.rule, block)
        else:
            rules.rate(pool.rule, registry.state, matches, batch.seats, rated.changes, None, scratch)
    if rated.offset_changes is not None:
        registry.offset_log.add(batch.matches, rated.changes, rated.offset_changes)


def _groups(registry: Registry, batch: MatchBatch) -> Iterable[tuple[Pool, Array]]:
    """The matches that one call of a kernel can take, with one of their pools. Pools do not affect each other."""
    if len(batch.pools) == 1 or (len(registry.kernels) == 1 and not registry.has_pool_blocks):
        return [(batch.pools[0], batch.matches)]
    groups: dict[object, list[int]] = defaultdict(list)
    for at, pool in enumerate(batch.pools):
        groups[pool if pool.model.has_pool_block else pool.rule.kernel].append(at)
    return [(batch.pools[places[0]], batch.matches[places]) for places in groups.values()]


def _block_of(registry: Registry, pool: Pool) -> PoolBlock:
    contexts = sum(map(len, pool.term_names[True].values()))
    return registry.pool_blocks.to_change(pool, len(pool.slots) * (1 + contexts) + len(pool.terms))


def _rate_with_fields(
    registry: Registry, rated: ChangeBatch, matches: Array, scratch: Scratch, rule: RuleSpec, block: PoolBlock
) -> None:
    batch = rated.batch
    terms = registry.terms
    offsets = registry.offsets
    traits = registry.traits
    traits.make_room(len(batch.seats))
    fields = Fields(
        given=_NO_FIELDS if batch.fields is None else batch.fields,
        changes=_NO_OFFSET_CHANGES if rated.offset_changes is None else rated.offset_changes,
        terms=terms.rows,
        term_segments=terms.segments,
        offsets=offsets.rows,
        offset_segments=offsets.segments,
        traits=traits.rows,
        trait_segments=traits.segments,
        counts=np.array([offsets.count, traits.count]),
        block=block,
    )
    try:
        rules.rate(rule, registry.state, matches, batch.seats, rated.changes, None, scratch, fields)
    finally:  # so that the rows which the kernel added are taken back with the rest
        offset_count, trait_count = fields.counts.tolist()
        offsets.extend_to(offset_count)
        traits.extend_to(trait_count)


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
    if pool.tiers:
        rated.others = ledger.with_standings(registry, pool, rated.others, registry.standings.count)
