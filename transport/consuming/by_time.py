"""Someone else's partitions, merged by event time with an allowance for lateness."""

import math
import time
from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts import change, role, waiting
from tagstream.posts.arrays import changes, in_runs
from tagstream.posts.batch import EMPTY, Batch
from tagstream.posts.decoder import Decoder
from tagstream.posts.fields.mapper import sortable_resources
from tagstream.posts.identity.hashing import Hashes, hashes_of
from tagstream.posts.identity.versions import Versions, with_hashes
from tagstream.posts.post import EARLIEST_TIME
from tagstream.transport.consuming import outliers
from tagstream.transport.consuming.feed import Feed, Parsed
from tagstream.transport.consuming.keys import KeyedDecoder
from tagstream.transport.consuming.merge import Merge
from tagstream.transport.consuming.rejects import Reject
from tagstream.transport.records import Records

_GRACE = 1.0  # seconds for which a partition at its end may just be between two writes
_NO_TIME = 2 * EARLIEST_TIME
_BYSTANDER = 128
"""Among the roles of a record that is still to be judged: its time says nothing of the stream's.

It is a snapshot's row, which come in any order, or a later version of some post.
"""


@dataclass
class _Partition:
    latest: float = _NO_TIME
    """The latest time that was believed."""

    unjudged: Batch = EMPTY
    """A leap in time, and the posts after it, until there are enough of them to judge it."""

    unjudged_since: float = 0.0

    unconfirmed: bool = False
    """Whether nothing has followed the leap, so that the partition counts as idle."""

    last_records: Hashes = field(default_factory=lambda: np.empty(0, np.uint64))
    """The ids and times of the last few."""


