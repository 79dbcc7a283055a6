"""The arrays that every rule works on. All pools of a shard share them, so one call rates any mix of pools.

Symbols follow Murata (2014): θ is a player's lead over the initial rating, in logits; Φ is the learning-rate matrix,
which is also θ's covariance; η is what a pool learns about itself.

The tables that are stored are declared here, as model/columns.py explains. The other record types last for one batch.
"""

import math
import struct
from typing import Any, NamedTuple

import numpy as np

from stream_rating.contract.ranks import MAX_TIERS
from stream_rating.model.columns import NOBODY as NOBODY
from stream_rating.model.columns import PHI, Column, Declaration, Packing, reference
from stream_rating.model.columns import Array as Array
from stream_rating.model.columns import Record as Record
from stream_rating.model.compiled.dual import DERIVATIVES, LANES

SCALE = 200 / math.log(3)  # points in a logit: a lead of 200 is 3 to 1
ELO_UNIT = SCALE * math.log(10) / 400  # one of Elo's points in ours
DAY_S = 86_400.0
MAX_BLOCK = 32
ETAS = 11
PLAIN_ETAS = 8  # the first of them, which are all that results alone can teach
LN_VARIANCE, LN_PER_DAY, LN_PER_GAME, HOME, ENTRANT, GROWTH, LN_SLOPE, LN_REVERSION = range(PLAIN_ETAS)
LN_CONTEXT_VARIANCE, LN_TRUST, LN_PERFORMANCE_SLOPE = range(PLAIN_ETAS, ETAS)
MARGIN, NOISE, SPREAD = range(3)  # what a pool keeps the usual size of: see steps/scales.py
DOUBT = MARGIN  # a feature has no margins, and keeps the usual variance of its teams in that place
BINS = 10
FOLLOWED = 16  # how many of a pool's effects its ratings follow
CONTEXT = -1  # in place of the team of a FIELD row
LISTED, AWAITED, DROPPED = range(3)  # a pool exists; only a void that came ahead has named it; or it was dropped
HEAP_END, TAPE_END, STAMP = range(3)
DUAL = ("f8", LANES)
_TRIANGLE = np.triu_indices(ETAS)


def record_type(*groups: tuple[str, Any]) -> np.dtype[Any]:
    """A structured type. Each group is some names, with spaces between them, and the type that they share."""
    return np.dtype([(name, kind) for names, kind in groups for name in names.split()], align=True)


def as_matrices(covariances: Array) -> Array:
    """A view of `eta_covariance` as a matrix, or of several pools' as a stack of matrices."""
    return covariances.reshape(*covariances.shape[:-1], ETAS, DERIVATIVES)[..., 1:]


def _as_triangles(covariances: Array) -> Array:
    return as_matrices(covariances)[:, *_TRIANGLE]


def _from_triangles(triangles: Array) -> Array:
    covariances = np.zeros((len(triangles), ETAS * DERIVATIVES))
    for half in (_TRIANGLE, _TRIANGLE[::-1]):
        as_matrices(covariances)[:, *half] = triangles
    return covariances


