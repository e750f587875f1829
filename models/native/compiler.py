"""The ways in from Python, and the time that goes on compiling them."""

import hashlib
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import resources
from types import FunctionType
from typing import Any

from numba import config, njit, typeof
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaError

from tagstream.models.native.errors import compile_error, explaining
from tagstream.models.native.fingerprint import fingerprint
from tagstream.models.native.functions import checking, options_of
from tagstream.models.native.layout import StructType
from tagstream.models.native.views import VIEW
from tagstream.posts.code_cache import CodeCache

_GENERATORS = b"".join(
    resources.files("tagstream.models.native").joinpath(f"{module}.py").read_bytes()
    for module in (
        "functions",
        "indexing",
        "layout",
        "lines",
        "lowering",
        "memory",
        "texts",
        "views",
    )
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

    It runs without the GIL, and is compiled and cached for each combination of struct types. It
    checks its indexes if one of its states asks for that.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._dispatchers: dict[tuple[tuple[StructType, ...], bool], Any] = {}

    def __call__(self, *arguments: Any) -> Any:
        return self.specialized(*arguments)(*arguments)

    def specialized(self, *arguments: Any) -> Any:
        """The function for the states among `arguments`, for callers that cannot spare a µs."""
        dispatcher, is_checked = self._dispatcher_for(arguments)
        return explaining(dispatcher) if is_checked else dispatcher

    def bound(self, state: Any, *examples: Any) -> Callable[..., Any]:
        """Faster still: the machine code itself, with a state as its first argument.

        The others must have the types of these examples. A `str` or `bytes` arrives as a `View`.
        """
        dispatcher, is_checked = self._dispatcher_for((state,))
        kinds = (VIEW if isinstance(value, str | bytes) else typeof(value) for value in examples)
        call = partial(dispatcher.compile((state.layout, *kinds)), state.address)
        vars(call)["memory"] = state.record  # which lives as long as it may be used
        return explaining(call) if is_checked else call

    def _dispatcher_for(self, arguments: tuple[Any, ...]) -> tuple[Any, bool]:
        states = [argument for argument in arguments if hasattr(argument, "_numba_type_")]
        is_checked = bool(config.BOUNDSCHECK) or any(state.is_checked for state in states)
        key = tuple(state._numba_type_ for state in states), is_checked
        if key not in self._dispatchers:
            with compiling():
                self._dispatchers.setdefault(key, _dispatcher(self._function, *key))
        return self._dispatchers[key], is_checked


def _dispatcher(function: Any, structs: tuple[StructType, ...], is_checked: bool) -> Any:
    parts = [part for struct in structs for part in struct.parts()]
    classes = dict.fromkeys(cls for part in parts for cls in part.cls.__mro__)
    options = {"nogil": True, "no_cfunc_wrapper": True, **options_of(function, is_checked)}
    has_checks = is_checked and config.BOUNDSCHECK != 0  # Numba lets 0 forbid them everywhere
    described = (function.__module__, fingerprint(function, classes), structs, has_checks)
    digest = hashlib.sha256(repr(described).encode() + _GENERATORS).hexdigest()

    # The name is that of the machine code too, which must differ from all other that is loaded.
    copy = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    copy.__qualname__ = f"{function.__name__}_{digest[:16]}"
    copy.__dict__["is_entry"] = True
    dispatcher = njit(**options)(copy)
    dispatcher._cache = CodeCache(digest, parts)
    load_or_compile = dispatcher.compile

    def compile_for(signature: tuple[Any, ...]) -> Any:
        try:
            with compiling(), checking(is_checked):
                return load_or_compile(signature)
        except NumbaError as error:
            is_built_in = all(struct.is_built_in for struct in structs)
            raise compile_error(error) from error if is_built_in else None

    dispatcher.compile = compile_for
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
