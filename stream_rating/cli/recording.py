"""Files to histories, for the commands that need all matches at once."""

from stream_rating.analysis.history import History, Recorder
from stream_rating.cli.inputs import Inputs
from stream_rating.cli.terminal import say
from stream_rating.contract.errors import RatingError
from stream_rating.contract.settings import Models
from stream_rating.shard.shard import Shard


def record(inputs: Inputs, models: Models) -> tuple[list[History], int]:
    """Each pool's history, and the exit status."""
    recorder, refusals, repeats = Recorder(models), inputs.refusals, 0
    shard = Shard(recorder.registry, None)
    shard.engine = recorder
    for lines in inputs:
        while lines:
            step = shard.apply(lines)
            lines, repeats = lines[step.taken :], repeats + step.duplicates
            for refused in step.refusals:
                inputs.refuse(*refused)
    histories = list(recorder.histories())
    ignored = f", passed over {recorder.ignored:,} seeds, adjustments and seasons" if recorder.ignored else ""
    matches = sum(len(history.matches) for history in histories)
    say(f"Read {matches:,} matches, dropped {repeats:,} as repeats, refused {refusals.count:,}{ignored}.")
    if not histories:
        raise RatingError("There are no matches to work on.")
    return histories, int(refusals.count > 0)
