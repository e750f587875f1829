"""Posts as Kafka records: one a record or packed, each in its user's partition."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
from kafka.partitioner.default import murmur2
from numpy.typing import NDArray

from tagstream.posts import wire
from tagstream.posts.batch import Batch
from tagstream.transport import headers
from tagstream.transport.outbox import Outgoing

_PACK_BYTES = 500_000  # half of what a broker takes by default
_ENTRY_BYTES = np.dtype((np.void, headers.ENTRY.itemsize))


def from_lines(lines: list[bytes]) -> tuple[Batch, dict[int, str]]:
    """The reverse of `wire.encode`, with the cause for each line that holds no post."""
    batch, causes = wire.decode(lines)
    if not causes and f"{wire.SUGGESTED}[".encode() in lines[0]:
        batch = batch.replace(suggested=[orjson.loads(line)["suggested"] for line in lines])
    return batch, causes


def partitions_of(batch: Batch, count: int) -> NDArray[np.int64]:
    """Each post's partition: the one in which Kafka's own producer would put its user."""
    if count == 1:
        return np.zeros(len(batch), np.int64)
    users = batch.columns.column("user").dictionary_encode()
    hashes = np.fromiter(map(_hash, users.dictionary.to_pylist()), np.int64)
    return (hashes % count).take(np.asarray(users.indices, np.intp))


class Encoded:
    """A batch made ready ahead of time, so that little is left to do when a post falls due."""

    def __init__(
        self, batch: Batch, entries: NDArray[Any], partitions: NDArray[np.int64], pack: int
    ) -> None:
        self._lines = wire.encode(batch)
        self._users = batch.columns.column("user").view(pa.binary())
        self._keys: list[bytes] = self._users.to_pylist() if pack == 1 else []
        self._sent, self._entries = entries["sent"], entries.view(_ENTRY_BYTES)
        self._partitions = partitions
        self._pack = pack

    def records(self, due: slice, now: float) -> Iterator[Outgoing]:
        self._sent[due] = now
        if self._pack > 1:
            return self._packs(due)
        stamps = [[(headers.NAME, entry)] for entry in self._entries[due].tolist()]
        partitions = self._partitions[due].tolist()
        return zip(self._lines[due], self._keys[due], stamps, partitions, strict=True)

    def _packs(self, due: slice) -> Iterator[Outgoing]:
        partitions = self._partitions[due]
        for partition in np.flatnonzero(np.bincount(partitions)).tolist():
            rows = due.start + np.flatnonzero(partitions == partition)
            for start in range(0, len(rows), self._pack):
                yield from self._fitted(rows[start : start + self._pack], partition)

    def _fitted(self, rows: NDArray[np.intp], partition: int) -> Iterator[Outgoing]:
        """One record of these posts, or more if it would be too large."""
        if rows[-1] - rows[0] == len(rows) - 1:
            value = b"\n".join(self._lines[rows[0] : rows[-1] + 1])
        else:
            value = b"\n".join(map(self._lines.__getitem__, rows.tolist()))
        stamp = self._entries[rows].tobytes()
        if len(rows) == 1:
            yield value, self._users[rows[0]].as_py(), [(headers.NAME, stamp)], partition
        elif len(value) + len(stamp) <= _PACK_BYTES:
            yield value, None, [(headers.NAME, stamp)], partition
        else:
            for half in np.array_split(rows, 2):
                yield from self._fitted(half, partition)


@lru_cache(maxsize=1 << 18)
def _hash(user: str) -> int:
    return int(murmur2(user.encode())) & 0x7FFF_FFFF
