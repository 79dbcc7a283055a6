"""Keeps the whole-pool blocks of a shard's pools, and stores them.

A block is stored as a run of numbers, in pieces: a copy of it, and then the edits since. A commit adds only its own edits.
Once those would take half as much room as Φ, a new copy replaces the run.
"""

from collections import defaultdict

import numpy as np

from stream_rating.model import pool_block
from stream_rating.model.columns import Column, Declaration, reference
from stream_rating.model.pool_block import EDIT_WORDS, EDITS_END, MAX_VARIABLES, SIZE, PoolBlock, triangle
from stream_rating.model.state import NOBODY, Array
from stream_rating.pool.attempts import Attempts
from stream_rating.pool.pool import Pool
from stream_rating.pool.table import ArrayTable

PIECE = 64
PIECES = Declaration(
    "pool-blocks",
    "pool",
    pool=reference("pools"),
    number=Column("i4"),  # among its pool's pieces
    length=Column("i2", below=PIECE + 1),
    numbers=Column(("f8", PIECE)),
)
NO_BLOCK = pool_block.empty(0)
_LEAST_EDITS = 300


class PoolBlocks(ArrayTable):
    def __init__(self, attempts: Attempts) -> None:
        super().__init__(PIECES, attempts)
        self.blocks: dict[int, PoolBlock] = {}  # by pool
        self._pieces: dict[int, list[int]] = defaultdict(list)  # by pool, in order
        self._stored: dict[int, tuple[int, int]] = {}  # by pool: the length of its run, and of the edits in that
        self._changed: set[int] = set()

    def serves(self, pool: Pool) -> bool:
        """Whether the pool's next matches may use its block, or must take their players out of it."""
        if not pool.model.has_pool_block:
            return False
        block = self.blocks.get(pool.number)
        is_in_use = block is not None and block.kinds.any()
        return bool(pool.record["players"] <= pool_block.MAX_PLAYERS or is_in_use)

    def to_change(self, pool: Pool, more: int) -> PoolBlock:
        """Gives the pool a copy of its block, with room for more variables. If the attempt fails, the original is put back."""
        old = self.blocks.get(pool.number) or pool_block.empty()
        self.attempts.reversals.append((self.blocks.__setitem__, pool.number, old))
        self._changed.add(pool.number)
        self.blocks[pool.number] = _copy(old, min(int(old.counts[SIZE]) + more, MAX_VARIABLES))
        return self.blocks[pool.number]

    def remove(self, pool: Pool, variables: Array) -> Array:
        """Takes variables out of a pool's block, and returns their gaps."""
        block = self.to_change(pool, 0)
        gaps = block.gaps[variables]
        _edit(block, pool_block.REMOVE, variables, 0)
        return np.asarray(gaps)

    def take_back(self, pool: Pool, variables: Array, pulls: Array) -> Array:
        """Takes a result's pulls out of every mean. Returns how far these variables move, for the caller to publish."""
        block = self.to_change(pool, 0)
        before = block.gaps[variables]
        _edit(block, pool_block.WEIGH, variables, pulls)
        _edit(block, pool_block.OBSERVE, np.array([-1]), 0)
        moves = block.gaps[variables] - before
        _edit(block, pool_block.CLOSE_GAP, variables, moves)
        return np.asarray(moves)

    def follow(self, pool: Pool, variables: Array, moves: Array) -> None:
        """Moves all other means as they would if these variables moved so far. The caller publishes those moves."""
        phi = self.blocks[pool.number].phi
        among = [[phi[pool_block.place(a, b)] for b in variables.tolist()] for a in variables.tolist()]
        self.take_back(pool, variables, np.linalg.lstsq(among, -moves, rcond=None)[0])

    def discard(self, pool: Pool) -> None:
        if pool.number in self.blocks:
            self.to_change(pool, 0)
            self.blocks[pool.number] = pool_block.empty()
            self.blocks[pool.number].counts[EDITS_END] = EDIT_WORDS  # more than it lists, so it is stored whole

    def write_changes(self) -> None:
        """Brings the pieces up to date with the blocks. No attempt may be open."""
        with self.attempts:
            for pool in sorted(self._changed):
                self._write_block(pool, self.blocks[pool])
        self._changed.clear()

    def _write_block(self, pool: int, block: PoolBlock) -> None:
        end = int(block.counts[EDITS_END])
        length, stored = self._stored.get(pool, (0, 0))
        if not length and block.counts[SIZE] == pool_block.FIRST_VARIABLE and not block.phi.any():
            del self.blocks[pool]  # it is as good as new, and its pool may have been taken back too
        elif length and end <= len(block.edits):
            self._stored[pool] = self._write_run(pool, length, block.edits[stored:end]), end
        else:
            size = int(block.counts[SIZE])
            whole = np.concatenate([[size], block.kinds[:size], block.gaps[:size], block.phi[: triangle(size)]])
            self._stored[pool] = self._write_run(pool, 0, whole), 0
            self.blocks[pool] = _with_no_edits(block)

    def _write_run(self, pool: int, start: int, numbers: Array) -> int:
        """Replaces a pool's run from `start` on, and returns its new length."""
        pieces = self._pieces[pool]
        first, kept = divmod(start, PIECE)
        if not len(numbers):
            return start
        if kept:
            numbers = np.append(self.rows["numbers"][pieces[first], :kept], numbers)
        lengths = np.diff(np.arange(0, len(numbers), PIECE), append=len(numbers))
        end = first + len(lengths)
        pieces += range(self.count, self.count + end - len(pieces))
        self.extend_to(max(pieces) + 1)
        padded = np.pad(numbers, (0, -len(numbers) % PIECE)).reshape(-1, PIECE)
        self.write(pieces[first:end], pool=pool, number=np.arange(first, end), length=lengths, numbers=padded)
        if not start:
            self.write(pieces[end:], length=0, numbers=0)
        return first * PIECE + len(numbers)

    def reindex(self) -> None:
        """Reads each block from its pieces. Raises `ValueError` if they do not make one."""
        self._pieces.clear()
        rows = np.flatnonzero(self.rows["pool"][: self.count] != NOBODY)
        for row in rows[self.rows["number"][rows].argsort()].tolist():
            self._pieces[int(self.rows["pool"][row])].append(row)
        for pool, pieces in self._pieces.items():
            run = self.rows["numbers"][pieces][np.arange(PIECE) < self.rows["length"][pieces, None]]
            self.blocks[pool] = _read(run)
            self._stored[pool] = len(run), int(self.blocks[pool].counts[EDITS_END])


