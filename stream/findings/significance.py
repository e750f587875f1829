"""Whether a difference between two models is real."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagstream.models.parameters import choice, number, whole
from tagstream.posts.errors import InputError
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.findings import statistics
from tagstream.stream.findings.buffered import (
    Arrays,
    BufferedObserver,
    packed,
    require_same,
    unpacked,
)
from tagstream.stream.observer import Step
from tagstream.stream.result import Result
from tagstream.stream.scoring.metrics import Floats, parse_metric, per_post
from tagstream.stream.specs.run import CONFIDENCE, RESAMPLES


class Significance(BufferedObserver):
    """Reports `extras["significance"]`: an interval for each model, and the comparisons.

    Every model is compared with each of `against`, and the first of each of `pairs` with the
    second. After the run, `compare` takes any other pair. It keeps a few sums for each user.
    """

    def __init__(
        self,
        against: Iterable[str] | str = (),
        metrics: Iterable[str] | str = "f1@5",
        *,
        pairs: Iterable[tuple[str, str]] = (),
        confidence: float = CONFIDENCE,
        resamples: int = RESAMPLES,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.against, self.metrics, self.pairs = listed(against), listed(metrics), list(pairs)
        for metric in self.metrics:
            parse_metric(metric)
        self.confidence = number("confidence", confidence, 0.5, 0.999)
        self.resamples, self.seed = whole("resamples", resamples, 100, 100_000), seed
        # By name, because the evaluator's numbers change when it forgets idle users.
        self._users: dict[str, int] = {}
        self._posts = np.zeros(0, np.int64)

    def start(self, evaluation: Evaluation) -> None:
        super().start(evaluation)
        for name in (*self.against, *(name for pair in self.pairs for name in pair)):
            self._place(name, self.metrics[0])
        self._sums: Floats = np.zeros((0, len(self.models), len(self.metrics)))  # for each user

    def keys(self, step: Step) -> NDArray[np.int64]:
        users = step.batch.columns.column("user").filter(step.scored).dictionary_encode()
        known = self._users
        numbers = [known.setdefault(name, len(known)) for name in users.dictionary.to_pylist()]
        return np.array(numbers, np.int64).take(np.asarray(users.indices, np.int64))

    def count(self, keys: NDArray[np.int64], outcomes: NDArray[np.int64]) -> None:
        if len(self._users) > len(self._posts):
            more = len(self._users) * 3 // 2 - len(self._posts)
            self._posts = np.pad(self._posts, (0, more))
            self._sums = np.pad(self._sums, [(0, more), (0, 0), (0, 0)])
        np.add.at(self._posts, keys, 1)
        for model, column in enumerate(outcomes.T):
            for place, metric in enumerate(self.metrics):
                np.add.at(self._sums[:, model, place], keys, per_post(metric, column, self.top))
        vars(self).pop("_resampled", None)

    def interval(self, model: str, metric: str | None = None) -> dict[str, float | None]:
        """The model's mean over posts, between `low` and `high`."""
        place = self._place(model, metric)
        sums, posts = self._by_user()
        resampled = None if self._resampled is None else self._resampled[place]
        mean = float(sums[:, *place].sum() / posts.sum()) if len(posts) else None
        return {"mean": mean, **statistics.interval(resampled, posts, self.confidence)}

    def compare(self, model: str, against: str, metric: str | None = None) -> dict[str, Any]:
        """By how much `model` is ahead, with an interval and the tests.

        `verdict` follows the interval, and so weighs users by their posts as every reported mean
        does. `verdict_by_user` follows the paired t test, in which users count equally.
        """
        ours, theirs = self._place(model, metric), self._place(against, metric)
        sums, posts = self._by_user()
        resampled = None if (draws := self._resampled) is None else draws[ours] - draws[theirs]
        bounds = statistics.interval(resampled, posts, self.confidence)
        low, high = bounds["low"] or 0, bounds["high"] or 0

        means = sums[:, *ours] / posts, sums[:, *theirs] / posts
        gains, p = statistics.gains_of(*means), statistics.p_values(*means)
        is_clear = p["paired_t"] is not None and p["paired_t"] < 1 - self.confidence
        lead = gains.sum() * is_clear
        return {
            "model": model,
            "against": against,
            "metric": self.metrics[ours[1]],
            "verdict": statistics.verdict(gains, low > 0, high < 0),
            "difference": float(np.average(gains, weights=posts)) if len(posts) else None,
            **bounds,
            "verdict_by_user": statistics.verdict(gains, lead > 0, lead < 0),
            "users_better": int((gains > 0).sum()),
            "users_worse": int((gains < 0).sum()),
            "p": p,
        }

    def finish(self, evaluation: Evaluation, result: Result) -> None:
        pairs = [(name, other) for other in self.against for name in self.models if name != other]
        result.extras["significance"] = {
            "users": len(self._users),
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

    def save(self) -> Arrays:
        sums, posts = self._by_user()
        names = {"users": packed(self._users), "metrics": packed(self.metrics)}
        return names | {"posts": posts.copy(), "sums": sums.copy()}

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        require_same("metrics", arrays["metrics"], self.metrics)
        self._users = {name: place for place, name in enumerate(unpacked(arrays["users"]))}
        self._posts, self._sums = np.array(arrays["posts"]), np.array(arrays["sums"])
        vars(self).pop("_resampled", None)

    def _place(self, model: str, metric: str | None) -> tuple[int, int]:
        if model not in self.models:
            raise InputError(f"{model} is not among the models: {', '.join(self.models)}")
        metric = choice("metric", metric or self.metrics[0], *self.metrics)
        return self.models.index(model), self.metrics.index(metric)

    def _by_user(self) -> tuple[Floats, NDArray[np.int64]]:
        self.settle()
        return self._sums[: len(self._users)], self._posts[: len(self._users)]

    @cached_property
    def _resampled(self) -> Floats | None:
        """By model, metric and resample. All share the resamples, so differences are paired."""
        sums, posts = self._by_user()
        if len(posts) < statistics.LEAST_USERS:
            return None
        flat = sums.reshape(len(posts), -1)
        means = statistics.resampled_means(flat, posts, self.resamples, self.seed)
        return means.reshape(*sums.shape[1:], -1)


def listed(names: Iterable[str] | str) -> Sequence[str]:
    """One name or several, each once."""
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))
