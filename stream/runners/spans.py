"""Walking a round's plan span by span, for models that are called from Python."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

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
        posts, waiting = list(plan.batch), self._waiting
        is_asked = (plan.entries["role"] & self.score_mask > 0).tolist()
        for row, (time, learn_time, role, serial) in enumerate(
            plan.entries[["time", "learn_time", "role", "serial"]].tolist()
        ):
            if role & LEARN:
                waiting[serial] = _at(posts[row], learn_time)
            posts[row] = _at(posts[row], time)

        answers: list[tuple[Ranked, int]] = [_NOT_ASKED] * len(posts)
        learning: list[int] = []
        error, done = None, 0
        try:
            for rows, serials in plan.spans():
                if asked := [row for row in rows if is_asked[row]]:
                    found = self.predict([posts[row] for row in asked])
                    for row, answer in zip(asked, found, strict=True):
                        answers[row] = answer
                self.rows_done = done = rows.stop
                if due := [waiting.pop(serial) for serial in serials]:
                    self._clock = due[-1].time
                    learning += self.learn(due)
        except (TagstreamError, KeyboardInterrupt) as raised:
            error = raised
        self.call_started = self.rows_done = 0

        ranked = [answer for answer, _ in answers[:done]]
        outcomes = [
            outcome_of(tags, post.tags) if scored else 0
            for tags, post, scored in zip(ranked, posts, is_asked, strict=False)
        ]
        return RoundOutput(
            np.array(outcomes, np.int64),
            np.array([took for _, took in answers[:done]], np.int64),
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


def _scores(ranked: Ranked) -> list[float | None] | None:
    return None if None in ranked.values() else list(ranked.values())


def _post(user: str, resource: str, time: float, tags: Any, text: str, *more: Any) -> Post:
    topics, *rest = more
    return Post(user, resource, time, tuple(tags), text, tuple(map(tuple, topics)), *rest)


def _at(post: Post, time: float) -> Post:
    return post if time == post.time else post._replace(time=time)
