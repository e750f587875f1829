"""A model's rolling scores along the stream, with its drift alarms.

The points are worked out from each post's outcome, not sampled by the clock, so a run that is over
in a blink has the same curve as a slow one.
"""

from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagstream.stream.monitor.measures.drift import Drift
from tagstream.stream.scoring.metrics import per_post
from tagstream.stream.scoring.scoreboard import Scoreboard

CHARTED = ("f1@5", "mrr@10")
MOST_POINTS = 800
MOST_MARKS = 200

Floats = NDArray[np.float64]


class Curve:
    """A point is a row: posts scored, event time, and the rolling mean of each of `CHARTED`."""

    def __init__(self, board: Scoreboard) -> None:
        self.points: Floats = np.empty((0, 2 + len(CHARTED)))
        self.latest = self.points
        self.marks: deque[list[float]] = deque(maxlen=MOST_MARKS)
        self.alarms = 0
        self._window, self._top, self._scored = board.window, board.total.top, board.total.scored
        self._stride = 1  # posts between points, doubled whenever there are too many
        self._drift = Drift()
        # For the posts that a window can still reach, their times and running sums of scores.
        self._tail = np.zeros((1 + len(CHARTED), 1))
        self._tail[0] = -np.inf
        self._length = 1
        for times, outcomes in board.recent:  # of a run that was resumed
            self._append(times, self._judge(outcomes))

    def add(self, times: Floats, outcomes: NDArray[np.int64]) -> None:
        if not len(times):
            return
        scores, first = self._judge(outcomes), self._scored + 1
        self._append(times, scores)
        self._scored += len(times)
        while len(self.points) + len(times) // self._stride > MOST_POINTS:
            self._stride *= 2
            self.points = self.points[self.points[:, 0] % self._stride == 0]
        numbers = np.arange(first + -first % self._stride, self._scored + 1, self._stride)
        points = self._points(np.append(numbers, self._scored))
        self.points, self.latest = np.concatenate([self.points, points[:-1]]), points[-1:]
        if alarms := self._drift.alarms(scores[0]):
            self.alarms += len(alarms)
            self.marks += self._points(first + np.array(alarms)).tolist()

    def _judge(self, outcomes: NDArray[np.int64]) -> Floats:
        return np.array([per_post(name, outcomes, self._top) for name in CHARTED])

    def _append(self, times: Floats, scores: Floats) -> None:
        if self._length + len(times) > self._tail.shape[1]:
            kept = self._tail[:, self._before(self._length - 1) : self._length]
            self._length = kept.shape[1]
            self._tail = np.empty((len(kept), 2 * self._length + len(times)))
            self._tail[:, : self._length] = kept
        start, self._length = self._length, self._length + len(times)
        self._tail[0, start : self._length] = times
        self._tail[1:, start : self._length] = self._tail[1:, start - 1, None] + scores.cumsum(1)

    def _before(self, ends: Any) -> Any:
        """The place in the tail just before each window that ends at one of these places."""
        if not self._window.by_time:
            return np.maximum(ends - int(self._window.size), 0)
        times = self._tail[0, : self._length]
        return np.maximum(times.searchsorted(times[ends] - self._window.size, "right") - 1, 0)

    def _points(self, numbers: NDArray[np.int64]) -> Floats:
        ends = numbers - self._scored + self._length - 1
        starts, sums = self._before(ends), self._tail[1:]
        means = (sums[:, ends] - sums[:, starts]) / np.maximum(ends - starts, 1)
        return np.column_stack([numbers, self._tail[0, ends], *means])
