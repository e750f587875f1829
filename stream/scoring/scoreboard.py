"""One model's scores: in all, over a rolling window, and on late posts."""

import math
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagstream.stream.scoring.metrics import Scores
from tagstream.stream.settings import RollingWindow


class Scoreboard:
    """Outcomes are only noted as they come, and counted when someone reads or many have come."""

    def __init__(self, top: int, window: RollingWindow) -> None:
        self.window = window
        self.late = Scores(top)
        self.seconds = 0.0  # spent predicting and learning
        self.now = -math.inf
        self.recent: deque[tuple[NDArray[np.float64], NDArray[np.int64]]] = deque()
        self._total, self._rolling = Scores(top), Scores(top)
        self._noted: list[tuple[NDArray[np.float64], NDArray[np.int64]]] = []
        self._noted_posts = 0

    def note(self, times: NDArray[np.float64], outcomes: NDArray[np.int64], now: float) -> None:
        """Take some outcomes. `times` never goes back, and `now` is the stream's time."""
        self.now = now
        if len(outcomes):
            self._noted.append((times, outcomes))
            self._noted_posts += len(outcomes)
            if self._noted_posts > 65_536 or len(self._noted) > 512:
                self._settle()

    @property
    def total(self) -> Scores:
        self._settle()
        return self._total

    @property
    def rolling(self) -> Scores:
        self._settle()
        return self._rolling

    def save(self) -> dict[str, Any]:
        self._settle()
        nothing = (np.empty(0), np.empty(0, np.int64))
        times, outcomes = (np.concatenate(part) for part in zip(nothing, *self.recent, strict=True))
        return {
            "total": as_table(self._total),
            "late": as_table(self.late),
            "recent": {"times": times, "outcomes": outcomes},
            "seconds": self.seconds,
            "now": self.now,
        }

    def load(self, saved: dict[str, Any]) -> None:
        """Go on from what `save` gave. Nothing must have been noted yet."""
        add_table(self._total, saved["total"])
        add_table(self.late, saved["late"])
        self.recent.append((saved["recent"]["times"], saved["recent"]["outcomes"]))
        self._rolling.add(saved["recent"]["outcomes"])
        self.seconds, self.now = saved["seconds"], saved["now"]

    def _settle(self) -> None:
        if self._noted:
            times, outcomes = (np.concatenate(part) for part in zip(*self._noted, strict=True))
            self._noted, self._noted_posts = [], 0
            self._total.add(outcomes)
            first = self._expired(times, len(times))
            self._rolling.add(outcomes[first:])
            self.recent.append((times[first:], outcomes[first:]))
        while self.recent:
            times, outcomes = self.recent.popleft()
            first = self._expired(times, self._rolling.scored)
            self._rolling.add(outcomes[:first], -1)
            if first < len(times):
                self.recent.appendleft((times[first:], outcomes[first:]))
                break

    def _expired(self, times: NDArray[np.float64], held: int) -> int:
        """How many of `times`, the oldest of `held` posts, are outside the window."""
        if self.window.by_time:
            return int(np.searchsorted(times, self.now - self.window.size, side="right"))
        return max(held - int(self.window.size), 0)


def as_table(scores: Scores) -> NDArray[np.int64]:
    """A row for each outcome, with its count."""
    return np.array(sorted(scores.counts.items()), np.int64).reshape(-1, 2)


def add_table(scores: Scores, table: NDArray[np.int64]) -> None:
    scores.counts.update(dict(table.tolist()))
