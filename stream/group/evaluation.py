"""One worker's part of an evaluation, for as long as it owns the same partitions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagstream.models.registry import Model
from tagstream.posts.batch import Batch
from tagstream.posts.errors import InputError
from tagstream.posts.role import FOREIGN, SCORE
from tagstream.stream.evaluation import Evaluation, record_output, scored_and_late
from tagstream.stream.group.partition_scores import PartitionScores
from tagstream.stream.observer import Observer, Step
from tagstream.stream.runners.base import SCORE_WHOLE, Saved
from tagstream.stream.settings import Settings
from tagstream.transport.consuming.consumer import Topic
from tagstream.transport.records import partitions_of

HOME = 0
"""The partition whose owner runs the `whole` models, and under which all their scores are kept."""


def scope_of(model: Model) -> str:
    """A model that does not say how it can be split cannot be."""
    scope = getattr(model, "scope", "whole")
    if scope not in ("user", "shared", "whole"):
        raise InputError(f"the scope of {type(model).__name__} must be user, shared or whole")
    return scope


class WorkerEvaluation(Evaluation):
    """Learns the stream from its start, and scores the posts that are not yet `counted`.

    With `hashed_over`, a post belongs to the partition that its user's hash gives among so many,
    wherever it was written.
    """

    source: Topic

    def __init__(
        self,
        models: Mapping[str, Model],
        settings: Settings,
        observers: Sequence[Observer],
        counted: dict[int, PartitionScores],
        hashed_over: int | None,
    ) -> None:
        self._whole = {name for name, model in models.items() if scope_of(model) == "whole"}
        ours = {n: m for n, m in models.items() if HOME in counted or n not in self._whole}
        super().__init__(ours, settings, observers)
        for name in self._whole & ours.keys():
            self.model_set.runners[name].score_mask = SCORE_WHOLE
        self.counted, self._hashed_over = counted, hashed_over
        self._places = {name: place for place, name in enumerate(models)}
        self._seen = Counter[str]()  # how far this run has come, to compare with `counted`
        self.told_to_stop = False
        self._show_scores()

    def stop(self) -> None:
        self.told_to_stop = True
        super().stop()

    def hand_over(self) -> None:
        """End the run because the partitions are another's, and stop showing them as ours."""
        self.stopping, self.partition_scores = True, {}

    def claims(self, partition: int) -> bool:
        """Whether the partition's next bad record is ours to report, and was not counted before."""
        if not (scores := self.counted.get(partition)):
            return False
        known, scores.rejected = self._advance(f"rejects {partition}", 1, scores.rejected)
        return not known

    def make_durable(self) -> None:
        super().make_durable()
        self.source.flush()

    def save(self) -> Saved:
        counted = [[partition, scores.save()] for partition, scores in self.counted.items()]
        return super().save() | {"met": dict(self._seen), "accounts": counted}

    def load(self, saved: Saved) -> None:
        super().load(saved)
        self._seen = Counter(saved["met"])
        for partition, own in saved["accounts"]:
            either = (self.counted[partition], PartitionScores.load(own))
            self.counted[partition] = max(either, key=lambda scores: scores.progress)
        self._show_scores()

    def _tick(self) -> None:
        if not self.stopping:
            self._show_scores()
        super()._tick()

    def _show_scores(self) -> None:
        self.partition_scores = {
            partition: {
                name: scores.board(self._places[name]).total
                for name in self.models
                if partition == HOME or name not in self._whole
            }
            for partition, scores in self.counted.items()
        }

    def _advance(self, what: str, count: int, counted: int) -> tuple[int, int]:
        """How many of the next `count` are among those `counted`, and the count with the rest."""
        known = min(max(counted - self._seen[what], 0), count)
        self._seen[what] += count
        return known, counted + count - known

    def _with_own_roles(self, batch: Batch) -> Batch:
        owners: Any = batch.extra("partition")
        if self._hashed_over:
            owners = partitions_of(batch, self._hashed_over).astype(np.int32)
        asked = batch.roles & SCORE
        roles = batch.roles ^ asked | FOREIGN
        for partition, scores in self.counted.items():
            rows = np.flatnonzero(owners == partition)
            known, scores.posts = self._advance(f"posts {partition}", len(rows), scores.posts)
            roles[rows] ^= FOREIGN
            roles[rows[known:]] |= asked[rows[known:]]
        if self._whole and (home := self.counted.get(HOME)):
            known, home.whole_posts = self._advance("whole", len(batch), home.whole_posts)
            roles[known:] |= asked[known:] * SCORE_WHOLE
        return batch.replace(role=roles, partition=owners)

    def _score(self, step: Step, roles: NDArray[np.uint8]) -> None:
        times, now, owners = step.stream_times, self.model_set.now, step.batch.extra("partition")
        parts = {p: owners == p for p in self.counted}
        for partition, own in parts.items():
            self.counted[partition].late += int(np.count_nonzero(step.late & own))
        for name, output in step.outputs.items():
            board = self.boards[name]
            seconds, (scored, late) = board.seconds, scored_and_late(roles, self._score_mask(name))
            record_output(board, output, scored, late if late.any() else None, times[scored], now)
            owned = {HOME: np.ones(len(roles), bool)} if name in self._whole else parts
            for partition, own in owned.items():
                kept = self.counted[partition].board(self._places[name])
                kept.seconds += (board.seconds - seconds) / len(owned)
                kept.note(times[scored & own], output.outcomes[scored & own], now)
                if (late & own).any():
                    kept.late.add(output.outcomes[late & own])

    def _score_mask(self, name: str) -> int:
        return self.model_set.runners[name].score_mask
