"""When each post is due: flat out, at a rate or a shape of rates, or at a multiple of event time.

The schedule is absolute. Every post has a planned time counted from the start, so a slow
consumer or a long sleep delays some posts and shifts none of those after them.
"""

import logging
import time
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tagstream.posts.batch import EMPTY, Batch
from tagstream.posts.durations import format_duration
from tagstream.posts.source import Derived, Source
from tagstream.replay import timeline
from tagstream.replay.options import Pace
from tagstream.replay.timetable import Timetable, fitted

HEARTBEAT = 0.1
"""Seconds after which an idle stream yields an empty batch."""

log = logging.getLogger(__name__)


def paced(source: Source, pace: Pace, skip: int = 0, now: float | None = None) -> Source:
    """`source` as live traffic, without its first `skip` posts.

    `now` is the date that `shift_to_now` gives the first post. To resume a shifted stream,
    pass the `now` attribute of the one that was stopped.
    """
    if pace.flat_out and not (pace.loop or pace.shift_to_now or skip):
        return source
    return Paced(source, pace, skip, now)


class Paced(Derived):
    """A source on a schedule. `total` counts the skipped posts too."""

    def __init__(self, source: Source, pace: Pace, skip: int = 0, now: float | None = None) -> None:
        super().__init__(source)
        self.pace, self.skip = fitted(pace, source), skip
        self.now = time.time() if now is None else now
        self._describe()

    def batches(self) -> Iterator[Batch]:
        if self.pace.flat_out:
            yield from self._unscheduled()
            return
        state_gap_cap(self.pace)
        schedule = Schedule(self.pace)
        for batch in self._unscheduled():
            if not len(batch):
                yield batch
                continue
            planned = schedule.plan(batch.times)
            ready = batch.replace(planned=planned)
            for due, now in schedule.wait(planned):
                count = due.stop - due.start
                yield ready[due].replace(sent=np.full(count, now)) if count else EMPTY

    def _unscheduled(self) -> Iterator[Batch]:
        lay_out = timeline.looped if self.pace.loop else timeline.once
        for batch in lay_out(self.source, self.skip, self.now if self.pace.shift_to_now else None):
            self._describe()
            yield batch
        self._describe()

    def _describe(self) -> None:
        """Copy what the source says of itself, which it may learn only as it is read."""
        source = self.source
        self.name, self.synthetic, self.rejected = source.name, source.synthetic, source.rejected
        self.total = None if self.pace.loop else source.total
        self.caveats = (*source.caveats, timeline.LOOP_CAVEAT) if self.pace.loop else source.caveats


def state_gap_cap(pace: Pace) -> None:
    if pace.speed is not None:
        cap = format_duration(pace.max_gap)
        log.info(f"Replaying at {pace.speed:g}× event time; idle gaps are capped at {cap}.")


class Schedule:
    """The planned times of a stream's posts. Its clock starts when the first are planned.

    A pace with a rhythm must have been `fitted`.
    """

    def __init__(self, pace: Pace) -> None:
        self._pace = pace
        self._timetable = Timetable.of(pace, pace.rate) if pace.rate or pace.stages else None
        self._epoch = time.time() - time.perf_counter()  # setting the clock moves no post
        self._start: float | None = None
        self._posts = 0
        self._elapsed = 0.0
        self._latest: float | None = None

    def now(self) -> float:
        return self._epoch + time.perf_counter()

    def plan(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        """The Unix time at which each of the next posts is due, given their event times."""
        pace = self._pace
        if self._start is None:
            self._start = self.now()
        if self._timetable:
            self._posts += len(times)
            numbers = np.arange(self._posts - len(times), self._posts)
            return self._start + self._timetable.offsets(numbers)
        if pace.speed is None:
            return np.full(len(times), self.now())
        # Only time beyond the latest so far is waited for, so disorder adds no waiting.
        before = times[0] if self._latest is None else self._latest
        latest = np.maximum.accumulate(np.append(before, times))
        elapsed = self._elapsed + np.cumsum(np.minimum(np.diff(latest) / pace.speed, pace.max_gap))
        self._elapsed, self._latest = elapsed[-1], latest[-1]
        return np.asarray(self._start + elapsed)

    def wait(self, planned: NDArray[np.float64]) -> Iterator[tuple[slice, float]]:
        """Each run of posts as it falls due, with the time. Idle, an empty one now and then."""
        done = 0
        while done < len(planned):
            if (early := planned[done] - self.now()) > 0:
                time.sleep(min(early, HEARTBEAT))
            now = self.now()
            ready = int(planned.searchsorted(now, "right"))
            yield slice(done, ready), now
            done = ready
