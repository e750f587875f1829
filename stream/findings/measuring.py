"""What observers of measures share: noting scored posts as they come, and counting them in bulk."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tagstream.posts.errors import InputError
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.findings.past_scorer import PastScorer
from tagstream.stream.observer import Observer, Step
from tagstream.stream.result import Result
from tagstream.stream.scoring.measures import measures_of
from tagstream.stream.scoring.metrics import Floats, per_post
from tagstream.stream.scoring.tally import (
    Arrays,
    Integers,
    ScoredPosts,
    Tally,
    figure,
    packed,
    parts_of,
    unpacked,
)

_MOST_POSTS = 65_536
_MOST_NOTES = 512


class MeasureObserver(Observer):
    """The run gives it its `average`, and a `past_scorer` if any of its measures needs the past."""

    average = "post"
    past_scorer: PastScorer | None = None

    def __init__(self, metrics: Any) -> None:
        self.measures = measures_of(metrics)
        self.metrics = [measure.name for measure in self.measures]
        self.parts = parts_of(self.measures)

    @property
    def vocabulary(self) -> list[str]:
        return self.past_scorer.vocabulary if self.past_scorer else []

    def covered(self, evaluation: Evaluation) -> list[str]:
        """The models that it measures: not those that joined a resumed run, which come last."""
        return [name for name in evaluation.models if name not in evaluation.joined]

    def start(self, evaluation: Evaluation) -> None:
        self.models, self.top = self.covered(evaluation), evaluation.settings.top

    def outcomes(self, step: Step, rows: NDArray[Any]) -> Integers:
        """By post and model."""
        return np.column_stack([step.outputs[name].outcomes[rows] for name in self.models])

    def past_values(self, rows: NDArray[Any]) -> list[Floats]:
        """The latest round's values of each part that needs the past."""
        if not self.past_scorer and any(measure.needs_past for measure in self.measures):
            raise InputError("measures of the past need `stream.evaluate` or `stream.run`")
        found = self.past_scorer.values if self.past_scorer else {}
        return [
            found[part.name][rows, : len(self.models)] for part in self.parts if part.needs_past
        ]

    def values(self, outcomes: Integers, past_values: Iterable[Floats]) -> Floats:
        """By post, model and part."""
        found, past_values = np.empty((len(self.parts), *outcomes.shape)), iter(past_values)
        for column, part in zip(found, self.parts, strict=True):
            if part.needs_past:
                column[:] = next(past_values)
            else:
                column[:] = per_post(part.name, outcomes.ravel(), self.top).reshape(outcomes.shape)
        return np.moveaxis(found, 0, -1)


class BufferedObserver(MeasureObserver, ABC):
    """Hands `count` many scored posts at once, however small the rounds are."""

    def __init__(self, metrics: Any) -> None:
        super().__init__(metrics)
        self.needs_lists = any(measure.of_exposure for measure in self.measures)
        self._notes: list[tuple[list[Any], list[Any]]] = []
        self._noted_posts = 0

    def keys(self, step: Step) -> NDArray[Any]:
        """Anything more that `count` needs, with a row for each post."""
        return step.scored

    @abstractmethod
    def count(self, posts: ScoredPosts, keys: NDArray[Any]) -> None: ...

    def observe(self, step: Step) -> None:
        if not len(rows := np.flatnonzero(step.scored)):
            return
        texts = [step.batch.columns.column("user")]
        if self.needs_lists:
            texts += [step.outputs[name].recommended(slice(None)) for name in self.models]
        numbers = [self.keys(step)[rows], self.outcomes(step, rows), *self.past_values(rows)]
        self._notes.append(([column.take(rows) for column in texts], numbers))
        self._noted_posts += len(rows)
        if self._noted_posts > _MOST_POSTS or len(self._notes) > _MOST_NOTES:
            self.settle()

    def settle(self) -> None:
        """Count all that has been noted."""
        if self._notes:
            texts, numbers = zip(*self._notes, strict=True)
            self._notes, self._noted_posts = [], 0
            users, *lists = map(pa.concat_arrays, zip(*texts, strict=True))
            keys, outcomes, *past_values = map(np.concatenate, zip(*numbers, strict=True))
            self.count(
                ScoredPosts(users, outcomes, self.values(outcomes, past_values), lists), keys
            )

    def figures(self, tally: Tally) -> dict[str, dict[str, float | None]]:
        """By model and measure."""
        self.settle()
        found = tally.figures(self.average, self.vocabulary)
        return {
            name: dict(zip(self.metrics, map(figure, row), strict=True))
            for name, row in zip(self.models, found, strict=True)
        }


class UserSums(BufferedObserver):
    """Keeps a `tally` with a row for each user."""

    per_user = True

    def start(self, evaluation: Evaluation) -> None:
        super().start(evaluation)
        self._tally = Tally(self.measures, len(self.models), self.per_user)

    @property
    def tally(self) -> Tally:
        self.settle()
        return self._tally

    def count(self, posts: ScoredPosts, keys: NDArray[Any]) -> None:
        self._tally.add(posts)

    def save(self) -> Arrays:
        return {"metrics": packed(self.metrics), **self.tally.save()}

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        require_same("metrics", arrays["metrics"], self.metrics)
        self._tally.load(arrays)


class TalliedMeasures(UserSums):
    """Adds to the result what counts of outcomes cannot give: means by user, novelty and so on."""

    def __init__(self, metrics: Any, average: str) -> None:
        super().__init__(metrics)
        self.per_user, self.saved_as = average == "user", f"measures averaged by {average}"

    def covered(self, evaluation: Evaluation) -> list[str]:
        return list(evaluation.models)

    def finish(self, evaluation: Evaluation, result: Result) -> None:
        for name, figures in self.figures(self.tally).items():
            result.models[name] |= figures


def require_same(kind: str, saved: NDArray[np.uint8], names: Sequence[str]) -> None:
    """Refuse to add to counts that were kept of something else."""
    if (before := unpacked(saved)) != list(names):
        raise InputError(f"the saved run has the {kind} {', '.join(before)}; go on with the same")