PLAYERS = Declaration(
    "players",
    "pool",
    pool=reference("pools"),
    # The θ row.
    rating=Column(DUAL),  # its value is in points, so that what was published is kept exactly
    sigma=Column("f8"),
    played=Column("f8", math.nan),  # Unix seconds
    kept=Column("f8"),  # ln of the share of a past change that is still in the rating, up to a constant
    owed=Column("f4"),  # logits by which the rule's own estimate is above the rating: see steps/restriction.py
    games=Column("i8"),
    surprises=Column(("f4", 3)),  # see steps/jumps.py
    influence=Column(("i2", DERIVATIVES)),  # see steps/influence.py
    offsets=Column("i4", stored_in=None),  # the first of their rows in OFFSETS, or 0
    traits=Column("i4", stored_in=None),  # their row in TRAITS, or 0
    standing=Column("i4", stored_in=None),  # their row in pool/standings.py, or 0
    variable=Column("i2"),  # theirs in a whole-pool block, or 0
    # The Φ row, as far as the diagonal: `width` floats, with the player's own variance at index `at`.
    block=Column("i8", stored_in=PHI),  # 0 until a rule first sees the player, and NOBODY until they have a Φ row
    at=Column("i2", stored_in=PHI),
    width=Column("i2", stored_in=PHI),
    start=Column("i8", stored_in=None),  # where those floats are in `State.heap`
    room=Column("i2", stored_in=None),  # how many would fit there
    # The career, on which no rating depends.
    results=Column(("u4", 3)),  # how many wins, draws and losses
    peak=Column("f8", -math.inf),  # the highest rating after a match
    last_played=Column("f8"),  # Unix seconds, or 0
    trend=Column("f4"),  # the sum of deltas, each of which fades with every later game
    placed_at=Column("i8"),  # the count of games at which a season's placements end
    placements=Column("u2"),  # how many games those are
    hidden=Column("?"),
)
POOLS = Declaration(
    "pools",
    presence=Column("u1", AWAITED),
    unpublished=Column("?"),  # it has yet to write a snapshot of its players
    earlier_epoch=Column("i8"),  # the one that that snapshot goes on from, or 0
    # Counts over the pool's life.
    seq=Column("i8"),
    matches=Column("i8"),
    matches_dropped=Column("i8"),  # of `matches`, those that were amended or dropped
    ids=Column("i8"),
    blocks=Column("i8"),
    arrivals=Column("i8"),
    season=Column("i4"),
    undo_rows=Column("i8"),  # see pool/images.py
    # Marks in those counts.
    matches_expired=Column("i8"),  # so many can never be undone, even if `void_reach` is raised
    ids_expired=Column("i8"),  # so many are never remembered, even if `id_window` is raised
    ids_dropped=Column("i8"),  # so many came before the pool was last dropped
    ids_inherited=Column("i8"),  # so many have an earlier release's digests
    season_matches=Column("i8"),  # so many matches came before its latest season
    boards_expired=Column("i4"),  # the boards that so many seasons closed are gone, even if `seasons_kept` is raised
    undo_expired=Column("i8"),
    # The clock: see clock.py.
    latest=Column("f8", math.nan),
    leapt_from=Column("f8", -math.inf),  # the time before its last leap
    strikes=Column("i8"),  # how many matches in a row fell inside that leap
    support=Column("i8"),  # how often it has moved on since it started, up to the count at which it is trusted
    newest=Column("f8", -math.inf),  # a match before this time is late
    stray_until=Column("f8", -math.inf),  # dates up to this were strays, so no time has passed since them
    last_three=Column(("f8", 3), math.nan),  # the times of the dated matches that arrived last
    last_forget=Column("f8", -math.inf),  # a match before this time may name a player who has since been forgotten
    erased_seq=Column("i8"),  # of its latest `forget` or `drop`, without which no history may be served
    restored_seq=Column("i8"),  # at its latest restore, from where its records may be numbered differently
    restored_ms=Column("i8"),
    season_start=Column("f8", -math.inf),
    decay_began=Column("f8", -math.inf),  # in days since 1970
    decayed_to=Column("f8", -math.inf),
    decay_leapt_from=Column("f8", -math.inf),  # while a leap of the clock may yet prove to be a mistyped date
    decay_leapt_at=Column("i8"),  # the count of matches at that leap
    # What it has learnt.
    eta=Column(("f8", ETAS)),
    eta_covariance=Column(("f8", ETAS * DERIVATIVES), packing=Packing(_as_triangles, _from_triangles)),
    # How far tuning, and not a setting, has moved each η. It is laid out as derivatives are, with -1 for m.
    tuned=Column(("f8", DERIVATIVES), -np.eye(DERIVATIVES)[0]),
    sharpness=Column("f8"),  # see steps/races.py
    sharpness_information=Column("f8"),
    usual=Column(("f8", 3), 1),  # see steps/scales.py
    measured=Column(("f8", 3)),  # how many matches each usual size rests on
    experience=Column("f8"),  # the mean games of its recent matches' players
    arriving=Column("f8"),  # the share of those who were newcomers, while the pool is young
    lanes=Column("u1", below=FOLLOWED + 1),  # how many effects its ratings follow
    has_terms=Column("?"),  # whether it has had a context, a feature or a performance
    # Sums over the players.
    players=Column("i8"),
    rating_sum=Column("f8"),
    sigma_sum=Column("f8"),
    variance_sum=Column("f8"),
    # Fading sums over recent matches: see convergence.py.
    recent=Column("f8"),  # their total weight
    log_loss=Column("f8"),
    brier=Column("f8"),
    coin_brier=Column("f8"),
    step=Column("f8"),
    draws=Column("f8"),
    evenness=Column("f8"),
    misses=Column(("f8", BINS)),
    # As they were after 4, 8, 16 and so on matches.
    past_log_loss=Column(("f4", 24)),
    past_sigma=Column(("f4", 24)),
)
# A term is what a pool learns about one context value, one numeric feature, or one value of a text feature.
TERMS = Declaration(
    "terms",
    "pool",
    pool=reference("pools"),
    # A feature's effect, and how that grows with doubt. For a context: the value's relevance, and in `first` the name's.
    mean=Column(DUAL),
    variance=Column(DUAL),
    second_mean=Column(DUAL),
    second_variance=Column(DUAL),
    usual=Column(("f8", 3), 1),  # as in POOLS
    measured=Column(("f8", 3)),
    matches=Column("i8"),
    variable=Column("i2"),  # an effect's in a whole-pool block, or 0
    lane=Column("u1", FOLLOWED, below=FOLLOWED + 1),  # its place among the effects that ratings follow, if it has one
    first=Column("i4", stored_in=None),  # the row of the first value with the same name
    numeric=Column("?", stored_in=None),
)
# One player's lead in one context value, over their shared rating. A player's rows form a linked list.
OFFSETS = Declaration(
    "offsets",
    "player",
    player=reference("players"),
    term=reference("terms"),
    mean=Column(DUAL),
    variance=Column(DUAL),
    played=Column("f8", math.nan),
    kept=Column("f8"),
    games=Column("i4"),
    variable=Column("i2"),  # its own in a whole-pool block, or 0
    next=Column("i4", stored_in=None),
)
TRAITS = Declaration(
    "traits",
    "player",
    player=reference("players"),
    # What a player shows beyond their skill is `style + style_slope * θ`: see steps/performance.py.
    style=Column(DUAL),
    style_slope=Column("f8"),
    style_variance=Column("f8"),  # over a performance's noise, or 0 until they have had one
    # By lane: see steps/following.py.
    effect_slopes=Column(("f4", FOLLOWED)),
    effects_then=Column(("f4", FOLLOWED)),
)

