"""What a model costs, by how many posts of the user it has learned."""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagstream.stream.monitor.measures.durations import Durations
from tagstream.stream.monitor.measures.notes import Rounds, Work

_STARTS = [0, *(10**power for power in range(11))]


class CostByHistory:
    """Histories fall in groups: 0 posts, 1 to 9, 10 to 99, and so on."""

    def __init__(self) -> None:
        self._groups: dict[int, dict[str, Durations]] = defaultdict(
            lambda: {"predict": Durations(), "learn": Durations()}
        )

    def add(self, rounds: Rounds, work: Work) -> None:
        self._add("predict", rounds.history, work.predicting)
        self._add("learn", rounds.learned_history[: len(work.learning)], work.learning)

    def to_list(self) -> list[dict[str, Any]]:
        return [
            {"from": _STARTS[group], "to": _STARTS[group + 1] - 1}
            | {action: durations.summary() for action, durations in costs.items()}
            for group, costs in sorted(self._groups.items())
        ]

    def _add(self, action: str, history: NDArray[np.int32], nanoseconds: NDArray[np.int64]) -> None:
        groups = np.searchsorted(_STARTS, history, "right") - 1
        for group in np.unique(groups).tolist():
            self._groups[group][action].add(nanoseconds[(groups == group) & (nanoseconds > 0)])
