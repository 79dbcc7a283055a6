"""The arrays that every rule works on. All pools of a shard share them, so one call rates any mix of pools.

Symbols follow Murata (2014): θ is a player's lead over the initial rating, in logits; Φ is the learning-rate matrix,
which is also θ's covariance; η is what a pool learns about itself.

This layout may change freely. What is stored of it is set apart, in store/schema.py.
"""

import math
import struct
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stream_rating.model.compiled.dual import LANES

Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any  # one element of a structured array

SCALE = 200 / math.log(3)  # points in a logit: a lead of 200 is 3 to 1
DAY_S = 86_400.0
MAX_BLOCK = 32
ETAS = 8
BINS = 10
UNSAVED = 0  # in place of the number of the stored segment that holds a row
NOBODY = -1  # a stand-in's slot, and the block of a player who has no Φ row yet

PLAYER = np.dtype(
    [
        # The θ row.
        ("rating", "f8", LANES),  # a dual, in points, so that what was published is kept exactly
        ("sigma", "f8"),
        ("played", "f8"),  # Unix seconds, or NaN
        ("kept", "f8"),  # ln of the share of a past change that is still in the rating, up to a constant
        ("games", "u4"),
        ("pool", "i4"),
        # The Φ row, as far as the diagonal: `width` floats, with the player's own variance at index `at`.
        ("block", "i8"),  # 0 until a rule first sees the player
        ("at", "i4"),
        ("width", "i4"),
        # Where those floats are in `State.heap`.
        ("start", "i8"),
        ("room", "i8"),
    ],
    align=True,
)

POOL = np.dtype(
    [
        ("segment", "i4"),
        ("seq", "i8"),
        ("matches", "i8"),
        ("ids", "i8"),  # remembered in the pool's life
        # The clock: the latest time, the time before its last leap, and how many matches in a row fell inside that leap.
        ("latest", "f8"),
        ("leapt_from", "f8"),
        ("strikes", "i8"),
        ("eta", "f8", ETAS),
        ("eta_covariance", "f8", ETAS * LANES),
        ("margin_size", "f8"),
        ("margin_sizes", "f8"),
        ("margin_noise", "f8"),
        ("margins", "f8"),
        ("blocks", "i8"),
        # Sums over the players.
        ("players", "i8"),
        ("rating_sum", "f8"),
        ("sigma_sum", "f8"),
        ("variance_sum", "f8"),
        # Fading sums over recent matches; `recent` is their total weight.
        ("recent", "f8"),
        ("log_loss", "f8"),
        ("brier", "f8"),
        ("coin_brier", "f8"),
        ("step", "f8"),
        ("draws", "f8"),
        ("evenness", "f8"),
        ("misses", "f8", BINS),
    ],
    align=True,
)

MODEL = np.dtype(
    [
        ("initial", "f8"),
        ("floor", "f8"),
        ("extra_player", "f8"),
        ("provisional_games", "i8"),
        ("lanes", "i8"),  # floats for each value in a row of Φ: itself, and any derivatives
        ("id_window", "i8"),
        ("void_reach", "i8"),
        ("max_gap_s", "f8"),
        ("mean_team", "?"),
        ("zero_sum", "?"),
        ("ladder", "?"),
        ("static", "?"),
        ("margins", "?"),
        ("tuned", "?"),
        ("restricted", "?"),
        ("outer_product", "?"),
        ("averaging", "?"),
        ("momentum", "f8"),
        ("k", "f8"),
        ("k_professional", "f8"),
        ("professional_games", "i8"),
        ("exponent", "f8"),
        ("draw_margin", "f8"),
        ("start", "f8", ETAS),
        ("prior", "f8", ETAS),
        ("low", "f8", ETAS),
        ("high", "f8", ETAS),
    ],
    align=True,
)

# In: a row for each match, and one for each of its seats, team by team. NaN stands for what was not given.
MATCH = np.dtype(
    [
        ("pool", "i4"),
        ("home", "i4"),
        ("time", "f8"),
        ("weight", "f8"),  # at 0 the match is only predicted
        ("key", "u8"),  # the hashes of its id and its content, or 0 if it has no id
        ("digest", "u8"),
        ("teams", "i4"),
        ("scored", "?"),
        # Filled in by admission.
        ("verdict", "i1"),
        ("clock", "f8"),
        ("seq", "i8"),
        ("number", "i8"),  # among its pool's matches
        ("serial", "i8"),  # among the shard's remembered ids
        # Filled in with the seats.
        ("first", "i4"),
        ("seats", "i4"),
    ],
    align=True,
)
SEAT = np.dtype(
    [("player", "i4"), ("team", "i4"), ("weight", "f8"), ("rank", "f8"), ("score", "f8"), ("stand_in", "f8")],
    align=True,
)

# Out: a row for each seat.
CHANGE = np.dtype(
    [
        ("team", "i4"),
        ("before", "f8"),
        ("drift", "f8"),
        ("delta", "f8"),
        ("after", "f8"),
        ("sigma", "f8"),
        ("games", "i8"),
        ("provisional", "?"),
        ("mover", "i4"),  # the slot, or NOBODY if the match left no mark on one
        ("expected", "f8"),
        ("drawn", "f8"),  # these two only where the match is just predicted
        ("quality", "f8"),
        ("kept", "f8"),
    ],
    align=True,
)


class State(NamedTuple):
    players: Array
    segments: Array  # by player: the stored segment that holds them, or UNSAVED after a change
    pools: Array
    models: Array  # by pool
    heap: Array  # the Φ rows
    used: Array  # one number: how much of the heap is taken


def empty_state() -> State:
    kinds = (PLAYER, np.int32, POOL, MODEL, np.float64, np.int64)
    return State(*(np.zeros(1, kind) for kind in kinds))


def row_format(kind: Any, *names: str) -> struct.Struct:
    """Packs and unpacks these fields of a record, named in the record's order, and skips the others."""
    layout, end = "=", 0
    for name in names:
        field, offset, *_ = kind.fields[name]
        layout += f"{offset - end}x" + {"l": "q", "L": "Q"}.get(field.char, field.char)
        end = offset + field.itemsize
    return struct.Struct(f"{layout}{kind.itemsize - end}x")


def grow(array: Array, length: int) -> None:
    """Makes room in place, so that a large array is remapped and not copied. No view of it may be alive."""
    if length > len(array):
        array.resize(length + length // 64 + 16, refcheck=False)
