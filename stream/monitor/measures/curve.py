"""A model's scores along the stream, with its drift alarms.

The points are worked out from each post's outcome, not sampled by the clock, so a run that is over
in a blink has the same curve as a slow one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tagstream.stream.monitor.measures.drift import DriftDetector
from tagstream.stream.runners.base import Saved
from tagstream.stream.scoring.metrics import REPORTED, Outcomes, parse_metric, per_post
from tagstream.stream.scoring.scoreboard import Scoreboard

WATCHED = "f1@5"
"""The measure whose fall raises an alarm."""

MOST_POINTS = 4_096
MOST_MARKS = 200

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Points:
    """Places in the stream. `rolling` and `sums` have a column for each measure."""

    posts: Integers  # scored until then
    times: Floats
    rolling: Floats  # means over the window that ends there
    sums: Floats  # over all posts until then, from which the mean over any period follows

    def __len__(self) -> int:
        return len(self.posts)

    def __getitem__(self, rows: Any) -> "Points":
        return Points(*(column[rows] for column in vars(self).values()))

    def __add__(self, later: "Points") -> "Points":
        pairs = zip(vars(self).values(), vars(later).values(), strict=True)
        return Points(*map(np.concatenate, pairs))


class Curve:
    """Goes on from where a scoreboard stands. `points` ends with the latest post.

    A model that joined a run after others had scored `joined_after` posts numbers them as they do.
    """

    def __init__(
        self, board: Scoreboard, measures: Sequence[str] = REPORTED, joined_after: int = 0
    ) -> None:
        self.measures = list(measures)
        nothing = np.empty((0, len(measures)))
        self.points = Points(np.empty(0, np.int64), np.empty(0), nothing, nothing)
        self.marks = self.points  # the latest alarms
        self.alarms = 0
        self.joined_after, self.scored = joined_after, joined_after + board.total.scored
        self.gaps = [[joined_after, self.scored]] if board.total.scored else []
        """The spans of posts that an earlier part of the run scored without a monitor."""
        self._window, self._top = board.window, board.total.top
        self._drift = DriftDetector()
        self._sums = np.array(list(board.total.sums(measures).values()))
        self._sums_before = self._sums - list(board.rolling.sums(measures).values())
        # The posts of the window, which follow `_sums_before`, are `_first` up to `_end` of these.
        self._times: NDArray[Any] = np.empty(0)
        self._outcomes: NDArray[Any] = np.empty(0, np.int64)
        self._first = self._end = 0
        for times, outcomes in board.recent:
            self._append(times, outcomes)

    def add(self, times: Floats, outcomes: Integers) -> None:
        if not len(times):
            return
        self._append(times, outcomes)
        before, self.scored = self.scored, self.scored + len(times)
        charted = self.scored - self.joined_after - sum(end - start for start, end in self.gaps)
        stride = 1 << ((charted - 1) // MOST_POINTS).bit_length()
        regular = np.arange((before // stride + 1) * stride, self.scored, stride)
        alarms = self._drift.alarms(per_post(WATCHED, outcomes, self._top))
        alarmed = before + 1 + np.array(alarms, np.int64)
        new = self._advance(before, np.unique(np.concatenate([regular, alarmed, [self.scored]])))
        points = self.points + new
        self.points = points[(points.posts % stride == 0) | (points.posts == self.scored)]
        if alarms:
            self.alarms += len(alarms)
            self.marks = (self.marks + new[np.isin(new.posts, alarmed)])[-MOST_MARKS:]

    def save(self) -> Saved:
        return {
            "measures": self.measures,
            "points": dict(vars(self.points)),
            "marks": dict(vars(self.marks)),
            "alarms": self.alarms,
            "scored": self.scored,
            "gaps": self.gaps,
            "drift": self._drift.save(),
        }

    def load(self, saved: Saved) -> None:
        """The scoreboard may be further on than `saved`, and the measures may be others."""
        known = saved["measures"]
        columns = [known.index(name) if name in known else -1 for name in self.measures]

        def restored(posts: Integers, times: Floats, **figures: Floats) -> Points:
            unknown = np.full(len(posts), np.nan)
            chosen = {k: np.column_stack([v, unknown])[:, columns] for k, v in figures.items()}
            return Points(posts, times, **chosen)

        self.points, self.marks = restored(**saved["points"]), restored(**saved["marks"])
        self.alarms, self.gaps = saved["alarms"], saved["gaps"]
        if saved["scored"] < self.scored:
            self.gaps = [*self.gaps, [saved["scored"], self.scored]]
        self._drift.load(saved["drift"])

    def _append(self, times: Floats, outcomes: Integers) -> None:
        if self._end + len(times) > len(self._times):
            kept, length = slice(self._first, self._end), self._end - self._first
            self._times, self._outcomes = (
                np.pad(column[kept], (0, length + len(times)))
                for column in (self._times, self._outcomes)
            )
            self._first, self._end = 0, length
        new = slice(self._end, self._end + len(times))
        self._times[new], self._outcomes[new], self._end = times, outcomes, new.stop

    def _advance(self, before: int, posts: Integers) -> Points:
        """Move the window on from post `before`, and give a point at each of `posts`."""
        origin = self._end - self.scored
        ends = origin + posts
        times = self._times[ends - 1]
        if self._window.by_time:
            held = self._times[self._first : self._end]
            starts = self._first + held.searchsorted(times - self._window.size, "right")
        else:
            starts = np.maximum(ends - int(self._window.size), self._first)
        entered, left = self._running_sums((origin + before, ends), (self._first, starts))
        sums, sums_before = self._sums + entered, self._sums_before + left
        self._sums, self._sums_before, self._first = sums[-1], sums_before[-1], int(starts[-1])
        rolling = np.maximum(sums - sums_before, 0) / np.maximum(ends - starts, 1)[:, None]
        return Points(posts, times, rolling, sums)

    def _running_sums(self, *spans: tuple[int, Integers]) -> list[Floats]:
        """For each start and its stops, every measure's sums from that start to each stop."""
        pieces = [self._outcomes[start : stops[-1]] for start, stops in spans]
        encoded = pa.array(np.concatenate(pieces)).dictionary_encode()
        distinct = Outcomes(np.asarray(encoded.dictionary), self._top)
        values = np.column_stack([parse_metric(name)(distinct) for name in self.measures])
        lengths = np.concatenate([np.diff(stops, prepend=start) for start, stops in spans])
        counts = csr_array(  # how often each outcome occurs between one stop and the next
            (np.ones(len(encoded)), np.asarray(encoded.indices), np.append(0, lengths.cumsum())),
            shape=(len(lengths), len(values)),
        )
        return [part.cumsum(axis=0) for part in np.split(counts @ values, len(spans))]
