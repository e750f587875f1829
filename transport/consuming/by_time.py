"""Someone else's partitions, merged by event time with an allowance for lateness."""

import math
import time
from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts import role
from tagstream.posts.batch import EMPTY, Batch
from tagstream.posts.fields.mapping import Decoder
from tagstream.posts.post import EARLIEST_TIME
from tagstream.transport.consuming import outliers, waiting
from tagstream.transport.consuming.feed import Feed
from tagstream.transport.consuming.merge import Merge, Reject
from tagstream.transport.topics import Record

_GRACE = 1.0  # seconds for which a partition at its end may just be between two writes
_NO_TIME = 2 * EARLIEST_TIME


@dataclass
class _Partition:
    latest: float = _NO_TIME
    """The latest time that was believed."""

    unjudged: Batch = EMPTY
    """A leap in time, and the posts after it, until there are enough of them to judge it."""

    unjudged_since: float = 0.0


class ByTime(Merge):
    """Holds each post until every partition is `lateness` past it, or idle.

    A post's key is its time, or, if it is later than allowed, its partition's progress. So the
    order of a topic that is not growing does not depend on how its records were fetched.
    """

    def __init__(self, decoder: Decoder, lateness: float, saved: Mapping[str, Any]) -> None:
        super().__init__(saved)
        self.distrusted: int = saved.get("distrusted", 0)
        self._has_suggestions: bool = saved.get("suggestions", False)
        self._decoder, self._lateness = decoder, lateness
        self._partitions = defaultdict[int, _Partition](_Partition)
        self._settled, self._overdue = _Delayed(min(_GRACE, lateness)), _Delayed(lateness)
        for number, latest, unjudged in saved.get("partitions", ()):
            self._partitions[number] = _Partition(latest, waiting.load(unjudged), time.monotonic())
            self._note(latest)

    def save(self) -> dict[str, Any]:
        partitions = [[n, p.latest, waiting.save(p.unjudged)] for n, p in self._partitions.items()]
        found = {"distrusted": self.distrusted, "suggestions": self._has_suggestions}
        return super().save() | found | {"partitions": partitions}

    def add(self, partition: int, records: list[Record]) -> list[Reject]:
        values = pa.array([record.value for record in records], pa.binary())
        batch, origins, bad = self._decoder.decode(values)
        rejects = [Reject(records[place], value, cause) for place, value, cause in bad]
        if len(batch):
            if "suggested" in batch.columns.schema.names:
                self._has_suggestions = True
            else:  # some posts may have them, and batches must agree to be merged
                batch = batch.replace(suggested=[()] * len(batch))
            written = np.array([record.timestamp for record in records])[origins]
            ahead = outliers.after_their_writing(batch.times, written, time.time())
            batch = batch.replace(
                role=np.where(ahead, role.BOTH | role.LATE, role.BOTH).astype(np.uint8),
                partition=np.full(len(batch), partition, np.int32),
            )
            state = self._partitions[partition]
            state.unjudged = Batch.concat([state.unjudged, batch])
            state.unjudged_since = time.monotonic()
            self._judge(state, final=False)
        return sorted(rejects, key=lambda reject: reject.record.offset)

    def progress(self, partition: int, feed: Feed) -> float:
        state = self._partitions[partition]
        progress = state.latest - self._lateness
        if len(state.unjudged) or not feed.at_end(partition):
            return progress
        if feed.stopped(partition):
            return math.inf
        overdue = math.nextafter(self._overdue.value(), math.inf)
        return max(progress, self._settled.value() - self._lateness, overdue)

    def release(self, feed: Feed) -> Batch:
        for number, state in self._partitions.items():
            quiet = feed.at_end(number) and time.monotonic() > state.unjudged_since + _GRACE
            if len(state.unjudged) and (quiet or feed.stopped(number)):
                self._judge(state, final=True)
        keys, batch = self.waiting.take(min(self.progress(p, feed) for p in feed.offsets))
        if len(batch) and not self._has_suggestions:
            batch = Batch(batch.columns.drop_columns("suggested"))
        return batch if np.diff(keys).all() else _ties_in_stream_order(keys, batch)

    def _judge(self, state: _Partition, final: bool) -> None:
        """Move the posts whose times can be judged to `waiting`."""
        batch, roles = state.unjudged, state.unjudged.roles.copy()
        open_ = np.flatnonzero(roles == role.BOTH)
        false, judged = outliers.false_leaps(
            batch.times[open_], state.latest, self._lateness, final
        )
        roles[open_[false]] |= role.LATE
        count = int(open_[judged]) if judged < len(open_) else len(batch)
        state.unjudged, roles = batch[count:], roles[:count]
        if not count:
            return
        batch, believed = batch[:count].replace(role=roles), roles == role.BOTH
        latest = np.maximum.accumulate(np.where(believed, batch.times, state.latest))
        latest = np.maximum(latest, state.latest)
        keys = np.where(believed, np.maximum(batch.times, latest - self._lateness), latest)
        order = keys.argsort(kind="stable")
        self.waiting.add(keys[order], batch[order])
        self.distrusted += count - int(believed.sum())
        state.latest = float(latest[-1])
        self._note(state.latest)

    def _note(self, latest: float) -> None:
        self._settled.note(latest)
        self._overdue.note(latest)


class _Delayed:
    """The highest value that was noted at least `seconds` ago."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._coming: deque[tuple[float, float]] = deque()
        self._value = -math.inf

    def note(self, value: float) -> None:
        if value > max(self.value(), self._coming[-1][1] if self._coming else -math.inf):
            self._coming.append((time.monotonic() + self._seconds, value))

    def value(self) -> float:
        while self._coming and self._coming[0][0] <= time.monotonic():
            self._value = self._coming.popleft()[1]
        return self._value


def _ties_in_stream_order(keys: waiting.Keys, batch: Batch) -> Batch:
    columns = {name: batch.columns.column(name) for name in ("time", "user", "resource")}
    tags = pc.binary_join(batch.columns.column("tags"), "\0")
    table = pa.table({"key": keys, **columns, "tags": tags, "partition": batch.extra("partition")})
    order = pc.sort_indices(table, [(name, "ascending") for name in table.column_names])
    return batch[np.asarray(order)]
