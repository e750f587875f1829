"""A queue with the vocabulary of the models that read it."""

import math
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from tagstream.models.native import State
from tagstream.models.vocabulary import Vocabulary
from tagstream.posts.batch import Batch
from tagstream.stream.engine import intake
from tagstream.stream.engine.queue import Queue
from tagstream.stream.settings import Settings


@dataclass(slots=True)
class RoundPlan:
    """A round: some posts to predict, and what to learn before each of them and at the end."""

    batch: Batch
    entries: NDArray[Any]  # the fields of `Entry` for each post of the batch
    first_due: int
    due: int


class Lane:
    """Fresh models share one lane. One that was trained before has its own ids, and so its own."""

    def __init__(
        self, vocabulary: Vocabulary, settings: Settings, reads_text: bool, clock: float = -math.inf
    ) -> None:
        self.vocabulary = vocabulary
        self.queue = State(
            Queue(
                names=vocabulary.state,
                reads_text=reads_text,
                delay=settings.delay,
                learns_at_once=settings.ties == "sequential" and not settings.delay,
                now=clock,
                learned_until=clock,
            )
        )

    def admit(
        self, batch: Batch, until: float | None = None, helper: Executor | None = None
    ) -> RoundPlan:
        """Plan a round of these posts, or one of none that learns what time `until` may see."""
        queue = self.queue
        if until is None:
            intake.admit(queue, self.vocabulary.state, batch, helper)
        else:
            intake.admit_time(queue, until)
        entries = queue["entries"][queue["first_new"] :].copy()
        return RoundPlan(batch, entries, queue["first_due"], queue["due"])
