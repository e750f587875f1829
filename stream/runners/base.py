"""What every runner does, and what it gives back for a round."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tagstream.posts.batch import BATCH_SIZE
from tagstream.posts.role import SCORE
from tagstream.stream.engine.lane import Lane, RoundPlan
from tagstream.stream.runners.failures import Failures
from tagstream.stream.settings import Settings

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
    scores: Callable[[], pa.Array]  # beside those tags, if the runner `keeps_scores`; else nulls

    error: BaseException | None = None
    """What broke the round off. The columns then end before the post that it happened on."""

    def head(self, count: int) -> "RoundOutput":
        """For the first `count` posts."""
        return RoundOutput(
            self.outcomes[:count],
            self.predict_nanoseconds[:count],
            self.learn_nanoseconds,
            lambda rows: self.recommended(slice(*rows.indices(count))),
            lambda: self.scores()[:count],
        )


class ModelRunner(ABC):
    """Takes one model through rounds. Other threads may read `call_started` and `rows_done`."""

    is_compiled = False
    """Whether the model is a compiled kernel."""

    is_threaded = False
    """Whether `run_round` runs without the GIL, and so gains from a thread."""

    score_mask = SCORE
    """The bit of a post's role that has this model predict it."""

    keeps_scores = False

    posts_at_once = 1
    """How many tied posts are worth keeping in one round, however long that makes it."""

    most_posts = 4 * BATCH_SIZE
    """The most posts that are worth taking in one round."""

    call_started = 0
    """The `perf_counter_ns` at which the model was last called, or 0 between rounds."""

    rows_done = 0
    """How many posts of the round in progress have had their turn, if that can be told."""

    def __init__(self, name: str, model: Any, settings: Settings, lane: Lane) -> None:
        self.name, self.model, self.settings, self.lane = name, model, settings, lane
        self.failures = Failures(name)
        self.errors = self.failures.by_cause
        """Calls that failed without ending the run, by cause."""

    @staticmethod
    @abstractmethod
    def accepts(model: object) -> bool: ...

    @staticmethod
    def can_save(model: object) -> bool:
        return True

    @abstractmethod
    def run_round(self, plan: RoundPlan) -> RoundOutput: ...

    def state_bytes(self) -> int | None:
        """The size of the model's state, if it can be told. Measuring walks all of it."""
        return None

    def save(self) -> Saved:
        """All that `load` needs to go on from here."""
        return {}

    def load(self, saved: Saved) -> None:  # noqa: B027 (a runner without state has nothing to do)
        """Go on from what `save` gave. The lane has been loaded."""

    def close(self) -> None:  # noqa: B027
        """The run is over, one way or another."""
