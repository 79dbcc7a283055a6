"""How the model is compiled, and where the machine code is kept."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

# Kernels allocate nothing, so they can do without numba's reference counting, which would take most of their time.
OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_COMPILED = sorted(path for part in ("model", "plain") for path in (Path(__file__).parents[2] / part).rglob("*.py"))
_SOURCES = hashlib.sha256(b"".join(path.read_bytes() for path in _COMPILED))


class _Cache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba's own first readies its compiler, which takes a second, and which code that allocates nothing never needs."""
        with suppress(OSError):
            return self._load_overload(signature, context)


def kernel(function: F) -> F:
    """Compiles an entry point on its first call, and caches it beside the package or in the user's cache folder."""
    # numba notices a change to the kernel's own file only, so the name carries the rest.
    function.__qualname__ += "_" + _SOURCES.hexdigest()[:12]
    dispatcher = numba.njit(**OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable
        dispatcher._cache = _Cache(function)
    return cast(F, dispatcher)


def machine_code(compiled: F, *samples: object) -> F:
    """A kernel that skips working out its arguments' types, which takes longer than a match. They must be the samples'."""
    dispatcher: Any = compiled
    dispatcher(*samples)
    return cast(F, dispatcher.overloads[tuple(map(dispatcher.typeof_pyval, samples))].entry_point)


def step(function: F) -> F:
    """A part of a kernel, inlined into it. From Python it stays a plain function."""
    return cast(F, register_jitable(forceinline=True, **OPTIONS)(function))


def helper(function: F) -> F:
    """A part of a kernel that is called from many places. It is compiled once, and not again for each constant given."""
    return cast(F, numba.njit(no_cpython_wrapper=True, **OPTIONS)(function))


def spliced(function: F) -> F:
    """A step that returns records in a tuple, which numba can do only by splicing it into its caller."""
    return cast(F, register_jitable(inline="always", **OPTIONS)(function))


class _Notice(event.Listener):  # type: ignore[misc]
    told = False

    def on_start(self, started: Any) -> None:
        if not self.told and started.data["dispatcher"].py_func.__module__.startswith("stream_rating."):
            self.told = True
            logging.getLogger(__name__).warning("Compiling for this machine, once. It takes up to half a minute.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Notice())
