"""How well the session detector foresees a switch of topic."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagstream.models.base import Recommender
from tagstream.models.parts.events import Query
from tagstream.models.parts.kernel import Kernel
from tagstream.models.parts.ranking import Ranking
from tagstream.models.session_detector import Detector, SessionDetector
from tagstream.stream.engine.lane import Lane
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.observer import Observer, Step
from tagstream.stream.result import Result
from tagstream.stream.runners.compiled import CompiledRunner
from tagstream.stream.scoring.metrics import Outcomes
from tagstream.stream.scoring.tally import Arrays


class Caller(Detector):
    """Answers with some tag when it expects a new session, and else with none."""

    def predict(self, query: Query, ranking: Ranking) -> None:
        if self.starts_session(query):
            ranking.offer(0, 1.0)


class _AsRecommender(Recommender):
    """The detector in a form that the loop can drive, so that it sees only what models see."""

    def describe(self) -> Kernel:
        detector = SessionDetector()
        return Caller(kappa=detector.kappa, k=detector.k)


class DetectorScore(Observer):
    """Reports `extras["session_detector"]`, over the scored posts.

    A new user's post always starts a session and is always called one, so the figures for
    `known_users` are the test of the detector.
    """

    def __init__(self) -> None:
        self._posts = np.zeros((2, 2, 2), np.int64)  # by known user, began and called

    def start(self, evaluation: Evaluation) -> None:
        model = _AsRecommender()
        settings = evaluation.settings.updated(top=1)
        self._lane = lane = Lane(model.vocabulary, settings, reads_text=False)
        self._runner = runner = CompiledRunner("detector", model, settings, lane)
        names = model.vocabulary.state
        self._savers: dict[str, Callable[[], Arrays]] = {
            "names.": names.to_arrays,
            "detector.": runner.save,
            "queue.": lane.save,
        }
        self._loaders: dict[str, Callable[[Arrays], None]] = {
            "names.": names.restore,
            "detector.": runner.load,
            "queue.": lane.load,
        }

    def observe(self, step: Step) -> None:
        output = self._runner.run_round(self._lane.admit(step.batch))
        called = Outcomes(output.outcomes, top=1).coverage() > 0
        kinds = 4 * (step.context.history > 0) + 2 * step.context.began_session + called
        self._posts += np.bincount(kinds[step.scored], minlength=8).reshape(2, 2, 2)

    def finish(self, evaluation: Evaluation, result: Result) -> None:
        result.extras["session_detector"] = {
            "known_users": _figures(self._posts[1]),
            "all_users": _figures(self._posts.sum(axis=0)),
        }

    def save(self) -> Arrays:
        return {"posts": self._posts.copy()} | {
            prefix + path: column
            for prefix, save in self._savers.items()
            for path, column in save().items()
        }

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self._posts = np.array(arrays["posts"])
        for prefix, load in self._loaders.items():
            load({k.removeprefix(prefix): arrays[k] for k in arrays if k.startswith(prefix)})


def _figures(posts: NDArray[np.int64]) -> dict[str, float | None]:
    (_, false_alarms), (missed, found) = posts.tolist()
    scored, began, called = int(posts.sum()), found + missed, found + false_alarms
    return {
        "scored": scored,
        "began": began,
        "called": called,
        "precision": found / called if called else None,
        "recall": found / began if began else None,
        "base_rate": began / scored if scored else None,
    }
