"""A replay's partitions, merged into exactly the order in which its posts were sent."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts import wire
from tagstream.posts.arrays import content
from tagstream.posts.batch import EMPTY, Batch
from tagstream.posts.decoder import TOMBSTONE, Decoder
from tagstream.posts.errors import TagstreamError
from tagstream.transport import headers
from tagstream.transport.consuming.feed import Feed, Parsed
from tagstream.transport.consuming.merge import Merge
from tagstream.transport.consuming.rejects import Reject
from tagstream.transport.marks import Mark
from tagstream.transport.records import Records


class BySequence(Merge):
    """Gives out a post when it has the next number, or when every partition is past it.

    If the reader sees the `whole` replay, a missing number is an error. A repeated one is dropped.
    """

    def __init__(self, topic: str, mark: Mark, whole: bool, saved: Mapping[str, Any]) -> None:
        super().__init__(saved)
        self.mark = mark
        self.next: int = saved.get("next", mark.first)
        self._topic, self._decoder = topic, Decoder(wire.FIELDS)
        self.whole: bool = saved.get("whole", whole)
        self._last: list[int] = list(saved.get("last", [-1] * len(mark.starts)))
        self._prefix = headers.prefix(mark.replay)

    def save(self) -> dict[str, Any]:
        return super().save() | {"next": self.next, "whole": self.whole, "last": list(self._last)}

    def parse(self, records: Records) -> Parsed:
        values, stamps, rejects = records.values(), records.header(headers.NAME), []
        ours = pc.starts_with(stamps, self._prefix)
        if values.null_count or ours.true_count < len(records):
            rejects = _strangers(records, values, stamps)
            ours = pc.and_(ours, values.is_valid())
            values, stamps = values.filter(ours), stamps.filter(ours)
        partition, entries = records.partition, headers.parse(content(stamps))
        batch, _, damaged = self._decoder.decode(values)
        if damaged or len(batch) != len(entries):
            cause = damaged[0].cause if damaged else "its header does not match its posts"
            raise TagstreamError(
                f"topic {self._topic}, partition {partition}: a record of the replay at or after "
                f"offset {records.offsets[0]} is damaged: {cause}"
            )
        batch = batch.replace(
            role=entries["role"].copy(),
            planned=entries["planned"].copy(),
            sent=entries["sent"].copy(),
            partition=np.full(len(batch), partition, np.int32),
        )
        return Parsed(partition, batch, entries["sequence"].astype(np.float64), rejects)

    def add(self, parsed: Parsed) -> None:
        partition, batch, numbers, _ = parsed
        seen = max(self._last[partition], self.next - 1)
        highest = np.maximum.accumulate(np.concatenate(([seen], numbers)))
        if not (new := numbers > highest[:-1]).all():
            numbers, batch = numbers[new], batch[new]
        self._last[partition] = int(highest[-1])
        self.waiting.add(numbers, batch)

    def progress(self, partition: int, feed: Feed) -> int:
        marked = feed.offsets[partition] >= self.mark.offsets[partition]
        return max(self._last[partition] + 1, self.mark.posts if marked else 0)

    def release(self, feed: Feed) -> Batch:
        passed = max(self.next, min(self.progress(p, feed) for p in feed.offsets))
        if self.waiting.lowest > passed == self.next:
            return EMPTY
        numbers, batch = self.waiting.take(passed + len(self.waiting))
        certain = int(numbers.searchsorted(passed))
        if self.whole and certain < passed - self.next:
            missing = np.setdiff1d(self.next + np.arange(certain + 1), numbers[:certain])[0]
            raise TagstreamError(f"topic {self._topic} has lost post {missing:,} of the replay")
        count = certain
        if certain < len(numbers):
            unbroken = numbers[certain:] == passed + np.arange(len(numbers) - certain)
            count += int(unbroken.sum())
            self.waiting.add(numbers[count:], batch[count:])
            batch = batch[:count]
        self.next = passed + count - certain
        return batch


def _strangers(records: Records, values: pa.Array, stamps: pa.Array) -> list[Reject]:
    """The records that belong to no replay. Those of another replay are passed over."""
    rejects = []
    unstamped = pc.equal(pc.binary_length(stamps).fill_null(0), 0)
    for row in pc.indices_nonzero(pc.or_(unstamped, values.is_null())).to_pylist():
        value = values[row].as_py()
        cause = TOMBSTONE if value is None else "it is not part of the replay"
        rejects.append(Reject(records.origin(row), value, cause))
    return rejects
