"""Alarms for a lasting fall in a model's score, from River's ADWIN."""

import numpy as np
from numpy.typing import NDArray
from river.drift import ADWIN

BLOCK = 32
"""ADWIN is given the means of so many posts. It expects independent values, and on single posts
takes one user's burst of misses for a change in the stream."""

GAIN = 2.0
"""ADWIN's bound suits values from 0 to 1, and a mean F1@5 is seldom above a half."""


class Drift:
    """Alarms depend on the scores alone, not on how they are cut into calls."""

    def __init__(self) -> None:
        self._adwin = ADWIN(clock=4)
        self._rest = np.empty(0)
        self._sum, self._blocks = 0.0, 0  # since the last change, at which ADWIN starts afresh

    def alarms(self, scores: NDArray[np.float64]) -> list[int]:
        """Take the next posts' scores, and return the positions of those that raise an alarm."""
        first = -len(self._rest)
        values = np.concatenate([self._rest, scores])
        whole = len(values) // BLOCK * BLOCK
        self._rest = values[whole:]
        adwin, found = self._adwin, []
        for block, mean in enumerate((GAIN * values[:whole].reshape(-1, BLOCK).mean(1)).tolist()):
            adwin.update(mean)
            self._sum, self._blocks = self._sum + mean, self._blocks + 1
            if adwin.drift_detected:
                if adwin.estimation < self._sum / self._blocks:  # a rise is just learning
                    found.append(first + (block + 1) * BLOCK - 1)
                self._sum, self._blocks = 0.0, 0
        return found
