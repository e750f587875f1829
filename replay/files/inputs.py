"""Where bytes come from: a file, a folder, an archive or a pipe, compressed or not."""

import bz2
import gzip
import lzma
import os
import shutil
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyarrow as pa

from tagstream.posts.errors import InputError

Opener = Callable[[], IO[bytes]]

_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ\0": lzma.open,
    b"\x28\xb5\x2f\xfd": partial(pa.CompressedInputStream, compression="zstd"),
}
_COMPRESSED = ("", ".gz", ".bz2", ".xz", ".zst")
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)

# The file that holds the posts in each publisher's download. HetRec also has a tags.dat.
_MAIN_FILES = ("user_tagged*-timestamps.dat", "tags.csv", "posts.xml", "tas", "tags.dat")


class PlacedError(InputError):
    """An error that already says which file it is about."""


@contextmanager
def about(label: str) -> Iterator[None]:
    """Name the file in each error that does not."""
    try:
        yield
    except PlacedError:
        raise
    except InputError as error:
        raise PlacedError(f"{label}: {error}") from None


@dataclass(frozen=True)
class File:
    """A file that can be read any number of times, and the files beside it."""

    label: str
    """What to call it in a message."""
    name: str
    folder: Mapping[str, Opener]
    place: Path | None
    """The folder on disk that `folder` lists, unless that is an archive or a pipe."""
    used: list[os.stat_result]
    """The files on disk that have been read, and must not be written over."""

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Its bytes, decompressed."""
        if self.place:
            self.used.append((self.place / self.name).stat())
        with _readable(self.label), self.folder[self.name]() as raw:
            magic = raw.read(10)
            raw.seek(0)
            wrap = next((w for start, w in _DECOMPRESSORS.items() if magic.startswith(start)), None)
            yield wrap(raw) if wrap else raw

    @property
    def size(self) -> int:
        """Its bytes on disk, or 0 if it is not there by itself."""
        return (self.place / self.name).stat().st_size if self.place else 0

    def head(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def beside(self, wanted: str) -> "File | None":
        """The file of this name in the same folder, in any letter case, perhaps compressed."""
        parent = PurePosixPath(self.name).parent
        for name in sorted(self.folder):
            if PurePosixPath(name).parent == parent and _is_called(name, wanted):
                label = str(Path(self.label).with_name(PurePosixPath(name).name))
                return replace(self, label=label, name=name)
        return None


def find_file(path: str | os.PathLike[str], cleanup: ExitStack) -> File:
    """The file of posts that `path` means. `-` is standard input."""
    label = os.fspath(path)
    with _readable(label):
        if label == "-":
            return _piped(sys.stdin.buffer, "standard input", cleanup)
        path = Path(path)
        if archive := next((parent for parent in path.parents if parent.is_file()), None):
            members = _members(_on_disk(archive, label), cleanup) or {}
            if (name := path.relative_to(archive).as_posix()) in members:
                return File(label, name, members, None, [archive.stat()])
        if path.is_dir():
            below = [*path.glob("*"), *path.glob("*/*")]
            folder = {p.relative_to(path).as_posix(): _opener(p) for p in below if p.is_file()}
            return _unpacked(_choose(File(label, "", folder, path, [])), cleanup)
        if path.is_file():
            return _unpacked(_on_disk(path, label), cleanup)
        return _piped(cleanup.enter_context(path.open("rb")), label, cleanup)


def _opener(path: Path) -> Opener:
    return lambda: path.open("rb")


def _on_disk(path: Path, label: str) -> File:
    names = os.listdir(path.parent) if os.access(path.parent, os.R_OK) else []  # noqa: PTH208
    folder = {name: _opener(path.parent / name) for name in [*names, path.name]}
    return File(label, path.name, folder, path.parent, [])


def _piped(stream: IO[bytes], label: str, cleanup: ExitStack) -> File:
    """A copy of a pipe, since recognising and reading a file take more than one pass."""
    copy = _scratch(cleanup) / "input"
    with copy.open("wb") as target:
        shutil.copyfileobj(stream, target)
    file = File(label, "input", {"input": _opener(copy)}, None, [])
    with suppress(OSError):  # it may be a file that the shell redirected
        file.used.append(os.fstat(stream.fileno()))
    return _unpacked(file, cleanup)


def _scratch(cleanup: ExitStack) -> Path:
    return Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tagstream-")))


def _unpacked(file: File, cleanup: ExitStack) -> File:
    members = _members(file, cleanup)
    if members is None:
        return file
    if "[Content_Types].xml" in members or "mimetype" in members:
        raise InputError(f"{file.label} is a spreadsheet or a document: save it as CSV")
    return _choose(File(file.label, "", members, None, file.used))


def _members(file: File, cleanup: ExitStack) -> dict[str, Opener] | None:
    """The files in an archive. Their names are never used as paths, so none can escape."""
    head = file.head(512)

    def raw() -> IO[bytes]:
        return cleanup.enter_context(file.folder[file.name]())

    def untar(member: tarfile.TarInfo) -> Any:
        return cleanup.enter_context(tarfile.open(fileobj=raw())).extractfile(member)

    if head.startswith((b"PK\3\4", b"PK\5\6")):
        zipped = cleanup.enter_context(zipfile.ZipFile(raw()))
        return {n: partial(zipped.open, n) for n in zipped.namelist() if not n.endswith("/")}
    if head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:257]:
        with tarfile.open(fileobj=raw()) as tar:
            return {member.name: partial(untar, member) for member in tar if member.isfile()}
    if head.startswith(b"7z\xbc\xaf\x27\x1c"):
        from tagstream.replay.files import sevenzip

        extract = cache(lambda name: sevenzip.extract(raw(), name, _scratch(cleanup) / "member"))
        return {n: partial(lambda n: extract(n).open("rb"), n) for n in sevenzip.names(raw())}
    return None


def _choose(folder: File) -> File:
    """The one file in a folder or an archive that holds the posts."""
    names = [
        name
        for name in sorted(folder.folder)
        if not any(part.startswith((".", "__MACOSX")) for part in PurePosixPath(name).parts)
        and not PurePosixPath(name).name.lower().startswith(("readme", "license", "licence"))
    ]
    known = [n for n in names if any(_is_called(n, pattern) for pattern in _MAIN_FILES)]
    best: dict[PurePosixPath, str] = {}
    for pattern in _MAIN_FILES:
        for name in known:
            if _is_called(name, pattern):
                best.setdefault(PurePosixPath(name).parent, name)
    candidates = sorted(best.values()) or names
    if not candidates:
        raise InputError(f"{folder.label} holds no file of posts")
    if len(candidates) > 1:
        raise InputError(
            f"{folder.label} holds {len(candidates)} files that could be meant: "
            f"name one, as in {f'{folder.label}/{candidates[0]}'!r}"
        )
    return replace(folder, label=f"{folder.label.rstrip('/')}/{candidates[0]}", name=candidates[0])


def _is_called(name: str, pattern: str) -> bool:
    base = name.rpartition("/")[2].lower()
    return any(fnmatch(base, pattern + suffix) for suffix in _COMPRESSED)


@contextmanager
def _readable(label: str) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, RuntimeError) as error:  # zipfile: a password, or an unknown method
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise PlacedError(f"cannot read {label}: {cause}") from None
