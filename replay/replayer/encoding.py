"""Posts as Kafka records: one a record, or packed."""

from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tagstream.posts import wire
from tagstream.posts.batch import Batch
from tagstream.transport import headers
from tagstream.transport.marks import OriginalShape
from tagstream.transport.records import Outgoing, grouped, partitions_of

_PACK_BYTES = 500_000  # half of what a broker takes by default


class Writer:
    """Turns batches into records: here posts, in the wire format and keyed by their users."""

    shape: OriginalShape | None = None
    """What readers must be told, if the records are anything else."""

    def values(self, batch: Batch) -> pa.Array:
        return wire.lines(batch)

    def keys(self, batch: Batch) -> pa.Array:
        return batch.columns.column("user").view(pa.binary())

    def partitions(self, batch: Batch, count: int) -> NDArray[np.int64]:
        return partitions_of(batch, count)


POSTS = Writer()


class Encoded:
    """A batch made ready ahead of time, so that little is left to do when a post falls due."""

    def __init__(
        self,
        batch: Batch,
        entries: NDArray[Any],
        partitions: NDArray[np.int64],
        pack: int,
        writer: Writer = POSTS,
    ) -> None:
        self._lines, self._keys = writer.values(batch), writer.keys(batch)
        self._entries, self._partitions, self._pack = entries, partitions, pack
        if pack == 1:
            stamps = {headers.NAME: headers.column(entries, np.arange(len(entries) + 1))}
            spread = partitions if partitions.any() else None
            self._singles = Outgoing(self._lines, self._keys, stamps, spread)
            self._entries = self._singles.last_header().view(headers.ENTRY)
        self._sent = self._entries["sent"]

    def records(self, due: slice, now: float) -> tuple[Outgoing, slice]:
        """Records that hold the posts that are due, sent `now`, and which rows those are."""
        self._sent[due] = now
        return (self._singles, due) if self._pack == 1 else (self._packs(due), slice(None))

    def _packs(self, due: slice) -> Outgoing:
        groups = [rows for _, rows in grouped(self._partitions, due)]
        rows, edges = np.concatenate(groups), np.cumsum([0, *map(len, groups)])
        lines = self._lines.take(rows)
        starts = [np.arange(start, end, self._pack) for start, end in pairwise(edges)]
        bounds = _halved_to_fit(np.concatenate([*starts, edges[-1:]]), lines)
        values = pc.binary_join(pa.ListArray.from_arrays(bounds.astype(np.int32), lines), _BREAK)
        firsts = rows[bounds[:-1]]
        keys = self._keys.take(pa.array(firsts, mask=np.diff(bounds) > 1))
        stamps = {headers.NAME: headers.column(self._entries[rows], bounds)}
        return Outgoing(values, keys, stamps, self._partitions[firsts])


def _halved_to_fit(bounds: NDArray[np.int64], lines: pa.Array) -> NDArray[np.int64]:
    """The positions at which packs of `lines` begin and end, with more where one is too large."""
    sizes = np.asarray(pc.binary_length(lines)) + headers.ENTRY.itemsize + len(b"\n")
    bytes_before = np.append(0, np.cumsum(sizes))
    while (large := (np.diff(bytes_before[bounds]) > _PACK_BYTES) & (np.diff(bounds) > 1)).any():
        bounds = np.union1d(bounds, (bounds[:-1] + bounds[1:])[large] // 2)
    return bounds


_BREAK = pa.scalar(b"\n", pa.binary())
