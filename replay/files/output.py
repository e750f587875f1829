"""Writing a file so that it is either complete or untouched."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from tagstream.posts.errors import InputError


@contextmanager
def replacing(path: str | Path, inputs: Iterable[os.stat_result] = ()) -> Iterator[IO[bytes]]:
    """A stream that becomes `path` once it is complete. `-` is standard output."""
    if str(path) == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    path = Path(path)
    if path.is_file() and any(os.path.samestat(path.stat(), used) for used in inputs):
        raise InputError(f"{path} is the input: write to another file")
    if path.exists() and not path.is_file():  # a device or a pipe
        with _created(path, path) as stream:
            yield stream
        return
    target = path.resolve()
    partial = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.part")
    stream = _created(partial, path)
    try:
        with stream:
            if target.exists():
                shutil.copymode(target, partial)
            yield stream
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _created(path: Path, label: Path) -> IO[bytes]:
    try:
        return path.open("wb")
    except OSError as error:
        raise InputError(f"cannot write {label}: {error.strerror}") from None
