"""An evaluation in progress: takes batches from a source, round by round, and keeps the scores."""

import math
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagstream.models.adapters.base import caveats_of
from tagstream.models.registry import Model
from tagstream.posts import ipc
from tagstream.posts.batch import EMPTY, Batch
from tagstream.posts.errors import InputError, TagstreamError
from tagstream.posts.role import FOREIGN, LATE, LEARN, SCORE, UNCONFIRMED
from tagstream.posts.source import Source
from tagstream.replay.signals import deferred
from tagstream.stream.engine.model_set import ModelSet
from tagstream.stream.engine.warm_start import WarmStartPosts
from tagstream.stream.observer import Observer, Step
from tagstream.stream.result import Interrupted, Result, counted, figures_of
from tagstream.stream.runners.base import RoundOutput, Saved
from tagstream.stream.scoring.metrics import Scores
from tagstream.stream.scoring.scoreboard import Scoreboard
from tagstream.stream.settings import Settings

Mask = NDArray[np.bool_]

HASHTAGS_CAVEAT = "Models were shown the hashtags in the text, which may give away a post's tags."
JOINED_CAVEAT = (
    "{} joined after {:,} posts. It has learned less and is scored on fewer posts, "
    "so its totals cannot be compared with the others'."
)

STALL_SECONDS = 1.0
TICK_SECONDS = 0.25
ROUND_SECONDS = 0.2  # batches are cut to about this much work, so that slow models stay responsive


