"""When each post of a shaped load is due, in seconds from the start.

The area under the rate, up to a time, is the number of posts expected by then. Evenly spaced, post
n is due where the area reaches n. With Poisson arrivals, it is due where the area reaches a sum of
exponential draws. Either way its time follows from its number alone.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from tagstream.posts.durations import DAY
from tagstream.posts.errors import InputError
from tagstream.posts.source import Source
from tagstream.replay.shapes import Shape, Stage

Floats = NDArray[np.float64]

_BLOCK = 1 << 14  # random arrivals are drawn so many at a time
_Shaped = TypeVar("_Shaped", bound=Shape)


def fitted(shape: _Shaped, source: Source) -> _Shaped:
    """With the daily rhythm of `source` filled in, if that is asked for. It reads all the posts."""
    if not shape.rhythm or shape.hourly:
        return shape
    if source.total is None:
        raise InputError(f"--rhythm reads all posts beforehand, and {source.name} has no end")
    counts = np.zeros(24)
    for batch in source.batches():
        counts += np.bincount((batch.times // (DAY / 24) % 24).astype(int), minlength=24)
    if np.count_nonzero(counts) < 2:
        raise InputError(f"--rhythm needs times of day, and those of {source.name} do not vary")
    return replace(shape, hourly=tuple((counts / counts.mean()).tolist()))


class Timetable:
    """Unless the stages repeat, the last rate is held. `seed` asks for Poisson arrivals."""

    def __init__(self, stages: Sequence[Stage], repeats: bool, seed: int | None = None) -> None:
        self._starts = [0.0, *accumulate(stage.seconds for stage in stages)]
        self._areas = [0.0, *accumulate(stage.posts for stage in stages)]
        self._rates = [*(stage.first for stage in stages), stages[-1].last]
        self._slopes = [*((stage.last - stage.first) / stage.seconds for stage in stages), 0.0]
        self._table = np.array([self._starts, self._areas, self._rates, self._slopes])
        self._repeats = repeats
        self._chance = None if seed is None else _PoissonProcess(seed)

    @classmethod
    def of(cls, shape: Shape, rate: float | None) -> "Timetable":
        return cls(*shape.profile(rate), shape.seed if shape.arrivals == "poisson" else None)

    def offsets(self, numbers: NDArray[np.int64]) -> Floats:
        """When the posts with these numbers are due."""
        areas = self._chance.points(numbers) if self._chance else numbers.astype(float)
        rounds, areas = np.divmod(areas, self._areas[-1]) if self._repeats else (0, areas)
        start, before, rate, slope = self._table[:, self._table[1].searchsorted(areas, "right") - 1]
        rest = areas - before  # = rate·t + slope·t²/2
        reached = np.sqrt(np.maximum(rate**2 + 2 * slope * rest, 0))
        within = np.divide(2 * rest, rate + reached, out=np.zeros(len(rest)), where=rest > 0)
        return np.asarray(rounds * self._starts[-1] + start + within)

    def due_before(self, seconds: float) -> int:
        """How many posts are due before a time."""
        if seconds <= 0:
            return 0
        rounds, seconds = divmod(seconds, self._starts[-1]) if self._repeats else (0, seconds)
        stage = bisect_right(self._starts, seconds) - 1
        within = seconds - self._starts[stage]
        area = rounds * self._areas[-1] + self._areas[stage]
        area += (self._rates[stage] + self._slopes[stage] * within / 2) * within
        return self._chance.count_below(area) if self._chance else math.ceil(round(area, 6))


class _PoissonProcess:
    """Points with exponential gaps of mean 1, which can be looked up in any order.

    A block's length is the sum of its gaps, so a gamma draw. Within it, the points are uniform.
    """

    def __init__(self, seed: int) -> None:
        self._seed, self._lengths, self._starts = seed, np.random.default_rng(seed), [0.0]
        self._latest: tuple[int, Floats] = (-1, np.empty(0))

    def points(self, numbers: NDArray[np.int64]) -> Floats:
        blocks, places = np.divmod(numbers, _BLOCK)
        found = np.empty(len(numbers))
        for block in np.unique(blocks).tolist():
            found[blocks == block] = self._block(block)[places[blocks == block]]
        return found

    def count_below(self, limit: float) -> int:
        while self._starts[-1] <= limit:
            self._extend()
        block = bisect_right(self._starts, limit) - 1
        return block * _BLOCK + int(self._block(block).searchsorted(limit))

    def _extend(self) -> None:
        self._starts.append(self._starts[-1] + self._lengths.gamma(_BLOCK))

    def _block(self, block: int) -> Floats:
        if self._latest[0] != block:
            while len(self._starts) < block + 2:
                self._extend()
            start, end = self._starts[block : block + 2]
            sums = np.random.default_rng([self._seed, block + 1]).exponential(size=_BLOCK).cumsum()
            self._latest = block, start + sums * ((end - start) / sums[-1])
        return self._latest[1]
