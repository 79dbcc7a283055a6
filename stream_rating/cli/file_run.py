"""Rates the input files of `stream-rating rate` with one shard, and writes the outputs and the state file."""

from contextlib import ExitStack, nullcontext
from pathlib import Path

from stream_rating.cli.inputs import Inputs
from stream_rating.cli.outputs import Output
from stream_rating.cli.terminal import printable, say, write
from stream_rating.contract.errors import RatingError, Refused
from stream_rating.contract.outcomes import Outcome
from stream_rating.contract.settings import GivenModels
from stream_rating.files.lines import Line
from stream_rating.formats.transform import Transform
from stream_rating.pipeline.core import Emit
from stream_rating.pipeline.encode import encode_outcomes, encode_refusal
from stream_rating.pool.adoption import warn_of_unused_settings
from stream_rating.store.shard import Shard
from stream_rating.store.state_file import open_state


class FileRun(ExitStack):
    """Files are saved to the state together, at the end, so a run that is killed or fails can simply be repeated.

    Standard input cannot be read again, so it is saved as it comes. Events are always written before they are saved.
    """

    def __init__(self, inputs: Inputs, watch: Emit | None) -> None:
        super().__init__()
        self._inputs, self._watch = inputs, watch
        self.saved = 0  # of the rated, so far
        inputs.also_refuse = self._reject

    def open(
        self, models: GivenModels, state: Path | None, events: str | None, rejects: Path | None, dry_run: bool
    ) -> None:
        self._state = self.enter_context(open_state(state, write=not dry_run)) if state else None
        self.shard = self._state.restore(models) if self._state else Shard.empty(models.over(None))
        if dry_run:
            self._state = None
        self._inputs.keeps_ids = bool(state)
        self._inputs.reader.state = (self.shard.registry, self.shard.cursor.tables) if state else None
        goes_on = self.shard.cursor.commit > 0  # so the earlier events cannot be made again
        self._events = Output(self, Path(events), append=goes_on) if events and events != "-" else None
        self._write = self._events.write if self._events else write if events else None
        self._rejects = Output(self, rejects, append=False) if rejects else None

    @property
    def _rated(self) -> int:
        return self._inputs.accepted

    def rate(self, transform: Transform | None) -> int:
        """Rates all the input, says what was done, and returns the exit status."""
        for piped in self._inputs.feed(self.shard, self._emit if self._write or self._watch else None, transform):
            if piped and self._rated > self.saved:
                self.save()
        refused, repeats = self._inputs.refusals.count, self._inputs.repeats
        say(f"Rated {self._rated:,}, dropped {repeats:,} as repeats, refused {refused:,}.")
        if not (self._rated or repeats or refused):
            say("The input has no match with a result, and no other event.")
        warn_of_unused_settings(self.shard.registry)
        if self._state and self._inputs.has_unnamed:
            say("Some events have no `id`. If they are rated into this state again, they will count again.")
        return int(refused > 0) if self._rated or repeats or self.shard.registry.pools else 2

    def _emit(self, outcomes: list[Outcome]) -> None:
        if self._write and not self._write(encode_outcomes(outcomes)):
            if self._state:
                raise RatingError("Nothing is reading the events any more, so these were not saved to the state.")
            self._write = None
        if self._watch:
            self._watch(outcomes)

    def _reject(self, line: Line, refusal: Refused) -> None:
        if self._rejects:
            source = {"file": printable(line.file), "line": line.line}
            self._rejects.write(encode_refusal(refusal, source, line.record) + b"\n")

    def keep_rejects(self) -> None:
        if self._rejects:
            with self._rejects.kept():
                pass

    def save(self) -> None:
        self.keep_rejects()
        with self._events.kept() if self._events and self._rated else nullcontext():
            if self._state:
                self._state.commit(self.shard.changed_rows())
        self.saved = self._rated
