"""The observer that enters a share's accounts in the ledger, and ends it when it is reassigned."""

import time
from collections.abc import Callable

from tagstream.stream.evaluation import Evaluation
from tagstream.stream.group.evaluation import WorkerEvaluation
from tagstream.stream.group.log import GroupLog
from tagstream.stream.observer import Observer

INTERVAL = 1.0
BUDGET = 0.02  # the interval is stretched so that reporting takes at most this share of the time


class Reporter(Observer):
    def __init__(
        self, share: WorkerEvaluation, ledger: GroupLog, is_ours: Callable[[], bool]
    ) -> None:
        self._share, self._ledger, self._is_ours = share, ledger, is_ours
        self._entered: dict[int, tuple[int, ...]] = {}
        self._due = time.monotonic() + INTERVAL

    def tick(self, evaluation: Evaluation) -> None:
        if not self._is_ours():
            self._share.hand_over()
        elif time.monotonic() >= self._due:
            self.report()

    def report(self) -> None:
        """Output goes first: a post that is in an account is never predicted again."""
        started, share = time.thread_time(), self._share
        share.make_durable()
        for partition, account in share.accounts.items():
            if account.progress != self._entered.get(partition):
                account.source = {
                    "name": share.source.name,
                    "fingerprint": share.source.fingerprint,
                    "synthetic": share.source.synthetic,
                    "caveats": share.caveats,
                    "rejected": share.source.rejected_by_replayer,
                }
                self._ledger.enter(partition, account)
                self._entered[partition] = account.progress
        self._due = time.monotonic() + max(INTERVAL, (time.thread_time() - started) / BUDGET)
