"""Saying when a model recommends nothing at all, which its score of 0 would not explain."""

import logging

from tagstream.models.adapters import Retrained, Service
from tagstream.models.adapters.base import Adapter
from tagstream.models.logged import Logged
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.observer import Observer
from tagstream.stream.result import Result

PATIENCE = 500  # scored posts

_ADVICE = {
    Logged: "no post has suggestions, so check --suggested-field",
    Service: "the service answers with empty lists",
    Retrained: "it has not been trained yet, or the posts lack what it reads",
    Adapter: "if it reads titles, check that the posts have them",
    object: "predict_one should return tags, or scores",
}
"""For the first kind that a model is of."""

log = logging.getLogger(__name__)


class Silence(Observer):
    """Watches the models that are not built in."""

    def start(self, evaluation: Evaluation) -> None:
        runners = evaluation.model_set.runners
        self._unjudged = [name for name, runner in runners.items() if not runner.is_compiled]

    def tick(self, evaluation: Evaluation) -> None:
        self._judge(evaluation, PATIENCE)

    def finish(self, evaluation: Evaluation, result: Result) -> None:
        self._judge(evaluation, 1)

    def _judge(self, evaluation: Evaluation, posts: int) -> None:
        for name in [n for n in self._unjudged if evaluation.boards[n].total.scored >= posts]:
            self._unjudged.remove(name)
            scores = evaluation.boards[name].total
            if not (scores.mean("coverage") or evaluation.errors[name]):
                model = evaluation.models[name]
                advice = next(text for kind, text in _ADVICE.items() if isinstance(model, kind))
                log.info(
                    f"Model {name} has recommended nothing in {scores.scored:,} posts: {advice}."
                )
