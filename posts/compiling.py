"""Compiling the loops that work on bytes. Their code is kept for later runs."""

import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numba import config, njit, types
from numpy.typing import NDArray

from tagstream.posts.code_cache import CodeCache

Bytes = NDArray[np.uint8]
Function = TypeVar("Function", bound=Callable[..., Any])

BYTES = types.Array(types.uint8, 1, "C", readonly=True)
LIST, TABLE, SPANS = (types.Array(types.int64, n, "A", readonly=True) for n in (1, 2, 3))
NUMBER = types.int64

inlined: Callable[[Function], Function] = njit(forceinline=True, _nrt=False)
"""For functions that allocate nothing, and so need not count references to arrays."""


def compiled(*arguments: Any) -> Callable[[Function], Function]:
    """Compiles or loads at once, so that no post waits for it. It may call only its own module."""

    def decorate(function: Function) -> Function:
        sources = (Path(file).read_bytes() for file in (__file__, inspect.getfile(function)))
        digest = hashlib.sha256(b"".join(sources)).hexdigest()
        dispatcher: Any = njit(function, nogil=True)
        dispatcher._cache = CodeCache(repr((digest, function.__name__, config.BOUNDSCHECK)))
        dispatcher.compile(arguments)
        dispatcher.disable_compile()
        return dispatcher  # type: ignore[no-any-return]

    return decorate