class Evaluation:
    """Predicts, scores and learns. Making one compiles or loads the models' code.

    Any thread may read `stall()`, `progress` and `waiting`, which do not wait for a round's end.
    """

    source: Source

    partition_scores: dict[int, dict[str, Scores]] | None = None
    """In a group of workers, each model's scores on each partition that this one now owns."""

    round_seconds = ROUND_SECONDS
    """About how long a round is to take. An observer may change it."""

    def __init__(
        self, models: Mapping[str, Model], settings: Settings, observers: Sequence[Observer] = ()
    ) -> None:
        self.models, self.settings, self.observers = dict(models), settings, list(observers)
        self.model_set = ModelSet(models, settings)
        self.model_set.followers += [observer.follow for observer in observers]
        self.boards = {name: Scoreboard(settings.top, settings.window) for name in models}
        self.posts = self.late = self.session_starts = 0
        self.joined: dict[str, int] = {}
        """The challengers that joined a resumed run, each with the number of posts before it."""
        self.backlog = EMPTY
        """Posts that were taken from the source but have not had their round."""
        self.stopping = self.resumed = False
        self.error: str | None = None
        """Why the run broke off. Models may then be in mid-round, so nothing is to be saved."""
        self._in_round = 0
        self._warm_start = WarmStartPosts()
        self._observers_saved: Saved = {}
        self._round_size = 16
        runners = self.model_set.runners.values()
        self._posts_at_once = max((runner.posts_at_once for runner in runners), default=1)
        self._most_posts = min((runner.most_posts for runner in runners), default=1)
        self._next_tick = 0.0
        self.model_set.learn(EMPTY)

    def warm_start(self, history: Source) -> None:
        """Learn some posts before the run, without scoring or counting them."""
        left = history.total or math.inf
        for batch in history.batches():
            self._warm_start.add(batch)
            roles, left = np.full(len(batch), LEARN, np.uint8), left - len(batch)
            roles[-1:] |= UNCONFIRMED * (left == 0)
            rest = batch.replace(role=roles)
            while count := self.model_set.forget_before(rest):
                self.model_set.learn(rest[:count])
                rest = rest[count:]

    def run(self, source: Source) -> Result:
        """Evaluate to the end of the source.

        Ctrl-C raises `Interrupted`. That, and an error in mid-run, has the `result` so far.
        """
        self.source, failure = source, None
        if (source.settle or 0) > self.settings.delay:
            raise InputError("these posts were read with --settle, so give as long a --delay")
        with ExitStack() as cleanup:
            cleanup.callback(self.model_set.close)
            with deferred(self.stop, self.give_up_if_stalled):
                for observer in self.observers:
                    cleanup.callback(observer.close)
                    observer.start(self)
                for name, keeper in self._keepers().items():
                    if name in self._observers_saved:
                        keeper.load(self._observers_saved.pop(name))
                try:
                    self._consume(cleanup)
                    self._tick()
                except (TagstreamError, KeyboardInterrupt) as error:
                    if not self.posts and isinstance(error, InputError):
                        raise
                    failure, self.stopping = error, True
                    self.error = self.error or str(error) or "it was interrupted in mid-round"
                result = self.result()
                for observer in self.observers:
                    observer.finish(self, result)
            if isinstance(failure, TagstreamError):
                failure.result = result
                raise failure
            if not failure:  # The figures are final. This readies the models for what is next.
                self.model_set.learn(EMPTY, until=math.inf)
        if self.stopping:
            raise Interrupted(result, source.total is None and not failure)
        return result

    def stop(self) -> None:
        """End the run after the round in progress, as Ctrl-C does."""
        self.stopping = True

    def stall(self) -> tuple[str, float] | None:
        """The model whose call has been running for over a second, and for how many."""
        for name, runner in self.model_set.runners.items():
            started = runner.call_started
            if started and (seconds := (time.perf_counter_ns() - started) / 1e9) > STALL_SECONDS:
                return name, seconds
        return None

    def give_up_if_stalled(self) -> bool:
        """Whether a model is stuck. If so, the run is marked as cut short by it."""
        if stall := self.stall():
            self.stopping, self.error = True, "model {} had not answered for {:.0f}s".format(*stall)
        return stall is not None

    @property
    def progress(self) -> int:
        """`posts`, with those that the round in progress has got through."""
        return self.posts + self._rows_done()

    @property
    def waiting(self) -> int:
        """Posts that were taken from the source and are not done."""
        return len(self.backlog) + max(self._in_round - self._rows_done(), 0)

    @property
    def errors(self) -> dict[str, Counter[str]]:
        """Each model's failed calls, by cause."""
        return {name: runner.errors for name, runner in self.model_set.runners.items()}

    @property
    def counts(self) -> Mapping[str, int]:
        return self.source.counts

    @property
    def caveats(self) -> list[str]:
        hashtags = [HASHTAGS_CAVEAT] * self.settings.keep_hashtags
        joined = [JOINED_CAVEAT.format(*challenger) for challenger in self.joined.items()]
        of_models = caveats_of(self.models.values())
        return [*self.source.caveats, *self._warm_start.caveats, *hashtags, *joined, *of_models]

    def result(self) -> Result:
        """The figures so far."""
        return Result(
            data=self.source.name,
            posts=self.posts,
            rejected=self.source.rejected,
            late=self.late,
            synthetic=self.source.synthetic,
            interrupted=self.stopping,
            caveats=self.caveats,
            settings=self.settings.summary(),
            models={
                name: figures_of(board) | self.model_set.runners[name].failures.figures()
                for name, board in self.boards.items()
            },
            scores={name: board.total for name, board in self.boards.items()},
            error=self.error,
            fingerprint=self.source.fingerprint,
            **counted(self.counts),
        )

    def save(self) -> Saved:
        """Between rounds, everything but the source's position. Output so far is made durable."""
        self.make_durable()
        return {
            "posts": self.posts,
            "late": self.late,
            "joined": dict(self.joined),
            "session_starts": self.session_starts,
            "backlog": np.frombuffer(ipc.to_bytes(self.backlog), np.uint8),
            "history": self._warm_start.save(),
            "line_up": self.model_set.save(),
            "boards": [board.save() for board in self.boards.values()],
            "observers": self._observers_saved
            | {name: dict(keeper.save()) for name, keeper in self._keepers().items()},
        }

    def load(self, saved: Saved) -> None:
        """Before the run, go on from what `save` gave. Raises `ValueError` if it does not fit."""
        for name, keeper in self._keepers().items():
            if name not in saved["observers"] and not keeper.optional:
                raise ValueError(f"it was made without {name}, which would miss the posts so far")
        self.posts, self.late = saved["posts"], saved["late"]
        self.session_starts, self.joined = saved["session_starts"], saved.get("joined", {})
        self.backlog = ipc.from_bytes(saved["backlog"].tobytes())
        self._warm_start.load(saved["history"])
        self.model_set.load(saved["line_up"])
        for board, own in zip(self.boards.values(), saved["boards"], strict=True):
            board.load(own)
        # What an observer that is now left out had saved would miss the coming posts.
        kept = {*self._keepers(), "monitor"}
        self._observers_saved = {k: v for k, v in saved["observers"].items() if k in kept}
        self.resumed = True

    def make_durable(self) -> None:
        for observer in self.observers:
            observer.make_durable()

    def _keepers(self) -> dict[str, Any]:
        """The observers that have something to save, by name."""
        keepers: dict[str, Any] = {}
        for observer in self.observers:
            if hasattr(observer, "save"):
                name = observer.saved_as or type(observer).__name__
                keepers[f"{name}#{len(keepers)}" if name in keepers else name] = observer
        return keepers

    def _consume(self, cleanup: ExitStack) -> None:
        batches = self.source.batches()
        if hasattr(batches, "close"):
            cleanup.callback(batches.close)
        while not self.stopping:
            if not len(self.backlog):
                if (batch := next(batches, None)) is None:
                    return
                self.backlog = self._warm_start.without_repeats(batch)
            if len(self.backlog):
                self._run_round()
            if time.monotonic() >= self._next_tick:
                self._tick()

    def _with_own_roles(self, batch: Batch) -> Batch:
        """A round's posts with the roles that they have here."""
        return batch

    def _tick(self) -> None:
        if (self.settings.delay or self.settings.forget) and self.source.holds_out:
            raise InputError(
                "last-post asks after the stream's end, so not with --delay or --forget"
            )
        for observer in self.observers:
            observer.tick(self)
        self._next_tick = time.monotonic() + TICK_SECONDS

    def _rows_done(self) -> int:
        done = [r.rows_done for r in self.model_set.runners.values() if not r.is_compiled]
        return done[-1] if done else 0

    def _run_round(self) -> None:
        size = self._round_size
        if size < self._posts_at_once:  # cutting a tie would only make more slow calls
            times = self.backlog.times[: self._posts_at_once]
            size = max(size, int(np.count_nonzero(times == times[0])))
        whole = len(self.backlog) <= size
        batch = self.backlog if whole else self.backlog[:size]
        if (count := self.model_set.forget_before(batch)) < len(batch):
            batch = batch[:count]
        self._in_round = count
        self.backlog = self.backlog[count:] if count < len(self.backlog) else EMPTY
        batch, started = self._with_own_roles(batch), time.time()
        plan, context, outputs = self.model_set.run_round(batch)
        finished = time.time()
        if (count == size and not whole) or finished - started > self.round_seconds:
            pace = count / max(finished - started, 1e-6)
            self._round_size = int(
                min(max(pace * self.round_seconds, 1), 4 * size, self._most_posts)
            )

        entries, error = plan.entries, None
        if failed := [output for output in outputs.values() if output.error]:
            first = min(failed, key=lambda output: len(output.outcomes))
            count, error = len(first.outcomes), first.error
            batch, entries, context = batch[:count], entries[:count], context.head(count)
            outputs = {name: output.head(count) for name, output in outputs.items()}
        roles = entries["role"]
        own = roles & FOREIGN == 0
        scored, late = scored_and_late(roles, SCORE)
        self.posts, self._in_round = self.posts + int(np.count_nonzero(own)), 0
        self.session_starts += int(np.count_nonzero(context.began_session & own))
        self.late += int(np.count_nonzero(late))
        step = Step(
            batch, scored, late, entries["stream_time"], context, outputs, started, finished
        )
        self._score(step, roles)
        for observer in self.observers if count else ():
            observer.observe(step)
        if error:
            raise error

    def _score(self, step: Step, roles: NDArray[np.uint8]) -> None:
        times, now = step.stream_times[step.scored], self.model_set.now
        late = step.late if step.late.any() else None
        for name, output in step.outputs.items():
            record_output(self.boards[name], output, step.scored, late, times, now)


def scored_and_late(roles: NDArray[np.uint8], score_mask: int) -> tuple[Mask, Mask]:
    """Which posts with a bit in their roles count toward the headline figures, and which apart."""
    kind = roles & (score_mask | LATE)
    return kind == score_mask, kind == score_mask | LATE


def record_output(
    board: Scoreboard,
    output: RoundOutput,
    scored: Mask,
    late: Mask | None,
    scored_times: NDArray[np.float64],
    now: float,
) -> None:
    board.seconds += int(output.predict_nanoseconds.sum() + output.learn_nanoseconds.sum()) / 1e9
    board.note(scored_times, output.outcomes[scored], now)
    if late is not None:
        board.late.add(output.outcomes[late])
