"""What an event would do. It is applied as any other, and then taken back."""

from stream_rating.contract.events import Match
from stream_rating.contract.outcomes import Outcome
from stream_rating.pipeline.controls.base import Control
from stream_rating.pipeline.core import Pipeline, Sent
from stream_rating.pool.registry import Registry


def first_record(registry: Registry, event: Match | Control, timestamp_ms: int) -> Outcome | None:
    """None for a repeat. Raises `Refused`. Only the first part of a long event is tried, so the time is bounded."""
    outcomes: list[Outcome] = []
    with registry.attempts.trial():
        step = Pipeline(registry).run([Sent(event, timestamp_ms)], outcomes.extend, budget=1)
    for _, refusal in step.refusals:
        raise refusal
    return outcomes[0] if outcomes else None
