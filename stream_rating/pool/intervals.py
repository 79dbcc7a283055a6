"""95% intervals, and the ranks that they allow."""

import numpy as np

from stream_rating.model import pool_block
from stream_rating.model.pool_block import PoolBlock
from stream_rating.model.state import SCALE, Array
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry

REACH = 1.96  # sigmas
ANCHORS_SIGMA = 0.005  # an anchor's is less


def rank_ranges(low: Array, high: Array, all_low: Array, all_high: Array) -> tuple[Array, Array]:
    """The best and the worst rank that each interval allows, among the intervals of all."""
    surely_above = len(all_low) - np.searchsorted(np.sort(all_low), high, "right")
    surely_below = np.searchsorted(np.sort(all_high), low)
    return 1 + surely_above, len(all_low) - surely_below


def block_of(registry: Registry, pool: Pool) -> PoolBlock | None:
    """The pool's whole-pool block, unless it has none or has outgrown it."""
    return registry.pool_blocks.blocks.get(pool.number) if len(pool.slots) <= pool_block.MAX_PLAYERS else None


def intervals(
    registry: Registry, pool: Pool, slots: Array, terms: list[int], rating: Array, sigma: Array, owed: Array
) -> tuple[Array, Array]:
    """For these players' ratings and sigmas, which include their offsets for these context values.

    Where the rule's own estimate is not yet published, the interval holds both that and the rating.
    """
    unpublished = owed * SCALE
    if block := block_of(registry, pool):
        sigma = sigma.copy()
        variables = registry.state.players["variable"][slots]
        if count := block.counts[pool_block.PLAYERS]:  # about the pool's mean, an anchor is as unsure as that mean is
            sigma[sigma < ANCHORS_SIGMA] = max(block.phi[pool_block.TOTAL], 0) ** 0.5 / count * SCALE
        for at in np.flatnonzero(variables).tolist():
            rows = [registry.offsets.find(slots[at], term) for term in terms]
            own = [int(variables[at]), *registry.offsets.rows["variable"][rows].tolist()]
            unpublished[at] = block.gaps[[each for each in own if each]].sum() * SCALE
            if all(own):
                sigma[at] = _variance(block, own) ** 0.5 * SCALE
    return rating + np.minimum(unpublished, 0) - REACH * sigma, rating + np.maximum(unpublished, 0) + REACH * sigma


def _variance(block: PoolBlock, variables: list[int]) -> float:
    """Of a player's θ plus their offsets, about the pool's mean."""
    player, *offsets = variables
    variance = pool_block.centred_variance(block, player)
    count = block.counts[pool_block.PLAYERS]
    for offset in offsets:
        with_mean = block.phi[pool_block.place(offset, pool_block.TOTAL)] / count if count > 1 else 0
        variance += 2 * (block.phi[pool_block.place(offset, player)] - with_mean)
        variance += sum(block.phi[pool_block.place(offset, other)] for other in offsets)
    return max(variance, 1e-12)
