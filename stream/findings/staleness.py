"""What it costs that a model is retrained only every so often."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagstream.models.adapters.retrained import Retrained
from tagstream.models.registry import Model
from tagstream.posts.durations import DAY, format_duration
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.findings.table import Column, Table, count_column, figure_column
from tagstream.stream.findings.titles import metric_title
from tagstream.stream.observer import Observer, Step
from tagstream.stream.result import Result
from tagstream.stream.scoring.measures import of_outcomes
from tagstream.stream.scoring.metrics import per_post
from tagstream.stream.specs.run import Spec


class Staleness(Observer):
    """Splits a retrained model's figure by the time since its training.

    A period of two to seven days is split by the day, and any other in quarters. Posts before the
    first training are left out: they show the cost of having no model, not of an old one.
    """

    optional = True

    def __init__(self, models: Mapping[str, Model], metric: str, top: int) -> None:
        self._models = {name: m for name, m in models.items() if isinstance(m, Retrained)}
        self._metric, self._top = metric, top
        self._sums = {}  # for each model, the posts and the metric's sum at each age
        for name, model in self._models.items():
            days = model.period / DAY
            self._sums[name] = np.zeros((2, int(days) if days in range(2, 8) else 4))

    def observe(self, step: Step) -> None:
        for name, model in self._models.items():
            sums, outcomes = self._sums[name], step.outputs[name].outcomes[step.scored]
            values = per_post("coverage", outcomes, self._top)
            trained = np.maximum.accumulate(values) > 0 if not sums.any() else slice(None)
            ages = model.age(step.stream_times[step.scored][trained])
            groups = np.minimum(ages * sums.shape[1] // model.period, sums.shape[1] - 1).astype(int)
            np.add.at(sums[0], groups, 1)
            np.add.at(sums[1], groups, per_post(self._metric, outcomes[trained], self._top))

    def finish(self, evaluation: Evaluation, result: Result) -> None:
        found = {name: self._of(name) for name, sums in self._sums.items() if sums.any()}
        if found:
            result.extras["staleness"] = found

    def save(self) -> dict[str, NDArray[np.float64]]:
        return {name: sums.copy() for name, sums in self._sums.items()}

    def load(self, saved: Mapping[str, NDArray[np.float64]]) -> None:
        self._sums |= {name: saved[name].copy() for name in self._sums.keys() & saved.keys()}

    def _of(self, name: str) -> dict[str, Any]:
        posts, sums = self._sums[name].tolist()
        width = self._models[name].period / len(posts)
        ages = [
            {"from": n * width, "to": (n + 1) * width, "scored": int(count), "mean": total / count}
            for n, (count, total) in enumerate(zip(posts, sums, strict=True))
            if count
        ]
        cost = ages[0]["mean"] - sum(sums) / sum(posts) if len(ages) > 1 else None
        return {"metric": self._metric, "ages": ages, "cost": cost}


def staleness_observers(models: Mapping[str, Model], spec: Spec) -> list[Observer]:
    """One if a model is retrained, unless workers share the posts."""
    if spec.operation.group or not any(isinstance(model, Retrained) for model in models.values()):
        return []
    return [Staleness(models, (*of_outcomes(spec.study.metrics), "f1@5")[0], spec.settings.top)]


def staleness_table(staleness: Mapping[str, Any]) -> Table:
    """From `result.extras["staleness"]`."""
    measure = metric_title(next(iter(staleness.values()))["metric"])
    rows = [
        [
            name,
            "{} to {}".format(*map(format_duration, (age["from"], age["to"]))),
            age["scored"],
            age["mean"],
        ]
        for name, found in staleness.items()
        for age in found["ages"]
    ]
    notes = [
        f"At its freshest, {name} scores {found['cost']:+.4f} against its mean. "
        "Posts that differ by hour or weekday are part of that."
        for name, found in staleness.items()
        if found["cost"] is not None
    ]
    columns = [Column("Model"), Column("Age"), count_column("Posts"), figure_column(measure)]
    return Table(f"{measure} by the time since training, averaged by post", columns, rows, notes)
