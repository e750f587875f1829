"""An HDR histogram of durations that takes whole arrays at once."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from hdrh.histogram import HdrHistogram
from numpy.typing import NDArray

LONGEST = 2**55  # nanoseconds, over a year: a topic may be read long after it was written
PERCENTILES = {"p50": 50.0, "p99": 99.0, "p99.9": 99.9}


@cache
def _layout(digits: int) -> Any:
    """An empty histogram, which knows the values that each bucket stands for."""
    return HdrHistogram(1, LONGEST, digits)


class Durations:
    """Takes nanoseconds and answers in seconds, correct to `digits` significant digits."""

    def __init__(self, digits: int = 2) -> None:
        self.digits = digits
        self.counts = np.zeros(_layout(digits).counts_len, np.int64)
        self.count = 0
        self.seconds = 0.0  # their sum
        self.longest = 0.0

    def add(self, nanoseconds: NDArray[Any], times: NDArray[np.int64] | int = 1) -> None:
        """Record each value so many times. Clocks that disagree give negative ones, taken as 0."""
        if not len(nanoseconds):
            return
        values = nanoseconds.clip(0, LONGEST).astype(np.int64, copy=False)
        # A value's bucket is its leading bits, and how far they are shifted.
        bits = _layout(self.digits).sub_bucket_half_count_magnitude
        shifts = np.maximum(np.frexp(values)[1] - (bits + 1), 0)
        np.add.at(self.counts, (shifts << bits) + (values >> shifts), times)
        self.count = int(self.counts.sum())
        self.seconds += float((values * (times / 1e9)).sum())
        self.longest = max(self.longest, int(values.max()) / 1e9)

    def copy(self) -> "Durations":
        twin = Durations(self.digits)
        vars(twin).update(vars(self), counts=self.counts.copy())
        return twin

    def save(self) -> dict[str, Any]:
        return vars(self.copy())

    def load(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved, counts=saved["counts"].copy())

    def since(self, earlier: "Durations") -> "Durations":
        """What was added after the copy `earlier` was made. `longest` is then only a bound."""
        rest = self.copy()
        rest.counts -= earlier.counts
        rest.count, rest.seconds = self.count - earlier.count, self.seconds - earlier.seconds
        return rest

    def at_most(self, bounds: Sequence[float]) -> list[int]:
        """How many durations are within each of these numbers of seconds."""
        layout = _layout(self.digits)
        buckets = [layout.get_counts_array_index(min(round(b * 1e9), LONGEST)) for b in bounds]
        return list(map(int, self.counts.cumsum()[buckets]))

    def percentiles(self) -> dict[str, float]:
        """Each of `PERCENTILES`, never understated. Empty if nothing was recorded."""
        if not self.count:
            return {}
        layout, ranks = _layout(self.digits), np.array(list(PERCENTILES.values())) / 100
        buckets = self.counts.cumsum().searchsorted(np.ceil(ranks * self.count - 1e-6)).tolist()
        tops = (
            layout.get_highest_equivalent_value(layout.get_value_from_index(b)) for b in buckets
        )
        return {
            name: min(top / 1e9, self.longest) for name, top in zip(PERCENTILES, tops, strict=True)
        }

    def summary(self) -> dict[str, float] | None:
        if not self.count:
            return None
        mean = self.seconds / self.count
        return {"count": self.count, "mean": mean, **self.percentiles(), "max": self.longest}
