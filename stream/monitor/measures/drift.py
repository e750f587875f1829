"""Alarms for a lasting fall in a model's score, from River's ADWIN."""

from array import array

import numpy as np
from numpy.typing import NDArray
from river.drift import ADWIN

from tagstream.stream.runners.base import Saved

BLOCK = 32
"""ADWIN is given the means of so many posts. It expects independent values, and on single posts
takes one user's burst of misses for a change in the stream."""

GAIN = 2.0
"""ADWIN's bound suits values from 0 to 1, and a mean F1@5 is seldom above a half."""

MOST_BLOCKS = 16_384
"""After so many without a change, the older half is forgotten, which bounds the saved state."""


class DriftDetector:
    """Alarms depend on the scores alone, not on how they are cut into calls or runs."""

    def __init__(self) -> None:
        self._rest = np.empty(0)
        self._start_from([])

    def alarms(self, scores: NDArray[np.float64]) -> list[int]:
        """Take the next posts' scores, and return the positions of those that raise an alarm."""
        first = -len(self._rest)
        values = np.concatenate([self._rest, scores])
        whole = len(values) // BLOCK * BLOCK
        self._rest = values[whole:].copy()
        found = []
        for block, mean in enumerate((GAIN * values[:whole].reshape(-1, BLOCK).mean(1)).tolist()):
            self._adwin.update(mean)
            self._means.append(mean)
            if self._adwin.drift_detected:
                if self._adwin.estimation < np.mean(self._means):  # a rise is just learning
                    found.append(first + (block + 1) * BLOCK - 1)
                self._start_from([])
            elif len(self._means) == MOST_BLOCKS:
                self._start_from(self._means[MOST_BLOCKS // 2 :].tolist())
        return found

    def save(self) -> Saved:
        """ADWIN has no public state, so what it was given is saved, to be given again."""
        return {"means": np.array(self._means), "rest": self._rest}

    def load(self, saved: Saved) -> None:
        self._rest = saved["rest"]
        self._start_from(saved["means"].tolist())

    def _start_from(self, means: list[float]) -> None:
        self._adwin, self._means = ADWIN(clock=4), array("d", means)
        for mean in means:
            self._adwin.update(mean)
