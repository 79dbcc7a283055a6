"""Reads a command's files and feeds them to a pipeline, with refusals listed and progress shown."""

import math
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from stream_rating.analysis.history import History, Recorder
from stream_rating.cli.options import named_columns, named_results
from stream_rating.cli.terminal import Refusals, printable, say
from stream_rating.config import Settings, load
from stream_rating.contract.errors import RatingError, Refused, quoted
from stream_rating.contract.settings import Models
from stream_rating.files.lines import Line
from stream_rating.files.read import Reader, spelt_alike
from stream_rating.formats.transform import Transform, relay
from stream_rating.pipeline.core import Emit, Pipeline, Step

_FLAGS = (
    "preset",
    "rule",
    "restriction",
    "ranks",
    "broker",
    "app_id",
    "partitions",
    "pool",
    "day_first",
    "keep_order",
    "low_wins",
    "mirrored",
    "non_finishers",
    "repeats",
    "team_separator",
)
_NAMES_COMPARED = 200_000  # in one pool of an event log. A larger pool's ids were not typed by people.


def settings_of(arguments: Mapping[str, Any]) -> Settings:
    """Loads the settings, with those of a command's arguments that are settings on top."""
    flags = {name: arguments.get(name) for name in _FLAGS}
    flags |= {
        "columns": named_columns(arguments["column"]) or None,
        "results": named_results(arguments["result"]) or None,
    }
    return load(arguments["config"], flags)


def _as_command(fix: Mapping[str, Any]) -> str:
    from stream_rating.files.advice import as_flags

    return shlex.join(["stream-rating", *sys.argv[1:], *as_flags(fix)])


class Inputs:
    def __init__(self, files: Sequence[str], settings: Settings, raw: bool = False, carried: str | None = None) -> None:
        self._files = files
        self._raw = raw
        self.carried = carried
        self.refusals = Refusals()
        self.accepted = self.repeats = 0
        self.has_unnamed = False
        self.keeps_ids = (
            False  # of files' events, for good, so that a file of any length can be rated into a state again
        )
        self.also_refuse: Callable[[Line, Refused], None] | None = None
        self.reader = Reader(settings.hints, say, self.refuse, carried or "", _as_command)
        self.names = self.reader.names

    @property
    def is_mostly_refused(self) -> bool:
        return self.refusals.count > self.accepted + self.repeats

    def refuse(self, line: Line, refusal: Refused) -> None:
        self.refusals.add(line, refusal)
        if self.also_refuse:
            self.also_refuse(line, refusal)

    def feed(self, pipeline: Pipeline, emit: Emit, transform: Transform | None = None) -> Iterator[bool]:
        """Runs every event through the pipeline. After each batch it yields whether that came from standard input."""
        for lines in self:
            piped = bool(lines) and lines[0].file == "-"
            while lines and transform:
                copies, step = relay(lines, transform.events_of)
                lines = lines[step.taken :]
                self._note(step, copies)
                self._run(pipeline, [copies[place] for place, _ in step.forwards], emit)
                if step.waits_for:
                    raise RatingError(f"The transform asked to try again later: {quoted(str(step.waits_for), 300)}.")
            self._run(pipeline, lines, emit)
            yield piped
        self.refusals.sum_up()
        for warning in spelt_alike(pipeline.registry.pools, "pools"):
            say(warning)
        for pool in pipeline.registry.pools.values() if self.reader.has_read_events else ():
            if len(pool.slots) <= _NAMES_COMPARED and (alike := next(spelt_alike(pool.slots), None)):
                say(alike)
                break

    def _run(self, pipeline: Pipeline, lines: list[Line], emit: Emit) -> None:
        is_a_lone_table = len(self._files) == 1 and not self.reader.has_read_events
        pipeline.registry.expects_corrections = self.keeps_ids or not is_a_lone_table
        are_lasting = self.keeps_ids and bool(lines) and lines[0].file != "-"
        with pipeline.registry.ids.lasting() if are_lasting else nullcontext():
            self._note(pipeline.run(lines, emit, math.inf), lines)

    def _note(self, step: Step, lines: list[Line]) -> None:
        self.repeats, self.accepted = self.repeats + len(step.repeats), self.accepted + step.matches + step.controls
        self.has_unnamed |= step.has_unnamed
        for place, refusal in step.refusals:
            self.refuse(lines[place], refusal)

    def __iter__(self) -> Iterator[list[Line]]:
        for file in self._files:
            batches = self.reader.read(file, self._raw)
            yield from self._with_progress(file, batches) if sys.stderr.isatty() and file != "-" else batches

    def _with_progress(self, file: str, batches: Iterator[list[Line]]) -> Iterator[list[Line]]:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
        )
        with Progress(
            *columns, console=Console(stderr=True, soft_wrap=True), transient=True, redirect_stdout=False
        ) as progress:
            task = progress.add_task(printable(Path(file).name)[-30:], total=None)
            for batch in batches:
                if self.reader.share_read is not None:
                    progress.update(task, total=1, completed=self.reader.share_read)
                yield batch


def record(inputs: Inputs, models: Models) -> tuple[list[History], int]:
    """Each pool's history, and the exit status."""
    recorder, refusals = Recorder(models, bool(inputs.carried)), inputs.refusals
    for _ in inputs.feed(recorder, None):
        pass
    histories = list(recorder.histories())
    ignored = f", passed over {recorder.ignored:,} other control events" if recorder.ignored else ""
    matches = sum(len(history.matches) for history in histories)
    say(f"Read {matches:,} matches, dropped {inputs.repeats:,} as repeats, refused {refusals.count:,}{ignored}.")
    if not histories:
        raise RatingError("There are no matches to work on.")
    if inputs.is_mostly_refused:
        raise RatingError("Most rows were refused, so the rest would mislead. Mend the cause above.")
    return histories, int(refusals.count > 0)
