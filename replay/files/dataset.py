"""A file or a table that has been read."""

import os
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts.batch import EXTRAS, SCHEMA, Batch, widen
from tagstream.posts.source import SYNTHETIC_USER, Source
from tagstream.replay.files import ordering
from tagstream.replay.files.fingerprint import Fingerprint
from tagstream.replay.files.originals import Originals
from tagstream.replay.files.spool import Spool
from tagstream.replay.options import ReadOptions


class Dataset(Source):
    """Posts in stream order, to go through any number of times. Large ones wait on disk.

    They wait in time order. Ties are broken on the way out, which saves writing them once more.
    """

    total: int

    path: str | os.PathLike[str] | None = None
    """As it was given to `read`. Data in memory has none."""

    originals: Originals | None = None

    def __init__(
        self,
        posts: Spool,
        name: str,
        options: ReadOptions,
        causes: Mapping[str, int],
        caveats: tuple[str, ...] = (),
        inputs: Sequence[os.stat_result] = (),
    ) -> None:
        self._fingerprint: str | None = None
        self.options = options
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
        optional = [pa.field(n, kind) for n, kind in EXTRAS.items() if n in posts.schema.names]
        self.schema = pa.schema([*SCHEMA, *optional])
        first = next(iter(posts), None)
        self.synthetic = first is not None and first["user"][0].as_py().startswith(SYNTHETIC_USER)

    def __len__(self) -> int:
        return self.total

    def __repr__(self) -> str:
        return f"<Dataset {self.name!r} of {self.total:,} posts>"

    def batches(self) -> Iterator[Batch]:
        """The first full pass also works out the fingerprint, on another thread."""
        if self._fingerprint:
            yield from self._ordered()
            return
        fingerprint = Fingerprint(self.schema)
        with ThreadPoolExecutor(1) as aside:
            for batch in self._ordered():
                adding = aside.submit(fingerprint.add, batch)
                yield batch
                adding.result()
        self._fingerprint = str(fingerprint)

    @property
    def fingerprint(self) -> str:
        """Equal for equal posts, whatever file, format or order of rows they came from."""
        if not self._fingerprint:
            deque(self.batches(), maxlen=0)
        return str(self._fingerprint)

    def _ordered(self) -> Iterator[Batch]:
        start = 0
        for columns in ordering.in_stream_order(self._posts):
            if "resource" not in columns.schema.names:
                columns = columns.append_column("resource", _own_resources(start, len(columns)))
            start += len(columns)
            yield Batch(widen(columns, self.schema))


def _own_resources(start: int, count: int) -> pa.Array:
    """Names that sort as the posts do."""
    numbers = pa.array(np.arange(start + 1, start + count + 1)).cast(pa.string())
    return pc.binary_join_element_wise("post-", pc.ascii_lpad(numbers, 10, "0"), "")
