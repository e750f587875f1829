"""The ways in from Python, cached on disk under a key that follows their source."""

import hashlib
import logging
import re
import sys
from collections.abc import Callable, Set
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

from numba import config, njit
from numba.core import caching, event
from numba.core.runtime import rtsys

from tagstream.models.native.functions import options_of

_IMPORT = re.compile(rb"^from (tagstream\.[\w.]+) import", re.MULTILINE)

logger = logging.getLogger(__name__)


class entry:
    """A compiled function that Python calls, with `State`s, arrays, bytes and numbers.

    It runs without the GIL. Numba's cache would not notice a change to a function in another
    file, so each combination of struct types is cached under a digest of the source behind it.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._dispatchers: dict[tuple[Any, ...], Any] = {}

    def __call__(self, *arguments: Any) -> Any:
        return self.specialized(*arguments)(*arguments)

    def specialized(self, *arguments: Any) -> Any:
        """The function for the states among `arguments`, for callers that cannot spare a µs."""
        structs = tuple(a._numba_type_ for a in arguments if hasattr(a, "_numba_type_"))
        if structs not in self._dispatchers:
            self._dispatchers[structs] = self._build(structs)
        return self._dispatchers[structs]

    def _build(self, structs: tuple[Any, ...]) -> Any:
        function = self._function
        modules = {cls.__module__ for struct in structs for cls in struct.classes()}
        digest = hashlib.sha256(repr((structs, config.BOUNDSCHECK)).encode())
        digest.update(b"".join(sorted(_digests_behind({function.__module__, *modules}))))
        copy = FunctionType(function.__code__, function.__globals__)
        copy.__qualname__ = f"{function.__name__}_{digest.hexdigest()[:16]}"
        copy.__dict__["is_entry"] = True
        dispatcher = njit(nogil=True, no_cfunc_wrapper=True, **options_of(function))(copy)
        dispatcher._cache = _Cache(copy)
        return dispatcher


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's cache, without first importing the whole compiler: a third of a run's start-up."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def _digests_behind(modules: Set[str]) -> list[bytes]:
    """Of the source of these modules, and of all that they import from tagstream."""
    waiting, digests = list(modules - sys.stdlib_module_names), {}
    while waiting:
        file = getattr(sys.modules.get(waiting.pop()), "__file__", None)
        if file and file not in digests:
            digests[file], imported = _examine(file)
            waiting += imported
    return list(digests.values())


@cache
def _examine(file: str) -> tuple[bytes, list[str]]:
    source = Path(file).read_bytes() if Path(file).is_file() else b""
    return hashlib.sha256(source).digest(), list(map(bytes.decode, _IMPORT.findall(source)))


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
