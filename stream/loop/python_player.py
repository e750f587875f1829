"""The predict-then-learn loop of a model written in plain Python."""

from collections import deque
from time import perf_counter_ns

import numpy as np

from tagstream.models.registry import Model
from tagstream.posts.errors import TagstreamError
from tagstream.posts.post import Post
from tagstream.posts.role import LEARN, SCORE
from tagstream.stream.loop.lane import Plan
from tagstream.stream.loop.play import Play, Player
from tagstream.stream.scoring.metrics import outcome_of
from tagstream.stream.scoring.ranked import clean_ranking


class ModelError(TagstreamError):
    """A user's model raised an exception, which is this one's `__cause__`."""

    def __init__(self, name: str, method: str, post: Post, error: Exception) -> None:
        place = ""
        trace = error.__traceback__
        while trace and (trace := trace.tb_next):
            place = f" ({trace.tb_frame.f_code.co_filename}, line {trace.tb_lineno})"
        super().__init__(
            f"model {name} failed in {method} on the post of user {post.user!r} on resource "
            f"{post.resource!r} at time {post.to_record()['time']}: "
            f"{type(error).__name__}: {error}{place}"
        )


class PythonPlayer(Player):
    model: Model

    def __init__(self, name: str, model: Model, top: int) -> None:
        self.name, self.model, self.top = name, model, top
        self.waiting: deque[Post | None] = deque()  # `None` for an entry that is never learned

    def play(self, plan: Plan) -> Play:
        outcomes, predicting = np.zeros((2, len(plan.entries)), np.int64)
        learning: list[int] = []
        recommended: list[list[str]] = []
        cursor = plan.first_due
        steps = plan.entries[["time", "learn_time", "due", "role"]].tolist()
        for row, (post, (time, learn_time, due, role)) in enumerate(
            zip(plan.batch, steps, strict=True)
        ):
            learning += self._learn(due - cursor)
            cursor = due
            tags: list[str] = []
            if role & SCORE:
                tags, predicting[row] = self._predict(_at(post, time))
                outcomes[row] = outcome_of(tags, post.tags)
            recommended.append(tags)
            self.waiting.append(_at(post, learn_time) if role & LEARN else None)
        learning += self._learn(plan.due - cursor)
        return Play(outcomes, predicting, np.array(learning, np.int64), recommended.__getitem__)

    def _predict(self, post: Post) -> tuple[list[str], int]:
        query = post.to_query()
        try:
            start = perf_counter_ns()
            answer = self.model.predict_one(query)
            took = perf_counter_ns() - start
            return clean_ranking(answer, self.top), took
        except Exception as error:
            raise ModelError(self.name, "predict_one", post, error) from error

    def _learn(self, count: int) -> list[int]:
        times = []
        for _ in range(count):
            if post := self.waiting.popleft():
                query, tags = post.to_query(), list(post.tags)
                try:
                    start = perf_counter_ns()
                    self.model.learn_one(query, tags)
                    times.append(perf_counter_ns() - start)
                except Exception as error:
                    raise ModelError(self.name, "learn_one", post, error) from error
        return times


def _at(post: Post, time: float) -> Post:
    return post if time == post.time else post._replace(time=time)
