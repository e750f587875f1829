"""The file format of saved models and checkpoints: JSON and arrays in a zip, with no pickle.

`contents.json` holds the kind, the version and a tree of values, in which `{"$array": "3.npy"}`
stands for a member in NumPy's format. The zip keeps a CRC-32 of every member.
"""

import io
import json
import math
import os
import secrets
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from tagstream.posts.errors import InputError

VERSION = 1
PARTIAL = ".part"
"""The ending of a file that is being written, or that was when its writer was killed."""

_CONTENTS = "contents.json"


class Damaged(InputError):
    """A file is not an archive, or is not as it was written."""


def write(path: Path, kind: str, tree: Any) -> None:
    """Put a complete file at `path` and on the disk itself, or leave `path` as it was."""
    partial = path.with_name(f"{path.name[:100]}.{secrets.token_hex(4)}{PARTIAL}")
    try:
        with partial.open("xb") as file:
            dump(file, kind, tree)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def read(path: Path, kind: str) -> Any:
    """The tree that was written, with read-only arrays."""
    with path.open("rb") as file:
        return parse(file, kind, str(path))


def dump(file: IO[bytes], kind: str, tree: Any, compression: int = zipfile.ZIP_STORED) -> None:
    with zipfile.ZipFile(file, "w", compression) as archive:

        def store(array: NDArray[Any]) -> Any:
            if isinstance(array, np.generic):
                return array.item()
            name = f"{len(archive.filelist)}.npy"
            with archive.open(name, "w", force_zip64=True) as member:
                npy.write_array(member, array, (1, 0), allow_pickle=False)
            return {"$array": name}

        contents = json.dumps({"kind": kind, "version": VERSION, "tree": tree}, default=store)
        archive.writestr(_CONTENTS, contents)


def parse(file: IO[bytes], kind: str, place: str) -> Any:
    try:
        with zipfile.ZipFile(file) as archive:

            def fetch(value: dict[str, Any]) -> Any:
                return _array(archive.read(value["$array"])) if "$array" in value else value

            contents = archive.read(_CONTENTS)
            head = json.loads(contents)
            if head["kind"] != kind:
                raise InputError(f"{place} is a {head['kind']}, not a {kind}")
            if head["version"] > VERSION:
                raise InputError(f"{place} was written by a later version of tagstream")
            return json.loads(contents, object_hook=fetch)["tree"]
    except InputError:
        raise
    except (
        *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
        *(KeyError, TypeError, ValueError, OverflowError),
    ) as error:
        raise Damaged(f"{place} is damaged, or is not a {kind}: {error}") from None


def files_of(folder: Path) -> list[tuple[str, NDArray[np.uint8]]]:
    """All that is in a folder, in a form that an archive can hold."""
    files = (file for file in folder.rglob("*") if file.is_file())
    return [(str(file.relative_to(folder)), np.fromfile(file, np.uint8)) for file in files]


def put_files(folder: Path, files: Iterable[tuple[str, NDArray[np.uint8]]]) -> None:
    """Write what `files_of` gave."""
    for name, content in files:
        file = folder / name
        if not file.resolve().is_relative_to(folder.resolve()):
            raise ValueError(f"it names a file outside the model's folder, {name}")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.data)


def _array(member: bytes) -> NDArray[Any]:
    """A view of a member that was read whole, and so has passed its checksum."""
    header = io.BytesIO(member)
    npy.read_magic(header)
    shape, by_columns, dtype = npy.read_array_header_1_0(header)
    flat = np.frombuffer(member, dtype, math.prod(shape), header.tell())
    return flat.reshape(shape, order="F" if by_columns else "C")
