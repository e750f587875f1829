"""The observer that turns an evaluation into snapshots."""

import math
import secrets
import sys
import time
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING

from tagstream.posts.role import SCORE
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.monitor.latest_posts import LatestPosts
from tagstream.stream.monitor.measures.curve import Curve
from tagstream.stream.monitor.measures.notes import Notes, Rounds
from tagstream.stream.monitor.measures.sizes import StateSizes
from tagstream.stream.monitor.measures.timings import Timings
from tagstream.stream.monitor.measures.totals import Totals
from tagstream.stream.monitor.progress import ProgressReader
from tagstream.stream.monitor.redaction import public_names, redacted
from tagstream.stream.monitor.snapshot import ModelFigures, Snapshot, Status
from tagstream.stream.observer import Observer, Step
from tagstream.stream.result import Result
from tagstream.stream.runners.base import Saved
from tagstream.stream.scoring.metrics import REPORTED, Scores

if TYPE_CHECKING:
    from tagstream.stream.serving.live import LiveService

_MANY_POSTS = 20_000  # in one tick
_REFRESH_SECONDS = 0.45  # and twice that with many models, each of which adds to the cost
_MANY_MODELS = 10


class Monitor(Observer):
    """Follows one evaluation at a time. `measures` are charted besides the usual ones."""

    saved_as = "monitor"
    optional = True

    service: "LiveService | None" = None
    """Set by the one that serves a model of the run, so that the page can ask that model."""

    def __init__(self, measures: Iterable[str] = ()) -> None:
        self.measures = list(dict.fromkeys([*measures, *REPORTED]))
        self.error: str | None = None
        """Why the latest run failed, even if that was before it started."""
        self._published: tuple[Snapshot | None, ProgressReader | None] = None, None

    @property
    def snapshot(self) -> Snapshot | None:
        """The figures as they are now, or `None` before the first run. Any thread may ask."""
        snapshot, reader = self._published
        return replace(snapshot, progress=reader.read()) if snapshot and reader else snapshot

    def start(self, evaluation: Evaluation) -> None:
        self._evaluation, self._run, self.error = evaluation, secrets.token_hex(8), None
        self._helper = ThreadPoolExecutor(1, "monitor")
        self._adding: Future[None] | None = None
        names, runners = list(evaluation.boards), evaluation.model_set.runners
        self._labels = public_names(names)
        self._notes, self._timings = Notes(names), Timings.empty(names)
        self._sizes, self._latest = StateSizes(runners), LatestPosts(runners)
        self._totals = Totals(evaluation, self.measures)
        self._reader = ProgressReader(evaluation, self._labels, self._timings.end_to_end.copy())
        scored = {name: board.total.scored for name, board in evaluation.boards.items()}
        missed = {n: max(scored.values()) - scored[n] for n in evaluation.joined}
        self._curves = {
            name: Curve(board, self.measures, missed.get(name, 0))
            for name, board in evaluation.boards.items()
        }
        self._due = 0.0
        self._publish("running")

    def observe(self, step: Step) -> None:
        self._notes.take(step)
        self._latest.note(step)

    def tick(self, evaluation: Evaluation) -> None:
        self._reader.beat()
        if time.monotonic() < self._due:
            return
        pause = 2 * _REFRESH_SECONDS if len(self._curves) > _MANY_MODELS else _REFRESH_SECONDS
        self._due = time.monotonic() + pause
        self._await_helper()
        noted = list(self._notes.drain())
        is_large = sum(len(rounds.scored) for rounds in noted) > _MANY_POSTS
        if not is_large:
            self._add_to_curves(noted)
        self._sizes.measure_if_due()
        self._totals.add_up_if_due()
        self._latest.refresh()
        self._publish("running")
        if is_large:  # so the run goes on meanwhile, and the curves are a tick behind
            self._adding = self._helper.submit(self._add_to_curves, noted)

    def finish(self, evaluation: Evaluation, result: Result) -> None:
        self._catch_up()
        self._totals.add_up()
        self._reader.end_to_end = self._timings.end_to_end.copy()
        self._reader.stop(at_last_beat=not result.error)
        if result.error:  # a model may still be in its call, so it is left alone
            self.error = result.error
            self._latest.break_off()
        else:
            self._sizes.measure()
        self._latest.refresh()
        self._publish(
            "failed" if result.error else "interrupted" if result.interrupted else "finished"
        )

    def close(self) -> None:
        self._helper.shutdown()
        self._reader.stop()
        if self._published[1]:
            self.fail(sys.exception())
        # These hold the models.
        del self._evaluation, self._reader, self._sizes, self._latest, self._totals

    def fail(self, error: BaseException | None) -> None:
        """Show that the run has failed, unless it had ended already."""
        snapshot = self.snapshot
        if snapshot is None or snapshot.status == "running":
            self.error = str(error or "") or "it was cut short"
            failed = snapshot and replace(snapshot, status="failed", error=self.error)
            self._published = failed, None

    def save(self) -> Saved:
        self._catch_up()
        self._latest.refresh()
        return {
            "curves": [curve.save() for curve in self._curves.values()],
            "timings": self._timings.save(),
            "progress": self._reader.save(),
            "latest": list(self._latest.posts),
        }

    def load(self, saved: Saved) -> None:
        """Models that have joined since come last, and start with nothing."""
        for curve, own in zip(self._curves.values(), saved["curves"], strict=False):
            curve.load(own)
        self._timings.load(saved["timings"])
        self._latest.posts.extend(saved["latest"])
        self._reader.stop()
        end_to_end = self._timings.end_to_end.copy()
        self._reader = ProgressReader(self._evaluation, self._labels, end_to_end, saved["progress"])
        self._publish("running")

    def _add_to_curves(self, noted: Iterable[Rounds]) -> None:
        runners = self._evaluation.model_set.runners
        for rounds in noted:
            self._timings.add(rounds, self._evaluation.source)
            for name, work in rounds.work.items():
                scores_others_too = runners[name].score_mask != SCORE
                scored = work.predicted & ~rounds.late if scores_others_too else rounds.scored
                self._curves[name].add(rounds.stream_times[scored], work.outcomes[scored])

    def _await_helper(self) -> None:
        digesting, self._adding = self._adding, None
        if digesting:
            digesting.result()

    def _catch_up(self) -> None:
        self._await_helper()
        self._add_to_curves(self._notes.drain())

    def _publish(self, status: Status) -> None:
        evaluation, timings = self._evaluation, self._timings.copy()
        source, now = evaluation.source, evaluation.model_set.now
        self._reader.end_to_end = timings.end_to_end
        snapshot = Snapshot(
            run=self._run,
            status=status,
            error=self.error,
            data=redacted(source.name),
            synthetic=source.synthetic,
            caveats=evaluation.caveats,
            window=str(evaluation.settings.window),
            event_time=now if math.isfinite(now) else None,
            progress=self._reader.read(),
            measures=self.measures,
            uncharted=self._totals.uncharted,
            by_user=self._totals.by_user,
            models={name: self._figures(name) for name in evaluation.boards},
            partitions=_partitions(evaluation),
            timings=timings,
            latest=list(self._latest.posts),
        )
        self._published = snapshot, self._reader if status == "running" else None

    def _figures(self, name: str) -> ModelFigures:
        board, curve = self._evaluation.boards[name], self._curves[name]
        docstring = type(self._evaluation.models[name]).__doc__ or ""
        return ModelFigures(
            label=self._labels[name],
            about=docstring.strip().partition("\n")[0].replace("`", ""),
            means=self._totals.of(name),
            total=_copy(board.total),
            rolling=_copy(board.rolling),
            state_bytes=self._sizes.bytes.get(name),
            alarms=curve.alarms,
            marks=curve.marks,
            points=curve.points,
            gaps=curve.gaps,
            joined_after=curve.joined_after,
        )


def _partitions(evaluation: Evaluation) -> dict[int, dict[str, Scores]] | None:
    owned = evaluation.partition_scores
    if owned is None:
        return None
    return {p: {name: _copy(s) for name, s in scores.items()} for p, scores in owned.items()}


def _copy(scores: Scores) -> Scores:
    twin = Scores(scores.top)
    twin.counts = scores.counts.copy()
    return twin
