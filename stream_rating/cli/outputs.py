"""The files that `rate` writes. Whatever a file held stays there until the run has succeeded."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path


class Output:
    """Writes straight to a pipe or an empty file. For any other file, the data wait in one beside it until `kept`."""

    def __init__(self, stack: ExitStack, path: Path, append: bool) -> None:
        self._path = path
        self._append = append
        self._target = self._file = stack.enter_context(path.open("ab", buffering=0))
        self._waiting: Path | None = None
        if path.is_file() and (append or path.stat().st_size):
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix=".rate-", dir=path.resolve().parent))
            self._waiting = Path(folder, path.name)
            self._file = stack.enter_context(self._waiting.open("ab+", buffering=0))

    def write(self, data: bytes) -> bool:
        with self._named():
            _write_all(self._file.fileno(), data)
        return True

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Puts the waiting data in place. Any that are added to the file are taken out again if the block fails."""
        if self._waiting is None:
            yield
        elif self._append:
            with self._added():
                yield
        else:
            shutil.copymode(self._path, self._waiting)
            self._waiting.replace(self._path.resolve())
            self._waiting = None
            yield

    @contextmanager
    def _added(self) -> Iterator[None]:
        size = self._path.stat().st_size
        try:
            self._file.seek(0)
            with self._named():
                while data := self._file.read(2**20):
                    _write_all(self._target.fileno(), data)
            self._file.truncate(0)
            yield
        except BaseException:
            self._target.truncate(size)
            raise

    @contextmanager
    def _named(self) -> Iterator[None]:
        """An error in writing does not say which file it was."""
        try:
            yield
        except OSError as error:
            error.filename = str(self._path)
            raise


def _write_all(descriptor: int, data: bytes) -> None:
    """Unbuffered, since closing a buffer would write what has just been taken back."""
    while data:
        data = data[os.write(descriptor, data) :]
