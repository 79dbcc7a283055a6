"""What a shard takes next: its inputs merged in time order, or another app's journal while it follows that."""

from collections.abc import Callable
from typing import NamedTuple

from stream_rating.pipeline.core import Step
from stream_rating.store import journal
from stream_rating.worker.log import Fetched


class Offer(NamedTuple):
    """Records for one transaction, which may take only the first of them."""

    records: list[Fetched]
    advance: Callable[[Step], None]  # moves the cursor past those that the step took
    forward_only: bool = False  # none is rated here and now, even if its pool is ours
    urgent: bool = False  # it is worth a commit even without records
    journal_format: int = journal.FORMAT  # which says what the records mean
    marks: list[int] | None = None  # that their outcomes must have, in a follower that shares the other app's epoch
