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
from tagstream.posts.arrays import changes, in_runs
from tagstream.posts.batch import EMPTY, Batch
from tagstream.posts.decoder import Decoder
from tagstream.posts.fields.mapper import sortable_resources
from tagstream.posts.post import EARLIEST_TIME
from tagstream.transport.consuming import outliers, waiting
from tagstream.transport.consuming.feed import Feed, Parsed
from tagstream.transport.consuming.merge import Merge
from tagstream.transport.consuming.rejects import Reject
from tagstream.transport.records import Records

_GRACE = 1.0  # seconds for which a partition at its end may just be between two writes
_NO_TIME = 2 * EARLIEST_TIME


@dataclass
class _Partition:
    latest: float = _NO_TIME
    """The latest time that was believed."""

    unjudged: Batch = EMPTY
    """A leap in time, and the posts after it, until there are enough of them to judge it."""

    unjudged_since: float = 0.0

    unconfirmed: bool = False
    """Whether nothing has followed the leap, so that the partition counts as idle."""


class ByTime(Merge):
    """Holds each post until every partition is `lateness` past it, or idle.

    A post's key is its time, or, if it is later than allowed, its partition's progress. So the
    order of a topic that is not growing does not depend on how its records were fetched.
    """

    may_run_ahead = False
    """Whether times in the future are true, as those of a shifted or looped replay are."""

    def __init__(self, decoder: Decoder, lateness: float, saved: Mapping[str, Any]) -> None:
        super().__init__(saved)
        self.distrusted: int = saved.get("distrusted", 0)
        self._decoder, self._lateness = decoder, lateness
        self._partitions = defaultdict[int, _Partition](_Partition)
        self._settled, self._overdue = _Delayed(min(_GRACE, lateness)), _Delayed(lateness)
        self._latest, self._latest_at = _NO_TIME, time.monotonic()
        self._leap: float | None = saved.get("leap")  # the last that went out unconfirmed
        has_suggestions = saved.get("suggestions", True)
        keys, posts = self.waiting.take(math.inf)
        self.waiting.add(keys, _updated(posts, has_suggestions))
        for number, latest, unjudged in saved.get("partitions", ()):
            posts = _updated(waiting.load(unjudged), has_suggestions)
            self._partitions[number] = _Partition(latest, posts, time.monotonic())
            self._note(latest)

    @property
    def held(self) -> int:
        return super().held + sum(len(state.unjudged) for state in self._partitions.values())

    def save(self) -> dict[str, Any]:
        partitions = [[n, p.latest, waiting.save(p.unjudged)] for n, p in self._partitions.items()]
        own = {"distrusted": self.distrusted, "leap": self._leap, "partitions": partitions}
        return super().save() | own

    def parse(self, records: Records) -> Parsed:
        batch, rows, bad = self._decoder.decode(records.values())
        now, timestamps = time.time(), records.timestamps[rows]
        written = np.where(timestamps > 0, timestamps / 1000, now)
        ahead = outliers.after_their_writing(batch.times, written, now) & (not self.may_run_ahead)
        batch = batch.replace(
            role=np.where(ahead, role.BOTH | role.LATE, role.BOTH).astype(np.uint8),
            partition=np.full(len(batch), records.partition, np.int32),
            planned=written,
            sent=written,
        )
        rejects = [Reject(records.origin(row), value, cause) for row, value, cause in bad]
        return Parsed(records.partition, batch, batch.times, rejects)

    def add(self, parsed: Parsed) -> None:
        state = self._partitions[parsed.partition]
        state.unjudged = Batch.concat([state.unjudged, parsed.posts])
        state.unjudged_since, state.unconfirmed = time.monotonic(), False
        self._judge(state, final=False)

    def progress(self, partition: int, feed: Feed) -> float:
        state = self._partitions[partition]
        progress = state.latest - self._lateness
        if (len(state.unjudged) and not state.unconfirmed) or not feed.at_end(partition):
            return progress
        if feed.stopped(partition):
            return math.inf
        overdue = math.nextafter(self._overdue.value(), math.inf)
        return max(progress, self._settled.value() - self._lateness, overdue)

    def release(self, feed: Feed) -> Batch:
        self._judge_quiet_partitions(feed)
        keys, batch = self.waiting.take(min(self.progress(p, feed) for p in feed.offsets))
        return batch if np.diff(keys).all() else _ties_in_stream_order(keys, batch)

    def _judge_quiet_partitions(self, feed: Feed) -> None:
        """Judge the leaps for which no more witnesses are coming just now."""
        leaping = {n: state for n, state in self._partitions.items() if len(state.unjudged)}
        quiet = [
            state
            for number, state in leaping.items()
            if feed.stopped(number)
            or (feed.at_end(number) and time.monotonic() > state.unjudged_since + _GRACE)
        ]
        before = None
        while quiet and before != self._latest:  # a leap that is believed may bear out another
            before = self._latest
            for state in quiet:
                self._judge(state, final=True)
                state.unconfirmed = bool(len(state.unjudged))
        if len(quiet) == len(leaping) and all(map(feed.at_end, feed.offsets)):
            self._admit_unconfirmed([state for state in quiet if state.unconfirmed])

    def _admit_unconfirmed(self, states: list[_Partition]) -> None:
        """Let these partitions' leaps go, now that the topic is read. The last follows the rest."""
        states.sort(key=lambda state: state.unjudged.times[0])
        for state in states:
            batch, roles = state.unjudged, state.unjudged.roles.copy()
            self._leap = float(batch.times[0])
            if state is states[-1]:
                roles[0] |= role.UNCONFIRMED
                self.waiting.add(np.array([self._latest]), batch[:1].replace(role=roles[:1]))
                self._note(self._latest)
                state.unjudged = batch[1:]
            self._judge(state, final=True)
            state.unconfirmed = bool(len(state.unjudged))

    def _judge(self, state: _Partition, final: bool) -> None:
        """Move the posts whose times can be judged to `waiting`."""
        batch, roles = state.unjudged, state.unjudged.roles.copy()
        open_ = np.flatnonzero(roles == role.BOTH)
        # Live traffic moves on with the clock, also while it is silent.
        front = max(self._latest + time.monotonic() - self._latest_at, self._leap or _NO_TIME)
        false, judged = outliers.false_leaps(
            batch.times[open_], state.latest, self._lateness, final, front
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
        if (keys[1:] < keys[:-1]).any():
            order = keys.argsort(kind="stable")
            keys, batch = keys[order], batch[order]
        self.waiting.add(keys, batch)
        self.distrusted += count - int(believed.sum())
        state.latest = float(latest[-1])
        self._note(state.latest)

    def _note(self, latest: float) -> None:
        if latest > self._latest:
            self._latest, self._latest_at, self._leap = latest, time.monotonic(), None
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


def _updated(saved: Batch, has_suggestions: bool) -> Batch:
    """Posts from an older position, which kept no timestamps and always a column `suggested`."""
    if not len(saved) or saved.extra("sent") is not None:
        return saved
    now = np.full(len(saved), time.time())
    kept = saved if has_suggestions else Batch(saved.columns.drop_columns("suggested"))
    return kept.replace(planned=now, sent=now)


def _ties_in_stream_order(keys: waiting.Keys, batch: Batch) -> Batch:
    tied = in_runs(changes(keys))
    posts = batch.columns.select(["time", "user", "resource", "tags", "text", "partition"])
    posts = posts.take(tied)
    columns = {name: posts[name] for name in posts.schema.names}
    columns["resource"] = sortable_resources(posts["resource"])
    columns["tags"] = pc.binary_join(posts["tags"], "\0")
    table = pa.table({"key": keys[tied], **columns})
    order = np.arange(len(batch))
    order[tied] = tied[pc.sort_indices(table, [(name, "ascending") for name in table.column_names])]
    return batch[order]
