"""What `run`, `evaluate` and `demo` share: seeing an evaluation through to its printed result."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import redirect_stdout

import click

from tagstream.cli import lifetime
from tagstream.cli.flags import TablePrinting
from tagstream.cli.printing import aside
from tagstream.cli.results import print_result
from tagstream.models.registry import Models
from tagstream.posts.source import Source
from tagstream.replay.signals import GRACE_SECONDS
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.observer import Observer
from tagstream.stream.progress import terminal_progress
from tagstream.stream.result import Interrupted, Result
from tagstream.stream.running import run
from tagstream.stream.specs.run import Spec

_LAST_RESORT_SECONDS = GRACE_SECONDS + 3


def run_and_print(
    spec: Spec, printing: TablePrinting, posts: Source | None = None, models: Models | None = None
) -> None:
    """The result is printed also after Ctrl-C, which is how an endless stream ends."""
    stdout = sys.stdout

    def show(result: Result) -> None:
        with redirect_stdout(stdout):
            print_result(result, printing.as_json, printing.table)

    spec.refuse("is for Python; the command has --predictions", "keep_predictions")
    try:
        with aside():
            run(spec, posts, models, [_Process(show), *terminal_progress()], show)
    except Interrupted as stop:
        raise click.exceptions.Exit(0 if stop.is_endless else lifetime.INTERRUPTED) from None


class _Process(Observer):
    """Ends the process after Ctrl-C or SIGTERM even if a model is stuck outside Python.

    There, Python's signal handlers never run. Its wake-up socket is written to all the same.
    """

    def __init__(self, show: Callable[[Result], None]) -> None:
        self._show = show

    def start(self, evaluation: Evaluation) -> None:
        lifetime.keep(evaluation)
        lifetime.started()
        self._heard, self._alarm = socket.socketpair()
        self._alarm.setblocking(False)
        self._before = signal.set_wakeup_fd(self._alarm.fileno(), warn_on_full_buffer=False)
        threading.Thread(target=self._watch, args=[evaluation], daemon=True).start()

    def close(self) -> None:
        signal.set_wakeup_fd(self._before)
        self._alarm.close()

    def _watch(self, evaluation: Evaluation) -> None:
        with self._heard as heard:
            while number := heard.recv(1):
                if number[0] in (signal.SIGINT, signal.SIGTERM):
                    time.sleep(_LAST_RESORT_SECONDS)
                    if evaluation.give_up_if_stalled():
                        self._show(evaluation.result())
                        os._exit(lifetime.INTERRUPTED)
