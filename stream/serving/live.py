"""Serving a model while an evaluation scores and trains it."""

import logging
import math
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from tagstream.models.registry import Model
from tagstream.posts.errors import InputError
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.monitor.monitor import Monitor
from tagstream.stream.observer import Observer, Step
from tagstream.stream.runners.compiled import CompiledRunner
from tagstream.stream.serving.app import App
from tagstream.stream.serving.server import listening
from tagstream.stream.serving.suggester import Suggester

BUSY_SECONDS = 2.0  # after a request, for this long, the evaluation makes way for more
TURN_SECONDS = 0.00015  # for which the models then keep their lock
ROUND_SECONDS = 0.02
LONGEST_PAUSE = 0.001  # after a round
GATHER_SECONDS = 0.2
SWITCH_SECONDS = 0.00005  # how long a request may wait for the interpreter's lock

_NEW_RESOURCE = "\0"

log = logging.getLogger(__name__)


@contextmanager
def serving_live(address: str, models: Mapping[str, Model]) -> Iterator["LiveService"]:
    """Take the port, and yield the observer that serves the first of `models` there."""
    name, model = next(iter(models.items()))
    if not CompiledRunner.accepts(model):
        raise InputError(
            f"only a built-in model can answer requests while it is being scored, not {name}"
        )
    usual = sys.getswitchinterval()
    with listening(address) as (app, url):
        sys.setswitchinterval(SWITCH_SECONDS)
        try:
            yield LiveService(app, url, name)
        finally:
            sys.setswitchinterval(usual)


class LiveService(Observer):
    """A request waits for the model's lock and for the interpreter's.

    So while requests come, models take short turns, and posts are gathered to make rounds few.
    No figure depends on where rounds are cut.
    """

    suggester: Suggester

    def __init__(self, app: App, url: str, name: str) -> None:
        self._app, self.url, self.name = app, url, name
        self._next_batch = 0.0

    def start(self, evaluation: Evaluation) -> None:
        self._evaluation, evaluation.round_seconds = evaluation, ROUND_SECONDS
        runners = evaluation.model_set.runners.values()
        has_whole_rounds = any(r.is_compiled and not r.is_threaded for r in runners)
        self._busy_work_seconds = TURN_SECONDS if has_whole_rounds else ROUND_SECONDS
        model = evaluation.models[self.name]
        self.suggester = self._app.suggester = Suggester(model, evaluation.settings.keep_hashtags)
        self._app.progress = lambda: {"posts": evaluation.posts, "lag": evaluation.source.lag}
        for observer in evaluation.observers:
            if isinstance(observer, Monitor):
                observer.service = self
        log.info(f"Serving {self.name} at {self.url}/predict")

    def try_out(self, user: str | None, text: str | None) -> dict[str, Any]:
        """For the live page: suggestions for a new resource, at the time of the latest post."""
        suggester = self.suggester
        with suggester.model.lock:
            clock = suggester.model.state["clock"]
        request = {"user": user, "resource": _NEW_RESOURCE, "text": text}
        when = {"time": clock} if math.isfinite(clock) else {}
        return suggester.suggest(request | when | {"reasons": suggester.gives_reasons})

    def observe(self, step: Step) -> None:
        evaluation, now = self._evaluation, time.monotonic()
        is_busy = now - self.suggester.asked_at < BUSY_SECONDS
        evaluation.model_set.take_turns(TURN_SECONDS if is_busy else None)
        if not is_busy:
            evaluation.round_seconds = ROUND_SECONDS
            return
        took = max(step.finished - step.started, 0)
        times = [(out.predict_nanoseconds, out.learn_nanoseconds) for out in step.outputs.values()]
        work = sum(part.sum() for pair in times for part in pair) / 1e9
        # Shorter rounds would not shrink the rest of a round's time, and only fall behind.
        evaluation.round_seconds = self._busy_work_seconds + max(took - work, 0)
        pause = min(took, LONGEST_PAUSE)  # so requests get half of the time while it catches up
        if not len(evaluation.backlog) and not evaluation.source.lag:
            pause = max(pause, self._next_batch - now)
            self._next_batch = now + pause + GATHER_SECONDS
        time.sleep(pause)
