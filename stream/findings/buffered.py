"""What splits and significance share: noting outcomes as they come, and counting them in bulk."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from tagstream.posts.errors import InputError
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.observer import Observer, Step

Arrays = dict[str, NDArray[Any]]

_MOST_POSTS = 65_536
_MOST_NOTES = 512


class BufferedObserver(Observer, ABC):
    """Files every model's outcome for a scored post under that post's keys."""

    def __init__(self) -> None:
        self._notes: list[tuple[NDArray[np.int64], NDArray[np.int64]]] = []
        self._noted_posts = 0

    @abstractmethod
    def keys(self, step: Step) -> NDArray[np.int64]:
        """A row for each scored post."""

    @abstractmethod
    def count(self, keys: NDArray[np.int64], outcomes: NDArray[np.int64]) -> None:
        """Take many posts at once. `outcomes` has a column for each model."""

    def start(self, evaluation: Evaluation) -> None:
        self.models, self.top = list(evaluation.models), evaluation.settings.top

    def observe(self, step: Step) -> None:
        if step.scored.any():
            outcomes = np.column_stack([step.outputs[name].outcomes for name in self.models])
            self._notes.append((self.keys(step), outcomes[step.scored]))
            self._noted_posts += len(self._notes[-1][0])
            if self._noted_posts > _MOST_POSTS or len(self._notes) > _MOST_NOTES:
                self.settle()

    def settle(self) -> None:
        """Count all that has been noted."""
        if self._notes:
            self.count(*map(np.concatenate, zip(*self._notes, strict=True)))
            self._notes, self._noted_posts = [], 0


def packed(names: Iterable[str]) -> NDArray[np.uint8]:
    """Names as an array that keeps every character."""
    return np.frombuffer(orjson.dumps(list(names)), np.uint8)


def unpacked(array: NDArray[np.uint8]) -> list[str]:
    return list(orjson.loads(array.tobytes()))


def require_same(kind: str, saved: NDArray[np.uint8], names: Iterable[str]) -> None:
    """Refuse to add to counts that were kept of something else."""
    if (before := unpacked(saved)) != list(names):
        raise InputError(f"the saved run has the {kind} {', '.join(before)}; go on with the same")
