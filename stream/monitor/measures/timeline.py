"""How a run fares by the clock: throughput, lag and latency."""

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagstream.stream.monitor.measures.durations import Durations
from tagstream.stream.runners.base import Saved

COLUMNS = ("seconds", "posts", "session_starts", "lag", "p50", "p99")
"""When a row ends; two rates; the highest lag, and the end-to-end percentiles, within it."""

MOST_ROWS = 240
SAMPLE_SECONDS = 0.5
RECENT_SECONDS = 60.0
RATE_SECONDS = 3.0
FEW_POSTS = 20
"""A rate covers `RATE_SECONDS` or, in a slow stream, as long as so many posts took."""


class Sample(NamedTuple):
    """The counts and the histogram are those since the start."""

    seconds: float
    posts: int
    session_starts: int
    lag: int | None
    end_to_end: Durations


class Timeline:
    """Rows of `COLUMNS`, NaN where unknown. In a long run, pairs of rows merge."""

    def __init__(self, first: Sample) -> None:
        self.rows: NDArray[np.float64] = np.empty((0, len(COLUMNS)))
        self._recent = deque([first], round(RECENT_SECONDS / SAMPLE_SECONDS))
        self._row_start, self._row_seconds = first, SAMPLE_SECONDS
        self._highest_lag = np.nan

    def add(self, sample: Sample, is_last: bool = False) -> None:
        while len(self._recent) > 1 and self._recent[-1].seconds >= sample.seconds:
            self._recent.pop()  # the clock was put back by time that turned out to be compiling
        self._recent.append(sample)
        self._highest_lag = np.fmax(self._highest_lag, np.array(sample.lag, float))
        start = self._row_start
        span = sample.seconds - start.seconds
        if span < (SAMPLE_SECONDS / 2 if is_last else self._row_seconds * 0.9):
            return
        rates = [
            (getattr(sample, name) - getattr(start, name)) / span
            if span > RATE_SECONDS and sample.posts - start.posts > FEW_POSTS
            else self.rate(sample, name)
            for name in ("posts", "session_starts")
        ]
        latency = sample.end_to_end.since(start.end_to_end).percentiles()
        row = [sample.seconds, *rates, self._highest_lag, latency.get("p50"), latency.get("p99")]
        rows = np.vstack([self.rows, np.array(row, float)])
        if len(rows) == MOST_ROWS:
            merged = np.fmax(rows[::2], rows[1::2])
            merged[:, 1:3] = (rows[::2, 1:3] + rows[1::2, 1:3]) / 2
            rows, self._row_seconds = merged, 2 * self._row_seconds
        self.rows, self._row_start, self._highest_lag = rows, sample, np.nan

    def rate(self, now: Sample, count: str = "posts") -> float | None:
        """How fast a count has lately grown, or `None` if it is too soon to tell."""
        samples = [*(s for s in self._recent if s.seconds < now.seconds), now]
        seconds, counts = np.array([(s.seconds, getattr(s, count)) for s in samples]).T
        is_recent = (seconds >= now.seconds - RATE_SECONDS) | (counts >= counts[-1] - FEW_POSTS)
        rises = np.flatnonzero(is_recent[1:] & (np.diff(counts) > 0)) + 1
        if len(rises) < 2:
            first = is_recent.argmax()
            grown, span = counts[-1] - counts[first], now.seconds - seconds[first]
            is_too_soon = span < (RECENT_SECONDS / 2 if grown == 1 else SAMPLE_SECONDS)
            return None if is_too_soon else float(grown / span)
        # From one rise to another, so that the figure does not swing between posts.
        first, last = rises[0], rises[-1]
        span, idle = seconds[last] - seconds[first], now.seconds - seconds[last]
        is_overdue = idle > 2 * span / (len(rises) - 1)
        return float((counts[last] - counts[first]) / (span + idle * is_overdue))

    def recent_latency(self, now: Sample) -> dict[str, float]:
        """The end-to-end percentiles of the last `RECENT_SECONDS`."""
        return now.end_to_end.since(self._recent[0].end_to_end).percentiles()

    def save(self) -> Saved:
        return {"rows": self.rows, "row_seconds": self._row_seconds}

    def load(self, saved: Saved) -> None:
        self.rows, self._row_seconds = saved["rows"], saved["row_seconds"]
