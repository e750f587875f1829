"""The leaderboard's figures that the curves cannot give: means over users, and other measures."""

import time
from collections.abc import Sequence

from tagstream.stream.evaluation import Evaluation
from tagstream.stream.findings.measuring import TalliedMeasures
from tagstream.stream.findings.observers import ChosenMeasures

SHARE = 0.01
"""Adding up walks every user's sums, so it gets at most this share of the time."""


class Totals:
    """Each model's figures since the start, as the run's result will have them.

    `uncharted` are the run's own measures that are not among those `charted`.
    """

    def __init__(self, evaluation: Evaluation, charted: Sequence[str]) -> None:
        observers, self._boards = evaluation.observers, evaluation.boards
        chosen = [m for one in observers if isinstance(one, ChosenMeasures) for m in one.metrics]
        self.uncharted = [name for name in chosen if name not in charted]
        self._measures = [*charted, *self.uncharted]
        self._tallier = next((one for one in observers if isinstance(one, TalliedMeasures)), None)
        self.by_user = bool(self._tallier and self._tallier.per_user)
        self._tallied: dict[str, dict[str, float | None]] = {}
        self._due = 0.0

    def add_up_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.add_up()

    def add_up(self) -> None:
        if self._tallier:
            tally = self._tallier.tally  # the run pays for this in any case
            began = time.thread_time()
            self._tallied = self._tallier.figures(tally)
            self._due = time.monotonic() + (time.thread_time() - began) / SHARE

    def of(self, model: str) -> dict[str, float | None]:
        """A figure that has not been added up yet is `None`."""
        found = {name: self._tallied.get(model, {}).get(name) for name in self._measures}
        if self.by_user:
            return found
        tallied = self._tallier.metrics if self._tallier else ()
        return found | self._boards[model].total.means([m for m in found if m not in tallied])
