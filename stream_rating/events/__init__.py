"""Events in: their shapes, their limits, and the one parser that every entry point uses."""

from stream_rating.contract.events import Adjust, Control, Event, Forget, Match, Season, Seed, StandIn, Void
from stream_rating.events.parse import encode, parse, parse_line_up

__all__ = [
    "Adjust",
    "Control",
    "Event",
    "Forget",
    "Match",
    "Season",
    "Seed",
    "StandIn",
    "Void",
    "encode",
    "parse",
    "parse_line_up",
]
