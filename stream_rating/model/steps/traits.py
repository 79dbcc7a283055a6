"""Finds a seat's row of TRAITS, which a player has only once they have played with a performance or a feature."""

from stream_rating.model import tape
from stream_rating.model.compiled.jit import step
from stream_rating.model.state import NOBODY, State
from stream_rating.model.steps.terms import Fields


@step
def to_read(state: State, slot: int) -> int:
    """Whoever has none gets row 0, which is blank."""
    return 0 if slot == NOBODY else int(state.players[slot].traits)


@step
def to_change(state: State, fields: Fields, slot: int) -> int:
    """The row is added if need be, and marked as changed."""
    player = state.players[slot]
    if not player.traits:
        player.traits = fields.counts[1]
        fields.counts[1] += 1
    tape.keep(state.tape, state.ends, tape.TRAIT_TABLE, fields.traits, fields.trait_segments, player.traits)
    fields.traits[player.traits].player = slot
    return int(player.traits)
