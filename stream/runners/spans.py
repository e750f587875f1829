"""Walking a round's plan span by span, for models that are called from Python."""

from abc import abstractmethod
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tagstream.models.adapters.base import Answer
from tagstream.models.answers import CallFailed, Ranked
from tagstream.posts.errors import TagstreamError
from tagstream.posts.post import Post
from tagstream.posts.role import LEARN
from tagstream.stream.engine.lane import Lane, RoundPlan
from tagstream.stream.runners.base import ModelRunner, RoundOutput, Saved
from tagstream.stream.runners.clocks import Learners, trained_until
from tagstream.stream.scoring.metrics import outcome_of
from tagstream.stream.settings import Settings

_NOT_ASKED: tuple[Ranked, int] = ({}, 0)


class SpanRunner(ModelRunner):
    """Keeps the posts that wait to be learned. A subclass says how the model is called."""

    most_posts = 1_024  # with more objects alive at once, a third of the time goes to collecting

    def __init__(self, name: str, model: Any, settings: Settings, lane: Lane) -> None:
        super().__init__(name, model, settings, lane)
        self._waiting: dict[int, Post] = {}
        self._clock, self._learners = trained_until(model), Learners(model)

    @abstractmethod
    def predict(self, posts: Sequence[Post]) -> list[tuple[Ranked, int]]:
        """Each post's answer, with the nanoseconds that it took. None may see another's tags."""

    @abstractmethod
    def learn(self, posts: Sequence[Post]) -> list[int]:
        """Learn the posts in order, and give the nanoseconds that each took."""

    def query(self, post: Post) -> dict[str, Any]:
        """What the model is told about a post."""
        return post.to_query(self.settings.keep_hashtags)

    def counted(self, answer: Answer) -> Ranked:
        """Count a prediction. One that failed recommends nothing."""
        if isinstance(answer, CallFailed):
            self.failures.count("predict", 1, [answer])
            return {}
        self.failures.calls["predict"] += 1
        return answer

    def run_round(self, plan: RoundPlan) -> RoundOutput:
        posts, due = self._posts_of(plan)
        is_asked = plan.entries["role"] & self.score_mask > 0
        asked = list(compress(posts, is_asked.tolist()))
        asked_before = [0, *is_asked.cumsum().tolist()]

        answers: list[tuple[Ranked, int]] = []
        learning: list[int] = []
        error, done = None, 0
        try:
            for row_end, learned_end in zip(*plan.spans(), strict=True):
                if span := asked[len(answers) : asked_before[row_end]]:
                    answers += self.predict(span)
                self.rows_done = done = row_end
                if span := due[len(learning) : learned_end]:
                    self._clock = span[-1].time
                    learning += self.learn(span)
        except (TagstreamError, KeyboardInterrupt) as raised:
            error = raised
        self.call_started = self.rows_done = 0

        found = iter(answers)
        by_row = [
            next(found) if was_asked else _NOT_ASKED for was_asked in is_asked[:done].tolist()
        ]
        ranked = [answer for answer, _ in by_row]
        outcomes = list(map(outcome_of, ranked, [post.tags for post in posts]))
        return RoundOutput(
            np.array(outcomes, np.int64),
            np.array([took for _, took in by_row], np.int64),
            np.array(learning, np.int64),
            lambda rows: pa.array(list(map(list, ranked[rows])), pa.list_(pa.string())),
            lambda: pa.array(list(map(_scores, ranked)), pa.list_(pa.float64())),
            error,
        )

    def save(self) -> Saved:
        return {"waiting": list(self._waiting.values()), "failures": self.failures.save()}

    def load(self, saved: Saved) -> None:
        posts = (_post(*fields) for fields in saved["waiting"] if fields)
        self._waiting = dict(zip(self.lane.waiting()["serial"].tolist(), posts, strict=True))
        self._clock = self.lane.queue["learned_until"]
        self.failures.load(saved.get("failures", {}))

    def close(self) -> None:
        self._learners.set_clocks(self.model, self._clock)

    def _posts_of(self, plan: RoundPlan) -> tuple[list[Post], list[Post]]:
        """A round's posts and those that it learns, each at the time that the model is told."""
        posts, entries, waiting = list(plan.batch), plan.entries, self._waiting
        will_learn = entries["role"] & LEARN > 0
        lessons = compress(_at(posts, plan.batch.times, entries["learn_time"]), will_learn.tolist())
        waiting.update(zip(entries["serial"][will_learn].tolist(), lessons, strict=True))
        due = list(map(waiting.pop, plan.learned.tolist()))
        return _at(posts, plan.batch.times, entries["time"]), due


def _scores(ranked: Ranked) -> list[float | None] | None:
    return None if None in ranked.values() else list(ranked.values())


def _post(user: str, resource: str, time: float, tags: Any, text: str, *more: Any) -> Post:
    topics, *rest = more
    return Post(user, resource, time, tuple(tags), text, tuple(map(tuple, topics)), *rest)


def _at(posts: list[Post], own: NDArray[np.float64], times: NDArray[np.float64]) -> list[Post]:
    """The posts with these times in place of their own."""
    moved = posts.copy()
    for row in np.flatnonzero(times != own).tolist():
        moved[row] = posts[row]._replace(time=float(times[row]))
    return moved