# A pool's settings as the kernels read them: see parameters.py.
MODEL = record_type(
    ("initial floor min_delta max_delta extra_player max_gap_s", "f8"),
    ("provisional_games id_window void_reach professional_games", "i8"),
    ("mean_team zero_sum ladder static margins tuned restricted outer_product averaging", "?"),
    ("has_sigma reads_fields relative_growth follows_jumps", "?"),
    ("momentum k k_professional exponent draw_margin", "f8"),
    ("ranked", "?"),
    ("rank_step shield rival_limit", "i4"),
    ("tier_starts", ("i4", MAX_TIERS + 1)),  # those that are left over are out of reach
    ("start prior low high", ("f8", ETAS)),  # of η
    ("prior_sd", ("f8", DERIVATIVES)),  # laid out as derivatives are, and held to 1e-9 to 1
)

# In: a row for each match, and one for each of its seats, team by team. NaN stands for what was not given.
MATCH = record_type(
    ("pool home", "i4"),
    ("time weight", "f8"),  # at a weight of 0 the match is only predicted
    ("stamp", "f8"),  # its record's timestamp, or 0
    ("key digest", "u8"),  # the hashes of its id and its content, or 0 if it has no id
    ("teams", "i4"),
    ("scored", "?"),
    ("first seats", "i4"),  # where its SEAT rows start, and how many there are
    ("first_field", "i4"),  # where its FIELD rows start
    ("fields contexts", "i2"),  # how many there are, and how many of those are its context
    ("performed", "?"),  # whether its seats' `performance` is filled in
    # Filled in by admission.
    ("verdict", "i1"),
    ("predates_forget", "?"),  # it is dated before the pool's last `forget`
    ("predates_season", "?"),
    ("clock", "f8"),
    ("seq number serial", "i8"),  # the match's place in its pool's outcomes and matches, and in the shard's ids
    ("first_offset", "i4"),  # where its OFFSET_CHANGE rows start
)
SEAT = record_type(
    ("player team", "i4"),
    ("weight rank score stand_in performance", "f8"),
    ("forfeits", "?"),
    ("unscored", "?"),  # it is played for no points, since it amends a game that was not
)

