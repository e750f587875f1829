"""Load-testing models in process. The observer does no arithmetic until the test is over."""

import math
import time
from collections.abc import Collection
from dataclasses import replace
from tempfile import TemporaryFile

import numpy as np

from tagstream.stream.evaluation import Evaluation
from tagstream.stream.latency.history import CostByHistory
from tagstream.stream.latency.measured import Measured
from tagstream.stream.latency.plan import LoadPlan
from tagstream.stream.monitor.measures.notes import Notes
from tagstream.stream.observer import Observer, Step
from tagstream.stream.result import Result


class Recorder(Observer):
    """With `give_up_above`, it stops the test as soon as the p99 is certain to exceed that."""

    def __init__(
        self, plan: LoadPlan, models: Collection[str], give_up_above: float | None = None
    ) -> None:
        self._plan, self._bound = plan, give_up_above
        self.measured = Measured(plan, models)
        self._gave_up = False
        self._slow = 0
        self._measuring_from = math.inf  # when the warm-up ends
        self._notes = Notes(models, TemporaryFile)

    def observe(self, step: Step) -> None:
        plan, measured, posts = self._plan, self.measured, len(step.scored)
        if not measured.sent and (planned := step.batch.extra("planned")) is not None:
            self._measuring_from = planned[0] - plan.first_due
        measured.sent += posts
        before, measured.scored = measured.scored, max(measured.sent - plan.warm_posts, 0)
        if not measured.scored and step.finished < self._measuring_from:
            return
        self._notes.take(step)
        measured.handled += posts
        measured.seconds = step.finished - self._measuring_from
        if self._bound is not None:
            overdue = plan.due(measured.seconds - self._bound)
            self._slow += max(min(overdue, measured.scored) - before, 0)

    def tick(self, evaluation: Evaluation) -> None:
        plan, scored, elapsed = self._plan, self.measured.scored, time.time() - self._measuring_from
        if scored == plan.posts:
            return
        self._gave_up |= elapsed > plan.deadline
        if self._bound is not None:
            overdue = max(plan.due(elapsed - self._bound) - scored, 0)
            self._gave_up |= self._slow + overdue > plan.posts / 100
        if self._gave_up:
            evaluation.stop()

    def finish(self, evaluation: Evaluation, result: Result) -> None:
        measured, start = self.measured, self._measuring_from
        measured.interrupted = result.interrupted and not self._gave_up
        waits, elapsed = measured.timings.end_to_end, max(time.time() - start, 0)
        measured.unscored = self._plan.add_overdue(waits, measured.scored, elapsed)
        by_history = {name: CostByHistory() for name in evaluation.models}
        warm = measured.handled - measured.scored
        for rounds in self._notes.drain():
            planned = rounds.planned.copy()
            planned[:warm], warm = np.nan, max(warm - len(planned), 0)
            measured.timings.add(replace(rounds, planned=planned), evaluation.source)
            measured.progression.add(
                planned - start, rounds.spans[:, 2] - start, ~np.isnan(planned)
            )
            for name, work in rounds.work.items():
                by_history[name].add(rounds, work)
        for name, board in evaluation.boards.items():
            coverage = (board.total if board.total.scored else board.late).mean("coverage")
            measured.figures[name] = {
                "by_history": by_history[name].to_list(),
                "coverage": coverage,
            }
            measured.failures[name] = evaluation.model_set.runners[name].failures

    def close(self) -> None:
        self._notes.close()
