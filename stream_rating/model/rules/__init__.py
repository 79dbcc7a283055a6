"""One kernel for each rule. A kernel rates matches in order, and returns how many: not all, if it needs more room."""

from collections.abc import Callable

from stream_rating.contract.rules import RuleSpec
from stream_rating.model.compiled.jit import fixed_types
from stream_rating.model.rules import block, dense, glicko, scalar, thurstone
from stream_rating.model.state import HEAP_END, Array, State, grow
from stream_rating.model.steps.game import SCRATCH, Scratch, room_for
from stream_rating.model.steps.terms import Fields
from stream_rating.model.tape import make_room_on_tape

_KERNELS = {module.__name__.rpartition(".")[2]: module.rate for module in (dense, glicko, scalar, thurstone)}
_BLOCK, _BLOCK_WITH_FIELDS = fixed_types(block.rate), fixed_types(block.rate)  # each is compiled when first needed


def rate(
    rule: RuleSpec,
    state: State,
    matches: Array,
    seats: Array,
    changes: Array,
    members: Array | None = None,
    scratch: Scratch = SCRATCH,
    fields: Fields | None = None,
) -> None:
    """Predicts, then learns, each match in turn, and fills in a CHANGE for each of its seats.

    The arrays must be contiguous. Under a dense rule the matches must be of one pool, and `members` its slots.
    Raises `FloatingPointError` if a result is not finite, and leaves the state for the caller to take back.
    """
    kernel: Callable[..., int]
    extra: tuple[object, ...]
    if rule.reads_fields:
        kernel, extra = _BLOCK_WITH_FIELDS if fields else _BLOCK, (fields,)
    else:
        kernel, extra = _KERNELS[rule.kernel], (members, dense.MATRIX) if rule.dense else ()
    while (done := kernel(state, scratch, matches, seats, changes, *extra)) < len(matches):
        matches = matches[done:]
        heap_words, tape_words = room_for(matches[0])
        grow(state.heap, int(state.ends[HEAP_END]) + (dense.HEAP_PER_MATCH if rule.dense else heap_words))
        make_room_on_tape(state.tape, state.ends, tape_words)