# Out: a row for each seat.
CHANGE = record_type(
    ("team", "i4"),
    ("before drift delta after sigma", "f8"),
    ("games", "i8"),
    ("provisional hidden", "?"),
    ("has_one_opponent", "?"),  # the pool had only two players
    ("mover", "i4"),  # the slot, or NOBODY if the match left no mark on one
    ("expected kept", "f8"),
    ("by_performance", "f8"),  # the part of `delta` that the result did not make
    ("paid", "f4"),  # logits of `delta` that were owed, or are advanced
    ("pull", "f4"),  # of the result on this seat, if a void can take that out of a whole-pool block
    ("idle_days sigma_before", "f4"),
    ("kept_by_match", "f4"),  # what this match added to `kept`
    ("surprise", "f4"),  # 0 unless the player's recent results suggest a jump in skill
    ("drawn quality", "f8"),  # only where the match is just predicted
    ("against", "f8"),  # the sum of the other teams' odds against this one
)

# In: a match's context values, and then its teams' features, team by team.
FIELD = record_type(("term team", "i4"), ("value", "f8"))
# Out: a row for each seat and context value, in points. Only `after` has the value's relevance applied.
OFFSET_CHANGE = record_type(("after delta kept", "f8"), ("kept_by_match", "f4"), ("term", "i4"))


class State(NamedTuple):
    players: Array
    segments: Array  # by player: see tape.py
    pools: Array
    models: Array  # by pool
    heap: Array  # the Φ rows
    tape: Array
    ends: Array  # three numbers: how much of the heap is taken, how much of the tape, and the attempt's stamp


def row_format(kind: Any, *names: str) -> struct.Struct:
    """Packs and unpacks these fields of a record, named in the record's order, and skips the others."""
    layout, end = "=", 0
    for name in names:
        field, offset, *_ = kind.fields[name]
        layout += f"{offset - end}x" + {"l": "q", "L": "Q"}.get(field.char, field.char)
        end = offset + field.itemsize
    return struct.Struct(f"{layout}{kind.itemsize - end}x")


def zeroed(count: int, kind: Any) -> Array:
    """As np.zeros, which takes longer over a record type than a kernel takes over a match."""
    return np.ndarray(count, kind, bytearray(count * kind.itemsize))


def grow(array: Array, length: int) -> None:
    """Makes room in place, so that a large array is remapped and not copied. No view of it may be alive."""
    if length > len(array):
        # A small array is copied, so it grows in larger steps. Arrays of one length must stay so, whatever their rows.
        spare = max(length // 64, min(length // 4, 32_768))
        array.resize(length + spare + 16, refcheck=False)
