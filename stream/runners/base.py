"""What a model did in a round, whatever kind of model it is."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tagstream.posts.role import SCORE
from tagstream.stream.engine.lane import RoundPlan

Saved = dict[str, Any]
"""Part of a checkpoint: JSON values and arrays, sharing no memory with anything that changes."""

SCORE_WHOLE = 128
"""A bit of a role, used only within a worker: its `whole` models score the post."""


@dataclass(slots=True)
class RoundOutput:
    """Columns for the posts of a round. Those that were not scored have no meaningful outcome."""

    outcomes: NDArray[np.int64]
    predict_nanoseconds: NDArray[np.int64]
    learn_nanoseconds: NDArray[np.int64]  # for each post that the round learned
    recommended: Callable[[slice], pa.Array]  # some posts' lists of tags, best first


def from_lists(recommended: list[list[str]]) -> Callable[[slice], pa.Array]:
    return lambda rows: pa.array(recommended[rows], pa.list_(pa.string()))


class ModelRunner(ABC):
    """Takes one model through rounds."""

    model: object

    is_compiled = False
    """Whether `play` runs without the GIL, and so gains from a thread."""

    score_mask = SCORE
    """The bit of a post's role that has this model predict it."""

    @abstractmethod
    def run_round(self, plan: RoundPlan) -> RoundOutput: ...

    def state_bytes(self) -> int | None:
        """The size of the model's state, if it can be told. Measuring walks all of it."""
        return None

    def save(self) -> Saved:
        """All that `load` needs to go on from here."""
        return {}

    def load(self, saved: Saved) -> None:  # noqa: B027 (a runner without state has nothing to do)
        """Go on from what `save` gave."""
