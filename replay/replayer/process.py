"""The replayer in a process of its own, so that it does not share the evaluator's interpreter lock.

The source stays with the parent, which streams its batches to the child. So any source will do,
nothing is forked, and settings that hold secrets reach no command line.
"""

import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Self

from tagstream.posts import ipc
from tagstream.posts.batch import Batch
from tagstream.posts.errors import TagstreamError
from tagstream.posts.source import Source
from tagstream.replay.pacing import state_gap_cap
from tagstream.replay.replayer.plan import LEAST_KEPT_BYTES, ReplayPlan
from tagstream.replay.replayer.sender import Progress, Sender

_REPORT_SECONDS = 0.1
_STOP_SECONDS = 5.0
_RECORD_BYTES = 150  # about what a record adds to its post: framing, names, the key and our header
_DESCRIPTION = ("name", "total", "rejected", "synthetic", "caveats", "fingerprint")


class Replayer:
    """Entering starts the process, which connects and waits. `start` sets its clock going.

    An endless replay's topic drops old records, so it waits for its reader, who sets `read`.
    """

    def __init__(self, source: Source, plan: ReplayPlan) -> None:
        self.progress = Progress()
        self.read = self._fed = plan.mark.posts
        """The number of the next post that the reader will take."""

        self._source, self._plan = plan.remaining(source), plan
        self._error: BaseException | None = None
        self._feeder = threading.Thread(target=self._feed, name="replayer feed", daemon=True)
        self._listener = threading.Thread(target=self._listen, name="replayer", daemon=True)

    def __enter__(self) -> Self:
        (posts, their_posts), (control, their_control) = socket.socketpair(), socket.socketpair()
        with their_posts, their_control:
            theirs = their_posts.fileno(), their_control.fileno()
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *map(str, theirs)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=theirs,
                start_new_session=True,  # Ctrl-C is the parent's to handle
            )
        self._posts, self._control = Connection(posts.detach()), Connection(control.detach())
        self._control.send(self._plan)
        self._listener.start()
        return self

    def __exit__(self, *_: object) -> None:
        try:
            with suppress(OSError, subprocess.TimeoutExpired):
                self._control.send("stop")
                self.read = sys.maxsize
                if self._feeder.ident is None:
                    self._posts.close()
                self._process.wait(_STOP_SECONDS)
        finally:
            self._process.kill()
            self._process.wait()
        self._listener.join()
        self._control.close()
        if self._feeder.ident is not None:
            self._feeder.join(_STOP_SECONDS)

    @property
    def pid(self) -> int:
        return self._process.pid

    def start(self) -> None:
        if self._feeder.ident is None:
            state_gap_cap(self._plan.pace)
            self._feeder.start()

    def check(self, wait: bool = False) -> None:
        """Raise what made the replayer fail, if it has. `wait` for its last word first."""
        if wait:
            self._listener.join(_STOP_SECONDS)
        if self._error:
            raise self._error

    def _feed(self) -> None:
        with self._posts:
            try:
                for batch in self._source.batches():
                    if self._plan.pace.loop and len(batch):
                        self._wait_for_reader(batch)
                    if not self._pass_on(batch):
                        return
                self._pass_on(None)
            except Exception as error:
                self._error = self._error or error

    def _wait_for_reader(self, batch: Batch) -> None:
        post_bytes = batch.columns.nbytes / len(batch) + _RECORD_BYTES
        most_unread = LEAST_KEPT_BYTES / 2 / post_bytes
        while self._fed - self.read > most_unread and self._listener.is_alive():
            time.sleep(0.01)
        self._fed += len(batch)

    def _pass_on(self, batch: Batch | None) -> bool:
        description = {name: getattr(self._source, name) for name in _DESCRIPTION}
        try:
            self._posts.send((description, batch is not None))
            if batch is not None:
                self._posts.send_bytes(ipc.to_bytes(batch))
        except OSError:
            return False  # the listener finds out why
        return True

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                news = self._control.recv()
                if isinstance(news, Progress):
                    vars(self.progress).update(vars(news))
                else:
                    self._error = self._error or news
        if (code := self._process.wait()) and not self._error:
            how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
            self._error = TagstreamError(f"the replayer's process {how}")


class _Piped(Source):
    """The parent's source, as the child sees it."""

    def __init__(self, posts: Connection, plan: ReplayPlan) -> None:
        self._posts = posts
        vars(self).update({name: getattr(plan.mark, name) for name in _DESCRIPTION})

    def batches(self) -> Iterator[Batch]:
        while True:
            description, more = self._posts.recv()
            vars(self).update(description)
            if not more:
                return
            yield ipc.from_bytes(self._posts.recv_bytes())


def _child(posts: Connection, control: Connection) -> None:
    plan: ReplayPlan = control.recv()
    progress, stop, speaking = Progress(), threading.Event(), threading.Lock()

    def report(news: object) -> None:
        with speaking:
            control.send(news)

    def keep_in_touch() -> None:
        with suppress(EOFError, OSError):
            while True:
                if control.poll(_REPORT_SECONDS) and control.recv() == "stop":
                    stop.set()
                report(progress)
        os._exit(1)  # the parent is dead

    threading.Thread(target=keep_in_touch, daemon=True).start()
    with suppress(EOFError, OSError):  # the parent has left, or knows why the posts stopped
        try:
            with Sender(plan, progress, stop) as sender:
                sender.send(_Piped(posts, plan))
        except TagstreamError as error:
            report(error)
        report(progress)


if __name__ == "__main__":
    with suppress(EOFError):
        _child(*(Connection(int(descriptor)) for descriptor in sys.argv[1:]))
    os._exit(0)
