"""Load-testing a service: each post is asked about when it is due, whatever is outstanding.

One thread keeps the schedule, because a sleep is exact where an event loop's timers count whole
milliseconds. The client's thread makes the calls, and only writes their times to a file.
"""

import asyncio
import math
import resource
import struct
import time
from collections import deque
from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from tagstream.models.adapters.base import Answer
from tagstream.models.adapters.service import Service
from tagstream.models.answers import CallFailed
from tagstream.posts.batch import Batch
from tagstream.posts.errors import InputError
from tagstream.posts.source import Source
from tagstream.replay.pacing import Schedule
from tagstream.stream.latency.measured import Measured
from tagstream.stream.latency.plan import LoadPlan
from tagstream.stream.runners.failures import Failures
from tagstream.stream.settings import Settings

_TIMES = struct.Struct("6d")
"""A post's number, and when it was planned, handed over, sent, answered and taught."""

_PIECE = 64  # posts encoded at once, which holds up the client for about 0.2 ms
_PAUSE = 0.000_25  # the least time between two hand-overs, each of which interrupts the client
_MOST_WAITING = 50_000
_SPARE_FILES = 128

_Request = tuple[int, float, bytes, bytes]  # the post's number, its planned time, and two bodies


def load_service(
    name: str,
    service: Service,
    posts: Source,
    plan: LoadPlan,
    settings: Settings,
    give_up_above: float | None = None,
) -> Measured:
    """A post is taught as soon as its prediction is answered, as when its author picks the tags."""
    _allow_files(plan.load.max_in_flight + _SPARE_FILES)
    service.begin(settings.top, 0.0)
    with TemporaryFile() as file:
        calls = _Calls(name, service, plan, file, give_up_above)
        try:
            calls.send(posts, settings.keep_hashtags)
        except KeyboardInterrupt:
            calls.measured.interrupted = True
        finally:
            service.close()
        return calls.conclude()


