"""Saying when a model recommends nothing at all, which its score of 0 would not explain."""

import logging

from tagstream.models.adapters import Retrained, Service
from tagstream.models.adapters.base import Adapter
from tagstream.models.logged import Logged
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.observer import Observer
from tagstream.stream.result import Result

PATIENCE = 500  # scored posts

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
                advice = "predict_one should return tags, or scores"
                if isinstance(evaluation.models[name], Adapter):
                    advice = "if it reads titles, check that the posts have them"
                if isinstance(evaluation.models[name], Retrained):
                    advice = "it has not been trained yet, or the posts lack what it reads"
                if isinstance(evaluation.models[name], Service):
                    advice = "the service answers with empty lists"
                if isinstance(evaluation.models[name], Logged):
                    advice = "no post has suggestions, so check --suggested-field"
                log.info(
                    f"Model {name} has recommended nothing in {scores.scored:,} posts: {advice}."
                )
