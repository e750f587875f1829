"""Writes a worker's scores to the group's log, and ends its run when its partitions change."""

import time
from collections.abc import Callable

from tagstream.posts.identity.versions import caveats_of
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.group.evaluation import WorkerEvaluation
from tagstream.stream.group.log import GroupLog
from tagstream.stream.observer import Observer

INTERVAL = 1.0
BUDGET = 0.02  # the interval is stretched so that reporting takes at most this part of the time


class Reporter(Observer):
    def __init__(
        self, evaluation: WorkerEvaluation, group_log: GroupLog, is_ours: Callable[[], bool]
    ) -> None:
        self._evaluation, self._group_log, self._is_ours = evaluation, group_log, is_ours
        self._reported: dict[int, tuple[int, ...]] = {}
        self._due = time.monotonic() + INTERVAL

    def tick(self, evaluation: Evaluation) -> None:
        if not self._is_ours():
            self._evaluation.hand_over()
        elif time.monotonic() >= self._due:
            self.report()

    def report(self) -> None:
        """Output goes first: a post that is in the log's scores is never predicted again."""
        started, evaluation = time.thread_time(), self._evaluation
        evaluation.make_durable()
        of_counts = caveats_of(evaluation.counts, evaluation.source.settle)  # the group's are sums
        for partition, scores in evaluation.counted.items():
            scores.raise_counts(evaluation.source.counts_by_partition.get(partition, {}))
            if scores.progress != self._reported.get(partition):
                scores.source = {
                    "name": evaluation.source.name,
                    "fingerprint": evaluation.source.fingerprint,
                    "synthetic": evaluation.source.synthetic,
                    "caveats": [caveat for caveat in evaluation.caveats if caveat not in of_counts],
                    "rejected": evaluation.source.rejected_by_replayer,
                }
                self._group_log.write(partition, scores)
                self._reported[partition] = scores.progress
        self._due = time.monotonic() + max(INTERVAL, (time.thread_time() - started) / BUDGET)
