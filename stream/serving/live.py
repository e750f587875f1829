"""Serving a model while an evaluation scores and trains it."""

import logging
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from tagstream.models.registry import Model
from tagstream.posts.errors import InputError
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.observer import Observer, Step
from tagstream.stream.runners.compiled import CompiledRunner
from tagstream.stream.serving.app import App
from tagstream.stream.serving.server import listening
from tagstream.stream.serving.suggester import Suggester

BUSY_SECONDS = 2.0  # after a request, for this long, the evaluation makes way for more
BUSY_ROUND_SECONDS = 0.0005
QUIET_ROUND_SECONDS = 0.02
GATHER_SECONDS = 0.05
SWITCH_SECONDS = 0.00005  # how long a request may wait for the interpreter's lock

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
    """A request waits for the round in progress, which has the model's lock.

    So while requests come, rounds are short, and posts are gathered so that there are few of them.
    No figure depends on where rounds are cut.
    """

    suggester: Suggester

    def __init__(self, app: App, url: str, name: str) -> None:
        self._app, self.url, self.name = app, url, name
        self._next_batch = 0.0

    def start(self, evaluation: Evaluation) -> None:
        self._evaluation, evaluation.round_seconds = evaluation, QUIET_ROUND_SECONDS
        model = evaluation.models[self.name]
        self.suggester = self._app.suggester = Suggester(model, evaluation.settings.keep_hashtags)
        log.info(f"Serving {self.name} at {self.url}/predict")

    def observe(self, step: Step) -> None:
        evaluation, now = self._evaluation, time.monotonic()
        is_busy = now - self.suggester.asked_at < BUSY_SECONDS
        evaluation.round_seconds = BUSY_ROUND_SECONDS if is_busy else QUIET_ROUND_SECONDS
        if not is_busy:
            return
        # Requests get at least half of the time, however far behind the evaluation is.
        pause = min(max(step.finished - step.started, 0), 2 * BUSY_ROUND_SECONDS)
        if not len(evaluation.backlog) and not evaluation.source.lag:
            pause = max(pause, self._next_batch - now)
            self._next_batch = now + pause + GATHER_SECONDS
        time.sleep(pause)
