"""Checks on a command's files, before any work is done or any output emptied."""

from collections.abc import Sequence
from pathlib import Path

from stream_rating.contract.errors import RatingError, quoted


def check_paths(files: Sequence[str], outputs: Sequence[str | Path | None] = (), config: Path | None = None) -> None:
    for file in files:
        if file != "-" and (not Path(file).exists() or Path(file).is_dir()):
            raise RatingError(f"There is no file {quoted(file, 200)}.")
    used = {Path(file).resolve() for file in (*files, config) if file}
    for output in (Path(each) for each in outputs if each):
        if output == Path("-"):
            raise RatingError("Only --events can be written to standard output: give the others a file's name.")
        if output.is_dir():
            raise RatingError(f"{quoted(str(output), 200)} is a folder: give a file's name.")
        if output.resolve() in used and not output.is_char_device():
            raise RatingError(f"Writing {quoted(str(output), 200)} would overwrite another of this command's files.")
        if not output.parent.is_dir():
            raise RatingError(f"There is no folder {quoted(str(output.parent), 200)} to write in.")
        used.add(output.resolve())
