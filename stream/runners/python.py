"""The predict-then-learn loop of a model written in plain Python."""

from collections import deque
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter_ns
from typing import Any

import numpy as np

from tagstream.models.answers import clean_ranking
from tagstream.models.registry import Model
from tagstream.posts.errors import TagstreamError
from tagstream.posts.post import Post
from tagstream.posts.role import LEARN
from tagstream.stream.engine.lane import RoundPlan
from tagstream.stream.runners.base import ModelRunner, RoundOutput, Saved, from_lists
from tagstream.stream.scoring.metrics import outcome_of


class ModelError(TagstreamError):
    """A user's model raised an exception, which is this one's `__cause__`."""

    def __init__(self, name: str, method: str, post: Post | None, error: Exception) -> None:
        place = occasion = ""
        trace = error.__traceback__
        while trace and (trace := trace.tb_next):
            if not trace.tb_frame.f_globals.get("__name__", "").startswith("tagstream."):
                place = f" ({trace.tb_frame.f_code.co_filename}, line {trace.tb_lineno})"
        if post:
            occasion = (
                f" on the post of user {post.user!r} on resource {post.resource!r} "
                f"at time {post.to_record()['time']}"
            )
        super().__init__(
            f"model {name} failed in {method}{occasion}: {type(error).__name__}: {error}{place}"
        )


class PythonRunner(ModelRunner):
    model: Model

    def __init__(self, name: str, model: Model, top: int) -> None:
        self.name, self.model, self.top = name, model, top
        self.waiting: deque[Post | None] = deque()  # `None` for an entry that is never learned

    def run_round(self, plan: RoundPlan) -> RoundOutput:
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
            if role & self.score_mask:
                tags, predicting[row] = self._predict(_at(post, time))
                outcomes[row] = outcome_of(tags, post.tags)
            recommended.append(tags)
            self.waiting.append(_at(post, learn_time) if role & LEARN else None)
        learning += self._learn(plan.due - cursor)
        return RoundOutput(
            outcomes, predicting, np.array(learning, np.int64), from_lists(recommended)
        )

    def save(self) -> Saved:
        """The model may make a file or a folder of the path, and add an ending to it."""
        with TemporaryDirectory(prefix="tagstream-") as folder:
            self._call("save", folder)
            files = {
                str(file.relative_to(folder)): np.fromfile(file, np.uint8)
                for file in Path(folder).rglob("*")
                if file.is_file()
            }
        return {"files": list(files.items()), "waiting": list(self.waiting)}

    def load(self, saved: Saved) -> None:
        with TemporaryDirectory(prefix="tagstream-") as folder:
            for name, content in saved["files"]:
                file = Path(folder, name)
                if not file.resolve().is_relative_to(Path(folder).resolve()):
                    raise ValueError(f"it names a file outside the model's folder, {name}")
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content.data)
            loaded = self._call("load", folder)
        if isinstance(loaded, type(self.model)):  # `load` may be a class method
            self.model = loaded
        self.waiting = deque(fields and _post(*fields) for fields in saved["waiting"])

    def _call(self, method: str, folder: str) -> Any:
        try:
            return getattr(self.model, method)(Path(folder, "model"))
        except Exception as error:
            raise ModelError(self.name, method, None, error) from error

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


def _post(user: str, resource: str, time: float, tags: Any, text: str, topics: Any) -> Post:
    return Post(user, resource, time, tuple(tags), text, tuple(map(tuple, topics)))


def _at(post: Post, time: float) -> Post:
    return post if time == post.time else post._replace(time=time)
