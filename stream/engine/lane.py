"""A queue with the vocabulary of the models that read it."""

import math
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagstream.models.native import State
from tagstream.models.vocabulary import Vocabulary
from tagstream.posts.batch import Batch
from tagstream.posts.hashtags import columns_without_hashtags
from tagstream.posts.role import LEARN
from tagstream.stream.engine import intake
from tagstream.stream.engine.queue import Queue
from tagstream.stream.settings import Settings


@dataclass(slots=True)
class RoundPlan:
    """Some posts to predict, and what to learn before each of them and at the end."""

    batch: Batch
    entries: NDArray[Any]  # the fields of `Entry` for each post of the batch
    learned: NDArray[np.int64]  # the serials of the posts to learn, in order

    def spans(self) -> tuple[list[int], list[int]]:
        """Where each span ends in the batch, and in `learned`.

        A span's rows are predicted, in any order or at once. Then its posts are learned.
        """
        due = self.entries["due"]
        cuts = np.flatnonzero(np.diff(due, prepend=0))
        return [*cuts.tolist(), len(due)], [*due[cuts].tolist(), len(self.learned)]


class Lane:
    """Fresh models share one lane. One that was trained before has its own ids, and so its own."""

    def __init__(
        self, vocabulary: Vocabulary, settings: Settings, reads_text: bool, clock: float = -math.inf
    ) -> None:
        self.vocabulary = vocabulary
        self._cuts_hashtags = reads_text and not settings.keep_hashtags
        self.queue = State(
            Queue(
                names=vocabulary.state,
                reads_text=reads_text,
                delay=settings.delay,
                sees_ties=settings.ties == "sequential" and not settings.delay,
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
            shown = Batch(columns_without_hashtags(batch.columns)) if self._cuts_hashtags else batch
            intake.admit(queue, self.vocabulary.state, shown, helper)
        else:
            intake.admit_time(queue, until)
        entries = queue["entries"]
        return RoundPlan(
            batch, entries[queue["first_new"] :].copy(), entries["serial"][queue["due"]]
        )

    def waiting(self) -> NDArray[Any]:
        """Between rounds, a view of the entries that are still to be learned, as they arrived."""
        intake.tidy(self.queue)
        return np.asarray(self.queue["entries"])

    def save(self) -> dict[str, NDArray[Any]]:
        intake.tidy(self.queue)
        return self.queue.to_arrays()

    def load(self, saved: dict[str, NDArray[Any]]) -> None:
        saved = saved if "serials" in saved else _from_version_1(saved)
        has_bodies = len(saved.get("bodies.ends.item", ())) == len(saved["texts.ends.item"]) > 0
        self.queue.restore(saved if has_bodies else saved | _empty_bodies(saved))
        intake.tidy(self.queue)


def _empty_bodies(saved: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """For a queue that was saved without them."""
    return {
        "bodies.items.length": np.zeros(1, np.uint32),
        "bodies.items.item": np.zeros(0, np.uint8),
        "bodies.ends.length": saved["texts.ends.length"],
        "bodies.ends.item": np.zeros_like(saved["texts.ends.item"]),
    }


def _from_version_1(saved: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """It learned posts in their order of arrival, and had learned the first `due` entries."""
    roles = saved["entries.item.role"].copy()
    roles[: saved["due"].item()] &= ~np.uint8(LEARN)
    serials = np.append(0, np.cumsum(roles & LEARN > 0, dtype=np.int64))
    kept = {k: v for k, v in saved.items() if k not in ("due", "first_due", "first_new")}
    changed = {"entries.item.role": roles, "entries.item.serial": serials[:-1]}
    return kept | changed | {"serials": serials[-1:]}
