"""A digest of a dataset's posts. Checkpoints and replays store it, so it must never change."""

import hashlib
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts.arrays import content
from tagstream.posts.batch import OPTIONAL_TEXTS, Batch


class Fingerprint:
    """32 digits. If there are bodies or extra fields, `+` and 16 digits for those follow."""

    def __init__(self, schema: pa.Schema) -> None:
        names = [name for name in schema.names if name != "id"]
        self._hashes: dict[str, dict[int, hashlib._Hash]] = {name: {} for name in names}
        self._filled: set[str] = set()

    def add(self, batch: Batch) -> None:
        """Where batches are cut makes no difference."""
        for name, hashes in self._hashes.items():
            for part, run in enumerate(_contents(batch.columns[name])):
                hashes.setdefault(part, hashlib.sha256()).update(run)
            if name in OPTIONAL_TEXTS and content(batch.columns[name]):
                self._filled.add(name)

    def __str__(self) -> str:
        posts = self._digest(*(name for name in self._hashes if name not in OPTIONAL_TEXTS))[:32]
        return f"{posts}+{self._digest(*sorted(self._filled))[:16]}" if self._filled else posts

    def _digest(self, *names: str) -> str:
        parts = (part.digest() for name in names for part in self._hashes[name].values())
        return hashlib.sha256(b"".join(parts)).hexdigest()


def _contents(column: pa.Array) -> Iterator[memoryview]:
    """Runs of bytes that hold a column's values, and continue from one batch to the next."""
    if column.type == pa.float64():
        yield (np.asarray(column) + 0.0).data
    elif column.type == pa.string():
        yield np.asarray(pc.binary_length(column)).data
        yield content(column)
    elif pa.types.is_struct(column.type):
        for member in column.flatten():
            yield from _contents(member)
    else:
        offsets = np.asarray(column.offsets)
        yield np.diff(offsets).data
        yield from _contents(column.values[offsets[0] : offsets[-1]])
