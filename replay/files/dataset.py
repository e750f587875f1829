"""A file that has been read."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts.batch import EXTRAS, SCHEMA, Batch, widen
from tagstream.posts.source import SYNTHETIC_USER, Source
from tagstream.replay.files import ordering
from tagstream.replay.files.spool import Spool


class Dataset(Source):
    """Posts in stream order, to go through any number of times. Large ones wait on disk.

    They wait in time order. Ties are broken on the way out, which saves writing them once more.
    """

    total: int

    def __init__(
        self,
        posts: Spool,
        name: str,
        causes: Mapping[str, int],
        caveats: tuple[str, ...] = (),
        inputs: Sequence[os.stat_result] = (),
    ) -> None:
        self._posts = posts
        self.name = name
        self.total = posts.rows
        self.first_time = float(posts.first_time) if posts.rows else 0.0
        self.last_time = float(posts.last_time) if posts.rows else 0.0
        self.causes = dict(causes)
        """How many rows gave no post, for each cause."""
        self.rejected = sum(causes.values())
        self.caveats = caveats
        self.inputs = tuple(inputs)
        """The files on disk that it was read from."""
        self.schema = SCHEMA
        if "suggested" in posts.schema.names:
            self.schema = SCHEMA.append(pa.field("suggested", EXTRAS["suggested"]))
        first = next(iter(posts), None)
        self.synthetic = first is not None and first["user"][0].as_py().startswith(SYNTHETIC_USER)

    def __len__(self) -> int:
        return self.total

    def __repr__(self) -> str:
        return f"<Dataset {self.name!r} of {self.total:,} posts>"

    def batches(self) -> Iterator[Batch]:
        start = 0
        for columns in ordering.in_stream_order(self._posts):
            if "resource" not in columns.schema.names:
                columns = columns.append_column("resource", _own_resources(start, len(columns)))
            start += len(columns)
            yield Batch(widen(columns, self.schema))

    @cached_property
    def fingerprint(self) -> str:
        """Equal for equal posts, whatever file, format or order of rows they came from."""
        hashes: dict[tuple[str, int], hashlib._Hash] = {}
        for batch in self.batches():
            for name in self.schema.names:
                for part, content in enumerate(_contents(batch.columns[name])):
                    hashes.setdefault((name, part), hashlib.sha256()).update(content)
        return hashlib.sha256(b"".join(h.digest() for h in hashes.values())).hexdigest()[:32]


def _own_resources(start: int, count: int) -> pa.Array:
    """Names that sort as the posts do."""
    numbers = pa.array(np.arange(start + 1, start + count + 1)).cast(pa.string())
    return pc.binary_join_element_wise("post-", pc.ascii_lpad(numbers, 10, "0"), "")


def _contents(column: pa.Array) -> Iterator[memoryview]:
    """Runs of bytes that hold a column's values, and continue from one batch to the next."""
    if column.type == pa.float64():
        yield (np.asarray(column) + 0.0).data
    elif column.type == pa.string():
        yield np.asarray(pc.binary_length(column)).data
        if len(column):
            offsets = np.frombuffer(column.buffers()[1], np.int32)[column.offset :]
            yield memoryview(column.buffers()[2])[offsets[0] : offsets[len(column)]]
        else:
            yield memoryview(b"")
    elif pa.types.is_struct(column.type):
        for member in column.flatten():
            yield from _contents(member)
    else:
        offsets = np.asarray(column.offsets)
        yield np.diff(offsets).data
        yield from _contents(column.values[offsets[0] : offsets[-1]])
