"""How kernels are compiled with numba, and how their machine code is cached between runs."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import register_jitable

from stream_rating.model.compiled.compiler import Compiler

F = TypeVar("F", bound=Callable[..., Any])

# Kernels allocate nothing, so they can do without numba's reference counting, which would take most of their time.
OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True, "pipeline_class": Compiler}
_MODEL_FILES = sorted(Path(__file__).parents[1].rglob("*.py"))


@cache
def _fingerprint(file: Path) -> bytes:
    return hashlib.sha256(file.read_bytes()).digest()


class _Cache(FunctionCache):  # type: ignore[misc]
    """numba's own cache is emptied by any edit to the kernel's file, and overlooks the files of the steps that it calls."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        imported = (each for each in function.__globals__.values() if isinstance(each, ModuleType))
        files = [each.__file__ or "" for each in imported if each.__name__.startswith("stream_rating.")]
        stamp = b"".join(map(_fingerprint, [*_MODEL_FILES, *map(Path, [function.__code__.co_filename, *files])]))
        self._cache_file = IndexDataCacheFile(self._cache_path, f"{function.__module__}.{function.__name__}", stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Skips starting the compiler, which takes a second, and which code that allocates nothing never needs."""
        with suppress(OSError):
            return self._load_overload(signature, context)


def kernel(function: F, nogil: bool = False) -> F:
    """Compiles an entry point on its first call, and caches it beside the package or in the user's cache folder."""
    dispatcher = numba.njit(nogil=nogil, **OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable
        dispatcher._cache = _Cache(function)
    return cast(F, dispatcher)


def long_kernel(function: F) -> F:
    """A kernel that may run for seconds. It releases the interpreter's lock, so that the group's heartbeats go on."""
    return kernel(function, nogil=True)


def fixed_types(compiled: F) -> F:
    """Calls a kernel without inferring its arguments' types, which takes longer than rating a match does.

    Every call must pass the same types as the first, and contiguous arrays.
    """
    dispatcher: Any = compiled

    def first_call(*arguments: object) -> Any:
        entry_point = dispatcher.compile(tuple(map(dispatcher.typeof_pyval, arguments)))
        call.__setstate__((entry_point, (), None, None))  # later calls pass through no Python code
        return call(*arguments)

    call: Any = partial(first_call)
    return cast(F, call)


INLINED = {**OPTIONS, "forceinline": True}


def step(function: F) -> F:
    """A part of a kernel, inlined into it. From Python it stays a plain function."""
    return cast(F, register_jitable(**INLINED)(function))


def shared(function: F) -> F:
    """A part of a kernel that is compiled once, since it is large and has many callers."""
    return cast(F, register_jitable(**OPTIONS)(function))


def spliced(function: F) -> F:
    """A step that returns records in a tuple, which numba can do only by splicing it into its caller."""
    return cast(F, register_jitable(inline="always", **OPTIONS)(function))


class _Notice(event.Listener):  # type: ignore[misc]
    """Tells the user why the first run is slow."""

    told = False

    def on_start(self, started: Any) -> None:
        if not self.told and started.data["dispatcher"].py_func.__module__.startswith("stream_rating."):
            self.told = True
            logging.getLogger(__name__).warning("Compiling code for its first use here. It takes up to half a minute.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Notice())
