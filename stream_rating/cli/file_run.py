"""One run of a shard over files."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from stream_rating.cli.inputs import Inputs
from stream_rating.cli.terminal import printable, say, write
from stream_rating.contract.errors import RatingError, Refused
from stream_rating.contract.settings import Models
from stream_rating.files.lines import Line
from stream_rating.files.state import open_state
from stream_rating.pool.registry import Registry
from stream_rating.shard.output import encode_refusal
from stream_rating.shard.shard import Shard
from stream_rating.shard.transform import Transform, relay

Watcher = Callable[[list[bytes]], None]
_SHORTEST_STEP, _LONGEST_STEP = 4096, 32_768  # lines


class Run:
    """Files are saved to the state together, at the end, so a run that is killed can simply be repeated.

    Standard input cannot be read again, so it is saved as it comes. Events are always written before they are saved.
    """

    def __init__(
        self, inputs: Inputs, models: Models | None, state: Path | None, events: str | None, rejects: Path | None
    ) -> None:
        self._inputs, self._rated, self._duplicates, self._unnamed = inputs, 0, 0, False
        with ExitStack() as stack:
            self._state = stack.enter_context(open_state(state, write=True)) if state else None
            self.shard = self._state.restore(models) if self._state else Shard(Registry(models or Models()), None)
            self._events = write if events == "-" else _writer(stack, events)
            self._rejects = _writer(stack, rejects)
            self._stack = stack.pop_all()
        inputs.also_refuse = self._reject

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        if failure[0] is not None:
            self._stack.__exit__(*failure)
            return
        with self._stack:
            self._save()

    def rate(self, transform: Transform | None, watch: Watcher | None) -> None:
        for lines, piped in self._steps():
            while lines and transform:
                step = relay(lines, transform)
                lines = lines[step.taken :]
                for refused in step.refusals:
                    self._inputs.refuse(*refused)
                self._apply([line for line, _ in step.forwards], watch)
            self._apply(lines, watch)
            if piped:
                self._save()

    def _steps(self) -> Iterator[tuple[list[Line], bool]]:
        """Short steps save memory. But each pool in a step costs about a match's time, so many pools take longer ones."""
        held: list[Line] = []
        for lines in self._inputs:
            held += lines
            while len(held) > (size := min(max(_SHORTEST_STEP, 3 * len(self.shard.registry.pools)), _LONGEST_STEP)):
                yield held[:size], False
                del held[:size]
            if (piped := bool(lines) and lines[0].file == "-") or self._inputs.may_pause:
                yield held, piped
                held = []
        yield held, False

    def _apply(self, lines: Sequence[Line], watch: Watcher | None) -> None:
        while lines or self.shard.busy:
            step = self.shard.apply(lines)
            lines = lines[step.taken :]
            self._rated += len(step.outcomes)
            self._duplicates += step.duplicates
            if self._state and not self._unnamed:
                self._unnamed = any(each.startswith(b'{"v":1,"type":"match","id":null') for each in step.outcomes)
            if self._events and self._events(b"\n".join([*step.outcomes, b""])) is False:
                if self._state:
                    raise RatingError("Nothing is reading the events any more, so these were not saved to the state.")
                self._events = None
            if watch:
                watch(step.outcomes)
            for refused in step.refusals:
                self._inputs.refuse(*refused)

    def _reject(self, line: Line, refusal: Refused) -> None:
        if self._rejects:
            self._rejects(
                encode_refusal(refusal, {"file": printable(line.file), "line": line.line}, line.value) + b"\n"
            )

    def _save(self) -> None:
        if self._state:
            self._state.commit(self.shard.changed_rows())

    def report(self) -> int:
        """Says what was done, and returns the exit status."""
        refused = self._inputs.refusals.count
        say(f"Rated {self._rated:,}, dropped {self._duplicates:,} as repeats, refused {refused:,}.")
        if self._unnamed:
            say("Some events have no `id`. If they are rated into this state again, they will count again.")
        return int(refused > 0) if self._rated or self._duplicates or self.shard.registry.pools else 2


def _writer(stack: ExitStack, path: str | Path | None) -> Callable[[bytes], object] | None:
    if path is None:
        return None
    file = stack.enter_context(Path(path).open("wb"))  # noqa: SIM115

    def write_now(data: bytes) -> None:
        file.write(data)
        file.flush()

    return write_now
