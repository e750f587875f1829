"""How a load test went over time: stage by stage, and in short intervals for a chart."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagstream.stream.latency.plan import LoadPlan
from tagstream.stream.monitor.measures.durations import Durations

_INTERVALS = 100
_LEAST_POSTS = 50  # in an interval, on average

Floats = NDArray[np.float64]


class Periods:
    """A post's latency belongs to the period in which it was due, and its score to that in which
    it was scored. So a period's achieved rate shows a stall, and a later one the catching up."""

    def __init__(self, plan: LoadPlan, edges: Sequence[float]) -> None:
        self._plan, self._edges = plan, list(edges)
        self._scored = np.zeros(len(edges) + 1, np.int64)  # with a place before and after
        self._latencies = defaultdict[int, Durations](Durations)

    def add(
        self, planned: Floats, finished: Floats, is_measured: NDArray[np.bool_], lag: float = 0
    ) -> None:
        """Times are in seconds from the end of the warm-up.

        `lag` is the least time that a post takes, which is no backlog.
        """
        np.add.at(self._scored, np.searchsorted(self._edges, finished - lag, "right"), 1)
        # A planned time was rounded as a Unix time, and may lie just before its period's edge.
        periods = np.searchsorted(self._edges[1:-1], planned + 1e-6, "right")
        for period in np.unique(periods[is_measured]).tolist():
            self._latencies[period].add(
                (finished - planned)[is_measured & (periods == period)] * 1e9
            )

    def to_list(self) -> list[dict[str, Any]]:
        return [
            {
                "from": start,
                "to": end,
                "planned_rate": (self._plan.due(end) - self._plan.due(start)) / (end - start),
                "achieved_rate": int(self._scored[number + 1]) / (end - start),
                "end_to_end": found.summary() if (found := self._latencies.get(number)) else None,
            }
            for number, (start, end) in enumerate(pairwise(self._edges))
        ]


class Progression:
    def __init__(self, plan: LoadPlan) -> None:
        intervals = min(max(plan.posts // _LEAST_POSTS, 1), _INTERVALS)
        self.stages = Periods(plan, plan.edges)
        self.intervals = Periods(plan, np.linspace(0, plan.duration, intervals + 1).tolist())

    def add(
        self, planned: Floats, finished: Floats, is_measured: NDArray[np.bool_], lag: float = 0
    ) -> None:
        self.stages.add(planned, finished, is_measured, lag)
        self.intervals.add(planned, finished, is_measured, lag)
