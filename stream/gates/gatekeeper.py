"""What a run does for its gates: it keeps each user's sums, saves its result, and checks it."""

import hashlib
import logging
import os
from collections.abc import Sequence
from typing import Any

import orjson

from tagstream.posts.errors import TagstreamError
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.findings.measuring import UserSums
from tagstream.stream.gates.results import write_result
from tagstream.stream.gates.thresholds import threshold_checks
from tagstream.stream.gates.verdict import Verdict
from tagstream.stream.monitor.watching import check_writable
from tagstream.stream.observer import Observer
from tagstream.stream.result import Result
from tagstream.stream.scoring.measures import of_outcomes
from tagstream.stream.scoring.metrics import REPORTED
from tagstream.stream.specs.run import Spec

log = logging.getLogger(__name__)


class Gatekeeper(Observer):
    """Refuses a threshold that names no figure before the first post, and judges at the end."""

    def __init__(self, spec: Spec) -> None:
        self._gates = gates = spec.gates
        for file in filter(None, (gates.save_result, gates.junit)):
            check_writable(file)
        self._sums = _SumsByUser(of_outcomes([*REPORTED, *spec.study.metrics]))
        self._chosen = spec.study.metrics
        self._verdict: Verdict | None = None
        self.observers: list[Observer] = [self, *[self._sums] * bool(gates.save_result)]

    def start(self, evaluation: Evaluation) -> None:
        if self._gates.all:
            empty = evaluation.result()
            for figures in empty.models.values():
                figures |= dict.fromkeys(self._chosen)
            self._judge(empty)

    def conclude(self, result: Result, is_whole: bool, inputs: Sequence[os.stat_result]) -> None:
        """Thresholds judge only a run that `is_whole`. The result then has `extras["gates"]`."""
        gates = self._gates
        if gates.all and is_whole:
            verdict = self._judge(result)
            result.extras["gates"], self._verdict = verdict.to_dict(), verdict
            if gates.junit:
                verdict.write_junit(gates.junit)
        if gates.save_result:
            content = result.to_dict() | {"by_user": self._sums.without_names()}
            write_result(content, gates.save_result, inputs)

    def require_passed(self, result: Result) -> None:
        """Raise an error that carries the result, if a threshold was missed."""
        if self._verdict and self._verdict.failure:
            error = TagstreamError(self._verdict.failure)
            error.result = result
            raise error from None
        if self._verdict:
            log.info(f"{self._verdict.headline}.")

    def _judge(self, result: Result) -> Verdict:
        content = result.to_dict()
        content["models"] = {name: dict(figures) for name, figures in result.models.items()}
        for measure in (threshold.measure for threshold in self._gates.all):
            for name, figures in content["models"].items():
                if "@" in measure and "." not in measure and measure not in figures:
                    figures[measure] = result.metric(name, measure)
        return Verdict(result.data, list(threshold_checks(content, self._gates)))


class _SumsByUser(UserSums):
    saved_as = "--save-result"

    def without_names(self) -> dict[str, Any]:
        """Users in the order of their first scored posts. The digest shows that two runs agree."""
        users, posts = list(self.tally.users), self.tally.posts
        sums, _ = self.tally.weighted("post")
        return {
            "digest": hashlib.sha256(orjson.dumps([users, posts.tolist()])).hexdigest(),
            "posts": posts,
            "sums": {
                model: dict(zip(self.metrics, sums[:, place].T.copy(), strict=True))
                for place, model in enumerate(self.models)
            },
        }
