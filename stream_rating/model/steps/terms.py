"""The linear terms that `context` and `features` add to a lead: players' offsets, and features' effects.

Each term has a mean and a variance of its own, and no covariance with anything else. For a pair of teams with design y,
z gains Σ y·mean and V gains Σ y²·variance. To the players' block, the terms' variance is noise.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_rating.contract.events import MAX_CONTEXT, MAX_FEATURES_IN_MATCH, MAX_PLAYERS
from stream_rating.model.compiled.dual import LANES, Dual, constant, flushed, inverse_root, load, store, value
from stream_rating.model.compiled.jit import step
from stream_rating.model.state import (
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
    offset_count: Array  # one number
    # Scratch space. The working terms are each seat's offsets, then two for each context value and each feature.
    work: Array = np.zeros(_MOST, _WORK)
    uses: Array = np.zeros(_MOST, _USE)  # team by team: which working terms add to its strength, and by how much
    design: Array = np.zeros(2 + _MOST, np.int64)  # the counts of working terms and of those in a pair; then the latter


@step
def start(work: Record, row: int, mean: Dual, variance: Dual) -> None:
    work.row, work.lead, work.limit, work.keeps = row, 0.0, math.inf, 1.0
    work.total = work.squares = work.users = 0.0
    store(work.mean, 0, mean)
    store(work.variance, 0, variance)
    store(work.pull, 0, constant(0.0))
    store(work.precision, 0, constant(0.0))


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
            if each.y:
                if not (side and work[each.work].lead):
                    fields.design[2 + count], count = each.work, count + 1
                work[each.work].lead += -each.y if side else each.y
    for at in fields.design[2 : 2 + count]:
        term = work[at]
        term.y, term.lead = min(max(term.lead, -term.limit), term.limit), 0.0
        if term.limit == LIMIT:
            doubt = (game.teams[t].variance[0] + game.teams[u].variance[0]) / work[at + 1].usual
            work[at + 1].y = term.y * (min(doubt, _MOST_DOUBT) - 1)
            fields.design[2 + count], count = at + 1, count + 1
    fields.design[1] = count
    for at in fields.design[2 : 2 + count]:
        z += load(work[at].mean, 0) * work[at].y
        variance += load(work[at].variance, 0) * work[at].y ** 2
    return z, variance


@step
def note_pair(fields: Fields, r: Dual, w: Dual, weight: float) -> None:
    for at in fields.design[2 : 2 + fields.design[1]]:
        work = fields.work[at]
        note(work, r * work.y, w * work.y**2, weight)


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
