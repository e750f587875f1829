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
from tagstream.stream.gates.results import content_of, write_result
from tagstream.stream.gates.thresholds import threshold_checks
from tagstream.stream.gates.verdict import Verdict
from tagstream.stream.monitor.watching import check_writable
from tagstream.stream.observer import Observer
from tagstream.stream.result import Result
from tagstream.stream.scoring.measures import measures_of
from tagstream.stream.scoring.metrics import REPORTED
from tagstream.stream.specs.gates import Thresholds
from tagstream.stream.specs.run import Spec

log = logging.getLogger(__name__)


class Gatekeeper(Observer):
    """Refuses a threshold that names no figure before the first post, and judges at the end."""

    def __init__(self, spec: Spec) -> None:
        self._gates = gates = spec.gates
        for file in filter(None, (gates.save_result, gates.junit)):
            check_writable(file)
        measures = measures_of([*REPORTED, *spec.study.metrics])
        self._sums = _SumsByUser([measure for measure in measures if measure.is_a_mean])
        self._coming = ["errors", *(measure.name for measure in measures)]
        self._is_by_user = spec.study.average == "user"
        self._verdict: Verdict | None = None
        self.observers: list[Observer] = [self]
        if gates.save_result or spec.outputs.keep_predictions:
            self.observers.append(self._sums)

    def start(self, evaluation: Evaluation) -> None:
        """Nested figures, such as those of splits, can be looked for only at the end."""
        if plain := [bound for bound in self._gates.all if "." not in bound.measure]:
            empty = evaluation.result()
            empty.settings |= {"average": "user"} if self._is_by_user else {}
            for figures in empty.models.values():
                figures |= dict.fromkeys(self._coming)
            _judge(empty, Thresholds(at_least=tuple(plain)))

    def conclude(self, result: Result, is_whole: bool, inputs: Sequence[os.stat_result]) -> None:
        """Thresholds judge only a run that `is_whole`. The result then has `extras["gates"]`."""
        gates = self._gates
        if self._sums in self.observers:
            result.by_user = self._sums.without_names()
        if gates.save_result:
            write_result(content_of(result), gates.save_result, inputs)
        if gates.all and is_whole:
            verdict = _judge(result, gates)
            result.extras["gates"], self._verdict = verdict.to_dict(), verdict
            if gates.junit:
                verdict.write_junit(gates.junit)

    def require_passed(self, result: Result) -> None:
        """Raise an error that carries the result, if a threshold was missed."""
        if self._verdict and self._verdict.failure:
            error = TagstreamError(self._verdict.failure)
            error.result = result
            raise error from None
        if self._verdict:
            log.info(f"{self._verdict.headline}.")


def _judge(result: Result, thresholds: Thresholds) -> Verdict:
    models = {name: dict(figures) for name, figures in result.models.items()}
    for measure in (threshold.measure for threshold in thresholds.all):
        if "@" in measure and "." not in measure:  # which need not be among the reported ones
            for name, figures in models.items():
                figures[measure] = result.metric(name, measure)
    checks = threshold_checks(result.to_dict() | {"models": models}, thresholds)
    return Verdict(result.data, list(checks))


class _SumsByUser(UserSums):
    saved_as = "--save-result"

    def without_names(self) -> dict[str, Any]:
        """Users in the order of their first scored posts. The digest shows that two runs agree.

        `counts` is there for the measures that leave out some of a user's posts.
        """
        users, posts = list(self.tally.users), self.tally.posts
        sums, counts = self.tally.weighted("post")
        found: dict[str, Any] = {"sums": {}, "counts": {}}
        for row, model in enumerate(self.models):
            found["sums"][model] = dict(zip(self.metrics, sums[:, row].T.copy(), strict=True))
            counted = zip(self.metrics, counts[:, row].T.copy(), strict=True)
            found["counts"][model] = {name: own for name, own in counted if (own != posts).any()}
        digest = hashlib.sha256(orjson.dumps([users, posts.tolist()])).hexdigest()
        return {"digest": digest, "posts": posts, **found}
