"""Calling a model with all the posts of a span at once."""

from collections.abc import Sequence
from time import perf_counter_ns
from typing import Any

from tagstream.models.adapters.base import Adapter, ask, has_batch_method, teach
from tagstream.models.answers import Ranked
from tagstream.posts.post import Post
from tagstream.stream.engine.lane import Lane
from tagstream.stream.runners.python import FAILURES, ModelError, PythonRunner
from tagstream.stream.settings import Settings


class BatchRunner(PythonRunner):
    """Each post counts with an equal share of its batch's time.

    A batch to learn is all that one post's arrival made due, so the stream alone decides it.
    """

    posts_at_once = 1_024

    def __init__(self, name: str, model: Any, settings: Settings, lane: Lane) -> None:
        super().__init__(name, model, settings, lane)
        if isinstance(model, Adapter):
            model.begin(settings.top, settings.delay)

    @staticmethod
    def accepts(model: object) -> bool:
        methods = ("predict_many", "learn_many")
        return isinstance(model, Adapter) or any(has_batch_method(model, m) for m in methods)

    def predict(self, posts: Sequence[Post]) -> list[tuple[Ranked, int]]:
        queries = list(map(self.query, posts))
        try:
            self.call_started = perf_counter_ns()
            answers = ask(self.model, queries, self.settings.top)
        except FAILURES as error:
            raise self._error("predict", posts, error) from error
        took = self._took() // len(posts) or 1
        return [(self.counted(answer), took) for answer in answers]

    def learn(self, posts: Sequence[Post]) -> list[int]:
        queries = list(map(self.query, posts))
        try:
            self.call_started = perf_counter_ns()
            failures = teach(self.model, queries, [post.tags for post in posts])
        except FAILURES as error:
            raise self._error("learn", posts, error) from error
        took = self._took() // len(posts) or 1
        self.failures.count("learn", len(posts), failures)
        return [took] * len(posts)

    def close(self) -> None:
        super().close()
        if isinstance(self.model, Adapter):
            self.model.close()

    def _error(self, action: str, posts: Sequence[Post], error: BaseException) -> ModelError:
        if len(posts) > 1:
            action += f", in a batch of {len(posts):,} that began"
        return ModelError.of(self.name, action, posts[0], error)
