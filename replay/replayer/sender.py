"""The replayer: sends a source's posts to a topic on schedule, and marks its progress."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from threading import Event

import numpy as np

from tagstream.posts.batch import BATCH_SIZE, Batch
from tagstream.posts.errors import TagstreamError
from tagstream.posts.source import Source
from tagstream.replay.options import Pace
from tagstream.replay.pacing import Schedule, state_gap_cap
from tagstream.replay.replayer.encoding import Encoded
from tagstream.replay.replayer.plan import ReplayPlan, prepare
from tagstream.transport import headers, marks
from tagstream.transport.outbox import Outbox
from tagstream.transport.settings import Cluster, Sending

_MARK_SECONDS = 0.25
_PIECE_BYTES = 4 << 20  # a piece is queued whole, even if that overfills the outbox


@dataclass
class Progress:
    """What one run of the replayer has done. Other threads may read it at any time."""

    sent: int = 0
    acknowledged: int = 0
    lateness: float | None = None
    """Seconds by which the latest send was behind its plan."""

    event_time: float | None = None
    finished: bool = False


def send(
    source: Source,
    cluster: Cluster,
    topic: str,
    pace: Pace | None = None,
    sending: Sending | None = None,
    progress: Progress | None = None,
    stop: Event | None = None,
) -> Progress:
    """Replay `source`, which is ordered and not yet paced, until it ends or `stop` is set.

    Returns only if every post that was sent has been acknowledged.
    """
    plan = prepare(source, cluster, topic, pace or Pace(), sending or Sending())
    state_gap_cap(plan.pace)
    with Sender(plan, progress or Progress(), stop or Event()) as sender:
        sender.send(plan.remaining(source))
    return sender.progress


class Sender:
    """Carries out a plan. Entering connects; the clock starts with `send`."""

    def __init__(self, plan: ReplayPlan, progress: Progress, stop: Event) -> None:
        self.progress = progress
        self._plan, self._stop = plan, stop
        self._mark = plan.mark
        self._marked_at = 0.0
        self._posts, self._offsets = plan.mark.posts, list(plan.mark.offsets)

    def __enter__(self) -> "Sender":
        self._outbox = Outbox(self._plan.cluster, self._plan.topics, self._stop)
        return self

    def __exit__(self, *_: object) -> None:
        self._outbox.close()

    def send(self, source: Source) -> None:
        if self._mark.state != "finished":
            try:
                state = self._run(source)
            except BaseException:
                self._give_up(source)
                raise
            self._end(source, state)
        self.progress.finished = self._mark.state == "finished"

    def _run(self, source: Source) -> marks.State:
        for _ in self._steps(source):
            if self._stop.is_set():
                return "interrupted"
            if time.monotonic() > self._marked_at + _MARK_SECONDS:
                self._outbox.check()
                self._publish(source, "running")
        return "finished"

    def _steps(self, source: Source) -> Iterator[None]:
        """Send each post when it is due, yielding after each send and while idle."""
        plan, progress = self._plan, self.progress
        schedule = Schedule(plan.pace)
        number, held = plan.mark.posts, np.array(plan.held)
        for whole in source.batches():
            for batch in self._pieces(whole):
                partitions = plan.writer.partitions(batch, len(plan.held))
                planned = schedule.plan(batch.times)
                entries = headers.entries(plan.mark.replay, number, planned, batch.roles)
                number += len(batch)
                if not (new := entries["sequence"] > held[partitions]).all():
                    batch, entries, partitions = batch[new], entries[new], partitions[new]
                    planned = planned[new]
                    if not len(batch):
                        continue
                encoded = Encoded(batch, entries, partitions, plan.pack, plan.writer)
                numbers, times = entries["sequence"], batch.times
                for due, now in schedule.wait(planned):
                    if count := due.stop - due.start:
                        then = partial(self._acknowledge, count, int(numbers[due.stop - 1]) + 1)
                        self._outbox.send(plan.topic, *encoded.records(due, now), then)
                        progress.sent += count
                        progress.lateness = float(now - planned[due.start])
                        progress.event_time = float(times[due.stop - 1])
                    yield
            yield
        self._outbox.drain()
        self._posts = number

    def _pieces(self, batch: Batch) -> Iterator[Batch]:
        """Pieces small enough that encoding one makes no paced post noticeably late."""
        pace, pack = self._plan.pace, self._plan.pack
        if pace.flat_out:
            size = max(BATCH_SIZE, pack)
        else:
            size = min(max(256, int(pace.highest_rate / 40)), BATCH_SIZE)
        if self._plan.writer.shape and not pace.flat_out:  # these are encoded one by one
            size = min(size, 256)
        size = max(1, min(size, _PIECE_BYTES * len(batch) // (batch.columns.nbytes or 1)))
        return (batch[start : start + size] for start in range(0, len(batch), size))

    def _acknowledge(self, count: int, posts: int, offsets: dict[int, int]) -> None:
        self.progress.acknowledged += count
        self._posts = posts
        for partition, offset in offsets.items():
            self._offsets[partition] = offset

    def _publish(self, source: Source, state: marks.State) -> None:
        mark = self._mark.describing(source)
        mark = replace(mark, state=state, posts=self._posts, offsets=list(self._offsets))
        if mark != self._mark:
            marks.publish(self._outbox, self._plan.topic, mark)
        self._mark, self._marked_at = mark, time.monotonic()

    def _give_up(self, source: Source) -> None:
        """Tell readers not to wait for more, if the broker can still be reached."""
        self._stop.set()
        with suppress(TagstreamError):
            self._outbox.drain()
        self._outbox.close()  # it may have failed for good
        with suppress(TagstreamError):
            side = {marks.side_topic(self._plan.topic): self._plan.side_topic_id}
            self._outbox = Outbox(self._plan.cluster, side, self._stop)
            self._end(source, "interrupted")

    def _end(self, source: Source, state: marks.State) -> None:
        self._outbox.flush()
        self._publish(source, state)
        self._outbox.drain()
