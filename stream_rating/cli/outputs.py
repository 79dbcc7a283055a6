"""The files that `rate` writes. Whatever a file held stays there until the run has succeeded."""

import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO


class Output:
    """Writes straight to a pipe or an empty file. For any other file, the data wait in a temporary one until `keep`."""

    def __init__(self, stack: ExitStack, path: Path, append: bool) -> None:
        self._file: BinaryIO
        self._target = self._file = stack.enter_context(path.open("ab"))
        self._replace = False
        if path.is_file() and (append or path.stat().st_size):
            self._file, self._replace = stack.enter_context(tempfile.TemporaryFile()), not append  # noqa: SIM115

    def write(self, data: bytes) -> bool:
        self._file.write(data)
        self._file.flush()
        return True

    def keep(self) -> None:
        if self._file is not self._target:
            if self._replace:
                self._target.truncate(0)
                self._replace = False
            self._file.seek(0)
            shutil.copyfileobj(self._file, self._target)
            self._target.flush()
            self._file.truncate(self._file.seek(0))
