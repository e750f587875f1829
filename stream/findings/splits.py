"""Results by kind of post: new or known user and resource, history, and session starts."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagstream.stream.engine.context import PostContext
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.findings.measuring import BufferedObserver, require_same
from tagstream.stream.observer import Step
from tagstream.stream.result import Result
from tagstream.stream.scoring.metrics import REPORTED, Scores
from tagstream.stream.scoring.tally import Arrays, ScoredPosts, Tally, packed


@dataclass(frozen=True)
class Split:
    """Groups of posts. `place` gives the position in `groups` of each post's group."""

    name: str
    groups: tuple[str, ...]
    place: Callable[[PostContext], NDArray[Any]]


SPLITS = (
    Split("user", ("new", "known"), lambda post: post.history > 0),
    Split("resource", ("new", "known"), lambda post: post.resource_history > 0),
    Split(
        "history",
        ("0 posts", "1 to 4", "5 to 19", "20 to 99", "100 or more"),
        lambda post: np.digitize(post.history, [1, 5, 20, 100]),
    ),
    Split("session", ("began", "continued"), lambda post: ~post.began_session),
)

REGULARS = Split("b_min", ("under 20", "20 or more"), lambda post: post.history + 1 >= 20)
"""Kowald's B_min = 20, which counts the post itself. Under last-post, it is `min_posts=20`."""


class Splits(BufferedObserver):
    """Reports `extras["splits"][split][group]`: `scored`, and each model's figures."""

    def __init__(self, splits: Sequence[Split] = SPLITS, metrics: Any = REPORTED) -> None:
        super().__init__(metrics)
        self.splits = splits
        self._counts: defaultdict[tuple[int, ...], Counter[int]] = defaultdict(Counter)

    def start(self, evaluation: Evaluation) -> None:
        super().start(evaluation)
        self._tallies: dict[tuple[int, int], Tally] = {}
        if self.average == "post" and not any(measure.needs_past for measure in self.measures):
            self.parts = []  # the counts of outcomes are enough
            return
        for number, split in enumerate(self.splits):
            for group in range(len(split.groups)):
                tally = Tally(self.measures, len(self.models), self.average == "user")
                self._tallies[number, group] = tally

    def keys(self, step: Step) -> NDArray[np.int64]:
        return np.array([split.place(step.context) for split in self.splits], np.int64).T

    def count(self, posts: ScoredPosts, keys: NDArray[np.int64]) -> None:
        for split, places in enumerate(keys.T):
            for group in np.unique(places).tolist():
                for model, column in enumerate(posts.outcomes[places == group].T):
                    self._scores(split, group, model).add(column)
                if self._tallies:
                    self._tallies[split, group].add(posts[places == group])

    def finish(self, evaluation: Evaluation, result: Result) -> None:
        self.settle()
        result.extras.setdefault("splits", {}).update(
            {
                split.name: {
                    name: self._figures(number, group) for group, name in enumerate(split.groups)
                }
                for number, split in enumerate(self.splits)
            }
        )

    def save(self) -> Arrays:
        self.settle()
        rows = [(*key, *item) for key, counts in self._counts.items() for item in counts.items()]
        names = packed(split.name for split in self.splits)
        saved: Arrays = {"splits": names, "counts": np.array(rows, np.int64).reshape(-1, 5)}
        for place, tally in enumerate(self._tallies.values()):
            saved |= {f"{place}.{name}": array for name, array in tally.save().items()}
        return saved | {"tallied": packed(self._tallied())}

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        require_same("splits", arrays["splits"], [split.name for split in self.splits])
        if self._tallies:
            require_same("splits of", arrays.get("tallied", packed([])), self._tallied())
        for place, tally in enumerate(self._tallies.values()):
            tally.load({name: arrays[f"{place}.{name}"] for name in tally.save()})
        self._counts.clear()
        for *key, outcome, count in arrays["counts"].tolist():
            self._counts[tuple(key)][outcome] = count

    def _tallied(self) -> list[str]:
        return [*self.metrics, f"by {self.average}"] if self._tallies else ["accuracy by post"]

    def _scores(self, split: int, group: int, model: int) -> Scores:
        scores = Scores(self.top)
        scores.counts = self._counts[split, group, model]
        return scores

    def _figures(self, split: int, group: int) -> dict[str, Any]:
        if self._tallies:
            models = self.figures(self._tallies[split, group])
        else:
            models = {
                name: self._scores(split, group, model).means(self.metrics)
                for model, name in enumerate(self.models)
            }
        return {"scored": self._scores(split, group, 0).scored, "models": models}
