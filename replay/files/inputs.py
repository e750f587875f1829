"""Where bytes come from: a file, a folder, an archive or a pipe, compressed or not."""

import bz2
import fnmatch
import glob
import gzip
import lzma
import os
import re
import shutil
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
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
_MAIN_FILES = (
    *("user_tagged*-timestamps.dat", "tags.csv", "posts.xml", "tas", "tags.dat"),
    *("outbox.json", "tweets.js", "tweet.js"),
)
_DEEPEST_FOLDER = 5
_NO_POSTS = re.compile(r"(?i)(^|/)(_|\.[^/]|(readme|licen[cs]e)[^/]*$)")
"""Hidden files and folders, markers such as Spark's `_SUCCESS`, and notes to people."""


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
        raise PlacedError(f"{label}: {error}") from error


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


def find_files(path: str | os.PathLike[str], cleanup: ExitStack) -> list[File]:
    """The files of posts that a path or a pattern means. `-` is standard input."""
    label = os.fspath(path)
    with _readable(label):
        if label == "-":
            return _piped(sys.stdin.buffer, "standard input", cleanup)
        path = Path(path)
        if archive := next((parent for parent in path.parents if parent.is_file()), None):
            members = _members(_on_disk(archive, label), cleanup) or {}
            name = path.relative_to(archive).as_posix()
            if names := [name] if name in members else sorted(fnmatch.filter(members, name)):
                return [File(f"{archive}/{n}", n, members, None, [archive.stat()]) for n in names]
        if path.is_dir():
            below = (p for depth in range(_DEEPEST_FOLDER) for p in path.glob("*/" * depth + "*"))
            folder = {p.relative_to(path).as_posix(): _opener(p) for p in below if p.is_file()}
            found = _choose(File(label, "", folder, path, []))
        elif path.is_file():
            found = [_on_disk(path, label)]
        elif not path.exists() and (names := sorted(glob.glob(label, recursive=True))):  # noqa: PTH207
            found = [
                _on_disk(Path(name), name)
                for name in names
                if not _NO_POSTS.search(Path(name).name)
            ]
        else:
            return _piped(cleanup.enter_context(path.open("rb")), label, cleanup)
        if not found:
            raise InputError(f"{label} holds no file of posts")
        return [inner for file in found for inner in _unpacked(file, cleanup)]


def _opener(path: Path) -> Opener:
    return lambda: path.open("rb")


def _on_disk(path: Path, label: str) -> File:
    return File(label, path.name, _Folder(path), path.parent, [])


class _Folder(Mapping[str, Opener]):
    """A file and those beside it, which are listed only if one of them is asked for."""

    def __init__(self, file: Path) -> None:
        self._file = file

    def __getitem__(self, name: str) -> Opener:
        return _opener(self._file.parent / name)

    def __iter__(self) -> Iterator[str]:
        folder = self._file.parent
        return iter(os.listdir(folder) if os.access(folder, os.R_OK) else [self._file.name])  # noqa: PTH208

    def __len__(self) -> int:
        return len([*iter(self)])


def _piped(stream: IO[bytes], label: str, cleanup: ExitStack) -> list[File]:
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


def _unpacked(file: File, cleanup: ExitStack) -> list[File]:
    members = _members(file, cleanup)
    if members is None or "[Content_Types].xml" in members or "mimetype" in members:  # a workbook
        return [file]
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


def _choose(folder: File) -> list[File]:
    """The file in a folder or an archive that holds the posts, or the numbered parts that do."""
    names = [name for name in sorted(folder.folder) if not _NO_POSTS.search(name)]
    known = [n for n in names if any(_is_called(n, pattern) for pattern in _MAIN_FILES)]
    best: dict[PurePosixPath, str] = {}
    for pattern in _MAIN_FILES:
        for name in known:
            if _is_called(name, pattern):
                best.setdefault(PurePosixPath(name).parent, name)
    candidates = sorted(best.values()) or names
    if not candidates:
        raise InputError(f"{folder.label} holds no file of posts")
    label = folder.label.rstrip("/")
    if len(candidates) > 1 and (best or not _are_parts(candidates)):
        first = PurePosixPath(label, candidates[0])
        raise InputError(
            f"{label} holds {len(candidates)} files that could be meant: name one, as in "
            f"{str(first)!r}, or several, as in {str(first.with_name('*' + first.suffix))!r}"
        )
    return [replace(folder, label=f"{label}/{name}", name=name) for name in candidates]


def _are_parts(names: list[str]) -> bool:
    """Whether files are of one type and each has a number, as days and Spark's parts do."""
    bare = (re.sub(r"\.(gz|bz2|xz|zst)$", "", name) for name in names)
    types = {re.sub(r"\d", "", PurePosixPath(name).suffix) for name in bare}
    return len(types) == 1 and all(re.search(r"\d(?!$)|\.\d+$", name) for name in names)


def _is_called(name: str, pattern: str) -> bool:
    base = name.rpartition("/")[2].lower()
    return any(fnmatch.fnmatch(base, pattern + suffix) for suffix in _COMPRESSED)


@contextmanager
def _readable(label: str) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, RuntimeError) as error:  # zipfile: a password, or an unknown method
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise PlacedError(f"cannot read {label}: {cause}") from None
