"""Compiled code on disk, shared by every environment of one user.

A file is named by a digest of what was compiled, and starts with a checksum. The cache only saves
time: whatever cannot be read whole is compiled again, and what cannot be written is not kept.
"""

import hashlib
import io
import logging
import os
import pickle
import secrets
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys

MAX_BYTES = 512 * 2**20
"""Past this size, the files that were used longest ago are deleted."""

_SUFFIX = ".compiled"
_CHECKSUM_BYTES = 32
_PYTHON = (sys.version_info[:3], getattr(sys, "abiflags", ""))
_VERSIONS = (_PYTHON, numba.__version__, llvmlite.__version__, np.__version__)

logger = logging.getLogger(__name__)


def folder() -> Path:
    if moved := numba.config.CACHE_DIR:
        return Path(moved, "tagstream")
    return platformdirs.user_cache_path("tagstream") / "compiled"


def read(key: str) -> bytes | None:
    """What was written under `key`, if it is still there and whole."""
    try:
        path = folder() / f"{key}{_SUFFIX}"
        stored = path.read_bytes()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(path)
    checksum, contents = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return contents if checksum == _checksum(key, contents) else None


def write(key: str, contents: bytes) -> None:
    partial = folder() / f"{key}.{secrets.token_hex(4)}{_SUFFIX}"
    try:
        partial.parent.mkdir(0o700, parents=True, exist_ok=True)
        partial.write_bytes(_checksum(key, contents) + contents)
        partial.replace(partial.with_name(f"{key}{_SUFFIX}"))
        _trim()
    except OSError as error:
        logger.debug("Compiled code is not kept for later runs: %s", error)
        with suppress(OSError):
            partial.unlink()


def _checksum(key: str, contents: bytes) -> bytes:
    return hashlib.sha256(key.encode() + contents).digest()


def _trim() -> None:
    files = []
    for path in folder().glob(f"*{_SUFFIX}"):
        with suppress(FileNotFoundError):  # another process may be trimming too
            status = path.stat()
            files.append((status.st_mtime, status.st_size, path))
    total = 0
    for _, size, path in sorted(files, reverse=True):
        total += size
        if total > MAX_BYTES:
            path.unlink(missing_ok=True)


class CodeCache(caching.NullCache):  # type: ignore[misc]
    """Where a Numba dispatcher looks for the code with this digest. Set it as its `_cache`.

    `own_types` are stored by name alone, as they may refer to classes that cannot be imported.
    """

    def __init__(self, digest: str, own_types: Iterable[Any] = ()) -> None:
        self._digest = digest
        self._types = {kind.name: kind for kind in own_types}

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own cache would import the whole compiler first: a third of a run's start-up.
        rtsys.initialize(context)
        if contents := read(self._key(signature, context.codegen())):
            stored = _Unpickler(contents, self._types).load()
            return compiler.CompileResult._rebuild(context, *stored)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:  # which are addresses in this process
            contents = io.BytesIO()
            _Pickler(contents, self._types).dump(result._reduce())
            write(self._key(signature, result.codegen), contents.getvalue())

    def _key(self, signature: Any, codegen: Any) -> str:
        processor = codegen.magic_tuple()
        described = repr((self._digest, list(map(str, signature)), processor, _VERSIONS))
        return hashlib.sha256(described.encode()).hexdigest()[:40]


class _Pickler(serialize.NumbaPickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, own_types: dict[str, Any]) -> None:
        super().__init__(file)
        self._types = own_types

    def persistent_id(self, value: Any) -> str | None:
        is_own = isinstance(value, numba.types.Type) and value.name in self._types
        return value.name if is_own else None


class _Unpickler(pickle.Unpickler):
    def __init__(self, contents: bytes, own_types: dict[str, Any]) -> None:
        super().__init__(io.BytesIO(contents))
        self._types = own_types

    def persistent_load(self, name: str) -> Any:
        return self._types[name]
