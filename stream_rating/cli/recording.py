"""Files to histories, for the commands that need all matches at once."""

from stream_rating.analysis.history import History, Recorder
from stream_rating.cli.inputs import Inputs
from stream_rating.cli.terminal import say
from stream_rating.contract.errors import RatingError
from stream_rating.contract.settings import Models


def record(inputs: Inputs, models: Models) -> tuple[list[History], int]:
    """Each pool's history, and the exit status."""
    recorder, refusals = Recorder(models), inputs.refusals
    for _ in inputs.feed(recorder, lambda outcomes: None):
        pass
    histories = list(recorder.histories())
    ignored = f", passed over {recorder.ignored:,} seeds, adjustments and seasons" if recorder.ignored else ""
    matches = sum(len(history.matches) for history in histories)
    say(f"Read {matches:,} matches, dropped {inputs.repeats:,} as repeats, refused {refusals.count:,}{ignored}.")
    if not histories:
        raise RatingError("There are no matches to work on.")
    return histories, int(refusals.count > 0)
