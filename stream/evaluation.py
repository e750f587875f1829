"""An evaluation in progress: takes batches from a source, round by round, and keeps the scores."""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack

import numpy as np

from tagstream.models.registry import Model
from tagstream.posts.batch import BATCH_SIZE, EMPTY
from tagstream.posts.role import FOREIGN, LATE, SCORE
from tagstream.posts.source import Source
from tagstream.stream import interrupts
from tagstream.stream.loop.line_up import LineUp
from tagstream.stream.observer import Observer, Step
from tagstream.stream.result import Result, figures_of
from tagstream.stream.scoring.scoreboard import Scoreboard
from tagstream.stream.settings import Settings

TICK_SECONDS = 0.25
ROUND_SECONDS = 0.2  # batches are cut to about this much work, so that slow models stay responsive


class Evaluation:
    """Predicts, scores and learns. Making one compiles or loads the models' code."""

    source: Source

    def __init__(
        self, models: Mapping[str, Model], settings: Settings, observers: Sequence[Observer] = ()
    ) -> None:
        self.models, self.settings, self.observers = dict(models), settings, list(observers)
        self.line_up = LineUp(models, settings)
        self.boards = {name: Scoreboard(settings.top, settings.window) for name in models}
        self.posts = self.late = self.session_starts = 0
        self.backlog = EMPTY
        """Posts that were taken from the source but have not had their round."""
        self.stopping = False
        self._round_size = 16
        self._next_tick = 0.0
        self.line_up.play(EMPTY)

    def run(self, source: Source) -> Result:
        """Evaluate to the end of the source. Ctrl-C raises `Interrupted`, with the results."""
        self.source = source
        with ExitStack() as cleanup:
            cleanup.callback(self.line_up.close)
            with interrupts.deferred(self.stop):
                for observer in self.observers:
                    cleanup.callback(observer.close)
                    observer.start(self)
                self._consume(cleanup)
                self._tick()
                result = self.result()
                for observer in self.observers:
                    observer.finish(self, result)
            # The figures are final. This leaves the models ready to be asked about what is next.
            self.line_up.play(EMPTY, until=math.inf)
        if self.stopping:
            raise interrupts.Interrupted(result)
        return result

    def stop(self) -> None:
        """End the run after the round in progress, as Ctrl-C does."""
        self.stopping = True

    def result(self) -> Result:
        """The figures so far."""
        return Result(
            data=self.source.name,
            posts=self.posts,
            rejected=self.source.rejected,
            late=self.late,
            synthetic=self.source.synthetic,
            interrupted=self.stopping,
            caveats=list(self.source.caveats),
            settings=self.settings.to_dict(),
            models={name: figures_of(board) for name, board in self.boards.items()},
            scores={name: board.total for name, board in self.boards.items()},
        )

    def _consume(self, cleanup: ExitStack) -> None:
        batches = self.source.batches()
        if hasattr(batches, "close"):
            cleanup.callback(batches.close)
        while not self.stopping:
            if not len(self.backlog):
                if (batch := next(batches, None)) is None:
                    return
                self.backlog = batch
            if len(self.backlog):
                self._play_round()
            if time.monotonic() >= self._next_tick:
                self._tick()

    def _tick(self) -> None:
        for observer in self.observers:
            observer.tick(self)
        self._next_tick = time.monotonic() + TICK_SECONDS

    def _play_round(self) -> None:
        size = self._round_size
        whole = len(self.backlog) <= size
        batch, self.backlog = (
            (self.backlog, EMPTY) if whole else (self.backlog[:size], self.backlog[size:])
        )
        started = time.time()
        plan, circumstances, plays = self.line_up.play(batch)
        finished = time.time()
        pace = len(batch) / max(finished - started, 1e-6)
        if not whole or finished - started > ROUND_SECONDS:
            self._round_size = int(min(max(pace * ROUND_SECONDS, 1), 4 * size, 4 * BATCH_SIZE))

        roles, times = plan.entries["role"], plan.entries["learn_time"]
        own = roles & FOREIGN == 0
        kind = roles & (SCORE | LATE)
        scored, late = kind == SCORE, kind == SCORE | LATE
        self.posts += int(np.count_nonzero(own))
        self.session_starts += int(np.count_nonzero(circumstances.began_session & own))
        late_posts = int(np.count_nonzero(late))
        self.late += late_posts
        scored_times, now = times[scored], self.line_up.now
        for name, play in plays.items():
            board = self.boards[name]
            board.seconds += (
                int(play.predict_nanoseconds.sum() + play.learn_nanoseconds.sum()) / 1e9
            )
            board.note(scored_times, play.outcomes[scored], now)
            if late_posts:
                board.late.add(play.outcomes[late])
        step = Step(batch, scored, late, times, circumstances, plays, started, finished)
        for observer in self.observers:
            observer.observe(step)
