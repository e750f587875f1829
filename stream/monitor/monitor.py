"""The observer that turns an evaluation into snapshots."""

import math
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from tagstream.posts.role import SCORE
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.monitor.latest import Latest
from tagstream.stream.monitor.measures.curve import Curve
from tagstream.stream.monitor.measures.notes import Notes, Rounds
from tagstream.stream.monitor.measures.pulse import Pulse
from tagstream.stream.monitor.measures.sizes import Sizes
from tagstream.stream.monitor.measures.timings import Timings
from tagstream.stream.monitor.redaction import public_names, redacted
from tagstream.stream.monitor.snapshot import Counts, Snapshot, Standing, Status
from tagstream.stream.observer import Observer, Step
from tagstream.stream.result import Result
from tagstream.stream.scoring.metrics import Scores

_MANY_POSTS = 20_000  # in one tick


class Monitor(Observer):
    """`snapshot` is the latest of the latest evaluation, and `None` before the first starts."""

    def __init__(self) -> None:
        self.snapshot: Snapshot | None = None

    def start(self, evaluation: Evaluation) -> None:
        self._helper = ThreadPoolExecutor(1, "monitor")
        self._digesting: Future[None] | None = None
        names = list(evaluation.boards)
        self._labels = public_names(names)
        self._notes, self._timings = Notes(names), Timings.empty(names)
        self._curves = {name: Curve(board) for name, board in evaluation.boards.items()}
        self._sizes = Sizes(evaluation.model_set.runners)
        self._latest, self._pulse = Latest(), Pulse()
        self.tick(evaluation)

    def observe(self, step: Step) -> None:
        self._notes.take(step)
        self._latest.note(step)

    def tick(self, evaluation: Evaluation) -> None:
        self._catch_up()
        noted = list(self._notes.drain())
        is_much = sum(len(rounds.scored) for rounds in noted) > _MANY_POSTS
        if not is_much:
            self._digest(noted, evaluation)
        self._sizes.measure_if_due()
        self._publish(evaluation, "running")
        if is_much:  # so the run goes on meanwhile, and the curves are a tick behind
            self._digesting = self._helper.submit(self._digest, noted, evaluation)

    def finish(self, evaluation: Evaluation, result: Result) -> None:
        self._catch_up()
        self._sizes.measure()
        self._publish(evaluation, "interrupted" if result.interrupted else "finished")

    def close(self) -> None:
        self._helper.shutdown()
        if self.snapshot and self.snapshot.status == "running":
            self.snapshot = replace(self.snapshot, status="failed")

    def _digest(self, noted: list[Rounds], evaluation: Evaluation) -> None:
        for rounds in noted:
            self._timings.add(rounds, evaluation.source)
            for name, work in rounds.work.items():
                scored = rounds.scored
                if (
                    evaluation.model_set.runners[name].score_mask != SCORE
                ):  # it scores others' posts too
                    scored = work.predicted & ~rounds.late
                self._curves[name].add(rounds.stream_times[scored], work.outcomes[scored])

    def _catch_up(self) -> None:
        digesting, self._digesting = self._digesting, None
        if digesting:
            digesting.result()

    def _publish(self, evaluation: Evaluation, status: Status) -> None:
        source, counts, now = evaluation.source, _counts(evaluation), evaluation.model_set.now
        timings, ended = self._timings.copy(), status != "running"
        self._pulse.sample(
            counts.consumed, counts.session_starts, counts.lag, timings.end_to_end, ended
        )
        self.snapshot = Snapshot(
            status=status,
            data=redacted(source.name),
            synthetic=source.synthetic,
            caveats=evaluation.caveats,
            window=str(evaluation.settings.window),
            elapsed=self._pulse.elapsed,
            event_time=now if math.isfinite(now) else None,
            counts=counts,
            models={name: self._standing(evaluation, name) for name in evaluation.boards},
            partitions=_partitions(evaluation),
            timings=timings,
            pulse=self._pulse.rows,
            latest=self._latest.posts(),
        )

    def _standing(self, evaluation: Evaluation, name: str) -> Standing:
        board, curve = evaluation.boards[name], self._curves[name]
        docstring = type(evaluation.models[name]).__doc__ or ""
        return Standing(
            label=self._labels[name],
            about=docstring.strip().partition("\n")[0].replace("`", ""),
            total=_copy(board.total),
            rolling=_copy(board.rolling),
            state_bytes=self._sizes.bytes.get(name),
            alarms=curve.alarms,
            marks=list(curve.marks),
            points=np.concatenate([curve.points, curve.latest]),
        )


def _counts(evaluation: Evaluation) -> Counts:
    source = evaluation.source
    lag = getattr(source, "lag", None)
    return Counts(
        consumed=evaluation.posts,
        late=evaluation.late,
        rejected=source.rejected,
        session_starts=evaluation.session_starts,
        total=source.total,
        sent=getattr(source, "sent", None),
        acknowledged=getattr(source, "acknowledged", None),
        lag=None if lag is None else lag + len(evaluation.backlog),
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
