"""How exporters, pages, writers and checkpoints follow an evaluation."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from tagstream.posts.batch import Batch
from tagstream.stream.engine.context import PostContext
from tagstream.stream.engine.lane import RoundPlan
from tagstream.stream.result import Result
from tagstream.stream.runners.base import RoundOutput

if TYPE_CHECKING:
    from tagstream.stream.evaluation import Evaluation


@dataclass(slots=True)
class Step:
    """One round of predicting and learning. Every column has a row for each post of `batch`."""

    batch: Batch
    scored: NDArray[np.bool_]  # counts toward the headline figures
    late: NDArray[np.bool_]  # was scored, but apart
    stream_times: NDArray[np.float64]  # the stream's time at each post, which never goes back
    context: PostContext
    outputs: dict[str, RoundOutput]
    started: float  # Unix time
    finished: float


class Observer:
    """Override what you need. All calls come from the thread that runs the evaluation.

    One whose findings span the run also defines `save() -> dict[str, ndarray]`, which gives copies,
    and `load(arrays)`, which is called after `start` when the run goes on from a checkpoint.
    """

    saved_as = ""
    """Its name in a checkpoint, if not that of its class."""

    optional = False
    """Whether it may join a resumed run that was saved without it. `load` is then not called."""

    def start(self, evaluation: "Evaluation") -> None:
        """The models are ready, and no post has been read."""

    def follow(self, plan: RoundPlan) -> None:
        """What the models are about to predict and learn. A warm start's plans precede `start`."""

    def observe(self, step: Step) -> None:
        """A round is done. This is on the path of every post, so it should only take notes."""

    def tick(self, evaluation: "Evaluation") -> None:
        """Called between rounds a few times a second, also while idle, and after the last."""

    def make_durable(self) -> None:
        """The posts so far are about to be put down as done, so their output must not be lost."""

    def finish(self, evaluation: "Evaluation", result: Result) -> None:
        """The run is over, perhaps cut short. What is put in `result.extras` is reported."""

    def close(self) -> None:
        """Release what `start` took. This is also called after an error."""