def _edit(block: PoolBlock, kind: int, firsts: Array, seconds: Array | float) -> None:
    edits = np.column_stack(np.broadcast_arrays(kind, firsts, seconds)).astype(float)
    pool_block.replay(block, pool_block.SCRATCH, edits.ravel())


def _copy(block: PoolBlock, variables: int) -> PoolBlock:
    """The edits are shared, since the copy only adds to them."""
    size = int(block.counts[SIZE])
    copy = pool_block.empty(variables)._replace(counts=block.counts.copy(), edits=block.edits)
    copy.kinds[:size] = block.kinds[:size]
    copy.gaps[:size] = block.gaps[:size]
    copy.phi[: triangle(size)] = block.phi[: triangle(size)]
    return copy


def _with_no_edits(block: PoolBlock) -> PoolBlock:
    block.counts[EDITS_END] = 0
    return block._replace(edits=np.zeros(triangle(int(block.counts[SIZE])) // 2 + _LEAST_EDITS * EDIT_WORDS))


def _read(run: Array) -> PoolBlock:
    size = int(run[0])
    kinds, gaps, phi, edits = np.split(run[1:], np.cumsum([size, size, triangle(size)]))
    listed = edits.reshape(-1, EDIT_WORDS)
    variables = listed[listed[:, 0] != pool_block.OBSERVE, 1]
    room = max(size, int(variables.max(initial=0)) + 1)
    if len(phi) != triangle(size) or variables.min(initial=0) < 0 or room > MAX_VARIABLES:
        raise ValueError("a whole-pool block is cut short, or too large")
    counts = [size, (kinds == pool_block.PLAYER).sum(), (kinds == pool_block.TERM).sum(), 0, 0]
    block = _copy(_with_no_edits(PoolBlock(np.array(counts), kinds, gaps, phi, edits)), room)
    pool_block.replay(block, pool_block.SCRATCH, edits)
    return block
