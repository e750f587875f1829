"""One run of one model, as a worker makes it, and what is kept of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagstream.models.registry import builtin_class, parse_spec
from tagstream.posts.errors import TagstreamError
from tagstream.replay.options import ReadOptions
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.experiments.studies.data import SharedPosts
from tagstream.stream.experiments.tuning.grid import Maker, make
from tagstream.stream.findings.measuring import UserSums
from tagstream.stream.findings.sessions import DetectorScore
from tagstream.stream.findings.splits import REGULARS
from tagstream.stream.monitor.redaction import redacted
from tagstream.stream.observer import Observer, Step
from tagstream.stream.result import Interrupted, Result
from tagstream.stream.running import run
from tagstream.stream.scoring.measures import measures_of
from tagstream.stream.scoring.tally import ScoredPosts, Tally, figure, ratio
from tagstream.stream.specs.run import Spec

CURVE_POINTS = 50

Record = dict[str, Any]
"""A run's `--json` result, or only an `error`."""


@dataclass(frozen=True, eq=False)
class Job:
    """A cell of a study, or with `earlier` a trial on that many posts from the start."""

    spec: Spec
    name: str
    model: Maker
    earlier: int | None = None
    reported: Sequence[str] = ()  # the measures of the study's tests and curves
    regulars: bool = False
    session_detector: bool = False

    @property
    def releases_the_gil(self) -> bool:
        builtin = isinstance(self.model, str) and builtin_class(parse_spec(self.model)[0])
        return bool(builtin) and not any(m.needs_past for m in measures_of(self.spec.study.metrics))

    def public_spec(self) -> dict[str, Any]:
        """Every option of the single run that gives the same figures."""
        model = self.model if isinstance(self.model, str) else f"<{self.name} object>"
        return replace(self.spec, models=(model,)).public()

    def run(self, posts: SharedPosts, observers: Sequence[Observer] = ()) -> Record:
        spec = replace(self.spec, file=None, reading=ReadOptions(seed=self.spec.seed))
        own: list[Observer] = []
        if self.reported:
            own.append(_FoldsAndCurve(self.reported, self.regulars))
        if self.session_detector:
            own.append(DetectorScore())
        try:
            model = {self.name: make(self.model, spec.seed)}
            source = posts.first(self.earlier or posts.total)
            return run(spec, source, model, [*own, *observers]).to_dict()
        except Interrupted:
            return {"error": "it was interrupted"}
        except (Exception, SystemExit) as error:
            kind = "" if isinstance(error, TagstreamError) else f"{type(error).__name__}: "
            return {"error": redacted(f"{kind}{error}")}


def figures_in(record: Record) -> dict[str, Any]:
    [figures] = record["models"].values()
    return dict(figures)


class _FoldsAndCurve(UserSums):
    """Reports what a study needs for its tests and curves, without naming any user."""

    def __init__(self, metrics: Sequence[str], regulars: bool) -> None:
        super().__init__(metrics)
        self._regulars = Tally(self.measures, 1, per_user=True) if regulars else None
        self._charted = next((measure for measure in self.measures if measure.parts), None)
        self._values = [np.empty((0, len(self.parts)), np.float32)]

    def keys(self, step: Step) -> NDArray[Any]:
        return REGULARS.place(step.context)

    def count(self, posts: ScoredPosts, keys: NDArray[Any]) -> None:
        super().count(posts, keys)
        self._values.append(posts.values[:, 0].astype(np.float32))
        if self._regulars:
            self._regulars.add(posts[keys])

    def finish(self, evaluation: Evaluation, result: Result) -> None:
        tallies = {"all": self.tally} | ({"regulars": self._regulars} if self._regulars else {})
        result.extras["folds"] = {users: self._folds(tally) for users, tally in tallies.items()}
        result.extras["curve"] = self._curve()

    def _folds(self, tally: Tally) -> dict[str, Any]:
        without, weights = tally.without_each_fold(self.average, self.vocabulary)
        by_measure = zip(self.metrics, without[:, 0].T, strict=True)
        return {
            "folds": tally.folds(),
            "scored": int(tally.posts.sum()),
            "figures": self.figures(tally)[self.models[0]],
            "weights": weights.tolist(),
            "without": {name: list(map(figure, column)) for name, column in by_measure},
        }

    def _curve(self) -> dict[str, Any] | None:
        """The first measure that posts have values of, over equal stretches of the scored posts."""
        values = np.concatenate(self._values)
        if not (self._charted and len(values)):
            return None
        stretches = np.array_split(values, min(CURVE_POINTS, len(values) // 50 + 1))
        means = [ratio(np.nansum(s, 0, float), (~np.isnan(s)).sum(0)) for s in stretches]
        return {
            "metric": self._charted.name,
            "posts": np.cumsum(list(map(len, stretches))).tolist(),
            "values": list(map(figure, self.tally.combined(self._charted, np.array(means)))),
        }
