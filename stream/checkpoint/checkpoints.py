"""Taking checkpoints between rounds, and writing them while the next rounds run."""

import logging
import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from os import PathLike
from pathlib import Path
from typing import Any, Self

from tagstream.models.base import Recommender
from tagstream.models.registry import Model
from tagstream.posts.errors import InputError, TagstreamError
from tagstream.stream.checkpoint.folder import Folder
from tagstream.stream.checkpoint.identity import Identity, difference, of_evaluation
from tagstream.stream.checkpoint.joining import SinceJoining, with_challengers
from tagstream.stream.engine.model_set import part_vocabularies, require_saveable
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.findings.significance import Significance
from tagstream.stream.monitor.redaction import redacted
from tagstream.stream.observer import Observer, Step
from tagstream.stream.result import Result
from tagstream.stream.runners.clocks import trained_until
from tagstream.stream.runners.python import NoRoom
from tagstream.stream.settings import Settings

INTERVAL = 30.0
BUDGET = 0.025
"""The default interval is stretched so that checkpoints take at most this share of the time."""

log = logging.getLogger(__name__)


class Checkpoints(Observer):
    """Entering takes the folder. Then `expect` a run, open its source at `position`, and `attach`.

    The source must have a `position()` method, as `Topic` and `Counted` do.
    """

    def __init__(self, folder: str | PathLike[str], interval: float | None = None) -> None:
        self._folder, self._interval = Folder(Path(folder)), interval
        self._identity: Identity = {}
        self._challengers: list[str] = []
        self._writing: Future[None] | None = None
        self.saved: dict[str, Any] | None = None
        """The checkpoint to go on from, until `attach` has used it."""

    def __enter__(self) -> Self:
        self._folder.__enter__()
        self._writer = ThreadPoolExecutor(1, "checkpoint")
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.shutdown()
        self._folder.__exit__()

    def expect(
        self, models: Mapping[str, Model], settings: Settings, others: Identity
    ) -> dict[str, Model]:
        """Read the latest checkpoint, and refuse it if it is of another run than this.

        Returns the models in the order in which to evaluate them. Any that are new will join.
        """
        require_saveable(models)
        part_vocabularies(models)
        self.saved = self._folder.read()
        known = self.saved["identity"]["the models"] if self.saved else []
        if known and set(known) <= set(models) and "--group" not in others:
            models = {name: models[name] for name in known} | dict(models)
            self._challengers = list(models)[len(known) :]
        earlier = {name: model for name, model in models.items() if name not in self._challengers}
        identity = of_evaluation(earlier, settings) | others
        if self.saved and (differs := difference(self.saved["identity"], identity)):
            raise self._refusal(f"it was made with {differs}; name another folder to start afresh")
        for name in self._challengers:
            if isinstance(model := models[name], Recommender) and model.has_state:
                raise self._refusal(f"a built-in model joins a run untrained, and {name} is not")
        self._identity = of_evaluation(models, settings) | others
        return dict(models)

    @property
    def position(self) -> dict[str, Any] | None:
        return self.saved["position"] if self.saved else None

    def attach(self, evaluation: Evaluation) -> None:
        """Put an evaluation that has not run where the checkpoint was, and save it from now on."""
        saved, self.saved = self.saved, None
        if saved:
            try:
                self._load(evaluation, saved["evaluation"])
            except (KeyError, ValueError) as error:
                raise self._refusal(str(error)) from None
            log.info(f"Resuming from {self._folder.path} after {evaluation.posts:,} posts.")
        evaluation.observers.insert(0, self)

    def start(self, evaluation: Evaluation) -> None:
        self._rounds = 0
        is_saved = evaluation.resumed and not self._challengers
        self._covered = (0, evaluation.source.rejected) if is_saved else None
        self._due = time.monotonic() + (self._interval or INTERVAL)

    def observe(self, step: Step) -> None:
        self._rounds += 1

    def tick(self, evaluation: Evaluation) -> None:
        if self._covered is None:
            self._take_first(evaluation)
        elif self._writing and self._writing.done():
            self._wait()
        if not self._writing and time.monotonic() >= self._due:
            self._take(evaluation)

    def finish(self, evaluation: Evaluation, result: Result) -> None:
        self._wait()
        if not result.error:
            self._take(evaluation)
            self._wait()

    def close(self) -> None:
        self._wait()

    def _load(self, evaluation: Evaluation, saved: dict[str, Any]) -> None:
        if list(map(redacted, evaluation.models)) != self._identity["the models"]:
            raise ValueError("the models are not in the order in which it lists them")
        if self._challengers:
            saved = with_challengers(saved, evaluation, self._challengers)
        if joined := saved.get("joined"):
            tests = [one for one in evaluation.observers if isinstance(one, Significance)]
            if late := [name for test in tests for name in test.against if name in joined]:
                raise ValueError(f"{late[0]} joined late, so --against must name another model")
            evaluation.observers.append(SinceJoining(evaluation.observers))
        evaluation.load(saved)
        learned_until = evaluation.model_set.lanes[0].queue["learned_until"]
        for name in self._challengers:
            if trained_until(evaluation.models[name]) > learned_until:
                raise ValueError(f"{name} has learned later posts than the run, so cannot join it")
            log.info(f"{name} joins the run, and learns and is scored from here on.")

    def _take_first(self, evaluation: Evaluation) -> None:
        """It fixes where the stream began, and shows at once whether saving works."""
        self._take(evaluation)
        writing, self._writing = self._writing, None
        try:
            assert writing
            writing.result()
        except OSError as error:
            place = self._folder.path
            raise TagstreamError(f"cannot keep checkpoints in {place}: {error.strerror}") from None

    def _take(self, evaluation: Evaluation) -> None:
        progress = (self._rounds, evaluation.source.rejected)
        if progress == self._covered:
            return
        started = time.monotonic()
        saved = {"identity": self._identity, "position": evaluation.source.position()}
        try:
            saved["evaluation"] = evaluation.save()
        except NoRoom as error:
            if self._covered is None:
                raise
            self._due = started + (self._interval or INTERVAL)
            self._note_failure(str(error))
            return
        self._covered = progress
        self._writing = self._writer.submit(self._write, saved, time.monotonic() - started)

    def _write(self, saved: dict[str, Any], pause: float) -> None:
        started = time.thread_time()
        try:
            self._folder.write(saved)
        finally:
            cost = pause + time.thread_time() - started
            self._due = time.monotonic() + (self._interval or max(INTERVAL, cost / BUDGET))

    def _wait(self) -> None:
        """A failed write loses nothing, so the run goes on and tries again."""
        writing, self._writing = self._writing, None
        try:
            if writing:
                writing.result()
        except OSError as error:
            self._note_failure(error.strerror)

    def _note_failure(self, cause: str | None) -> None:
        self._covered = (-1, 0)
        log.info(f"Cannot save a checkpoint in {self._folder.path}: {cause}. The last one stands.")

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"cannot resume from {self._folder.path}: {cause}")
