"""Whether a difference between two models is real."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagstream.models.parameters import choice, number, whole
from tagstream.posts.errors import InputError
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.findings import statistics
from tagstream.stream.findings.measuring import UserSums
from tagstream.stream.findings.splits import REGULARS
from tagstream.stream.observer import Step
from tagstream.stream.result import Result
from tagstream.stream.scoring.metrics import Floats
from tagstream.stream.scoring.tally import ScoredPosts, figure, ratio
from tagstream.stream.specs.measures import CONFIDENCE, RESAMPLES


@dataclass(frozen=True)
class _Estimate:
    """One model's figure, and how it varies with the users."""

    value: float
    varied: Floats | None  # in each resample, or without each fold if there is no `by_user`
    weights: Floats  # of the users, or of the folds
    by_user: Floats | None


class Significance(UserSums):
    """Reports `extras["significance"]`: an interval for each model, and the comparisons.

    Every model is compared with each of `against`, and the first of each of `pairs` with the
    second. After the run, `compare` takes any other pair. It keeps a few sums for each user.
    """

    reported_as = "significance"

    def __init__(
        self,
        against: Iterable[str] | str = (),
        metrics: Any = "f1@5",
        *,
        pairs: Iterable[tuple[str, str]] = (),
        confidence: float = CONFIDENCE,
        resamples: int = RESAMPLES,
        seed: int = 0,
    ) -> None:
        super().__init__(metrics)
        self.against, self.pairs = listed(against), list(pairs)
        self.confidence = number("confidence", confidence, 0.5, 0.999)
        self.resamples, self.seed = whole("resamples", resamples, 100, 100_000), seed

    def start(self, evaluation: Evaluation) -> None:
        super().start(evaluation)
        left_out = evaluation.models.keys() - self.models
        self.pairs = [pair for pair in self.pairs if left_out.isdisjoint(pair)]
        for name in (*self.against, *(name for pair in self.pairs for name in pair)):
            self._require(name)
        self._estimates: dict[tuple[str, str], _Estimate] = {}

    def count(self, posts: ScoredPosts, keys: NDArray[Any]) -> None:
        super().count(posts, keys)
        self._estimates = {}

    def interval(self, model: str, metric: str | None = None) -> dict[str, float | None]:
        """The model's figure, between `low` and `high`."""
        estimate = self._estimate(model, metric)
        return {"mean": figure(estimate.value), **self._bounds(estimate)}

    def compare(self, model: str, against: str, metric: str | None = None) -> dict[str, Any]:
        """`model`'s figure less the other's, with an interval and the tests.

        `verdict` follows the interval, and so weighs users as the reported figures do.
        `verdict_by_user` follows the paired t test, in which users count equally.
        """
        metric = metric or self.metrics[0]
        ours, theirs = self._estimate(model, metric), self._estimate(against, metric)
        sign = -1 if self.measures[self.metrics.index(metric)].lower_is_better else 1
        varied = (
            None if ours.varied is None or theirs.varied is None else ours.varied - theirs.varied
        )
        difference = replace(ours, value=ours.value - theirs.value, varied=varied)
        bounds = self._bounds(difference)
        low, high = sorted(sign * (bound or 0) for bound in bounds.values())

        if ours.by_user is None or theirs.by_user is None:
            gains = np.empty(0) if varied is None else varied.round(statistics.DIGITS)
            by_user: dict[str, Any] = {
                "verdict_by_user": None,
                "users_better": None,
                "users_worse": None,
                "p": {},
            }
        else:
            both = ~np.isnan(ours.by_user + theirs.by_user)
            means = sign * ours.by_user[both], sign * theirs.by_user[both]
            gains, by_user = statistics.gains_of(*means), self._tests_by_user(*means)
        return {
            "model": model,
            "against": against,
            "metric": metric,
            "verdict": statistics.verdict(gains, low > 0, high < 0),
            "difference": figure(round(difference.value, statistics.DIGITS)),
            **bounds,
            **by_user,
        }

    def finish(self, evaluation: Evaluation, result: Result) -> None:
        pairs = [(name, other) for other in self.against for name in self.models if name != other]
        result.extras[self.reported_as] = {
            "users": len(self.tally.users),
            "confidence": self.confidence,
            "resamples": self.resamples,
            "intervals": {
                name: {metric: self.interval(name, metric) for metric in self.metrics}
                for name in self.models
            },
            "comparisons": [
                self.compare(*pair, metric)
                for pair in dict.fromkeys([*self.pairs, *pairs])
                for metric in self.metrics
            ],
        }

    def _tests_by_user(self, ours: Floats, theirs: Floats) -> dict[str, Any]:
        gains, p = statistics.gains_of(ours, theirs), statistics.p_values(ours, theirs)
        is_clear = p["paired_t"] is not None and p["paired_t"] < 1 - self.confidence
        lead = gains.sum() if is_clear else 0
        return {
            "verdict_by_user": statistics.verdict(gains, lead > 0, lead < 0),
            "users_better": int((gains > 0).sum()),
            "users_worse": int((gains < 0).sum()),
            "p": p,
        }

    def _bounds(self, estimate: _Estimate) -> dict[str, float | None]:
        value, varied, weights = estimate.value, estimate.varied, estimate.weights
        if estimate.by_user is not None or varied is None:
            return statistics.interval(varied, weights, self.confidence)
        found = statistics.jackknife(value, varied, weights, self.confidence)
        return {"low": found["low"], "high": found["high"]}

    def _require(self, model: str) -> None:
        if model not in self.models:
            raise InputError(f"{model} is not among the models: {', '.join(self.models)}")

    def _estimate(self, model: str, metric: str | None) -> _Estimate:
        self._require(model)
        self.settle()
        self._estimates = self._estimates or self._estimate_all()
        return self._estimates[model, choice("metric", metric or self.metrics[0], *self.metrics)]

    def _estimate_all(self) -> dict[tuple[str, str], _Estimate]:
        """All share the resamples, so differences are paired."""
        tally, vocabulary = self.tally, self.vocabulary
        figures = tally.figures(self.average, vocabulary)
        totals, weights = tally.weighted(self.average)
        resampled = None
        if tally.parts and len(totals) >= statistics.LEAST_USERS:
            flat = (column.reshape(len(totals), -1) for column in (totals, weights))
            resampled = statistics.resampled_means(
                next(flat), next(flat), self.resamples, self.seed
            )
            resampled = resampled.T.reshape(-1, *totals.shape[1:])
        if self.needs_lists:
            without_fold, folds = tally.without_each_fold(self.average, vocabulary)

        found = {}
        for place, measure in enumerate(self.measures):
            for row, name in enumerate(self.models):
                value = float(figures[row, place])
                if measure.of_exposure:  # a resample repeats users, and so holds fewer tags
                    estimate = _Estimate(value, without_fold[:, row, place], folds, None)
                else:
                    estimate = _Estimate(
                        value,
                        None if resampled is None else tally.combined(measure, resampled[:, row]),
                        weights[:, row, tally.parts.index(measure.parts[0].name)],
                        tally.combined(measure, ratio(totals[:, row], weights[:, row])),
                    )
                found[name, measure.name] = estimate
        return found


class SignificanceForRegulars(Significance):
    """The same tests on the posts that are a user's 20th or later, where Kowald makes them."""

    reported_as = "significance_b_min"
    optional = True

    def start(self, evaluation: Evaluation) -> None:
        super().start(evaluation)
        self._has_missed_posts = any(board.total.scored for board in evaluation.boards.values())

    def keys(self, step: Step) -> NDArray[Any]:
        return REGULARS.place(step.context)

    def count(self, posts: ScoredPosts, keys: NDArray[Any]) -> None:
        super().count(posts[keys], keys)

    def finish(self, evaluation: Evaluation, result: Result) -> None:
        if self._has_missed_posts:
            result.caveats.append("The checkpoint holds no tests for the users with 20 posts.")
        else:
            super().finish(evaluation, result)

    def save(self) -> dict[str, NDArray[Any]]:
        return super().save() | {"missed": np.array([self._has_missed_posts])}

    def load(self, arrays: Any) -> None:
        super().load(arrays)
        self._has_missed_posts = bool(arrays["missed"][0])


def listed(names: Iterable[str] | str) -> Sequence[str]:
    """One name or several, each once."""
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))
