"""The ways in from Python, and the time that goes on compiling them."""

import hashlib
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import resources
from types import FunctionType
from typing import Any

from numba import config, njit
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

from tagstream.models.native.cache import CodeCache
from tagstream.models.native.fingerprint import fingerprint
from tagstream.models.native.functions import options_of
from tagstream.models.native.layout import StructType

_GENERATORS = b"".join(
    resources.files("tagstream.models.native").joinpath(f"{module}.py").read_bytes()
    for module in ("functions", "indexing", "layout", "lowering")
)
"""The source that shapes all compiled code, though none of that code names it."""

logger = logging.getLogger(__name__)

_seconds = 0.0


def compile_seconds() -> float:
    """The time that this process has spent so far on compiling code, or on loading it."""
    return _seconds


@contextmanager
def compiling() -> Iterator[None]:
    """Count a block's time as compiling. One thread compiles at a time, and blocks may nest."""
    global _seconds
    with global_compiler_lock:
        before, start = _seconds, time.perf_counter()
        try:
            yield
        finally:
            _seconds = before + time.perf_counter() - start


class entry:
    """A compiled function that Python calls, with `State`s, arrays, bytes and numbers.

    It runs without the GIL, and is compiled and cached for each combination of struct types.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._dispatchers: dict[tuple[StructType, ...], Any] = {}

    def __call__(self, *arguments: Any) -> Any:
        return self.specialized(*arguments)(*arguments)

    def specialized(self, *arguments: Any) -> Any:
        """The function for the states among `arguments`, for callers that cannot spare a µs."""
        structs = tuple(a._numba_type_ for a in arguments if hasattr(a, "_numba_type_"))
        if structs not in self._dispatchers:
            with compiling():
                self._dispatchers.setdefault(structs, _dispatcher(self._function, structs))
        return self._dispatchers[structs]


def _dispatcher(function: Callable[..., Any], structs: tuple[StructType, ...]) -> Any:
    parts = (part for struct in structs for part in struct.parts())
    classes = dict.fromkeys(cls for part in parts for cls in part.cls.__mro__)
    options = {"nogil": True, "no_cfunc_wrapper": True, **options_of(function)}
    described = (function.__module__, fingerprint(function, classes), structs, config.BOUNDSCHECK)
    digest = hashlib.sha256(repr(described).encode() + _GENERATORS).hexdigest()

    # The name is that of the machine code too, which must differ from all other that is loaded.
    copy = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    copy.__qualname__ = f"{function.__name__}_{digest[:16]}"
    copy.__dict__["is_entry"] = True
    dispatcher = njit(**options)(copy)
    dispatcher._cache = CodeCache(digest, structs)
    dispatcher.compile = compiling()(dispatcher.compile)
    return dispatcher


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says once that compiling has begun. Loading from the cache is silent."""

    announced = False

    def on_start(self, started: Any) -> None:
        if not self.announced and hasattr(started.data["dispatcher"].py_func, "is_entry"):
            self.announced = True
            logger.info("Compiling what this run needs for the first time. Later runs reuse it.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
