"""Reading a run's progress from outside its loop, which may be stuck in a model or a source."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Mapping

from tagstream.models.native import compile_seconds
from tagstream.replay.pacing import Paced
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.monitor.measures.durations import Durations
from tagstream.stream.monitor.measures.timeline import SAMPLE_SECONDS, Sample, Timeline
from tagstream.stream.monitor.snapshot import Counts, Progress
from tagstream.stream.runners.base import Saved

MOST_CAUSES = 30
"""Any further causes are counted as `other`, so that labels and tables stay few."""


class ProgressReader:
    """Any thread may `read`. A thread of its own keeps the timeline, until `stop`."""

    def __init__(
        self,
        evaluation: Evaluation,
        labels: Mapping[str, str],
        end_to_end: Durations,
        saved: Saved | None = None,
    ) -> None:
        self._evaluation, self._labels = evaluation, labels
        self.end_to_end = end_to_end
        """The latest copy of the histogram, which the monitor puts here."""
        source = evaluation.source
        # A schedule runs on during compiling, and the posts that fell due then come in a burst.
        self._is_on_schedule = isinstance(source, Paced) and not source.pace.flat_out
        self._origin = self._clock() - (saved["elapsed"] if saved else 0)
        self._untimed_posts = evaluation.posts - (saved["posts"] if saved else 0)
        self._causes: dict[str | None, list[str]] = defaultdict(list)  # by model, or of rejects
        self._lock, self._stopped = threading.Lock(), threading.Event()
        self._posts = evaluation.posts
        self.beat()
        self._timeline = Timeline(self._sample())
        if saved:
            self._timeline.load(saved["timeline"])
        threading.Thread(target=self._keep_timeline, name="timeline", daemon=True).start()

    def beat(self) -> None:
        """Note that the loop has come round."""
        self._heartbeat, self._elapsed = time.monotonic(), self._clock() - self._origin

    def stop(self, at_last_beat: bool = False) -> None:
        """End the timeline. `at_last_beat` leaves out what was done after the last post."""
        with self._lock:
            if not self._stopped.is_set():
                if not at_last_beat:
                    self.beat()
                self._stopped.set()
                self._timeline.add(self._sample(), is_last=True)

    def read(self) -> Progress:
        evaluation, source = self._evaluation, self._evaluation.source
        with self._lock:
            now, is_running = self._sample(), not self._stopped.is_set()
            stall = evaluation.stall() if is_running else None
            return Progress(
                counts=Counts(
                    consumed=now.posts,
                    late=evaluation.late,
                    rejected=source.rejected,
                    session_starts=now.session_starts,
                    total=source.total,
                    sent=getattr(source, "sent", None),
                    acknowledged=getattr(source, "acknowledged", None),
                    lag=now.lag,
                ),
                rejected_by_cause=self._by_cause(None, source.causes, source.rejected),
                other_records=dict(evaluation.counts),
                failed_calls={
                    self._labels[name]: self._by_cause(name, causes)
                    for name, causes in evaluation.errors.items()
                },
                stall=stall and (self._labels[stall[0]], stall[1]),
                heartbeat_age=time.monotonic() - self._heartbeat if is_running else 0.0,
                elapsed=now.seconds,
                timed_posts=now.posts - self._untimed_posts,
                rate=self._timeline.rate(now),
                recent_latency=self._timeline.recent_latency(now),
                timeline=self._timeline.rows,
            )

    def save(self) -> Saved:
        with self._lock:
            now = self._sample()
            posts = now.posts - self._untimed_posts
            return {"elapsed": now.seconds, "posts": posts, "timeline": self._timeline.save()}

    def _clock(self) -> float:
        return time.perf_counter() - (0 if self._is_on_schedule else compile_seconds())

    def _sample(self) -> Sample:
        evaluation, lag = self._evaluation, self._evaluation.source.lag
        lag = None if lag is None else lag + evaluation.waiting
        if self._stopped.is_set():
            seconds, posts = self._elapsed, evaluation.posts
        else:
            seconds, posts = self._clock() - self._origin, max(evaluation.progress, self._posts)
            if posts > self._posts:
                self._posts, self._heartbeat = posts, time.monotonic()
        return Sample(seconds, posts, evaluation.session_starts, lag, self.end_to_end)

    def _keep_timeline(self) -> None:
        while not self._stopped.wait(SAMPLE_SECONDS):
            with self._lock:
                if not self._stopped.is_set():
                    self._timeline.add(self._sample())

    def _by_cause(
        self, model: str | None, causes: Mapping[str, int], total: int = 0
    ) -> dict[str, int]:
        """A cause keeps its place once it has one, so that no counter goes down."""
        counts, known = Counter[str](), self._causes[model]
        for cause, count in dict(causes).items():
            if cause not in known and len(known) < MOST_CAUSES:
                known.append(cause)
            counts[cause if cause in known else "other"] += count
        counts["other"] += max(total - counts.total(), 0)
        return dict((+counts).most_common())
