"""Formats 1 and 2 could hold numbers that are not finite. Every match that met one would now be refused, so they are reset."""

import logging

import numpy as np

from stream_rating.contract.errors import quoted
from stream_rating.model import parameters
from stream_rating.model.compiled.dual import derivatives_of
from stream_rating.model.state import POOLS, Array
from stream_rating.pool.players import spans
from stream_rating.pool.pool import Pool
from stream_rating.pool.registry import Registry

log = logging.getLogger(__name__)

_LEARNT = ("eta", "eta_covariance", "usual", "measured", "experience")
_FADING = ("recent", "log_loss", "brier", "coin_brier", "step", "draws", "evenness", "misses")


def mend(registry: Registry) -> None:
    for pool in registry.pools.values():
        if pool.rule.tunes_itself:
            with registry.attempts:
                _mend_pool(registry, pool)


def _mend_pool(registry: Registry, pool: Pool) -> None:
    record = registry.pool_rows.edit(pool.number)
    had_learnt = all(np.isfinite(record[name]).all() for name in (*_LEARNT, *_FADING))
    if not had_learnt:
        for name in (*_LEARNT, *_FADING):
            record[name] = POOLS.blank[name]
        parameters.start_learning(record, pool.compiled)
    lost = _mend_players(registry, pool)
    terms = _mend_terms(registry, pool)
    if lost or terms or not had_learnt:
        log.warning(
            "Pool %s was stored with numbers that are not finite. Whatever held one starts afresh, and %d players lose their "
            "ratings. To have the right ones, rebuild, or rate its matches again.",
            quoted(pool.name),
            lost,
        )


def _are_finite(duals: Array) -> Array:
    return np.asarray(np.isfinite(duals[:, 0]) & np.isfinite(derivatives_of(duals)).all(axis=1))


def _mend_players(registry: Registry, pool: Pool) -> int:
    """Returns how many had no rating left."""
    players = registry.state.players
    slots = np.array(pool.members, np.intp)
    widths = players["width"][slots].astype(np.intp)
    entries = registry.state.heap[spans(players["start"][slots], widths)].reshape(-1, pool.rule.entry_width)
    broken = np.union1d(
        slots[~(_are_finite(players["rating"][slots]) & np.isfinite(players["sigma"][slots] + players["kept"][slots]))],
        slots.repeat(widths // pool.rule.entry_width)[~_are_finite(entries)],
    )
    lost = int(np.isnan(players["rating"][broken, 0]).sum())
    newcomers_sigma = parameters.learnt(pool.record)["initial_sigma"]
    for slot in broken.tolist():
        rating = players["rating"][slot, 0]
        registry.players.write(slot, kept=np.nan_to_num(players["kept"][slot]), trend=0)
        registry.players.place(pool, slot, rating if np.isfinite(rating) else pool.model.initial, newcomers_sigma)
        registry.offsets.reset(slot)
    if len(broken):
        pool.record["rating_sum"] = players["rating"][slots, 0].sum()
        pool.record["sigma_sum"] = players["sigma"][slots].sum()
        pool.record["variance_sum"] = (players["sigma"][slots] ** 2).sum()
    return lost


def _mend_terms(registry: Registry, pool: Pool) -> bool:
    """Returns whether any term or offset was reset."""
    terms = registry.terms
    rows = np.array(list(pool.terms.values()), np.intp)
    is_sound = np.isfinite(terms.rows["usual"][rows]).all(axis=1)
    for name in ("mean", "variance", "second_mean", "second_variance"):
        is_sound &= _are_finite(terms.rows[name][rows])
    terms.reset(rows[~is_sound])
    offsets = registry.offsets.rows[: registry.offsets.count]
    own = np.flatnonzero(np.isin(offsets["term"], rows)) if len(rows) else rows
    is_usable = (
        _are_finite(offsets["mean"][own]) & _are_finite(offsets["variance"][own]) & (offsets["variance"][own, 0] >= 0)
    )
    registry.offsets.write(own[~is_usable], mean=0, variance=0, kept=0)
    return not (is_sound.all() and is_usable.all())
