"""The linear terms that `context` and `features` add to a lead: players' offsets, and features' effects.

Each term has a mean and a variance of its own. For a pair of teams with design y, z gains Σ y·mean and V gains
Σ lever²·variance. A term's lever is its y, less what the ratings would take back by following it.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_rating.contract.events import MAX_CONTEXT, MAX_FEATURES_IN_MATCH, MAX_PLAYERS
from stream_rating.model import pool_block
from stream_rating.model.compiled.dual import LANES, Dual, constant, flushed, inverse_root, load, store, value
from stream_rating.model.compiled.jit import step
from stream_rating.model.pool_block import BlockScratch, PoolBlock
from stream_rating.model.state import (
    FOLLOWED,
    Array,
    Record,
    record_type,
)
from stream_rating.model.steps import likelihood
from stream_rating.model.steps.game import Game, require_finite

DRIFT = 1e-7  # what a match adds to the variance of a term that all of a pool's players share
LIMIT = 4.0  # features and performances are held to this many times their usual size
LEAST_VARIANCE = 1e-10
_MOST_DOUBT = 3.0  # times the usual

_WORK = record_type(
    ("row", "i8"),  # of an offset or a term
    ("variable lane", "i8"),  # as in TERMS
    ("lever", "f8"),
    ("is_listed", "?"),  # in the design that is being made
    ("mean variance pull precision", ("f8", LANES)),
    ("lead", "f8"),  # one team's value less the other's, while a design is being made
    ("y limit", "f8"),  # its entry in the design at hand, and the largest that this may be
    ("keeps", "f8"),  # the share of its past changes that time has left in place
    ("total squares users usual", "f8"),  # of a feature: sums over the teams that have it, and its usual square
)
_USE = record_type(("work", "i8"), ("y", "f8"))
_MOST = 3 * MAX_PLAYERS * MAX_CONTEXT + 2 * MAX_FEATURES_IN_MATCH


class Fields(NamedTuple):
    """What the kernel needs to rate matches that have a context, features or performances."""

    given: Array  # FIELD rows
    changes: Array  # OFFSET_CHANGE rows
    terms: Array
    term_segments: Array
    offsets: Array  # with room for a new one for each of `changes`
    offset_segments: Array
    traits: Array  # with room for a new one for each seat
    trait_segments: Array
    counts: Array  # of offsets, and of traits
    block: PoolBlock  # if it has any variables, it is that of all the matches' pool
    # Scratch space. The working terms are each seat's offsets, then two for each context value and each feature.
    work: Array = np.zeros(_MOST, _WORK)
    uses: Array = np.zeros(_MOST, _USE)  # team by team: which working terms add to its strength, and by how much
    block_scratch: BlockScratch = pool_block.SCRATCH
    design: Array = np.zeros(2 + _MOST, np.int64)  # the counts of working terms and of those in a pair; then the latter


@step
def start(work: Record, row: int, mean: Dual, variance: Dual) -> None:
    work.row, work.lead, work.limit, work.keeps = row, 0.0, math.inf, 1.0
    work.total = work.squares = work.users = 0.0
    work.is_listed = False
    work.variable = 0
    work.lane = FOLLOWED
    store(work.mean, 0, mean)
    store(work.variance, 0, variance)
    store(work.pull, 0, constant(0.0))
    store(work.precision, 0, constant(0.0))


@step
def first_effect(match: Record) -> int:
    """Where a match's features begin among the working terms."""
    return int((match.seats + 2) * match.contexts)


@step
def use(fields: Fields, team: Record, work: int, y: float) -> None:
    """Notes that a working term adds to a team's strength."""
    fields.uses[team.last_use].work, fields.uses[team.last_use].y = work, y
    team.last_use += 1


@step
def add_to_lead(game: Game, fields: Fields, t: int, u: int, z: Dual, variance: Dual) -> tuple[Dual, Dual]:
    """z and V with the terms added. Leaves the pair's design in place for `note_pair`."""
    work, count = fields.work, 0
    for side in range(2):
        team = game.teams[u if side else t]
        for each in fields.uses[team.first_use : team.last_use]:
            term = work[each.work]
            if not term.is_listed:
                term.is_listed = True
                fields.design[2 + count] = each.work
                count += 1
            term.lead += -each.y if side else each.y
    for at in fields.design[2 : 2 + count]:
        term = work[at]
        term.y = min(max(term.lead, -term.limit), term.limit)
        term.lead = 0.0
        term.is_listed = False
        if term.limit == LIMIT and not game.model.static:
            doubt = (game.teams[t].variance[0] + game.teams[u].variance[0]) / work[at + 1].usual
            work[at + 1].y = term.y * (min(doubt, _MOST_DOUBT) - 1)
            fields.design[2 + count], count = at + 1, count + 1
    fields.design[1] = count
    for at in fields.design[2 : 2 + count]:
        term = work[at]
        term.lever = term.y
        if term.lane < FOLLOWED:
            term.lever += game.teams[t].effect_slopes[term.lane] - game.teams[u].effect_slopes[term.lane]
        z += load(term.mean, 0) * term.y
        variance += load(term.variance, 0) * term.lever**2
    return z, variance


@step
def note_pair(game: Game, fields: Fields, t: int, u: int, r: Dual, w: Dual, weight: float, precision: float) -> None:
    """`precision` is that of the pair's evidence about the players."""
    for at in fields.design[2 : 2 + fields.design[1]]:
        work = fields.work[at]
        note(work, r * work.lever, w * work.lever**2, weight)
        if work.lane < FOLLOWED:
            game.teams[t].effect_pulls[work.lane] -= precision * work.lever
            game.teams[u].effect_pulls[work.lane] += precision * work.lever


@step
def note(work: Record, r: Dual, w: Dual, weight: float) -> None:
    """Adds to a term's evidence the step mean += variance·r, variance -= w·variance²."""
    pull, precision = likelihood.as_evidence(r, w, load(work.variance, 0), weight)
    store(work.pull, 0, load(work.pull, 0) + pull)
    store(work.precision, 0, load(work.precision, 0) + precision)


@step
def learn(work: Record, mean: Array, variance_of: Array, sign: float) -> float:
    """Stores a term with its evidence applied, and returns its mean's change. With a `sign`, that goes only one way."""
    variance = load(work.variance, 0) / (1 + load(work.variance, 0) * load(work.precision, 0))
    delta = variance * load(work.pull, 0) if work.pull[0] * sign >= 0 else constant(0.0)
    require_finite(load(work.mean, 0) + delta + inverse_root(variance))
    store(mean, 0, flushed(load(work.mean, 0) + delta))
    store(variance_of, 0, flushed(variance))
    return float(value(delta))
