"""7z archives, in which Stack Exchange publishes its dumps."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, BinaryIO, cast

import py7zr
from py7zr.io import WriterFactory


def names(archive: IO[bytes]) -> list[str]:
    with _opened(archive) as opened:
        return [member.filename for member in opened.list() if not member.is_directory]


def extract(archive: IO[bytes], name: str, target: Path) -> Path:
    """Copy one member to `target`, whatever path the archive gives it."""

    class Target(WriterFactory):
        def create(self, filename: str) -> Any:
            return copy

    with target.open("w+b") as copy, _opened(archive) as opened:
        opened.extract(targets=[name], factory=Target())
    return target


@contextmanager
def _opened(archive: IO[bytes]) -> Iterator[py7zr.SevenZipFile]:
    try:
        with py7zr.SevenZipFile(cast(BinaryIO, archive)) as opened:
            yield opened
    except Exception as error:  # damage comes out as anything that its many codecs raise
        raise OSError(str(error) or type(error).__name__) from None
