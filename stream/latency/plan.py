"""A load as posts and times: how many warm up, how many are measured, and when each is due."""

from collections.abc import Iterator
from itertools import accumulate, cycle, islice

import numpy as np

from tagstream.posts.errors import InputError
from tagstream.posts.source import Source
from tagstream.replay.options import Pace
from tagstream.replay.shapes import MAX_STAGES, Stage
from tagstream.replay.timetable import Timetable, fitted
from tagstream.stream.monitor.measures.durations import Durations
from tagstream.stream.specs.latency import Load

LEAST_GRACE = 2.0
"""After the last post is due, a backlog gets the test's duration to clear, and at least this."""

_OVERDUE_STEPS = 10_000


class LoadPlan:
    """Times are in seconds from the end of the warm-up, which holds the first stage's rate."""

    def __init__(self, load: Load, source: Source) -> None:
        self.load, self.duration = load, load.seconds
        self.stages = list(islice(_measured(fitted(load, source)), MAX_STAGES))
        if len(self.stages) == MAX_STAGES:
            raise InputError(f"a load test has room for fewer than {MAX_STAGES:,} changes of rate")
        rate = self.stages[0].first
        self.warm_up = round(rate * load.warm_up) / rate if rate else 0.0
        warm = [Stage(rate, rate, self.warm_up)] if self.warm_up else []
        self.pace = Pace(stages=(*warm, *self.stages), arrivals=load.arrivals, seed=load.seed)
        self._timetable = Timetable.of(self.pace, None)
        self.warm_posts = self._timetable.due_before(self.warm_up)
        self.posts = self._timetable.due_before(self.warm_up + self.duration) - self.warm_posts
        """How many are measured."""
        if not self.posts:
            raise InputError("no post is due in that time: give a higher rate or a longer test")
        self.first_due = float(self._timetable.offsets(np.array([0]))[0]) - self.warm_up
        self.edges = [0.0, *accumulate(stage.seconds for stage in self.stages)]
        self.deadline = self.duration + max(self.duration, LEAST_GRACE)

    def due(self, elapsed: float) -> int:
        """How many measured posts are due before a time."""
        due = self._timetable.due_before(self.warm_up + min(elapsed, self.duration))
        return max(due - self.warm_posts, 0)

    def add_overdue(self, waits: Durations, done: int, elapsed: float) -> int:
        """Posts that are still waiting count with their wait so far. Returns how many they are."""
        overdue = max(self.due(elapsed) - done, 0)
        edges = np.linspace(done, done + overdue, min(overdue, _OVERDUE_STEPS) + 1)
        numbers = edges.round().astype(np.int64) + self.warm_posts
        planned = self._timetable.offsets(numbers[:-1]) - self.warm_up
        waits.add((elapsed - planned) * 1e9, np.diff(numbers))
        return overdue


def _measured(load: Load) -> Iterator[Stage]:
    stages, repeats = load.profile(load.rate)
    if load.stages:
        yield from stages
        return
    left = load.seconds
    for stage in cycle(stages) if repeats else [Stage(load.rate, load.rate, left)]:
        yield stage.head(left)
        if (left := left - stage.seconds) < 1e-9 * load.seconds:
            return
