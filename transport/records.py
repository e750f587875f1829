"""Kafka records as columns: those that were fetched, and those that are to be sent."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tagstream.posts.arrays import content
from tagstream.posts.batch import Batch
from tagstream.posts.compiling import Bytes
from tagstream.transport import framing
from tagstream.transport.framing import HEADERS, KEY, VALUE, Numbers

Column: TypeAlias = "pa.Array | Sequence[bytes | None]"
"""Bytes for each record. An Arrow array may hold text, too."""


class Origin(NamedTuple):
    """Which record something came from."""

    topic: str
    partition: int
    offset: int
    key: bytes | None


@dataclass(frozen=True)
class Records:
    """Consecutive records of one partition. An Arrow column is copied out on each call."""

    topic: str
    partition: int
    offsets: Numbers
    timestamps: Numbers
    """Unix milliseconds, or -1."""

    _spans: Numbers
    _data: Bytes

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Records":
        columns = self.offsets[rows], self.timestamps[rows], self._spans[rows]
        return Records(self.topic, self.partition, *columns, self._data)

    def keys(self) -> pa.BinaryArray:
        return self._column(self._spans[:, KEY])

    def values(self) -> pa.BinaryArray:
        return self._column(self._spans[:, VALUE])

    def header(self, name: str) -> pa.BinaryArray:
        """Null for a record that has no such header."""
        wanted = np.frombuffer(name.encode(), np.uint8)
        return self._column(framing.find_header(self._data, self._spans[:, HEADERS], wanted))

    def origin(self, row: int) -> Origin:
        start, length = self._spans[row, KEY]
        key = self._data[start : start + length].tobytes() if length >= 0 else None
        return Origin(self.topic, self.partition, int(self.offsets[row]), key)

    def _column(self, spans: Numbers) -> pa.BinaryArray:
        *buffers, nulls = framing.gather(self._data, spans)
        return pa.Array.from_buffers(_BINARY, len(spans), list(map(pa.py_buffer, buffers)), nulls)


class Outgoing:
    """Records for one topic, in the form that `framing.frame` takes. A null header is left out.

    They go to partition 0, unless `partitions` is set to one for each.
    """

    def __init__(
        self,
        values: Column,
        keys: "Column | None" = None,
        headers: Mapping[str, Column] | None = None,
        partitions: Numbers | None = None,
    ) -> None:
        headers = headers or {}
        columns = [pa.nulls(len(values), _BINARY) if keys is None else keys, values]
        columns += [*headers.values(), [name.encode() for name in headers]]
        contents, spans, start = [], [], 0
        for joined, own in map(_spans_of, columns):
            own[:, 0] += start
            start += len(joined)
            contents.append(joined)
            spans.append(own)
        self.data, self.names = np.concatenate(contents), spans.pop()
        self.spans = np.stack(spans, axis=1)
        self.partitions = partitions

    def __len__(self) -> int:
        return len(self.spans)

    def last_header(self) -> Bytes:
        """The values of the last header, joined. Writing to them changes what is sent."""
        return self.data[self.spans[0, -1, 0] : self.names[0, 0]]

    def by_partition(self, rows: slice) -> Iterator[tuple[int, Numbers]]:
        """Each partition that some of these rows go to, and those rows in order."""
        if self.partitions is None:
            return iter([(0, np.arange(*rows.indices(len(self))))])
        return grouped(self.partitions, rows)


def grouped(partitions: Numbers, rows: slice) -> Iterator[tuple[int, Numbers]]:
    """Each partition that occurs in these rows, and the rows in which it does."""
    chosen = partitions[rows]
    order = chosen.argsort(kind="stable") + (rows.start or 0)
    start = 0
    for partition, count in enumerate(np.bincount(chosen).tolist()):
        if count:
            yield partition, order[start : start + count]
            start += count


def partitions_for(keys: Column, count: int) -> Numbers:
    """The partition, among `count`, in which Kafka's own producer would put each key."""
    if count == 1:
        return np.zeros(len(keys), np.int64)
    return np.asarray(framing.hash_keys(*_spans_of(keys)) % count)


def partitions_of(batch: Batch, count: int) -> Numbers:
    """Each post's partition, with its user as the key."""
    return partitions_for(batch.columns.column("user"), count)


def _spans_of(column: Column) -> tuple[Bytes, Numbers]:
    """A column's values joined, and the span of each."""
    array = column.cast(_BINARY) if isinstance(column, pa.Array) else pa.array(column, _BINARY)
    spans = np.empty((len(array), 2), np.int64)
    if len(array):
        bounds = np.frombuffer(array.buffers()[1], np.int32, len(array) + 1, 4 * array.offset)
        spans[:, 0], spans[:, 1] = bounds[:-1] - bounds[0], bounds[1:] - bounds[:-1]
    if array.null_count:
        spans[np.asarray(array.is_null()), 1] = -1
    return np.frombuffer(content(array), np.uint8), spans


_BINARY = pa.binary()
