"""What a model did in a round, whatever kind of model it is."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tagstream.stream.loop.lane import Plan


@dataclass(slots=True)
class Play:
    """Columns for the posts of a round. Those that were not scored have no meaningful outcome."""

    outcomes: NDArray[np.int64]
    predict_nanoseconds: NDArray[np.int64]
    learn_nanoseconds: NDArray[np.int64]  # for each post that the round learned
    recommended: Callable[[slice], list[list[str]]]


class Player(ABC):
    """Takes one model through rounds."""

    model: object

    is_compiled = False
    """Whether `play` runs without the GIL, and so gains from a thread."""

    @abstractmethod
    def play(self, plan: Plan) -> Play: ...

    def state_bytes(self) -> int | None:
        """The size of the model's state, if it can be told. Measuring walks all of it."""
        return None
