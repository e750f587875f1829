"""The observer of a load test. It does no arithmetic until the test is over."""

import math
import time
from collections.abc import Collection
from dataclasses import replace
from tempfile import TemporaryFile

import numpy as np

from tagstream.stream.evaluation import Evaluation
from tagstream.stream.latency.history import CostByHistory
from tagstream.stream.monitor.measures.notes import Notes
from tagstream.stream.monitor.measures.timings import Timings
from tagstream.stream.observer import Observer, Step
from tagstream.stream.result import Result
from tagstream.stream.specs.latency import Load

DIGITS = 3
LEAST_GRACE = 2.0
"""After the last post is due, a backlog gets the test's duration to clear, and at least this."""

_OVERDUE_STEPS = 10_000


class Recorder(Observer):
    """With `give_up_above`, it stops the test as soon as the p99 is certain to exceed that."""

    def __init__(
        self, load: Load, models: Collection[str], give_up_above: float | None = None
    ) -> None:
        self.load, self._bound = load, give_up_above
        self.gave_up = False
        self.scored = self.unscored = 0  # of the measured posts
        self.handled = 0  # since the warm-up ended, any of its backlog included
        self.seconds = 0.0  # from the first measured post's planned time to the last score
        self._seen = self._slow = 0
        self._measuring_from = math.inf  # the first measured post's planned time
        self.timings = Timings.empty(models, DIGITS)
        self.by_history = {name: CostByHistory() for name in models}
        self._notes = Notes(models, TemporaryFile)

    def observe(self, step: Step) -> None:
        load, posts = self.load, len(step.scored)
        if not self._seen and (planned := step.batch.extra("planned")) is not None:
            self._measuring_from = planned[0] + load.warm_posts / load.rate
        self._seen += posts
        before, self.scored = self.scored, max(self._seen - load.warm_posts, 0)
        if not self.scored and step.finished < self._measuring_from:
            return
        self._notes.take(step)
        self.handled += posts
        self.seconds = step.finished - self._measuring_from
        if self._bound is not None:
            overdue = self._due(self.seconds - self._bound)
            self._slow += max(min(overdue, self.scored) - before, 0)

    def tick(self, evaluation: Evaluation) -> None:
        load, elapsed = self.load, time.time() - self._measuring_from
        if self.scored == load.posts:
            return
        self.gave_up |= elapsed > load.duration + max(load.duration, LEAST_GRACE)
        if self._bound is not None:
            overdue = max(self._due(elapsed - self._bound) - self.scored, 0)
            self.gave_up |= self._slow + overdue > load.posts / 100
        if self.gave_up:
            evaluation.stop()

    def finish(self, evaluation: Evaluation, result: Result) -> None:
        if self.scored < self.load.posts:
            self._count_unscored(max(time.time() - self._measuring_from, 0))
        warm = self.handled - self.scored
        for rounds in self._notes.drain():
            planned = rounds.planned.copy()
            planned[:warm], warm = np.nan, max(warm - len(planned), 0)
            self.timings.add(replace(rounds, planned=planned), evaluation.source)
            for name, work in rounds.work.items():
                self.by_history[name].add(rounds, work)

    def close(self) -> None:
        self._notes.close()

    def _due(self, elapsed: float) -> int:
        """How many measured posts were planned for before this many seconds into the test."""
        return math.ceil(min(max(elapsed * self.load.rate, 0), self.load.posts))

    def _count_unscored(self, elapsed: float) -> None:
        """Posts that were still waiting count with their wait so far, or they would go unseen."""
        self.unscored = max(self._due(elapsed) - self.scored, 0)
        steps = min(self.unscored, _OVERDUE_STEPS) + 1
        edges = (
            np.linspace(self.scored, self.scored + self.unscored, steps).round().astype(np.int64)
        )
        self.timings.end_to_end.add((elapsed - edges[:-1] / self.load.rate) * 1e9, np.diff(edges))
