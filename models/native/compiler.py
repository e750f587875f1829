"""The ways in from Python, cached on disk under a key that follows their source."""

import hashlib
import logging
import re
import sys
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

from numba import config, njit
from numba.core import event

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
        for source in sorted(map(_source, _files_behind({function.__module__, *modules}))):
            digest.update(source)
        copy = FunctionType(function.__code__, function.__globals__)
        copy.__qualname__ = f"{function.__name__}_{digest.hexdigest()[:16]}"
        copy.__dict__["is_entry"] = True
        return njit(cache=True, nogil=True, no_cfunc_wrapper=True, **options_of(function))(copy)


def _files_behind(modules: Iterable[str]) -> set[Path]:
    """The files of these modules, and of all that they import from tagstream."""
    waiting = [name for name in modules if name not in sys.stdlib_module_names]
    files: set[Path] = set()
    while waiting:
        name = getattr(sys.modules.get(waiting.pop()), "__file__", None)
        if name and (path := Path(name)) not in files and path.is_file():
            files.add(path)
            waiting += [module.decode() for module in _IMPORT.findall(_source(path))]
    return files


@cache
def _source(path: Path) -> bytes:
    return path.read_bytes()


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says once that compiling has begun. Loading from the cache is silent."""

    announced = False

    def on_start(self, started: Any) -> None:
        if not self.announced and hasattr(started.data["dispatcher"].py_func, "is_entry"):
            self.announced = True
            logger.info("Compiling the models in use. This happens once; later runs reuse it.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
