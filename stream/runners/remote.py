"""Calling a service. Calls overlap within a span, and all are answered before the next begins."""

import logging
from collections.abc import Iterator, Sequence
from time import perf_counter_ns

from tagstream.models.adapters.service import Service
from tagstream.models.answers import Ranked
from tagstream.posts.post import Post
from tagstream.stream.engine.lane import Lane
from tagstream.stream.runners.batched import BatchRunner
from tagstream.stream.settings import Settings

_TURNS = 4  # calls in a row on a connection before failures are counted

log = logging.getLogger(__name__)


class RemoteRunner(BatchRunner):
    model: Service

    def __init__(self, name: str, model: Service, settings: Settings, lane: Lane) -> None:
        super().__init__(name, model, settings, lane)
        self.posts_at_once = model.concurrency

    @staticmethod
    def accepts(model: object) -> bool:
        return isinstance(model, Service)

    def predict(self, posts: Sequence[Post]) -> list[tuple[Ranked, int]]:
        return [
            (self.counted(answer), took)
            for piece in self._pieces(posts, _TURNS * self.model.concurrency)
            for answer, took in self.model.timed_answers(list(map(self.query, piece)))
        ]

    def learn(self, posts: Sequence[Post]) -> list[int]:
        if not self.model.learn_url:
            return [0] * len(posts)
        times, size = [], 1 if self.model.order == "all" else _TURNS * self.model.concurrency
        for piece in self._pieces(posts, size):
            queries, tags = list(map(self.query, piece)), [post.tags for post in piece]
            for failure, took in self.model.timed_learns(queries, tags):
                self.failures.count("learn", 1, [failure] if failure else [])
                times.append(took)
                if failure and self.failures.is_final:  # a hung service is not to delay the result
                    log.info(f"Model {self.name} was not taught the last posts: {failure}.")
                    return times + [0] * (len(posts) - len(times))
        return times

    def _pieces(self, posts: Sequence[Post], size: int) -> Iterator[Sequence[Post]]:
        """A long span in pieces, so that a hung service ends the run before all have timed out."""
        for start in range(0, len(posts), size):
            self.call_started = perf_counter_ns()
            yield posts[start : start + size]
