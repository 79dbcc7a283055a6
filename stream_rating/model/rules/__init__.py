"""One kernel for each rule. A kernel rates matches in order, and returns how many: not all, if the heap must grow."""

from stream_rating.contract.rules import RuleSpec
from stream_rating.model.compiled.dual import LANES
from stream_rating.model.rules import block, dense, glicko, scalar, thurstone
from stream_rating.model.state import MAX_BLOCK, Array, State, grow
from stream_rating.model.steps.game import SCRATCH, Scratch

_KERNELS = {module.__name__.rpartition(".")[2]: module.rate for module in (block, dense, glicko, scalar, thurstone)}


def rate(
    rule: RuleSpec,
    state: State,
    matches: Array,
    seats: Array,
    changes: Array,
    members: Array | None = None,
    scratch: Scratch = SCRATCH,
) -> None:
    """Predicts, then learns, each match in turn, and fills in a CHANGE for each of its seats.

    The arrays must be contiguous. Under a dense rule the matches must be of one pool, and `members` its slots.
    """
    kernel, for_dense = _KERNELS[rule.kernel], (members, dense.MATRIX) if rule.dense else ()
    while (done := kernel(state, scratch, matches, seats, changes, *for_dense)) < len(matches):
        matches = matches[done:]
        needed = dense.HEAP_PER_MATCH if rule.dense else 2 * int(matches["seats"][0]) * MAX_BLOCK * LANES
        grow(state.heap, int(state.used[0]) + needed)
