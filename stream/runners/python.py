"""Calling a model that is written in plain Python, one post at a time."""

import errno
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter_ns
from typing import Any

from tagstream.models.adapters.combined import can_save
from tagstream.models.answers import CallFailed, Ranked, clean_answer
from tagstream.models.archive import files_of, put_files
from tagstream.models.native import compile_seconds
from tagstream.posts.errors import TagstreamError
from tagstream.posts.post import Post
from tagstream.stream.engine.lane import RoundPlan
from tagstream.stream.runners.base import RoundOutput, Saved
from tagstream.stream.runners.spans import SpanRunner


class ModelError(TagstreamError):
    """A user's model raised an exception, which is this one's `__cause__`."""

    @classmethod
    def of(cls, name: str, method: str, post: Post | None, error: BaseException) -> "ModelError":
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
        cause = f"{type(error).__name__}: {error}{place}"
        return cls(f"model {name} failed in {method}{occasion}: {cause}")


class NoRoom(TagstreamError):
    """The disk was too full to save a model. The model is unharmed, so the run can go on."""


_DISK_IS_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_SURELY_NO_COMPILING = 100_000  # nanoseconds

FAILURES = (Exception, SystemExit)
"""A model that calls `sys.exit()` has failed too, whatever code it gives."""


class PythonRunner(SpanRunner):
    @staticmethod
    def accepts(model: object) -> bool:
        return True

    @staticmethod
    def can_save(model: object) -> bool:
        return can_save(model)

    def run_round(self, plan: RoundPlan) -> RoundOutput:
        self._compiled = compile_seconds()
        return super().run_round(plan)

    def predict(self, posts: Sequence[Post]) -> list[tuple[Ranked, int]]:
        answers, top = [], self.settings.top
        for post in posts:
            query = self.query(post)
            try:
                self.call_started = perf_counter_ns()
                answer = self.model.predict_one(query)
                if type(answer) is not list and isinstance(answer, Iterator):  # its work is to come
                    answer = list(clean_answer(answer, top))
                took = self._took()
                answers.append((self.counted(clean_answer(answer, top)), took))
            except CallFailed as failure:
                answers.append((self.counted(failure), self._took()))
            except FAILURES as error:
                raise ModelError.of(self.name, "predict_one", post, error) from error
        return answers

    def learn(self, posts: Sequence[Post]) -> list[int]:
        times = []
        for post in posts:
            query, tags = self.query(post), list(post.tags)
            try:
                self.call_started = perf_counter_ns()
                self.model.learn_one(query, tags)
                times.append(self._took())
                self.failures.calls["learn"] += 1
            except CallFailed as failure:
                times.append(self._took())
                self.failures.count("learn", 1, [failure])
            except FAILURES as error:
                raise ModelError.of(self.name, "learn_one", post, error) from error
        return times

    def save(self) -> Saved:
        """The model may make a file or a folder of the path, and add an ending to it."""
        try:
            with TemporaryDirectory(prefix="tagstream-") as folder:
                self._call("save", folder)
                return super().save() | {"files": files_of(Path(folder))}
        except (ModelError, OSError) as error:
            if getattr(error.__cause__ or error, "errno", None) in _DISK_IS_FULL:
                raise NoRoom(f"the temporary folder has no room for model {self.name}") from error
            raise

    def load(self, saved: Saved) -> None:
        with TemporaryDirectory(prefix="tagstream-") as folder:
            put_files(Path(folder), saved["files"])
            loaded = self._call("load", folder)
        if isinstance(loaded, type(self.model)):  # `load` may be a class method
            self.model = loaded
        super().load(saved)

    def _took(self) -> int:
        """The time since the call began, less any that a wrapped model spent compiling."""
        took = perf_counter_ns() - self.call_started
        if took > _SURELY_NO_COMPILING:
            before, self._compiled = self._compiled, compile_seconds()
            took = max(took - int((self._compiled - before) * 1e9), 1)
        return took

    def _call(self, method: str, folder: str) -> Any:
        try:
            return getattr(self.model, method)(Path(folder, "model"))
        except FAILURES as error:
            raise ModelError.of(self.name, method, None, error) from error