class ByTime(Merge):
    """Holds each post until every partition is `lateness` past it, or idle.

    A post's key is its time, or, if it is later than allowed, its partition's progress. So the
    order of a topic that is not growing does not depend on how its records were fetched.
    In that order, `versions` tells which records are new posts.
    """

    may_run_ahead = False
    """Whether times in the future are true, as those of a shifted or looped replay are."""

    def __init__(
        self,
        decoder: Decoder,
        lateness: float,
        saved: Mapping[str, Any],
        unread_until: float | None = None,
    ) -> None:
        super().__init__(saved)
        self.distrusted: int = saved.get("distrusted", 0)
        settle = decoder.fields.settle
        self.versions = Versions(settle, saved.get("versions", {}), unread_until=unread_until)
        self._decoder = KeyedDecoder(decoder, saved.get("event_partitions", ()))
        self._lateness = lateness
        self._snapshot_until: float | None = saved.get("snapshot_until")  # while one is coming
        self._snapshot_at = time.monotonic()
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
        for number, hashes in saved.get("last_records", ()):
            self._partitions[number].last_records = np.frombuffer(bytes.fromhex(hashes), "<u8")

    @property
    def held(self) -> int:
        unjudged = sum(len(state.unjudged) for state in self._partitions.values())
        return super().held + unjudged + self.versions.held

    @property
    def caveats(self) -> list[str]:
        return [
            f"{self.distrusted:,} post(s) dated ahead of the stream were scored as late. "
            "Times that name no zone are read as UTC."
        ] * bool(self.distrusted)

    def save(self) -> dict[str, Any]:
        states = self._partitions.items()
        return super().save() | {
            "distrusted": self.distrusted,
            "leap": self._leap,
            "partitions": [[n, p.latest, waiting.save(p.unjudged)] for n, p in states],
            "last_records": [[n, p.last_records.tobytes().hex()] for n, p in states],
            "snapshot_until": self._snapshot_until,
            "event_partitions": sorted(self._decoder.event_partitions),
            "versions": self.versions.save(),
        }

    def parse(self, records: Records) -> Parsed:
        batch, rows, bad = self._decoder.decode(records)
        now, timestamps = time.time(), records.timestamps[rows]
        written = np.where(timestamps > 0, timestamps / 1000, now)
        ahead = outliers.after_their_writing(batch.times, written, now) & (not self.may_run_ahead)
        batch = with_hashes(batch).replace(
            role=np.where(ahead, role.BOTH | role.LATE, role.BOTH).astype(np.uint8),
            partition=np.full(len(batch), records.partition, np.int32),
            planned=written,
            sent=written,
        )
        rejects = [Reject(records.origin(row), value, cause) for row, value, cause in bad]
        return Parsed(records.partition, batch, batch.times, rejects)

    def add(self, parsed: Parsed) -> None:
        state = self._partitions[parsed.partition]
        state.unjudged = Batch.concat([state.unjudged, self._with_bystanders(parsed.posts, state)])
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
        is_read = all(map(feed.at_end, feed.offsets))
        if is_read:
            self._end_snapshot()
        limit = complete_until = min(self.progress(p, feed) for p in feed.offsets)
        if is_read:  # live traffic moves on with the clock, also while it is silent
            silence = time.monotonic() - self._latest_at - self._lateness - _GRACE
            complete_until = max(limit, self._latest + silence)
        keys, batch = self.versions.posts(*self.waiting.take(limit), complete_until)
        return batch if np.diff(keys).all() else _ties_in_stream_order(keys, batch)

    def _with_bystanders(self, records: Batch, state: _Partition) -> Batch:
        hashes = hashes_of(records.numbers("id_hash"), records.times)
        is_bystander = outliers.repeats(hashes, state.last_records)
        last = slice(-outliers.NEAR, None)
        state.last_records = np.append(state.last_records, hashes[last])[last]
        stated = records.numbers("change")
        is_bystander |= (stated >= change.UPDATE) & (stated <= change.TOMBSTONE)
        if (in_snapshot := (stated == change.SNAPSHOT) & (records.roles == role.BOTH)).any():
            until = records.times[in_snapshot].max(initial=self._snapshot_until or _NO_TIME)
            self._snapshot_until, self._snapshot_at = float(until), time.monotonic()
            is_bystander |= in_snapshot
        if not is_bystander.any():
            return records
        return records.replace(role=records.roles | is_bystander * np.uint8(_BYSTANDER))

    def _end_snapshot(self) -> None:
        """Where no change follows a snapshot, only a silence shows that it is whole."""
        is_quiet = time.monotonic() > self._snapshot_at + max(self._lateness, _GRACE)
        if self._snapshot_until is not None and is_quiet:
            self._note(self._snapshot_until)
            self._snapshot_until = None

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
                leap = batch[:1].replace(role=roles[:1], reached=batch.times[:1])
                self.waiting.add(np.array([self._latest]), leap)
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
        times, believed = batch.times[:count], roles == role.BOTH
        latest = np.maximum.accumulate(np.where(believed, times, state.latest))
        latest = np.maximum(latest, state.latest)
        reached = np.where(roles & role.LATE, latest, np.maximum(times, latest))
        keys = np.where(believed, np.maximum(times, latest - self._lateness), reached)
        batch = batch[:count].replace(role=roles & ~np.uint8(_BYSTANDER), reached=reached)
        if (keys[1:] < keys[:-1]).any():
            order = keys.argsort(kind="stable")
            keys, batch = keys[order], batch[order]
        self.waiting.add(keys, batch)
        self.distrusted += int(np.count_nonzero(roles == role.BOTH | role.LATE))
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
    """Posts from an older position, without hashes. The oldest had no times, and `suggested`."""
    if not len(saved) or saved.extra("digest") is not None:
        return saved
    if saved.extra("sent") is None:
        now = np.full(len(saved), time.time())
        kept = saved if has_suggestions else Batch(saved.columns.drop_columns("suggested"))
        saved = kept.replace(planned=now, sent=now)
    return with_hashes(saved).replace(reached=saved.times)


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
