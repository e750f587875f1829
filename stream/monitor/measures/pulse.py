"""How a run fares by the clock: throughput, lag and latency."""

import time

import numpy as np

from tagstream.stream.monitor.measures.durations import Durations

COLUMNS = ("seconds", "posts", "session_starts", "lag", "p50", "p99")
MOST_ROWS = 240


class Pulse:
    """Rows of `COLUMNS`, NaN where unknown. In a long run, pairs merge and keep the worse value."""

    def __init__(self) -> None:
        self.rows = np.empty((0, len(COLUMNS)))
        self._began = time.monotonic()
        self._interval = 0.4
        self._due = self._lag = 0.0
        self._earlier = Durations()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    def sample(
        self, posts: int, session_starts: int, lag: int | None, end_to_end: Durations, last: bool
    ) -> None:
        self._lag = max(self._lag, lag or 0)
        if self.elapsed < self._due and not last:
            return
        latency = end_to_end.since(self._earlier).percentiles()
        gauges = None if lag is None else self._lag, latency.get("p50"), latency.get("p99")
        row = np.array([self.elapsed, posts, session_starts, *gauges], float)
        rows = np.vstack([self.rows, row])
        if len(rows) > 2 and self.elapsed < self._due:  # too short a time to tell a rate from
            rows = np.vstack([rows[:-2], np.fmax(rows[-2], row)])
        if len(rows) > MOST_ROWS:
            rows = np.vstack([rows[0], np.fmax(rows[1::2], rows[2::2])])
            self._interval *= 2
        self.rows, self._earlier, self._lag = rows, end_to_end.copy(), 0
        self._due = self.elapsed + self._interval