class _Calls:
    def __init__(
        self, name: str, service: Service, plan: LoadPlan, file: IO[bytes], bound: float | None
    ) -> None:
        self._name, self._service, self._client = name, service, service.client
        self._plan, self._file, self._bound = plan, file, bound or math.inf
        self.measured = Measured(plan, [name])
        self._failures = self.measured.failures[name] = Failures(name)
        self._schedule = Schedule(plan.pace)
        self._waiting = deque[tuple[_Request, float]]()
        self._callers: set[asyncio.Task[None]] = set()
        self._in_flight = self._slow = self._covered = 0
        self._measuring_from = self._ended = self._quickest = math.inf

    def send(self, posts: Source, keep_hashtags: bool) -> None:
        """Hand the posts to the client as they fall due, and wait for the last answer."""
        for _ in self._hand_over(posts, keep_hashtags):
            if self._is_hopeless():
                break
        while self._waiting and not self._is_hopeless():
            time.sleep(0.01)
        self._ended = self._schedule.now()
        self._client.run(self._finish())

    def conclude(self) -> Measured:
        """Rates are of the answers within the test's time, so one straggler does not lower them."""
        self._ended = min(self._ended, self._schedule.now())
        measured, plan, start = self.measured, self._plan, self._measuring_from
        timings, lag = measured.timings, self._quickest
        elapsed = max(self._ended - start, 0)
        is_whole = measured.sent == plan.warm_posts + plan.posts
        measured.seconds = plan.duration if is_whole else min(elapsed, plan.duration)
        self._file.seek(0)
        while piece := self._file.read(_TIMES.size << 18):
            rows = np.frombuffer(piece).reshape(-1, 6)
            is_measured, answered = rows[:, 0] >= plan.warm_posts, rows[:, 4] - start
            measured.progression.add(rows[:, 1] - start, answered, is_measured, lag)
            in_time = (lag <= answered) & (answered < measured.seconds + lag)
            measured.handled += int(np.count_nonzero(in_time))
            planned, handed, sent, answered, taught = rows[is_measured, 1:].T
            timings.end_to_end.add((answered - planned) * 1e9)
            parts = handed - planned, sent - handed, answered - sent
            for stage, seconds in zip(timings.stages.values(), parts, strict=True):
                stage.add(seconds * 1e9)
            timings.predict[self._name].add((answered - sent) * 1e9)
            if self._service.learn_url:
                timings.learn[self._name].add((taught - answered) * 1e9)
        measured.scored = timings.end_to_end.count
        if not measured.interrupted:
            measured.unscored = plan.add_overdue(timings.end_to_end, measured.scored, elapsed)
        coverage = self._covered / calls if (calls := self._failures.calls["predict"]) else None
        measured.figures[self._name] = {"by_history": [], "coverage": coverage}
        return measured

    def _hand_over(self, posts: Source, keep_hashtags: bool) -> Iterator[None]:
        """Yields after each hand-over, and while idle."""
        number, schedule = 0, self._schedule
        for piece in _pieces(posts):
            bodies = self._encoded(piece, keep_hashtags)
            planned = schedule.plan(piece.times)
            if not number:
                self._measuring_from = planned[0] - self._plan.first_due
            pairs = enumerate(zip(planned.tolist(), bodies, strict=True), number)
            requests = [(n, when, *both) for n, (when, both) in pairs]
            number += len(piece)
            for due, now in schedule.wait(planned):
                if due.stop > due.start:
                    self._waiting.extend([(request, now) for request in requests[due]])
                    self._client.loop.call_soon_threadsafe(self._add_callers)
                    time.sleep(_PAUSE if due.stop < len(piece) else 0)
                yield
            while len(self._waiting) > _MOST_WAITING:
                time.sleep(0.01)
                yield

    def _encoded(self, piece: Batch, keep_hashtags: bool) -> list[tuple[bytes, bytes]]:
        service, bodies = self._service, []
        for post in piece:
            x = post.to_query(keep_hashtags)
            lesson = service.lesson.body(x, post.tags) if service.learn_url else b""
            bodies.append((service.question.body(x, service.top), lesson))
        return bodies

    def _is_hopeless(self) -> bool:
        plan, failed = self._plan, self._failures.failed["predict"]
        is_lost = self._slow > plan.posts / 100 or failed > plan.posts * plan.load.max_errors
        is_late = self._schedule.now() - self._measuring_from > plan.deadline
        return is_late or (is_lost and self._bound < math.inf)

    def _add_callers(self) -> None:
        """One for each waiting post, as far as the cap allows."""
        room = self._plan.load.max_in_flight - self._in_flight
        for _ in range(min(len(self._waiting), room)):
            self._in_flight += 1
            caller = self._client.loop.create_task(self._call(self._waiting.popleft()))
            self._callers.add(caller)
            caller.add_done_callback(self._callers.discard)

    async def _call(self, first: tuple[_Request, float]) -> None:
        """Make a post's calls, and then those of any post that is waiting."""
        service, client, now = self._service, self._client, self._schedule.now
        measured, plan = self.measured, self._plan
        (number, planned, question, lesson), handed = first
        while True:
            measured.sent += 1
            sent = now()
            answer = await service.ask(client, question)
            answered = now()
            failure = await service.tell(client, lesson) if lesson else None
            self._file.write(_TIMES.pack(number, planned, handed, sent, answered, now()))
            self._quickest = min(self._quickest, answered - planned)
            if number >= plan.warm_posts:
                self._count(answer, failure)
                self._slow += answered - planned > self._bound
            if not self._waiting:
                break
            (number, planned, question, lesson), handed = self._waiting.popleft()
            is_full = self._in_flight == plan.load.max_in_flight
            measured.held_back += is_full and number >= plan.warm_posts
        self._in_flight -= 1

    def _count(self, answer: Answer, learn_failure: CallFailed | None) -> None:
        if isinstance(answer, CallFailed):
            self._failures.count("predict", 1, [answer])
        else:
            self._failures.calls["predict"] += 1
            self._covered += bool(answer)
        if self._service.learn_url:
            self._failures.count("learn", 1, [learn_failure] if learn_failure else ())

    async def _finish(self) -> None:
        self._waiting.clear()
        await asyncio.gather(*self._callers)


def _pieces(posts: Source) -> Iterator[Batch]:
    for batch in posts.batches():
        yield from (batch[start : start + _PIECE] for start in range(0, len(batch), _PIECE))


def _allow_files(count: int) -> None:
    """Each call in flight has a connection, which is an open file."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != resource.RLIM_INFINITY and soft < count:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (count, hard))
        except (OSError, ValueError):
            raise InputError(
                f"--max-in-flight needs {count:,} open files, and the system allows {hard:,}"
            ) from None
